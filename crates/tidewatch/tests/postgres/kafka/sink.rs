//! Records out.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use tokio_postgres::Client;

use super::front::Front;
use super::{Kcat, Mock, eventually, health, until};
use crate::support::{Server, rows};

/// Waits until the values that compaction would leave in a topic are a query's one column.
async fn until_equal(client: &Client, kcat: &Kcat, topic: &str, query: &str) {
    let mut expected = rows(client, query).await;
    expected.sort();
    eventually(async || {
        let mut found: Vec<_> = kcat.compacted(topic).into_values().collect();
        found.sort();
        if found == expected { Ok(()) } else { Err(format!("{topic} has {found:?}, not {expected:?}")) }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_streams_rows_arrive_once_and_in_order_through_kills_and_lost_answers() {
    let (mock, mut server) = (Mock::start(1), Server::start(&["serve"]));
    let (front, mut random, mut last) = (Front::start(&mock, None).await, fastrand::Rng::with_seed(5), 0);
    let define = format!(
        "CREATE STREAM s (k int, n int) WITH (retention = '1 ms');
         CREATE SINK keyed FROM s WITH ({}, key = 'k', compression = 'lz4'); CREATE SINK bare FROM s WITH ({}, compression = 'gzip')",
        front.kcat.options("keyed"),
        front.kcat.options("bare")
    );
    rows(&server.connect().await, &define).await;
    for round in 0..8 {
        let (client, first) = (server.connect().await, last + 1);
        front.rules().unanswered = round % 3;
        for _ in 0..10 {
            let count = random.usize(1..400);
            rows(
                &client,
                &format!("INSERT INTO s SELECT n % 10, n FROM generate_series({last} + 1, {last} + {count}) n"),
            )
            .await;
            last += count;
        }
        // The kill comes before the position is stored.
        until(&client, "sinks", &format!("position >= {first}")).await;
        server = server.restart();
    }
    let client = server.connect().await;
    for topic in ["keyed", "bare"] {
        until(&client, "sinks", &format!("name = '{topic}' AND position = {last} AND lag = 0 AND error IS NULL")).await;
        let (mut numbers, mut latest) = (Vec::new(), BTreeMap::new());
        for record in mock.kcat.consume(topic) {
            let n = serde_json::from_str::<serde_json::Value>(&record.payload.unwrap()).unwrap()["n"].as_u64().unwrap();
            assert_eq!(record.key, (topic == "keyed").then(|| format!("{{\"k\":{}}}", n % 10)));
            assert_eq!(record.headers[..3], ["tidewatch-sink", topic, "tidewatch-id"]);
            assert_eq!(record.headers[3].split('-').nth(1).unwrap(), (n - 1).to_string());
            assert!(latest.insert(record.partition, n).is_none_or(|before| before < n));
            numbers.push(n as usize);
        }
        numbers.sort();
        assert!(numbers.into_iter().eq(1..=last), "{topic}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_topic_ends_equal_to_its_relation_through_kills_and_outages() {
    let (mock, mut server) = (Mock::start(1), Server::start(&["serve"]));
    let (front, mut random) = (Front::start(&mock, None).await, fastrand::Rng::with_seed(11));
    let client = server.connect().await;
    let relations = "CREATE TABLE t (id int PRIMARY KEY, n int); CREATE VIEW hidden AS SELECT n FROM t;
        CREATE VIEW sums AS SELECT n, sum(id)::int AS id FROM t GROUP BY n; CREATE VIEW bag AS SELECT n FROM t UNION ALL SELECT 1";
    rows(&client, relations).await;
    let expected = [
        ("t", r#"format('{"id":%s,"n":%s}', id, n)"#),
        ("sums", r#"format('{"n":%s,"id":%s}', n, id)"#),
        ("hidden", r#"format('{"n":%s}', n)"#),
        ("bag", r#"format('{"n":%s}', n)"#),
    ];
    for (name, _) in expected {
        rows(
            &client,
            &format!("CREATE SINK {name}_out FROM {name} WITH ({}, compression = 'snappy')", front.kcat.options(name)),
        )
        .await;
    }
    for round in 0..6 {
        let client = server.connect().await;
        for step in 0..30 {
            // What is deleted while the broker is away, and then forgotten in a kill, must still go.
            front.rules().is_down = round % 2 == 1 && step >= 15;
            front.rules().unanswered = usize::from(step == 5);
            let (id, n) = (random.u32(0..40), random.u32(0..6));
            let upsert = format!(
                "INSERT INTO t SELECT i, {n} FROM generate_series({id}, {id} + 4) i ON CONFLICT (id) DO UPDATE SET n = {n}"
            );
            rows(&client, &if random.bool() { upsert } else { format!("DELETE FROM t WHERE id % 9 = {n}") }).await;
        }
        server = server.restart();
        front.rules().is_down = false;
        let client = server.connect().await;
        for (name, value) in expected {
            until_equal(&client, &mock.kcat, name, &format!("SELECT {value} FROM {name}")).await;
        }
    }

    // A restart sends nothing that is there already.
    let before = mock.kcat.consume("t").len();
    server = server.restart();
    until(&server.connect().await, "sinks", "name = 't_out' AND lag = 0").await;
    assert_eq!(mock.kcat.consume("t").len(), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_is_put_back_sends_its_new_rows_under_old_numbers() {
    let (mock, mut server) = (Mock::start(1), Server::start(&["serve"]));
    let define = format!("CREATE STREAM s (n int); CREATE SINK out FROM s WITH ({})", mock.kcat.options("t"));
    rows(&server.connect().await, &define).await;
    for (n, then) in [(1, "cp -R tidewatch-data copy"), (2, "rm -r tidewatch-data; mv copy tidewatch-data"), (3, "")] {
        let client = server.connect().await;
        rows(&client, &format!("INSERT INTO s VALUES ({n})")).await;
        until(&client, "sinks", "lag = 0").await;
        server.process.signal("KILL");
        assert!(Command::new("sh").args(["-ec", then]).current_dir(server.folder()).status().unwrap().success());
        server = server.restart();
    }
    let mut values: Vec<_> = mock.kcat.consume("t").into_iter().map(|record| record.payload.unwrap()).collect();
    values.sort();
    assert_eq!(values, [r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":3}"#]);
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_go_where_javas_partitioner_puts_them() {
    let (mock, server) = (Mock::start(3), Server::in_memory());
    let client = server.connect().await;
    let define = format!(
        "CREATE TABLE t (name text PRIMARY KEY); INSERT INTO t SELECT repeat('é', n % 7) || n FROM generate_series(1, 200) n;
         CREATE SINK out FROM t WITH ({})",
        mock.kcat.options("ours")
    );
    rows(&client, &define).await;
    until(&client, "sinks", "rows_written = 200").await;
    let placed =
        |topic| BTreeSet::from_iter(mock.kcat.consume(topic).into_iter().map(|it| (it.key.unwrap(), it.partition)));
    let ours = placed("ours");
    let lines: String = ours.iter().map(|(key, _)| format!("{key}\tvalue\n")).collect();
    mock.kcat.produce("theirs", &["-K", "\t", "-X", "partitioner=murmur2_random"], lines);
    assert_eq!((ours.len(), &ours), (200, &placed("theirs")));
}

#[tokio::test(flavor = "multi_thread")]
async fn it_mends_only_its_own_records_and_follows_changes_of_definition() {
    let (mock, server) = (Mock::start(1), Server::in_memory());
    let (front, client) = (Front::start(&mock, None).await, server.connect().await);
    mock.kcat.produce("v", &["-k", "theirs"], "kept");
    let define = format!(
        "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2); CREATE VIEW v AS SELECT id FROM t;
         CREATE SINK out FROM v WITH ({})",
        front.kcat.options("v")
    );
    rows(&client, &define).await;
    let expect =
        async |values: &str| until_equal(&client, &mock.kcat, "v", &format!("VALUES ('kept'), {values}")).await;
    expect(r#"('{"id":1}'), ('{"id":2}')"#).await;

    // As a request from before a crash would, if it came late.
    mock.kcat.produce("v", &["-k", r#"{"id":3}"#, "-H", "tidewatch-sink=out"], r#"{"id":3}"#);
    expect(r#"('{"id":1}'), ('{"id":2}')"#).await;

    rows(
        &client,
        "ALTER SINK out RENAME TO away; CREATE OR REPLACE VIEW v AS SELECT id, 2 / id AS n FROM t WHERE id <> 1",
    )
    .await;
    expect(r#"('{"id":2,"n":1}')"#).await;
    rows(&client, "INSERT INTO t VALUES (0)").await;
    until(&client, "sinks", "error = 'division by zero'").await;
    rows(&client, "UPDATE t SET id = 4 WHERE id = 0").await;
    expect(r#"('{"id":2,"n":1}'), ('{"id":4,"n":0}')"#).await;

    // Trouble shows even while there is nothing to send.
    front.rules().is_down = true;
    until(&client, "sinks", &format!("error LIKE '%broker {}%'", front.kcat.brokers)).await;
    assert!(health(&server).contains("sink away"));
    front.rules().is_down = false;
    until(&client, "sinks", "error IS NULL").await;
}
