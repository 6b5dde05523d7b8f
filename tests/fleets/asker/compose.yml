services:
  bus:
    image: ${NATS_IMAGE:-nats:2}
  asker:
    build:
      context: ../puppet
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.12-slim}
    image: simmatrix-test-asker
    init: true
    volumes: [".:/app:ro"]
    command: [python, -c, "import asyncio, asker; asyncio.run(asker.main())"]
