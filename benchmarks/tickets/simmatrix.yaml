version: 1
fleet: tickets
description: A booking is priced, charged once, and added to the day's takings.

env:
  NATS_URL: "{{ nats_url }}"

signal: {agent: desk, http: POST /bookings, payload: {id: "{{ id }}", seat: stalls}}

bus:
  jetstream: true
  streams: {BOOKINGS: [booking.>]}

stubs:
  bank:
    idempotency_key: Idempotency-Key
    routes:
      POST /charges: {status: 201, json: {approved: true}}

databases:
  desk:
    schema: desk.sql
    queries:
      records: SELECT id, 'booking' AS type FROM bookings
  billing:
    schema: billing.sql
    queries:
      records: SELECT booking AS id, 'invoice' AS type FROM invoices
  ledger:
    schema: ledger.sql
    queries:
      records: SELECT booking AS id, 'entry' AS type FROM entries

survives: [errors]

agents:
  desk:
    python: office:desk
    env: {DATABASE: "{{ db.desk.path }}", PORT: "{{ port }}"}
    consumes: signal
    produces: booking.made
    type: booking
    stores: true
  prices:
    python: office:prices
    serves: price.get
  billing:
    python: office:billing
    env: {DATABASE: "{{ db.billing.path }}", BANK_URL: "{{ stub.bank }}"}
    durable: true
    consumes: booking.made
    needs: [prices, bank]
    produces: booking.paid
    type: invoice
    stores: true
  ledger:
    python: office:ledger
    env: {DATABASE: "{{ db.ledger.path }}"}
    durable: true
    consumes: booking.paid
    type: entry
    stores: true
