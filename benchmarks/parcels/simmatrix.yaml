version: 1
fleet: parcels
env: {NATS_URL: "{{ nats_url }}", DATABASE: "{{ db_path }}"}
signal: {subject: order.placed, payload: {id: "{{ id }}"}}
database:
  schema: schema.sql
  queries:
    records: SELECT id, 'order' AS type FROM orders UNION ALL SELECT id, 'parcel' FROM parcels
agents:
  desk:
    python: depot:desk
    consumes: order.placed
    produces: order.taken
    type: order
    stores: true
    survives: [crashes]
  packer: {python: "depot:packer", consumes: order.taken, type: parcel, stores: true}
