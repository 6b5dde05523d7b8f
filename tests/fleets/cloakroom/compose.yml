x-agent: &agent
  build:
    context: .
    args:
      PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.12-slim}
  image: cloakroom
  init: true
  volumes: [".:/app:ro", "data:/data"]

services:
  bus:
    image: ${NATS_IMAGE:-nats:2}
  counter: {<<: *agent, command: [python, cloakroom.py, counter]}
  rack: {<<: *agent, command: [python, cloakroom.py, rack]}

volumes:
  data:
