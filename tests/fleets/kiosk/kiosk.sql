CREATE TABLE notes (id TEXT, kind TEXT, detail TEXT);
