CREATE TABLE work (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    ticket TEXT NOT NULL,
    cause TEXT NOT NULL,
    customer INTEGER NOT NULL,
    text TEXT NOT NULL
);
