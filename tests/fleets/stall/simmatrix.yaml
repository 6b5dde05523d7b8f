version: 1
fleet: stall
env: {BUS: "{{ nats_url }}", BUG: none}
signal: {subject: pie.wanted, payload: {id: "{{ id }}", cents: 350}}
matrix: {topology: false}
databases:
  front:
    queries:
      sales: SELECT id, cents FROM sales
  back:
    queries:
      entries: SELECT id, cents FROM entries
agents:
  seller: {python: "stall:seller", consumes: pie.wanted, produces: pie.sold, env: {DB: "{{ db.front.path }}"}}
  clerk: {python: "stall:clerk", consumes: pie.sold, env: {DB: "{{ db.back.path }}"}}
promises:
  always:
    A sale is for the price: >
      SELECT sales.* FROM sales JOIN signals ON id = json_extract(payload, '$.id')
      WHERE accepted AND n = 1 AND name = '' AND cents != json_extract(payload, '$.cents')
    The books agree with the sales: >
      SELECT id, entries.cents FROM entries JOIN sales USING (id) WHERE entries.cents > sales.cents OR entries.cents = 0
    No pie is shown as free: >
      SELECT sender, subject FROM messages WHERE json_extract(payload, '$.shown') = 0
  when_healthy:
    Every sale is booked: SELECT cents FROM sales WHERE id NOT IN (SELECT id FROM entries)
