version: 1
fleet: post
env: {BUS: "{{ nats_url }}", DB: "{{ db_url }}"}
bus: {jetstream: true, streams: {PARCELS: [parcels.>]}}
database: {schema: post.sql}
signal:
  subject: desk.send
  request: true
  payload: {id: "{{ id }}", email: ada@example.org, euros: 9}
signals:
  recall: {subject: desk.recall, payload: {id: "{{ earlier.signal.payload.id }}"}}
journeys:
  A parcel is recalled: [signal, recall]
previous: {git: HEAD~1}
survives: [upgrades]
agents:
  desk: {python: "desk:main"}
  mailer: {python: "mailer:main"}
  sorter: {python: "sorter:main"}
