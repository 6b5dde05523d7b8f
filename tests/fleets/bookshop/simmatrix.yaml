# A skeleton, for `discover`.
version: 1
fleet: bookshop
backend: in-process
env: {NATS_URL: "{{ nats_url }}", DB: "{{ db_path }}", BANK: "{{ stub.bank }}"}
bus: {jetstream: true, watch: 2s}
signal: {agent: counter, http: POST /orders, payload: {id: "{{ id }}", title: emma}}
stubs:
  bank: {routes: {POST /charges: {status: 201}}}
database: {schema: schema.sql}
agents:
  counter: {command: ["{{ python }}", -m, uvicorn, "counter:app", --port, "{{ port }}"]}
  prices: {python: "workers:prices"}
  till: {python: "workers:till"}
  packer: {python: "workers:packer"}
  post: {python: "workers:post"}
