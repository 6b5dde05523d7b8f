# yaml-language-server: $schema=../../simmatrix.schema.json
version: 1
fleet: orders
description: An order's items are reserved, its card is charged once and it is shipped. If it is not paid, the items go back.
backend: process

env:
  NATS_URL: "{{ nats_url }}"

signal:
  description: an order of tea and jam, on a good card
  agent: orders
  http: POST /orders
  payload: {id: "{{ id }}", items: [tea, jam], card: good}
  vary:
    items: {type: array, items: {enum: [tea, jam, scone]}, minItems: 1, maxItems: 5}
    card: {type: string, minLength: 1, maxLength: 20}

signals:
  declined-card:
    description: an order of three items on an overdrawn card
    payload: {id: "{{ id }}", items: [tea, tea, scone], card: overdrawn}
  empty-basket:
    description: an order of nothing
    payload: {id: "{{ id }}", items: [], card: good}
    dropped_by: orders
  again:
    description: the same order once more
    payload: "{{ earlier.signal.payload }}"
  look:
    description: a question about that order
    http: "GET /orders/{{ earlier.signal.answer.id }}"
    payload: {}

journeys:
  A customer who is unsure sends the order again: [signal, again]
  A customer asks about the order the next day: [signal, {wait: 24h}, look]

bus:
  jetstream: true
  streams: {ORDERS: [orders.>]}

stubs:
  bank:
    idempotency_key: Idempotency-Key
    routes:
      POST /charges: {status: 201, json: {id: "{{ id }}", approved: "{{ input.card == 'good' }}"}}

databases:
  orders:
    schema: schemas/orders.sql
    queries:
      records:
        - SELECT id, 'order' AS type FROM orders
        - SELECT id, 'confirmation' AS type FROM orders WHERE status = 'confirmed'
        - SELECT id, 'cancellation' AS type FROM orders WHERE status = 'cancelled'
      orders: SELECT id, items, total, card, status FROM orders
  stock:
    schema: schemas/stock.sql
    queries:
      records:
        - SELECT order_id AS id, 'reservation' AS type FROM reservations
        - SELECT order_id AS id, 'release' AS type FROM reservations WHERE status = 'released'
      reservations: SELECT order_id, line, item, status FROM reservations
      shelves: SELECT item, count FROM shelves
  payments:
    schema: schemas/payments.sql
    queries:
      records: SELECT order_id AS id, 'payment' AS type FROM payments WHERE status != 'abandoned'
      payments: SELECT order_id, amount, status FROM payments
  shipping:
    schema: schemas/shipping.sql
    queries:
      records: SELECT order_id AS id, 'parcel' AS type FROM parcels
      parcels: SELECT order_id, items FROM parcels

promises:
  always:
    An order costs the sum of its items: >
      SELECT * FROM orders WHERE total !=
      (SELECT sum(CASE value WHEN 'tea' THEN 400 WHEN 'jam' THEN 250 WHEN 'scone' THEN 300 END) FROM json_each(items))
    The bank is asked only for an order's total, on its card: >
      SELECT * FROM calls WHERE NOT EXISTS
      (SELECT 1 FROM orders WHERE total = json_extract(body, '$.amount') AND card = json_extract(body, '$.card'))
    Every item is on its shelf or held for an order: >
      SELECT * FROM shelves
      WHERE count + (SELECT count(*) FROM reservations WHERE item = shelves.item AND status = 'held') != 100
    A parcel holds what was ordered and paid for: >
      SELECT * FROM parcels JOIN orders ON id = order_id LEFT JOIN payments USING (order_id)
      WHERE json(parcels.items) != json(orders.items) OR payments.status IS NOT 'paid'
    A customer is told the total that was charged: >
      SELECT * FROM signals JOIN payments ON order_id = CASE WHEN accepted THEN json_extract(answer, '$.id') END
      WHERE amount IS NOT json_extract(answer, '$.total')
  sometimes:
    An order is cancelled: SELECT * FROM orders WHERE status = 'cancelled'
  when_healthy:
    No order stays pending: SELECT * FROM orders WHERE status = 'pending'
    A confirmed order has one parcel: >
      SELECT * FROM orders WHERE status = 'confirmed' AND (SELECT count(*) FROM parcels WHERE order_id = id) != 1
    A cancelled order holds no stock: >
      SELECT * FROM reservations JOIN orders ON id = order_id
      WHERE orders.status = 'cancelled' AND reservations.status = 'held'

survives: [duplicates, reordering, concurrency, restarts, crashes, outages, errors]

matrix:
  max_rows: 60

types:
  order: {description: the order}
  confirmation: {description: its confirmation}
  cancellation: {description: its cancellation}
  reservation: {description: its reservation}
  release: {description: the reservation's release}
  payment: {description: the bank's answer}
  parcel: {description: the parcel}
  paid: {description: the word that it is paid}
  declined: {description: the word that it is not paid}

agents:
  orders:
    description: the order desk
    command: ["{{ python }}", -m, uvicorn, "shop.orders:app", --port, "{{ port }}"]
    env: {DATABASE: "{{ db.orders.path }}"}
    durable: true
    handlers:
      - {consumes: signal, produces: orders.*.placed, type: order, stores: true}
      - {consumes: orders.*.paid, type: confirmation, stores: true}
      - {consumes: orders.*.declined, type: cancellation, stores: true}
  stock:
    description: the warehouse
    python: shop.stock:main
    env: {DATABASE: "{{ db.stock.path }}"}
    durable: true
    handlers:
      - consumes: orders.*.placed
        type: reservation
        stores: "{{ signal.items | length }}"
        produces: {subject: orders.*.reserved, times: "{{ signal.items | length }}"}
      - consumes: orders.*.declined
        type: release
        stores: "{{ signal.items | length }}"
  payments:
    description: the till
    python: shop.payments:main
    env: {DATABASE: "{{ db.payments.path }}", BANK_URL: "{{ stub.bank }}"}
    durable: true
    instances: [1, 2]
    queue: true
    shared_state: true
    consumes: orders.*.reserved
    after: "{{ signal.items | length }}"
    needs: bank
    type: payment
    stores: true
    produces:
      - {subject: orders.*.paid, type: paid, when: "{{ signal.card == 'good' }}"}
      - {subject: orders.*.declined, type: declined, when: "{{ signal.card != 'good' }}"}
    otherwise: {subject: orders.*.declined, type: declined}
  shipping:
    description: the dispatch
    python: shop.shipping:main
    env: {DATABASE: "{{ db.shipping.path }}"}
    durable: true
    consumes: orders.*.paid
    type: parcel
    stores: true
