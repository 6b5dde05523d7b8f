CREATE TABLE detections (
    event_id        TEXT PRIMARY KEY,
    detection_type  TEXT NOT NULL,
    sensor_id       TEXT NOT NULL,
    heard_at        TEXT NOT NULL,
    species_code    TEXT,
    confidence      REAL,
    root_event_id   TEXT NOT NULL,
    source_event_id TEXT NOT NULL
);

CREATE TABLE entities (
    entity_id  TEXT PRIMARY KEY,
    species    TEXT NOT NULL,
    confidence REAL NOT NULL,
    sensor_ids TEXT NOT NULL,  -- a JSON list
    evidence   TEXT NOT NULL   -- a JSON list of detections
);
