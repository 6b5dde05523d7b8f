CREATE TABLE entries (id text PRIMARY KEY);
