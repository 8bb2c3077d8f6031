//! Each client reads a subscription's rows as they come. So do the examples.

use std::process::Command;

use futures_util::{StreamExt, pin_mut};

use super::{client, java, python, server};
use crate::client::Client;
use crate::support::Process;

const QUERY: &str = "SELECT id, qty FROM orders WHERE qty < 1000";
const WRITES: [&str; 3] = [
    "INSERT INTO orders (trader, qty) VALUES (2, 50)",
    "UPDATE orders SET qty = 60 WHERE id = 1",
    "UPDATE orders SET qty = 5000 WHERE id = 2",
];

/// What an example prints at the start, and after each write.
const CALLBACKS: [&[&str]; 4] = [
    &["nothing -> 1 100 []", "now: 1 100"],
    &["nothing -> 2 50 []", "now: 1 100, 2 50"],
    &["1 100 -> 1 60 [qty]", "now: 1 60, 2 50"],
    &["2 50 -> nothing []", "now: 1 60"],
];

/// Each write waits for the lines before it, so a client that holds rows back fails.
fn follows(command: impl FnOnce(u16) -> Command, expected: [&[&str]; 4]) {
    let server = server();
    let (mut writer, mut reader) = (Client::of(&server), Process::spawn(&mut command(server.sql.port())));
    for (step, expected) in expected.into_iter().enumerate() {
        let lines: Vec<_> = reader.lines.by_ref().take(expected.len()).map(Result::unwrap).collect();
        // Whatever is before a tab is a commit's number.
        let lines: Vec<_> = lines.iter().map(|line| line.split_once('\t').map_or(&**line, |(_, rest)| rest)).collect();
        assert_eq!(lines, expected);
        WRITES.get(step).map(|write| writer.rows(write));
    }
    reader.signal("TERM");
}

#[test]
fn the_python_example_streams_with_psycopg() {
    follows(|port| python(port, &["../../../../examples/python/live_result.py", "", QUERY]), CALLBACKS);
}

#[test]
fn the_java_example_fetches_one_row_at_a_time() {
    let example = |port| {
        let mut command = java(port, "../../../../examples/java/LiveResult.java");
        command.arg(QUERY);
        command
    };
    follows(example, CALLBACKS);
}

#[test]
fn node_postgres_has_an_event_for_each_row() {
    const COMMIT: &str = r#"["commit",null,null,null]"#;
    let expected: [&[_]; 4] = [
        &[r#"["snapshot",null,"1",100]"#, r#"["ready",null,null,null]"#],
        &[r#"["insert",null,"2",50]"#, COMMIT],
        &[r#"["old",null,"1",100]"#, r#"["update",["qty"],"1",60]"#, COMMIT],
        &[r#"["delete",null,"2",50]"#, COMMIT],
    ];
    follows(|port| client(port, "node", &["follow.cjs", QUERY]), expected);
}

#[test]
fn psql_copies_a_subscription() {
    let copy = format!("COPY (SUBSCRIBE {QUERY}) TO STDOUT (NULL '-')");
    let expected: [&[_]; 4] = [
        &["snapshot\t-\t1\t100", "ready\t-\t-\t-"],
        &["insert\t-\t2\t50", "commit\t-\t-\t-"],
        &["old\t-\t1\t100", "update\t{qty}\t1\t60", "commit\t-\t-\t-"],
        &["delete\t-\t2\t50", "commit\t-\t-\t-"],
    ];
    follows(|port| client(port, "stdbuf", &["-oL", "psql", "--no-psqlrc", "--command", &copy]), expected);
}

#[tokio::test]
async fn tokio_postgres_streams_typed_rows() {
    let server = server();
    let (reader, writer) = (server.connect().await, server.connect().await);
    let rows = reader.query_raw("SUBSCRIBE SELECT id, qty FROM orders WHERE trader = $1", [1_i32]).await.unwrap();
    let rows = rows.map(Result::unwrap).map(|row| (row.get::<_, String>(1), row.get(2), row.get(4)));
    pin_mut!(rows);
    assert_eq!(rows.next().await.unwrap(), ("snapshot".into(), None, Some(100)));
    assert_eq!(rows.next().await.unwrap(), ("ready".into(), None, None));
    assert_eq!(writer.execute("UPDATE orders SET qty = $1", &[&60]).await.unwrap(), 1);
    assert_eq!(rows.next().await.unwrap(), ("old".into(), None, Some(100)));
    assert_eq!(rows.next().await.unwrap(), ("update".into(), Some(vec!["qty".to_owned()]), Some(60)));
}
