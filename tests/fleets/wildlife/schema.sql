CREATE TABLE detections (id TEXT, type TEXT, root TEXT, parent TEXT);
CREATE TABLE entities (id TEXT);
CREATE TABLE evidence (entity TEXT, type TEXT, label TEXT);
