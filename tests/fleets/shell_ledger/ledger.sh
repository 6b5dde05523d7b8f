#!/bin/bash
# A durable reader of JetStream that books each order with psql, and acknowledges it only if that has worked.
address=${NATS_URL#nats://}
exec 3<>"/dev/tcp/${address%:*}/${address#*:}"

publish() { printf 'PUB %s %d\r\n%s\r\n' "$1" "${#2}" "$2" >&3; }

book() {
    psql "$DATABASE_URL" --quiet --no-psqlrc --single-transaction --set ON_ERROR_STOP=1 --set "id=$1" --file - \
        <<<"INSERT INTO entries VALUES (:'id') ON CONFLICT DO NOTHING"
}

printf 'CONNECT {"verbose": false}\r\nSUB _INBOX.ledger 1\r\nSUB _INBOX.made 2\r\n' >&3
publish '$JS.API.CONSUMER.DURABLE.CREATE.ORDERS.ledger _INBOX.made' '{"stream_name": "ORDERS", "config": {
    "durable_name": "ledger", "filter_subject": "order.placed", "deliver_subject": "_INBOX.ledger",
    "ack_policy": "explicit", "ack_wait": 2000000000}}'

while read -r verb _ subscription reply _ <&3; do
    case $verb in
    PING*) printf 'PONG\r\n' >&3 ;;
    MSG)
        read -r payload <&3
        [[ $subscription == 1 && $payload =~ \"id\":\ *\"([^\"]+) ]] || continue
        if book "${BASH_REMATCH[1]}"; then publish "$reply" +ACK; else publish "$reply" -NAK; fi
        ;;
    esac
done
