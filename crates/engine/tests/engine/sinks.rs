//! Sinks, with the test as their connector. Nothing runs them, so their brokers are never reached.

use std::collections::BTreeMap;
use std::time::Duration;

use tidewatch_engine::sinks::{Export, Parcel, Sinks};
use tidewatch_engine::{Database, Delta, Error, Options, Value, row};

use crate::client::{Client, start};

const PEER: &str = "type = 'kafka', brokers = 'localhost', topic = 't'";

fn open(sinks: &mut Sinks) -> Export {
    let sink = sinks.list().pop().unwrap();
    sinks.outlet(sink).open().unwrap()
}

async fn next(export: &mut Export) -> Result<Parcel, Error> {
    tokio::time::timeout(Duration::from_secs(60), export.next()).await.expect("no parcel came")
}

fn numbers(row: &[u8]) -> Vec<i64> {
    row::values(row).map(|value| value.as_int().unwrap()).collect()
}

/// As `old>new`, in order of text.
fn show(changes: &Delta) -> String {
    let text = |row: Option<&[u8]>| row.map(|row| format!("{:?}", numbers(row))).unwrap_or_default();
    let mut all: Vec<_> = changes.changes().map(|it| format!("{}>{}", text(it.old), text(it.new))).collect();
    all.sort();
    all.join(" ")
}

/// The next parcel's contents, or the net of its changes.
async fn take(export: &mut Export) -> String {
    match next(export).await.unwrap() {
        Parcel::Contents { rows, more: false, .. } => format!("contents {}", show(&rows)),
        Parcel::Changes(commits) => show(&export.net(&commits)),
        Parcel::Rows(parts) => {
            let rows = parts.iter().flat_map(|part| (0..part.rows.rows).map(move |at| (part, at)));
            let show = |(part, at): (&tidewatch_engine::sinks::Appended, usize)| {
                format!("{}:{}", part.number(at), part.rows.values(at).last().and_then(|it| it.as_int()).unwrap())
            };
            rows.map(show).collect::<Vec<_>>().join(" ")
        }
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn definitions_are_checked() {
    let (_database, mut client) = start(
        "CREATE TABLE t (id int PRIMARY KEY, doc json); CREATE STREAM s (n int); CREATE SEQUENCE q;
         CREATE VIEW flowing AS SELECT STREAM n FROM s; CREATE VIEW dice AS SELECT random()",
    )
    .await;
    for (rest, code) in [
        ("missing WITH (%)", "42P01"),
        ("q WITH (%)", "0A000"),
        ("flowing WITH (%)", "0A000"),
        ("dice WITH (%)", "0A000"),
        ("(SELECT 1) WITH (%)", "0A000"),
        ("t WITH (type = 'pigeon')", "22023"),
        ("t WITH (%, colour = 'red')", "22023"),
        ("t WITH (%, key = 'other')", "42703"),
        ("t WITH (%, key = 'id, id')", "42701"),
        ("t WITH (%, key = 'doc')", "22023"),
        ("t WITH (%, password = 'hush')", "22023"),
        ("t WITH (%, tls = false, ca_file = 'ca.pem')", "22023"),
        ("t WITH (type = 'kafka', brokers = 'kafka://me:hush@localhost', topic = 't')", "22023"),
        ("t WITH (type = 'kafka', brokers = 'localhost', topic = 'a b')", "22023"),
    ] {
        let error = client.error(&format!("CREATE SINK out FROM {}", rest.replace('%', PEER))).await;
        assert_eq!(error.code.as_str(), code, "{rest}: {error}");
        assert!(!format!("{error:?}").contains("hush"), "{error:?}");
    }

    client
        .ask(&format!("CREATE SINK out FROM t WITH ({PEER}, sasl = 'plain', username = 'me', password = 'hush')"))
        .await;
    assert_eq!(client.code(&format!("CREATE SINK out FROM t WITH ({PEER})")).await, "42P07");
    assert_eq!(client.code(&format!("CREATE OR REPLACE SINK out FROM s WITH ({PEER})")).await, "42P17");
    assert_eq!(client.code("DROP TABLE t").await, "2BP01");
    client.ask(&format!("CREATE SINK IF NOT EXISTS out FROM s WITH ({PEER}); ALTER SINK out RENAME TO away")).await;
    let listed = "SELECT name, type, relation, position, lag, error, rows_written FROM tidewatch.sinks";
    assert_eq!(client.ask(listed).await, "away|kafka|t|NULL|NULL|NULL|0");
    let written = client.ask("SELECT definition FROM tidewatch.objects WHERE name = 'away'").await;
    assert!(written.starts_with("CREATE SINK away FROM t WITH") && !written.contains("hush"), "{written}");
    client.ask("CREATE ROLE ann; GRANT ALL ON SCHEMA public TO ann; GRANT ALL ON t TO ann; SET ROLE ann").await;
    assert_eq!(client.code(&format!("CREATE SINK hers FROM t WITH ({PEER})")).await, "42501");
    assert_eq!(client.code("DROP SINK away").await, "42501");
    client.ask("RESET ROLE").await;
    client.ask("DROP TABLE t CASCADE; DROP SINK IF EXISTS away").await;
    assert_eq!(client.ask(listed).await, "");
}

#[tokio::test]
async fn the_key_is_the_identity_where_that_is_shown() {
    let (database, mut client) = start(
        "CREATE TABLE t (a int, b int, c int, PRIMARY KEY (b, a)); CREATE TABLE heap (n int); CREATE STREAM s (k int, n int);
         CREATE MATERIALIZED VIEW sums AS SELECT sum(a), c FROM t GROUP BY c; CREATE VIEW total AS SELECT count(*) FROM t;
         CREATE VIEW hidden AS SELECT a, c FROM t; CREATE WINDOW latest AS SELECT n, k FROM s KEEP LAST PER k",
    )
    .await;
    let mut sinks = database.sinks().unwrap();
    assert_eq!(database.sinks().err().unwrap().code.as_str(), "55006");
    let keys: [(_, Option<&[usize]>); 7] = [
        ("t", Some(&[1, 0])),
        ("heap", None),
        ("s", None),
        ("sums", Some(&[1])),
        ("total", Some(&[])),
        ("hidden", None),
        ("latest", Some(&[1])),
    ];
    for (relation, key) in keys {
        client.ask(&format!("DROP SINK IF EXISTS out; CREATE SINK out FROM {relation} WITH ({PEER})")).await;
        assert_eq!(open(&mut sinks).outline().key.as_deref(), key, "{relation}");
    }
}

#[tokio::test]
async fn contents_and_changes_add_up_to_the_relation() {
    let (database, mut client) = start(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT i, i FROM generate_series(1, 5) i;
         CREATE VIEW v AS SELECT n % 4 AS k, count(*) FROM t GROUP BY 1; CREATE SINK out FROM v WITH ({PEER})"
    ))
    .await;
    let (mut export, mut random) = (open(&mut database.sinks().unwrap()), fastrand::Rng::with_seed(1));
    let Parcel::Contents { rows, more: false, .. } = next(&mut export).await.unwrap() else { panic!() };
    let mut far: BTreeMap<_, _> = rows.changes().map(|it| (it.key.to_vec(), numbers(it.new.unwrap()))).collect();
    for round in 0..30 {
        for _ in 0..random.usize(0..4) {
            let (id, n) = (random.i32(1..9), random.i32(0..9));
            let upsert = format!("INSERT INTO t VALUES ({id}, {n}) ON CONFLICT (id) DO UPDATE SET n = {n}");
            client.ask(&if random.bool() { upsert } else { format!("DELETE FROM t WHERE id = {id}") }).await;
        }
        client.ask(&format!("INSERT INTO t VALUES (100 + {round}, {round})")).await;
        client.ask("FLUSH").await;
        let Parcel::Changes(commits) = next(&mut export).await.unwrap() else { panic!() };
        for change in export.net(&commits).changes() {
            assert_eq!(far.remove(change.key), change.old.map(numbers));
            far.extend(change.new.map(|new| (change.key.to_vec(), numbers(new))));
        }
        export.acknowledge();
        let rows: Vec<_> = far.values().map(|row| format!("{}|{}", row[0], row[1])).collect();
        assert_eq!(rows.join(", "), client.ask("SELECT * FROM v ORDER BY k").await);
        let status = client.ask("SELECT position, lag FROM tidewatch.sinks").await;
        assert_eq!(status, format!("{}|0", commits.last().unwrap().0));
    }
    client.ask("DROP SINK out; TRUNCATE t").await;
    assert_eq!(next(&mut export).await.unwrap_err().code.as_str(), "55000");
}

#[tokio::test]
async fn a_named_key_pairs_rows_and_must_be_unique() {
    let (database, mut client) = start(&format!(
        "CREATE TABLE t (k int, n int); INSERT INTO t VALUES (1, 10), (2, 20); CREATE SINK out FROM t WITH ({PEER}, key = 'k')"
    ))
    .await;
    let mut export = open(&mut database.sinks().unwrap());
    assert_eq!(take(&mut export).await, "contents >[1, 10] >[2, 20]");
    client.ask("UPDATE t SET k = 3 - k").await;
    client.ask("INSERT INTO t VALUES (2, 0)").await;
    client.ask("FLUSH").await;
    assert_eq!(take(&mut export).await, "[1, 10]>[1, 20] [2, 20]>[2, 10]");
    let (error, outlet) = (next(&mut export).await.unwrap_err(), export.outlet().clone());
    assert_eq!((error.code.as_str(), error.message.as_str()), ("23505", "two rows have the key (k)=(2)"));
    assert!(outlet.fail(&error).is_some() && outlet.fail(&error).is_none());
    assert_eq!(database.failing_sinks()[0].0, "out");

    client.ask("DELETE FROM t WHERE n = 10").await;
    let mut export = outlet.open().unwrap();
    assert_eq!(take(&mut export).await, "contents >[1, 20] >[2, 0]");
    export.acknowledge();
    assert_eq!(database.failing_sinks(), []);
}

#[tokio::test]
async fn a_sink_that_takes_nothing_holds_up_no_writer_and_starts_again() {
    let database = Database::open(Options { backlog_bytes: 10_000, ..Options::default() }).await.unwrap();
    let setup = format!("CREATE TABLE t (id int PRIMARY KEY, n int); CREATE SINK out FROM t WITH ({PEER})");
    database.execute(&setup, &[]).await.unwrap();
    let mut export = open(&mut database.sinks().unwrap());
    assert_eq!(take(&mut export).await, "contents ");
    for n in 0..1000 {
        let upsert = "INSERT INTO t VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET n = $1";
        database.execute(upsert, &[Value::Int(n)]).await.unwrap();
    }
    database.execute("FLUSH", &[]).await.unwrap();
    assert_eq!(next(&mut export).await.unwrap_err().code.as_str(), "53000");
    assert_eq!(take(&mut export.outlet().open().unwrap()).await, "contents >[1, 999]");
}

#[tokio::test]
async fn a_stream_goes_on_from_its_position_and_retention_waits() {
    let folder = tempfile::tempdir().unwrap();
    let options = Options { data: Some(folder.path().into()), ..Options::default() };
    let database = Database::open(options.clone()).await.unwrap();
    let mut client = Client(database.session());
    let insert = |day: u8| format!("INSERT INTO s VALUES ('2020-01-{day:02}Z', {day})");
    client
        .ask("CREATE STREAM s (at timestamptz, n int) WITH (rowtime = 'at', lateness = '0 s', retention = '1 day')")
        .await;
    for statement in [insert(1), insert(5), format!("CREATE SINK out FROM s WITH ({PEER})"), insert(10)] {
        client.ask(&statement).await;
    }
    let mut export = open(&mut database.sinks().unwrap());
    assert_eq!(take(&mut export).await, "1:5 2:10");
    assert_eq!(client.ask("SELECT n FROM s").await, "5, 10");
    export.acknowledge();
    export.set_state("mine".into());
    export.save().await.unwrap();
    assert_eq!(client.ask("SELECT n FROM s").await, "10");

    client.ask(&format!("{}; {}", insert(15), insert(20))).await;
    assert_eq!(take(&mut export).await, "3:15 4:20");
    assert_eq!(client.ask("SELECT position, lag, rows_written FROM tidewatch.sinks").await, "3|2|2");
    database.close().await;

    let database = Database::open(options).await.unwrap();
    let (mut client, mut export) = (Client(database.session()), open(&mut database.sinks().unwrap()));
    client.ask(&insert(25)).await;
    assert_eq!((export.state(), export.position()), (Some("mine"), Some(3)));
    assert_eq!(take(&mut export).await, "3:15 4:20 5:25");

    // A far side that keeps the position may be further on, but not beyond the stream, nor behind what is retained.
    export.resume_at(5).unwrap();
    assert_eq!(take(&mut export).await, "5:25");
    assert_eq!(export.resume_at(7).unwrap_err().code.as_str(), "72000");
    export.resume_at(1).unwrap();
    assert_eq!(next(&mut export).await.unwrap_err().code.as_str(), "72000");

    client.ask("DROP SINK out").await;
    assert_eq!(client.ask("SELECT n, (SELECT count(*) FROM tidewatch.sink_positions) FROM s").await, "25|0");
}

#[tokio::test]
async fn winding_down_stores_how_far_a_stream_has_been_sent() {
    let setup = format!("CREATE STREAM s (n int); CREATE SINK out FROM s WITH ({PEER}); INSERT INTO s VALUES (7)");
    let (database, mut client) = start(&setup).await;
    let mut sinks = database.sinks().unwrap();
    let mut export = open(&mut sinks);
    assert_eq!(take(&mut export).await, "0:7");
    export.acknowledge();
    client.ask("INSERT INTO s VALUES (8)").await;
    sinks.wind_down();
    assert_eq!(next(&mut export).await.unwrap_err().code.as_str(), "57P01");

    drop((export, sinks));
    assert_eq!(take(&mut open(&mut database.sinks().unwrap())).await, "1:8");
}
