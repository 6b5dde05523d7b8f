CREATE TABLE sailings (name TEXT PRIMARY KEY, free INTEGER NOT NULL);
INSERT INTO sailings VALUES ('morning', 120), ('evening', 120);
CREATE TABLE bookings (
    id TEXT PRIMARY KEY,
    passenger TEXT NOT NULL,
    note TEXT NOT NULL,
    sailing TEXT NOT NULL,
    seats INTEGER NOT NULL,
    fare INTEGER NOT NULL,  -- cents for one seat
    extras TEXT NOT NULL,
    cents INTEGER NOT NULL,
    held_until REAL NOT NULL,
    paid_at REAL,
    status TEXT NOT NULL DEFAULT 'held',
    version INTEGER NOT NULL DEFAULT 1,
    changes INTEGER NOT NULL DEFAULT 0,
    payments INTEGER NOT NULL DEFAULT 0  -- charges and refunds that were ordered
);
CREATE TABLE requests (id TEXT PRIMARY KEY, code INTEGER NOT NULL, answer TEXT NOT NULL);
CREATE TABLE outbox (id TEXT PRIMARY KEY, subject TEXT NOT NULL, event TEXT NOT NULL);
