version: 1
fleet: backlog
env: {NATS_URL: "{{ nats_url }}", DATABASE: "{{ db_path }}"}
signal: {subject: begin, payload: {id: "{{ id }}"}}
bus: {jetstream: true, streams: {WORK: [work.>]}, ignore: [work.>], watch: 0s, timeout: 10m}
database:
  schema: schema.sql
  queries:
    records: SELECT id, 'batch' AS type FROM batches
    batches: SELECT taken FROM batches
agents:
  worker: {python: "worker:main", consumes: begin, type: batch, stores: true}
