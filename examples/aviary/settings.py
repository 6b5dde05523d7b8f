"""What an agent reads from its environment."""

import os

NATS_URL = os.environ.get("NATS_URL", "nats://localhost:4222")
DATABASE_URL = os.environ.get("DATABASE_URL", "sqlite:///detections.db")
INSTANCE_ID = os.environ.get("INSTANCE_ID", f"agent-{os.getpid()}")
WINDOW_SECONDS = float(os.environ.get("WINDOW_SECONDS", "3"))
HEARTBEAT_SECONDS = float(os.environ.get("HEARTBEAT_SECONDS", "5"))
