CREATE TABLE places (name text PRIMARY KEY, votes int NOT NULL DEFAULT 0);
INSERT INTO places VALUES ('Dumplings'), ('Pizza'), ('Tacos');
