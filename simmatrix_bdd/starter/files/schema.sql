CREATE TABLE events (
    id       TEXT PRIMARY KEY,
    kind     TEXT NOT NULL,
    air_id   TEXT NOT NULL,
    cause_id TEXT NOT NULL,
    celsius  REAL NOT NULL
);
