//! The relations that say what has been defined, what feeds what, and how streams are doing.

use tidewatch_engine::{Database, Feed, Options, SubscribeOptions};

use crate::client::{Client, start};

const APPLICATION: &str = r#"
    CREATE TABLE symbols (symbol text PRIMARY KEY, "Lot size" int NOT NULL DEFAULT 100 CHECK ("Lot size" > 0));
    CREATE TABLE watches (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        who text REFERENCES tidewatch.subscribers ON DELETE CASCADE,
        target numeric(12,2),
        doubled numeric GENERATED ALWAYS AS (target * 2) STORED,
        schedule text);
    CREATE INDEX by_target ON watches (target DESC) WHERE target > 0;
    CREATE STREAM ticks (at timestamptz, symbol text, price numeric)
        WITH (rowtime = 'at', lateness = '5 seconds', idle = '400 days', retention = '36500 days');
    CREATE SOURCE feed INTO ticks WITH (type = 'file', path = 'no such/*.csv', format = 'csv', delimiter = ';', skip = 2);
    CREATE WINDOW latest AS SELECT symbol, price FROM ticks KEEP LAST PER symbol;
    CREATE WINDOW dear AS SELECT * FROM latest WHERE price > 100;
    CREATE WINDOW dearest AS SELECT * FROM dear WHERE price > 1000;
    CREATE STREAM lots (symbol, lot) WITH (retention = '1 hour') AS
        SELECT STREAM symbol, "Lot size" FROM ticks JOIN symbols USING (symbol);
    CREATE FUNCTION known() RETURNS bigint LANGUAGE sql RETURN (SELECT count(*) FROM symbols);
    CREATE VIEW share (part) AS SELECT count(*) - known() FROM dear;
    CREATE MATERIALIZED VIEW prices AS SELECT price FROM latest;
    CREATE CHANNEL log WITH (type = 'file', path = 'it''s.jsonl', retry = '1 second, 1 day', rate = '5/minute');
    CREATE CHANNEL mail WITH (type = 'smtp', url = 'smtps://127.0.0.1:2525', sender = 'a@example.com');
    CREATE NOTIFICATION alert (symbol text) WITH (subject = '{{ symbol }}', digest = '1 minute', digest_by = 'symbol');
    CREATE TEMPLATE FOR alert WITH (locale = 'fr', channel = 'log', subject = 'l''alerte');
    CREATE TABLE seen (symbol text PRIMARY KEY);
    CREATE RULE crossed ON ticks AS t DO (
        INSERT INTO alert (subscriber, symbol) SELECT who, symbol FROM t JOIN watches ON target <= price
            WHERE NOT EXISTS (SELECT FROM seen WHERE seen.symbol = t.symbol);
        INSERT INTO seen SELECT DISTINCT symbol FROM ticks ON CONFLICT DO NOTHING);
    CREATE RULE due ON SCHEDULE watches (schedule) DO (INSERT INTO alert (subscriber) SELECT who FROM watches);
    CREATE RULE entered ON CHANGES(dear) AS c DO (INSERT INTO alert (symbol) SELECT symbol FROM c);
    CREATE RULE yearly ON SCHEDULE 'DTSTART:20990101T000000Z RRULE:FREQ=YEARLY' DO (INSERT INTO seen VALUES ('x'))"#;

#[tokio::test(flavor = "multi_thread")]
async fn objects_are_listed_with_their_kinds_and_counts() {
    let (_database, mut client) = start(APPLICATION).await;
    client.ask("INSERT INTO ticks VALUES (now(), 'A', 1), (now(), 'A', 2), (now(), 'B', 200); TABLE seen").await;
    client.ask("TABLE prices").await;
    assert_eq!(
        client.ask("SELECT name, kind, rows FROM tidewatch.objects WHERE schema = 'public' ORDER BY id").await,
        "symbols|table|0, watches|table|0, ticks|stream|3, feed|source|NULL, latest|window|2, dear|mirror|NULL, \
         dearest|mirror|NULL, lots|stream|0, share|view|NULL, prices|materialized view|2, log|channel|NULL, \
         mail|channel|NULL, alert|notification|1, seen|table|2, crossed|rule|NULL, due|rule|NULL, entered|rule|NULL, \
         yearly|rule|NULL"
    );
    let schemas = "SELECT DISTINCT schema FROM tidewatch.objects ORDER BY 1";
    assert_eq!(client.ask(schemas).await, "public, tidewatch");
    let columns = "SELECT name, type, default_value, generated, in_key, is_schedule, referred_table, referred_column
                   FROM tidewatch.columns WHERE object = 'watches' ORDER BY position";
    assert_eq!(
        client.ask(columns).await,
        "id|bigint|identity|t|t|f|NULL|NULL, who|text|NULL|f|f|f|tidewatch.subscribers|id, \
         target|numeric(12,2)|NULL|f|f|f|NULL|NULL, doubled|numeric|NULL|t|f|f|NULL|NULL, \
         schedule|text|NULL|f|f|t|NULL|NULL"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn definitions_make_the_same_objects_again() {
    let script = "SELECT string_agg(definition, E'\\n' ORDER BY id) FROM tidewatch.objects";
    let (_database, mut client) = start(APPLICATION).await;
    let written = client.ask(script).await;
    for part in [
        r#""Lot size" integer NOT NULL DEFAULT 100"#,
        "FOREIGN KEY (who) REFERENCES tidewatch.subscribers(id) ON DELETE CASCADE",
        "CREATE INDEX by_target ON watches USING btree (target DESC) WHERE target > 0;",
        "lateness = '5 seconds'",
        "delimiter = ';'",
        "CREATE VIEW share (part) AS",
        "rate = '5/1 minute'",
        "subject = 'l''alerte'",
    ] {
        assert!(written.contains(part), "{part} is not in {written}");
    }
    let function = "CREATE FUNCTION known() RETURNS bigint LANGUAGE sql RETURN 0;";
    let (_again, mut client) = start(&format!("{function}{written}")).await;
    client.ask(script).await.lines().zip(written.lines()).for_each(|(again, first)| assert_eq!(again, first));
    assert_eq!(client.ask(script).await, written);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_definition_has_a_secret() {
    let (_database, mut client) = start(
        "CREATE CHANNEL hook WITH (type = 'webhook', secret = 'hush-1');
         CREATE CHANNEL mail WITH (type = 'smtp', url = 'smtp://hush-2:hush-3@127.0.0.1', sender = 'a@example.com');
         CREATE SCHEMA app; CREATE STREAM s (n int);
         CREATE SOURCE app INTO SCHEMA app
             WITH (type = 'postgres', url = 'postgres://a%40b:hush-4@127.0.0.1:1/d?sslmode=require', publication = 'p');
         CREATE SINK onward FROM s WITH (type = 'kafka', brokers = '127.0.0.1:1', topic = 't',
             sasl = 'PLAIN', username = 'u', password = 'hush-5')",
    )
    .await;
    let shown = client.ask("SELECT * FROM tidewatch.objects WHERE schema = 'public'").await;
    assert!(!shown.contains("hush"), "{shown}");
    assert!(shown.contains("its secret is not shown") && shown.contains("its login is not shown"), "{shown}");
    assert!(shown.contains("CREATE SOURCE app INTO SCHEMA app WITH"), "{shown}");
    assert!(shown.contains("url = 'postgresql://a%40b@127.0.0.1:1/d?sslmode=require'"), "{shown}");
    assert_eq!(client.ask("SELECT upstream, kind, downstream FROM tidewatch.dependencies").await, "s|read|onward");
}

#[tokio::test(flavor = "multi_thread")]
async fn dependencies_say_what_feeds_what() {
    let (database, mut client) = start(APPLICATION).await;
    let feeds = "SELECT upstream || ' ' || kind || ' ' || downstream FROM tidewatch.dependencies ORDER BY 1";
    assert_eq!(
        client.ask(feeds).await,
        "crossed write alert, crossed write seen, dear read dearest, dear read share, dear trigger entered, \
         due write alert, entered write alert, feed write ticks, latest read dear, latest read prices, \
         seen read crossed, symbols read lots, symbols read share, ticks read latest, ticks read lots, \
         ticks trigger crossed, watches read crossed, watches trigger due, yearly write seen"
    );
    let mut feed = Feed::new(&database, None);
    feed.subscribe("SELECT part, known() FROM share", &[], SubscribeOptions::default()).await.unwrap();
    let reads = client.ask("SELECT reads FROM tidewatch.templates").await;
    assert_eq!(reads, "{symbols,latest,dear,share}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_lists_follow_the_catalog_only_while_they_are_read() {
    let (database, mut client) = start("CREATE TABLE a (n int); CREATE VIEW v AS TABLE a").await;
    let lists = "SELECT o.name, o.rows, c.name, d.downstream FROM tidewatch.objects o
                 JOIN tidewatch.columns c ON c.object_id = o.id JOIN tidewatch.dependencies d ON d.upstream_id = o.id";
    assert_eq!(client.ask(lists).await, "a|0|n|v");
    let commit = database.last_commit();
    assert_eq!(client.ask(lists).await, "a|0|n|v");
    client.ask("ALTER TABLE a RENAME TO b").await;
    assert_eq!(database.last_commit(), commit + 1);

    client.ask(&format!("DECLARE c CURSOR FOR SUBSCRIBE {lists}")).await;
    await_row(&mut client, "b|0|n|v").await;
    client.ask("INSERT INTO b VALUES (1); ALTER VIEW v RENAME TO w; ALTER TABLE b RENAME n TO m").await;
    await_row(&mut client, "b|1|m|w").await;
}

async fn await_row(client: &mut Client, row: &str) {
    while !client.ask("FETCH ALL FROM c").await.contains(row) {}
}

#[tokio::test(flavor = "multi_thread")]
async fn streams_count_their_late_rows_and_say_how_far_behind_they_are() {
    let database = Database::open(Options { clock: Some(0), ..Options::default() }).await.unwrap();
    let mut client = Client(database.session());
    let state = "SELECT rows, late, lag, now() - latest, lateness, retention FROM tidewatch.streams WHERE name = 's'";
    client.ask("CREATE STREAM s (at timestamptz) WITH (rowtime = 'at', lateness = '5 s', retention = '2 hours')").await;
    assert_eq!(client.ask(state).await, "0|0|NULL|NULL|00:00:05|02:00:00");
    client.ask("INSERT INTO s VALUES (now() - interval '1 minute')").await;
    client.ask("INSERT INTO s SELECT now() - n * interval '62 s' FROM generate_series(1, 3) n").await;
    assert_eq!(client.ask(state).await, "4|2|00:01:05|00:01:00|00:00:05|02:00:00");
}
