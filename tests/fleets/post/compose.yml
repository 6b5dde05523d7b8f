x-image: &image
  image: post-agent
  build: {context: ., args: {PYTHON_IMAGE: "${PYTHON_IMAGE:-python:3.12-slim}"}}
  init: true
  depends_on: [bus]

services:
  bus: {image: "${NATS_IMAGE:-nats:2}"}
  desk: {<<: *image, command: [python, desk.py]}
  mailer: {<<: *image, command: [python, mailer.py]}
  old-mailer: {<<: *image, command: [python, old_mailer.py]}
