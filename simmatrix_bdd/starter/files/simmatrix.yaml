# yaml-language-server: $schema=simmatrix.schema.json
version: 1
fleet: greenhouse
description: Thermometers report the temperature, an alarm rings when it is too hot, and a logbook notes each alarm.

env:                                  # what every agent is told; each case fills these in anew
  NATS_URL: "{{ nats_url }}"
  DB_PATH: "{{ db_path }}"
  INSTANCE: "{{ instance }}"

signal:                               # the stimulus that sets the fleet going
  subject: greenhouse.air
  payload: {id: "{{ id }}", celsius: 41}

signals:                              # other stimuli, and who filters them out
  mild:
    payload: {id: "{{ id }}", celsius: 21}
    dropped_by: alarm

database:
  schema: schema.sql
  queries:                            # how to read what was stored
    records: SELECT id, kind AS type, air_id AS root, cause_id AS parent FROM events
    events: SELECT kind, air_id, celsius FROM events

promises:                             # each with SQL that returns the rows that break it
  always:
    Only heat above 35 degrees is logged: SELECT * FROM events WHERE kind = 'entry' AND celsius <= 35
    What is stored is the temperature of the air: >
      SELECT * FROM events JOIN signals ON air_id = json_extract(payload, '$.id')
      WHERE celsius != json_extract(payload, '$.celsius')

# After each of these troubles, the fleet ends as it would have without it.
survives: [duplicates, reordering, concurrency, restarts, crashes, outages]

agents:
  thermometer:
    consumes: greenhouse.air
    produces: greenhouse.reading
    type: reading
    stores: true
    instances: [1, 2]
    python: greenhouse:thermometer
    # Not crashes: if it dies between saving a reading and publishing it, no alarm rings. Add that claim to see it.
    survives: [duplicates, reordering, concurrency, restarts, outages]
  alarm:
    consumes: greenhouse.reading
    produces: greenhouse.alarm
    python: greenhouse:alarm
  logbook:
    consumes: greenhouse.alarm
    type: entry
    stores: true
    instances: [1, 2]
    queue: true                       # its instances share the work
    python: greenhouse:logbook
