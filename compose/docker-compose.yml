# The aviary as it would be deployed. simmatrix uses this file unchanged.
# Where no image registry can be reached, scripts/build-base-images.sh provides PYTHON_IMAGE and NATS_IMAGE.
name: aviary

x-agent: &agent
  image: aviary-agent
  restart: unless-stopped
  depends_on:
    backbone: {condition: service_started}
    schema: {condition: service_completed_successfully}
  environment:
    NATS_URL: nats://backbone:4222
    DATABASE_URL: sqlite:////data/detections.db
    WINDOW_SECONDS: ${WINDOW_SECONDS:-3}
  volumes:
    - detections:/data

services:
  backbone:
    image: ${NATS_IMAGE:-nats:2}
    command: [--http_port, "8222"]
    restart: unless-stopped
    ports:
      - 127.0.0.1:${NATS_PORT-4222}:4222
      - 127.0.0.1:${NATS_MONITOR_PORT-8222}:8222

  schema:
    image: aviary-agent
    build:
      context: ..
      dockerfile: compose/Dockerfile
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.12-slim}
    command:
      - python
      - -c
      - |
        import pathlib, sqlite3
        database = sqlite3.connect("/data/detections.db")
        if not database.execute("SELECT name FROM sqlite_master").fetchone():
            database.executescript("PRAGMA journal_mode = WAL;" + pathlib.Path("aviary/schema.sql").read_text())
    volumes:
      - detections:/data

  audio-motion:
    <<: *agent
    command: [python, -m, aviary.audio_motion]

  bird-detection:
    <<: *agent
    command: [python, -m, aviary.bird_detection]

  crow-detection:
    <<: *agent
    command: [python, -m, aviary.crow_detection]

  audio-events:
    <<: *agent
    command: [python, -m, aviary.audio_events]

  event-correlator:
    <<: *agent
    command: [python, -m, aviary.correlator]

volumes:
  detections:
