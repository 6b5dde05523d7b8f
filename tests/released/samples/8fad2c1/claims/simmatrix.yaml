version: 1
fleet: tollroad
env:
  BUS: "{{ nats_url }}"
  DB: "{{ db_path }}"
  BUG: "none"
  DURABLE: "no"
signal: {subject: road.car, payload: {id: "{{ id }}"}}
bus: {timeout: 8s, quiet: 300ms}
matrix: {topology: false}
database:
  schema: tollroad.sql
  queries:
    records: SELECT car AS id, kind AS type FROM sightings
agents:
  gate:
    consumes: road.car
    produces: [car.entered, car.left]
    python: tollroad:gate
    survives: [duplicates]
  biller:
    queue: true
    instances: [1, 2]
    handlers:
      - {consumes: car.entered, type: entered, stores: true}
      - {consumes: car.left, type: left, stores: true}
    python: tollroad:biller
    survives: [duplicates, reordering, concurrency, restarts, crashes, outages]
