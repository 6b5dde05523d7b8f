version: 1
fleet: firewatch
description: Sensors sample the air, a detector finds smoke, and a panel raises one alarm.

env:
  NATS_URL: "{{ nats_url }}"
  DB_PATH: "{{ db_path }}"
  NAME: "{{ instance }}"

signal:
  subject: fire.air
  payload: {id: "{{ id }}", room: "{{ 'room-%02d' % 7 }}", soot: 9}

signals:
  clean:
    payload: {id: "{{ id }}", room: hall, soot: 0}
    dropped_by: smoke

database:
  schema: schema.sql
  queries:
    records: SELECT id, kind AS type, root, parent FROM events
    entities: SELECT id, room FROM alarms
    evidence: SELECT alarm AS entity, kind AS type, sensor FROM grounds
    rooms: SELECT room FROM alarms

labels:
  smoky: {type: [smoke.found]}

expect: the entity has at least 1 smoky evidence type

agents:
  sensor:
    consumes: fire.air
    produces: fire.sample
    type: sample
    stores: true
    instances: [1, 2]
    can_fail: false
    python: firewatch:sensor
  smoke:
    group: detectors
    consumes: fire.sample
    produces: fire.smoke
    type: smoke.found
    stores: true
    python: firewatch:smoke
  panel:
    consumes: fire.smoke
    produces: fire.alarm
    type: alarm
    window: 1s
    env: {WINDOW: "{{ window }}"}
    can_fail: false
    python: firewatch:panel

faults: [dropped, duplicated, reordered, corrupted, delayed, paused, killed, stopped, malformed, error, broker]

validators:
  - {use: "checks:SmallMessages", name: small, settings: {limit: 4096}}

pending:
  - down: smoke
    reason: Whether a silent detector is itself an alarm is undecided.
    then: the DB has exactly 1 entity
