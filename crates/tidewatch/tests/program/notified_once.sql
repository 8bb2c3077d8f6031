-- The channels mail and hook are made before this, and the table `addresses` has an address for each channel.
CREATE CHANNEL log WITH (type = 'file', path = 'messages.jsonl');
INSERT INTO tidewatch.subscribers (id) VALUES ('ann'), ('bob');
INSERT INTO tidewatch.devices (subscriber, name, channel, address)
  SELECT id, channel, channel, address FROM tidewatch.subscribers, addresses;

CREATE STREAM events (n int) WITH (retention = '0 s');
CREATE TABLE latest (id int PRIMARY KEY, n int);
INSERT INTO latest VALUES (1, 0);
CREATE TABLE reminders (subscriber text, schedule text);
INSERT INTO reminders VALUES ('bob', 'DTSTART:20260105T000100Z RRULE:FREQ=MINUTELY');

CREATE NOTIFICATION note (cause text, n int) WITH (subject = '{{ cause }} {{ n }}');
CREATE NOTIFICATION summary (n int)
  WITH (subject = 'digest{% for each in notifications %} {{ each.n }}{% endfor %}', digest = '3 minutes', retention = '0 s');

-- `latest` is a chronicle. It counts the rule's runs, so one that was lost or repeated would number all later ones wrongly.
CREATE RULE on_event ON events DO (
  INSERT INTO note (subscriber, cause, n) SELECT 'ann', 'event', n FROM events;
  INSERT INTO summary (subscriber, n) SELECT 'bob', n FROM events;
  UPDATE latest SET n = n + 1
);
CREATE RULE on_change ON CHANGES(latest) AS c DO (
  INSERT INTO note (subscriber, cause, n) SELECT 'ann', 'change', n FROM c WHERE _op = 'update'
);
CREATE RULE on_reminder ON SCHEDULE reminders (schedule) DO (
  INSERT INTO note (subscriber, cause, n)
    SELECT subscriber, 'reminder', extract(epoch FROM _due - '2026-01-05Z') / 60 FROM reminders
);
CREATE RULE on_time ON SCHEDULE 'DTSTART:20260105T000100Z RRULE:FREQ=MINUTELY' AS s DO (
  INSERT INTO note (subscriber, cause, n) SELECT 'bob', 'time', extract(epoch FROM _due - '2026-01-05Z') / 60 FROM s
);
