CREATE TABLE findings (incident TEXT, kind TEXT, gauge TEXT);
