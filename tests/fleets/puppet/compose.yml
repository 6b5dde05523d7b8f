x-agent: &agent
  image: simmatrix-test-agent
  init: true
  volumes:
    - .:/app:ro
    - ../../fleets:/toy:ro
    - scratch:/var/tmp

services:
  bus:
    image: ${NATS_IMAGE:-nats:2}
  puppet:
    <<: *agent
    build:
      context: .
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.12-slim}
    command: [python, -c, "import asyncio, puppet; asyncio.run(puppet.main())"]
  toy:
    <<: *agent
    working_dir: /toy
    command: [python, -c, "import asyncio, toy; asyncio.run(toy.main())"]
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:16}
    environment:
      POSTGRES_USER: fleet
      POSTGRES_PASSWORD: p@ss/$$word
    ports: ["5432:5432"]

volumes:
  scratch:
