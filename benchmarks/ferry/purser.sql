CREATE TABLE notices (booking TEXT NOT NULL, version INTEGER NOT NULL, text TEXT NOT NULL, PRIMARY KEY (booking, version));
CREATE TABLE manifest (
    booking TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    passenger TEXT NOT NULL,
    note TEXT NOT NULL,
    sailing TEXT NOT NULL,
    seats INTEGER NOT NULL,
    status TEXT NOT NULL
);
