CREATE TABLE parcels (id TEXT PRIMARY KEY, euros INTEGER, status TEXT);
CREATE TABLE letters (parcel TEXT, email TEXT, euros INTEGER);
CREATE TABLE refunds (parcel TEXT, euros INTEGER);
CREATE TABLE sacks (parcel TEXT);
CREATE TABLE tariffs (name TEXT, euros INTEGER);
INSERT INTO tariffs VALUES ('small', 4), ('large', 9)
