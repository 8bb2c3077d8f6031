//! `tidewatch backup` and `tidewatch restore`, and the formats that they and the data directory have.

mod fixtures;
mod history;
mod refusals;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::pin::pin;

use futures_util::StreamExt;
use serde_json::json;
use tokio_postgres::Client;

use self::history::{BEGINNING, PRESENT};
use crate::http::Call;
use crate::http::events::Events;
use crate::support::{Server, rows, tidewatch};
use crate::websocket::Socket;
use crate::{code, output, soon};

fn back_up(server: &Server) -> PathBuf {
    output(tidewatch(&server.folder()).args(["backup", "backup", "--url", &server.url()]));
    server.folder().join("backup")
}

/// A server on a restored copy, and what `restore` printed.
fn restored(backup: &Path, options: &[&str]) -> (Server, String) {
    let folder = tempfile::tempdir().unwrap();
    let said = output(tidewatch(folder.path()).arg("restore").arg(backup));
    (Server::start_with(folder, |command| command.arg("serve").args(options)), said)
}

#[tokio::test]
async fn a_copy_goes_on_as_its_original_does() {
    for keeping in ["--data=tidewatch-data", "--memory"] {
        let original = history::make(Server::start(&["serve", BEGINNING, keeping]), false).await;
        let backup = back_up(&original);
        assert_eq!(fs::metadata(&backup).unwrap().permissions().mode() & 0o777, 0o600);
        let (copy, _) = restored(&backup, &[PRESENT]);
        let copy = if keeping == "--memory" { restored(&back_up(&copy), &[PRESENT]).0 } else { copy.restart() };
        let due = history::transcript(&original, include_str!("future.sql")).await;
        history::assert_same(&history::transcript(&copy, &due).await, &due);
    }
}

/// Each transfer is in a table, a stream, a window, a rule's chronicle and the state of a derived stream.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_backup_among_writers_is_as_of_one_commit() {
    const SCHEMA: &str = "CREATE TABLE accounts (id int PRIMARY KEY, balance int, moves int);
        INSERT INTO accounts SELECT generate_series(0, 9), 0, 0;
        CREATE STREAM transfers (id bigserial, amount int);
        CREATE WINDOW all_of_them AS SELECT * FROM transfers KEEP 1000000 ROWS;
        CREATE STREAM days AS SELECT STREAM count(*) FROM transfers GROUP BY FLOOR(ROWTIME TO DAY);
        CREATE TABLE chronicle AS SELECT 0 AS n;
        CREATE RULE note ON transfers DO (UPDATE chronicle SET n = n + 1)";
    const COUNTS: &str = "SELECT sum(moves) FROM accounts UNION ALL SELECT count(*) FROM transfers UNION ALL
        SELECT count(*) FROM all_of_them UNION ALL SELECT count FROM days UNION ALL SELECT n FROM chronicle";
    let server = Server::start(&["serve", BEGINNING]);
    let client = server.connect().await;
    client.batch_execute(SCHEMA).await.unwrap();
    let mut writers = tokio::task::JoinSet::new();
    for from in 0..3 {
        let writer = server.connect().await;
        let transfer = format!(
            "UPDATE accounts SET balance = balance - 5, moves = moves + 1 WHERE id = {from};
            UPDATE accounts SET balance = balance + 5 WHERE id = 9; INSERT INTO transfers (amount) VALUES (5)"
        );
        writers.spawn(async move { while writer.batch_execute(&transfer).await.is_ok() {} });
    }
    let made = async || rows(&client, "SELECT count(*) FROM transfers").await[0].parse::<u64>().unwrap();
    let mut backups = Vec::new();
    for number in 1..=3 {
        let earlier = made().await;
        soon(async { while made().await < earlier + 10 {} }).await;
        let path = server.folder().join(format!("backup-{number}"));
        fs::rename(back_up(&server), &path).unwrap();
        backups.push((path, earlier + 10..=made().await));
    }
    writers.shutdown().await;
    for (path, bounds) in backups {
        let (copy, _) = restored(&path, &[BEGINNING]);
        let client = copy.connect().await;
        client.batch_execute("ADVANCE CLOCK TO '2026-03-09Z'").await.unwrap();
        let counts = rows(&client, COUNTS).await;
        assert!(counts == vec![counts[0].clone(); 5] && bounds.contains(&counts[0].parse().unwrap()), "{counts:?}");
        let sums = "SELECT sum(balance), nextval('transfers_id_seq') > (SELECT max(id) FROM transfers) FROM accounts";
        assert_eq!(rows(&client, sums).await, ["0|t"]);
    }
}

#[tokio::test]
async fn a_server_whose_disk_has_failed_is_backed_up_from_memory() {
    let server = Server::start(&["serve", BEGINNING]);
    let client = server.connect().await;
    let schema = "CREATE STREAM s (filler text); CREATE TABLE t (n int);
        CREATE STREAM days AS SELECT STREAM count(*) FROM s GROUP BY FLOOR(ROWTIME TO DAY); INSERT INTO s VALUES ('')";
    client.batch_execute(schema).await.unwrap();
    fs::remove_dir(server.folder().join("tidewatch-data/streams")).unwrap();
    assert_eq!(code(client.batch_execute("INSERT INTO s VALUES (repeat('x', 600000))").await), "58030");
    // This builds an index, for which the head is taken back.
    client.batch_execute("DECLARE c CURSOR FOR SUBSCRIBE SELECT * FROM t WHERE n = 1").await.unwrap();
    let said = tidewatch(&server.folder()).args(["backup", "backup"]).output().unwrap().stderr;
    assert!(said.starts_with(b"warning: writes have stopped"), "{}", String::from_utf8_lossy(&said));

    let (copy, _) = restored(&server.folder().join("backup"), &[BEGINNING]);
    let counts = "ADVANCE CLOCK TO '2026-03-09Z'; SELECT count(*) FROM s; TABLE days";
    assert_eq!(rows(&copy.connect().await, counts).await, ["2", "2"]);
}

/// It is larger than the sockets' buffers, and than a restore holds at once.
#[tokio::test]
async fn a_stalled_backup_holds_up_no_writer_and_keeps_what_they_remove() {
    const FILL: &str = "SELECT n, repeat('x', 10000) || n AS filler FROM generate_series(1, 1500) n";
    const SUMS: &str =
        "SELECT count(*), sum(n), sum(right(filler, -10000)::int) FROM (TABLE t UNION ALL TABLE s) both_of_them";
    let server = Server::start(&["serve"]);
    let (reader, writer) = (server.connect().await, server.connect().await);
    let fill = format!("CREATE TABLE t AS {FILL}; CREATE STREAM s (n int, filler text); INSERT INTO s TABLE t");
    writer.batch_execute(&fill).await.unwrap();
    let due = rows(&writer, SUMS).await;
    let mut pieces = pin!(reader.copy_out("BACKUP TO STDOUT").await.unwrap());
    let mut bytes = pieces.next().await.unwrap().unwrap().to_vec();
    soon(writer.batch_execute("DELETE FROM t; DROP STREAM s")).await.unwrap();
    while let Some(piece) = pieces.next().await {
        bytes.extend_from_slice(&piece.unwrap());
    }
    fs::write(server.folder().join("backup"), bytes).unwrap();
    let (copy, _) = restored(&server.folder().join("backup"), &[]);
    assert_eq!(rows(&copy.connect().await, SUMS).await, due);
}

#[tokio::test]
async fn a_copy_sends_and_reads_nothing_until_it_is_resumed() {
    const CHANNEL: &str = r#"CREATE OR REPLACE CHANNEL "The log" WITH (type = 'file', path = 'sent.jsonl')"#;
    const STATES: &str = "SELECT status, attempts FROM tidewatch.deliveries";
    let original = Server::in_memory();
    let schema = format!(
        "{CHANNEL}; CREATE NOTIFICATION note (); INSERT INTO tidewatch.subscribers (id) VALUES ('ann'), ('bob');
        INSERT INTO tidewatch.devices VALUES ('ann', 'desk', 'The log', '-'), ('bob', 'desk', 'witness', '-');
        CREATE STREAM lines (n int); CREATE SOURCE input INTO lines WITH (type = 'file', path = 'in', format = 'json')"
    );
    original.connect().await.batch_execute(&schema).await.unwrap();
    let (copy, said) = restored(&back_up(&original), &[]);
    fs::write(copy.folder().join("in"), "{\"n\": 1}\n").unwrap();
    let again = format!("{CHANNEL}; INSERT INTO note (subscriber) VALUES ('ann'); FLUSH");
    copy.connect().await.batch_execute(&again).await.unwrap();

    // A channel and a source that are made later get through their work meanwhile.
    let copy = copy.restart();
    let client = copy.connect().await;
    let witnesses = "CREATE CHANNEL witness WITH (type = 'file', path = 'witness.jsonl'); CREATE STREAM seen (n int);
        CREATE SOURCE witness INTO seen WITH (type = 'file', path = 'in', format = 'json');
        INSERT INTO note (subscriber) VALUES ('bob')";
    client.batch_execute(witnesses).await.unwrap();
    until(&client, &format!("{STATES} ORDER BY id"), &["pending|0", "sent|1"]).await;
    until(&client, "SELECT name, paused, rows_read FROM tidewatch.sources ORDER BY id", &["input|t|0", "witness|f|1"])
        .await;
    assert_eq!(rows(&client, "SELECT name FROM tidewatch.channels WHERE paused").await, ["The log"]);
    let paused = json!({"status": "ok", "paused": ["channel The log", "source input"]});
    assert_eq!(Call::get(&copy, "/healthz").ok().await, paused);
    assert!(fs::read_to_string(copy.folder().join("log")).unwrap().contains("paused kind=channel name=\"The log\""));

    let resumptions: String = said.lines().filter(|line| line.contains("RESUME")).collect();
    client.batch_execute(&resumptions).await.unwrap();
    until(&client, STATES, &["sent|1", "sent|1"]).await;
    until(&client, "TABLE lines", &["1"]).await;
    assert_eq!(Call::get(&copy, "/healthz").ok().await, json!({"status": "ok"}));
}

async fn until(client: &Client, query: &str, due: &[&str]) {
    soon(async { while rows(client, query).await != due {} }).await;
}

#[tokio::test]
async fn a_copy_honours_no_position_that_the_original_gave() {
    for keeping in ["--data=tidewatch-data", "--memory"] {
        let original = Server::start(&["serve", keeping]);
        Call::sql(&original, "CREATE STREAM s (n int); CREATE TABLE t (n int)").ok().await;
        let write = async |server: &Server, n: i32| {
            let call = Call::sql(server, &format!("INSERT INTO s VALUES ({n}); INSERT INTO t VALUES ({n})"));
            call.ok().await["commit"].as_u64().unwrap()
        };
        let before = write(&original, 1).await;
        let backup = back_up(&original);
        let positions = [before, write(&original, 2).await, write(&original, 3).await];

        let copy = restored(&backup, &[]).0.restart();
        let (client, mut own) = (copy.connect().await, 0);
        client.batch_execute("DECLARE running CURSOR FOR SUBSCRIBE TO t").await.unwrap();
        for n in 10..20 {
            own = write(&copy, n).await;
        }
        let mut socket = Socket::sign_in(&copy).await;
        for after in positions {
            for query in ["SELECT STREAM * FROM s", "SELECT * FROM s", "SELECT * FROM t"] {
                let declare = format!("DECLARE c CURSOR FOR SUBSCRIBE ({query}) WITH (after = {after})");
                assert_eq!(code(client.batch_execute(&declare).await), "72000", "{declare}");
                let request = json!({"type": "subscribe", "id": declare, "sql": query, "after": after});
                assert_eq!(socket.ask(request).await["type"], "snapshot", "{declare}");
            }
            let resumed = Call::get(&copy, "/v1/streams/s").header("last-event-id", &after.to_string());
            assert_eq!(Events::open(resumed).await.next().await["type"], "snapshot");
        }

        // Its own positions hold, and its history can be replayed.
        let last = write(&copy, 20).await;
        let fetch = |option: String| {
            format!(
                "DECLARE c CURSOR FOR SUBSCRIBE (SELECT STREAM * FROM s) WITH ({option}); FETCH ALL FROM c; CLOSE c"
            )
        };
        let resumed = rows(&client, &fetch(format!("after = {own}"))).await;
        assert_eq!(resumed[..2], [format!("{own}|ready||"), format!("{last}|insert||20")]);
        assert_eq!(rows(&client, &fetch("since = '-infinity'".into())).await[1], format!("{before}|insert||1"));
    }
}
