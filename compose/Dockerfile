ARG PYTHON_IMAGE=python:3.12-slim
FROM ${PYTHON_IMAGE}

COPY compose/requirements.txt /app/
RUN pip install --no-cache-dir -r /app/requirements.txt

COPY examples/aviary /app/aviary
WORKDIR /app
RUN python -m compileall -q aviary
