CREATE TABLE bookings (id TEXT PRIMARY KEY, guest TEXT, phone TEXT, cents INTEGER, status TEXT, until TEXT);
CREATE TABLE refunds (booking TEXT);
CREATE TABLE mails (id TEXT PRIMARY KEY);
