CREATE TABLE sightings (car TEXT, kind TEXT, PRIMARY KEY (car, kind));
CREATE TABLE takings (coins INTEGER);
INSERT INTO takings VALUES (0);
