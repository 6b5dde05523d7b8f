x-agent: &agent
  image: simmatrix-test-agent
  init: true
  volumes: [".:/app:ro"]

services:
  bus:
    image: ${NATS_IMAGE:-nats:2}
  gate:
    <<: *agent
    build:
      context: .
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.12-slim}
    command: [python, tollroad.py, gate]
  biller:
    <<: *agent
    command: [python, tollroad.py, biller]
