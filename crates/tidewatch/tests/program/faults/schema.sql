-- Each transaction adds an entry, moves money between accounts and publishes events. Some also replace a table.
CREATE TABLE entries (writer int, n int, id serial UNIQUE, PRIMARY KEY (writer, n));
CREATE TABLE accounts (id int PRIMARY KEY, balance int);
INSERT INTO accounts SELECT id, 0 FROM generate_series(0, 3) id;
CREATE TABLE scratch AS SELECT 0 AS writer, 0 AS n;
CREATE STREAM moves AS SELECT STREAM _op, id, balance FROM CHANGES(accounts);

-- A large `pad` seals a block of each stream that has it, and gives the state of `periods` a file.
CREATE STREAM events (writer int, n int, second int, who int, amount int, at timestamptz, pad text)
  WITH (rowtime = 'at', lateness = '5 s');
CREATE STREAM echoes WITH (retention = '30 s') AS SELECT STREAM writer, n, second, pad FROM events;
CREATE STREAM periods AS SELECT STREAM min(second) / 10 AS period, who, count(*), sum(amount), octet_length(max(pad))
  FROM events GROUP BY date_bin('10 s', ROWTIME, 'epoch'), who;
CREATE STREAM frames AS SELECT STREAM second, who, amount,
  sum(amount) OVER (PARTITION BY who RANGE INTERVAL '30' SECOND PRECEDING) FROM events;
CREATE WINDOW latest AS SELECT who, second, amount FROM events KEEP LAST PER who;
CREATE WINDOW dearest AS SELECT who, second, amount FROM events KEEP 2 LARGEST BY amount PER who KEEP INTERVAL '20' SECOND;

CREATE STREAM lines (number int, at timestamptz) WITH (rowtime = 'at', lateness = '0 s');
CREATE SOURCE growing INTO lines WITH (type = 'file', path = 'lines.jsonl', format = 'json', time_format = 'epoch');
CREATE STREAM triples AS SELECT STREAM number, sum(number) OVER (ROWS 2 PRECEDING) FROM lines;

CREATE CHANNEL hook WITH (type = 'webhook', secret = 'whsec_b25seSBmb3IgdGVzdHM=', allow_private = true);
INSERT INTO tidewatch.subscribers (id) VALUES ('ann');
INSERT INTO tidewatch.devices (subscriber, name, channel, address) VALUES ('ann', 'desk', 'hook', '$HOOK');
CREATE NOTIFICATION note (cause text) WITH (subject = '{{ cause }}');

CREATE TABLE totals (who int PRIMARY KEY, runs int, amount bigint);
CREATE RULE on_event ON events DO (
  INSERT INTO totals SELECT who, 1, sum(amount) FROM events GROUP BY who
    ON CONFLICT (who) DO UPDATE SET runs = totals.runs + 1, amount = totals.amount + excluded.amount;
  INSERT INTO note (subscriber, cause) SELECT DISTINCT 'ann', 'entry ' || writer || '/' || n FROM events WHERE n % 4 = 0
);
CREATE RULE on_line ON lines DO (
  INSERT INTO note (subscriber, cause) SELECT 'ann', 'line ' || number FROM lines WHERE number % 8 = 0
);
