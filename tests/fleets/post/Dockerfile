ARG PYTHON_IMAGE=python:3.12-slim
FROM ${PYTHON_IMAGE}
RUN pip install --no-cache-dir nats-py SQLAlchemy "psycopg[binary]"
COPY *.py /app/
WORKDIR /app
