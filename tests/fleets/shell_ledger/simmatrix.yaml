version: 1
fleet: shell-ledger
backend: process
env: {NATS_URL: "{{ nats_url }}", DATABASE_URL: "{{ db_url }}"}
signal: {subject: order.placed, payload: {id: "{{ id }}"}}
bus: {jetstream: true, streams: {ORDERS: [order.>]}, timeout: 5s}
database:
  server: "{{ env.SERVER }}"
  schema: schema.sql
  queries: {records: "SELECT id, 'entry' AS type FROM entries"}
agents:
  ledger:
    command: [bash, ledger.sh]
    consumes: order.placed
    durable: true
    type: entry
    stores: true
    survives: [errors]
