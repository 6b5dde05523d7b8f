version: 1
fleet: bakery
backend: process
signal:
  agent: counter
  http: POST /orders
  status: 201
  headers: {Authorization: Bearer crumbs}
  payload: {cake: lemon, icing: plain}
signals:
  huge: {payload: {cake: wedding, icing: "{{ 'x' * 1500000 }}"}}
  phoned:
    command: ["{{ python }}", phone.py, "{{ port }}"]
    files: {drawing: drawing.txt}
    payload: {cake: birthday, drawing: "{{ files.drawing }}"}
  note: {subject: notes, request: true, headers: {Note-Id: "{{ id }}"}, payload: !!binary "/wCA"}
bus:
  address: localhost:4222
  jetstream: true
  max_payload: 2MB
  streams:
    ORDERS: {subjects: orders.>, replicas: 3}
  buckets: [trays]
matrix: {topology: true}
databases:
  orders:
    schema: orders.sql
    queries: {records: "SELECT id, 'order' AS type FROM orders"}
  ledger:
    server: "{{ env.TEST_POSTGRES }}"
    schema: ledger.sql
    queries: {records: "SELECT id, 'charge' AS type FROM books.charges"}
  trays:
    kv: trays
    queries: {records: "SELECT key AS id, 'tray' AS type FROM trays"}
  pins:
    redis: true
    queries: {records: "SELECT key AS id, 'pin' AS type FROM pins"}
stubs:
  bank:
    routes: {POST /charges: {status: 201, json: {id: "{{ id }}"}}}
    idempotency_key: Idempotency-Key
docker: {compose: compose.yml, broker: bus, data_dir: /data, database: postgres}
faults: [corrupted]
agents:
  counter:
    command: ["{{ python }}", bakery.py, counter]
    service: counter
    port: 8080
    env: {ORDERS: "{{ db.orders.path }}", RECIPES: "{{ address.recipes }}"}
    instances: [1, 2]
    consumes: signal
    needs: recipes
    produces: orders.*.placed
    type: order
    stores: true
  recipes:
    command: ["{{ python }}", bakery.py, recipes]
    service: recipes
    port: 8080
  till:
    command: ["{{ python }}", bakery.py, till]
    service: till
    env: {LEDGER: "{{ db.ledger.url }}", BANK: "{{ stub.bank }}"}
    consumes: orders.*.placed
    durable: true
    queue: true
    needs: bank
    retries: false
    produces: paid
    type: charge
    stores: true
  oven:
    command: ["{{ python }}", bakery.py, oven]
    service: oven
    consumes: paid
    type: tray
    stores: true
  board:
    command: ["{{ python }}", bakery.py, board]
    service: board
    env: {REDIS_HOST: "{{ db.pins.host }}", REDIS_PORT: "{{ db.pins.port }}"}
    consumes: notes
    type: pin
    stores: true
