CREATE TABLE notes (uid TEXT, kind TEXT, root TEXT, parent TEXT);
CREATE TABLE verdicts (uid TEXT);
CREATE TABLE grounds (verdict TEXT, kind TEXT, sensor TEXT);
