x-agent: &agent
  build:
    context: .
    args:
      PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.12-slim}
  image: bakery
  init: true
  environment: {LISTEN: 0.0.0.0}
  volumes: [".:/app:ro"]

services:
  bus:
    image: ${NATS_IMAGE:-nats:2}
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:16}
    environment: {POSTGRES_PASSWORD_FILE: /run/secrets/password}
    secrets: [password]
  counter: {<<: *agent, command: [python, bakery.py, counter], ports: ["8080:8080"]}
  recipes: {<<: *agent, command: [python, bakery.py, recipes]}
  till: {<<: *agent, command: [python, bakery.py, till]}
  oven: {<<: *agent, command: [python, bakery.py, oven]}
  board: {<<: *agent, command: [python, bakery.py, board]}

secrets:
  password: {file: password.txt}
