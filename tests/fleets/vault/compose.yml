services:
  the_bus:
    image: ${NATS_IMAGE:-nats:2}
  vault:
    build:
      context: ../puppet
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.12-slim}
    image: simmatrix-test-vault
    init: true
    volumes: [".:/app:ro"]
    command: [python, -c, "import asyncio, vault; asyncio.run(vault.main())"]
