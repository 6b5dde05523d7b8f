version: 1
fleet: ferry
description: Seats on a ferry are held for two hours. Once paid, they can be changed or cancelled for a day.
backend: in-process

env:
  NATS_URL: "{{ nats_url }}"

signal:
  description: a booking
  subject: desk.book
  request: true
  payload: {id: "{{ id }}", passenger: Ada, sailing: morning, seats: 2, fare: 24.50, extras: [bike], note: By a window}
  may_refuse: [409, 422]
  vary:
    passenger: {type: string, minLength: 1, maxLength: 40}
    sailing: {type: string, enum: [morning, evening]}
    seats: {type: integer, minimum: 1, maximum: 120}
    fare: {type: number, minimum: 0.01, maximum: 999, multipleOf: 0.01}
    extras: {type: array, items: {type: string, enum: [bike, dog, cabin]}, maxItems: 4}
    note: {type: [string, "null"], maxLength: 60}

signals:
  again:
    description: a repeated booking
    payload: "{{ earlier.signal.payload }}"
    may_refuse: [409, 422]
  extend:
    description: an extension of the hold
    subject: desk.extend
    payload: {id: "{{ id }}", booking: "{{ earlier.signal.answer.booking }}"}
    may_refuse: [404, 409]
  pay:
    description: a payment
    subject: desk.pay
    payload: {id: "{{ id }}", booking: "{{ earlier.signal.answer.booking }}"}
    may_refuse: [404, 409]
  change:
    description: a change of booking
    subject: desk.change
    payload: {id: "{{ id }}", booking: "{{ earlier.signal.answer.booking }}", sailing: evening, seats: 3}
    may_refuse: [404, 409]
    vary:
      sailing: {type: string, enum: [morning, evening]}
      seats: {type: integer, minimum: 1, maximum: 120}
  cancel:
    description: a cancellation
    subject: desk.cancel
    payload: {id: "{{ id }}", booking: "{{ earlier.signal.answer.booking }}"}
    may_refuse: [404, 409]

journeys:
  A passenger pays: [signal, pay]
  A passenger gets the money back: [signal, pay, cancel]
  A hold runs out: [signal, {wait: 3h}]

bus:
  jetstream: true
  streams: {BOOKINGS: [bookings.>]}

stubs:
  bank:
    idempotency_key: Idempotency-Key
    routes:
      POST /charges: {status: 201, json: {receipt: "{{ id }}", cents: "{{ input.cents }}"}}
      POST /refunds: {status: 201, json: {receipt: "{{ id }}", cents: "{{ input.cents }}"}}

databases:
  desk: {schema: desk.sql}
  cashier: {schema: cashier.sql}
  purser: {schema: purser.sql}

agents:
  desk:
    python: desk:main
    instances: [1, 2]
    env: {DATABASE: "{{ db.desk.path }}"}
  cashier:
    python: cashier:main
    instances: [1, 2]
    env: {DATABASE: "{{ db.cashier.path }}", BANK_URL: "{{ stub.bank }}"}
  purser:
    python: purser:main
    env: {DATABASE: "{{ db.purser.path }}"}

survives: [duplicates, reordering, concurrency, restarts, crashes, outages, errors]

promises:
  always:
    Each of a sailing's 120 seats is free or in one live booking: >
      SELECT * FROM sailings WHERE free < 0 OR free != 120 - (
        SELECT total(seats) FROM bookings WHERE sailing = name AND status IN ('held', 'paid', 'ticketed'))
    An accepted booking is kept with its name, note, fare and extras: >
      SELECT n, payload FROM signals LEFT JOIN bookings ON id = json_extract(payload, '$.id')
      WHERE name = '' AND accepted AND (
        passenger IS NOT json_extract(payload, '$.passenger')
        OR note IS NOT coalesce(json_extract(payload, '$.note'), '')
        OR fare IS NOT round(100 * json_extract(payload, '$.fare'))
        OR json_array_length(extras) IS NOT json_array_length(payload, '$.extras'))
    The price is the fares, less a tenth from ten seats on, plus the extras: >
      SELECT * FROM bookings
      WHERE cents != fare * seats - CASE WHEN seats >= 10 THEN fare * seats / 10 ELSE 0 END + (
        SELECT total(CASE value WHEN 'bike' THEN 450 WHEN 'dog' THEN 600 WHEN 'cabin' THEN 3900 END)
        FROM json_each(extras))
    A booking is changed twice at most: SELECT * FROM bookings WHERE changes > 2
    A booking is paid for once: >
      SELECT json_extract(payload, '$.booking') AS booking FROM signals WHERE name = 'pay' AND accepted
      GROUP BY 1 HAVING count(DISTINCT json_extract(payload, '$.id')) > 1
    Seats are held for two hours from the booking or its extension: >
      SELECT n, at, held_until FROM signals JOIN bookings ON id = json_extract(answer, '$.booking')
      WHERE name IN ('', 'extend') AND accepted AND held_until < at + 7200 - 60
    Only an unpaid hold expires, and not before its time: >
      SELECT * FROM bookings
      WHERE status = 'expired' AND (paid_at IS NOT NULL OR held_until > strftime('%s', 'now') + 1)
    A hold that has run out cannot be paid for: SELECT * FROM bookings WHERE paid_at > held_until
    A passenger has a day after paying to think again: >
      SELECT * FROM bookings WHERE status = 'ticketed' AND paid_at + 86400 > strftime('%s', 'now') + 1
    Nobody gets back more than they have paid: SELECT * FROM payments WHERE balance < 0
    Each payment in the books has the bank's receipt: SELECT * FROM payments WHERE receipt IS NULL
  when_healthy:
    A passenger has paid the price of a paid booking, and nothing for any other: >
      SELECT * FROM bookings WHERE CASE WHEN status IN ('paid', 'ticketed') THEN cents ELSE 0 END
        != (SELECT total(payments.cents) FROM payments WHERE booking = id)
    Holds expire and tickets are issued within five minutes of their time: >
      SELECT * FROM bookings
      WHERE CASE status WHEN 'held' THEN held_until WHEN 'paid' THEN paid_at + 86400 END < strftime('%s', 'now') - 300
    The passenger is told of all that happens to a booking: >
      SELECT * FROM bookings WHERE version != (SELECT count(*) FROM notices WHERE booking = id)
    The manifest shows each booking as it stands: >
      SELECT b.* FROM bookings b LEFT JOIN manifest m ON booking = id
      WHERE m.passenger IS NOT b.passenger OR m.sailing IS NOT b.sailing OR m.seats IS NOT b.seats
        OR m.status IS NOT b.status
    A ticket earns a point for each whole euro: >
      SELECT passenger FROM bookings LEFT JOIN members USING (passenger) WHERE status = 'ticketed'
      GROUP BY passenger HAVING max(points) IS NOT sum(cents / 100)
  sometimes:
    A booking is refunded: SELECT * FROM calls WHERE route = 'POST /refunds'
    A hold expires: SELECT * FROM bookings WHERE status = 'expired'
