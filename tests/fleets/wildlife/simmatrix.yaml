version: 1
fleet: wildlife
backend: process
env: {NATS_URL: "{{ nats_url }}", DB: "{{ db_path }}"}
signal:
  subject: wild.sound
  files: {clip: crow.json}
  payload: {id: "{{ id }}", clip: "{{ files.clip }}", sounds: [Crow, Crow], species: [corvus, pica]}
signals:
  thrush:
    files: {clip: thrush.json}
    payload: {id: "{{ id }}", clip: "{{ files.clip }}", sounds: [Bird], species: [turdus]}
database:
  schema: schema.sql
  queries:
    records: SELECT * FROM detections
    entities: SELECT * FROM entities
    evidence: SELECT * FROM evidence
labels:
  known: {label: [corvus, crow, Crow, turdus, Bird]}
expect: some entity has at least 1 known evidence type
matrix: {max_rows: 50}
agents:
  microphone:
    command: ["{{ python }}", monitor.py, microphone]
    consumes: wild.sound
    produces: wild.motion
    type: motion
    stores: true
  sounds:
    command: ["{{ python }}", monitor.py, sounds]
    group: classifiers
    consumes: wild.motion
    produces: {subject: wild.heard.sound, times: "{{ signal.sounds | length }}", fuses_as: "{{ signal.sounds[0] }}"}
    type: sound
    stores: "{{ signal.sounds | length }}"
  birds:
    command: ["{{ python }}", monitor.py, birds]
    group: classifiers
    consumes: wild.motion
    produces: {subject: wild.heard.species, fuses_as: "{{ signal.species[0] }}"}
    type: species
    stores: "{{ signal.species | length }}"
  crows:
    command: ["{{ python }}", monitor.py, crows]
    group: classifiers
    consumes: [wild.heard.sound, wild.heard.species]
    when: "{{ 'corvus' in signal.species }}"
    trigger: any
    produces: wild.heard.crow
    type: crow
    stores: true
  correlator:
    command: ["{{ python }}", monitor.py, correlator]
    consumes: wild.heard.*
    window: 1s
    links: [[corvus, Crow], [crow, Crow], [turdus, Bird]]
    produces: wild.entity
    type: entity
  dashboard: {bystander: true, command: ["{{ python }}", monitor.py, dashboard]}
  speaker: {bystander: true, consumes: speaker.play, command: ["{{ python }}", monitor.py, speaker]}
  gps: {bystander: true, can_fail: false, command: ["{{ python }}", monitor.py, beacon]}
  weather: {bystander: true, can_fail: false, command: ["{{ python }}", monitor.py, beacon]}
