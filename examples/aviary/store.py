"""The shared database."""

import json
from typing import Any

from sqlalchemy import create_engine, text

from . import settings

engine = create_engine(settings.DATABASE_URL)


def save_detection(detection: dict[str, Any]) -> None:
    statement = """
        INSERT INTO detections VALUES (:event_id, :detection_type, :sensor_id, :heard_at,
                                       :species_code, :confidence, :root_event_id, :source_event_id)"""
    with engine.begin() as connection:
        connection.execute(text(statement), {"species_code": None, "confidence": None} | detection)


def save_entity(entity: dict[str, Any]) -> None:
    statement = "INSERT INTO entities VALUES (:entity_id, :species, :confidence, :sensor_ids, :evidence)"
    with engine.begin() as connection:
        connection.execute(
            text(statement), entity | {key: json.dumps(entity[key]) for key in ("sensor_ids", "evidence")}
        )
