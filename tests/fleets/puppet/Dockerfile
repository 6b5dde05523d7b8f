ARG PYTHON_IMAGE=python:3.12-slim
FROM ${PYTHON_IMAGE}
RUN pip install --no-cache-dir nats-py 'psycopg[binary]'
WORKDIR /app
USER 1234
