CREATE TABLE events (id TEXT PRIMARY KEY, kind TEXT, root TEXT, parent TEXT);
CREATE TABLE alarms (id TEXT PRIMARY KEY, room TEXT);
CREATE TABLE grounds (alarm TEXT, kind TEXT, sensor TEXT);
