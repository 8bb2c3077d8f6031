//! Sources in the running program: through SIGKILL, in `/healthz`, and in the demo.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::http::Call;
use crate::raw::{Raw, query};
use crate::soon;
use crate::support::{Server, rows};

fn append(path: &Path, text: &str) {
    File::options().create(true).append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

/// Waits until a condition holds of some row of a relation.
pub async fn until(server: &Server, relation: &str, condition: &str) {
    let mut subscriber = Raw::connect(server).await;
    subscriber.send([query(&format!("SUBSCRIBE SELECT 'it holds' FROM {relation} WHERE {condition}"))]).await;
    loop {
        let message = soon(subscriber.next()).await;
        assert_ne!(message, "closed");
        if message.ends_with("it holds") {
            return;
        }
    }
}

#[tokio::test]
async fn no_record_is_lost_or_doubled_by_a_kill() {
    let mut server = Server::start(&["serve"]);
    let define = "CREATE STREAM s (n int CHECK (n % 100 <> 0));
        CREATE SOURCE numbers INTO s WITH (type = 'file', path = 'n.csv*', format = 'csv')";
    rows(&server.connect().await, define).await;
    let (log, mut random, mut last) = (server.folder().join("n.csv"), fastrand::Rng::with_seed(3), 0);
    append(&log, "n,padding\n");
    for generation in (1..=8).rev() {
        // The kill comes with the first of several commits, or at once.
        let (first, padding) = (last + 1, "x".repeat(1000));
        last += random.u32(3000..6000);
        append(&log, &(first..=last).map(|n| format!("{n},\"{padding}\n\"\n")).collect::<String>());
        if generation % 3 != 0 {
            until(&server, "tidewatch.sources", &format!("rows_read + rows_rejected >= {first}")).await;
        }
        server.process.child.kill().unwrap();
        let old = log.with_extension(format!("csv.{generation}"));
        if random.bool() { fs::rename(&log, old) } else { fs::copy(&log, old).map(drop) }.unwrap();
        fs::write(&log, "n,padding\n").unwrap();
        server = server.restart();
    }
    until(&server, "tidewatch.sources", &format!("rows_read + rows_rejected >= {last} AND lag = 0")).await;
    let client = server.connect().await;
    let expected: Vec<_> = (1..=last).filter(|n| n % 100 != 0).map(|n| n.to_string()).collect();
    assert!(rows(&client, "SELECT n FROM s").await == expected);
    let rejected = "SELECT count(*), count(DISTINCT record) FROM tidewatch.rejected_rows";
    assert_eq!(rows(&client, rejected).await, [format!("{0}|{0}", last / 100)]);
}

#[tokio::test]
async fn no_file_of_a_folder_is_split_or_doubled_by_a_kill() {
    const ROWS: usize = 2000;
    let mut server = Server::start(&["serve"]);
    let define = "CREATE STREAM s (file int); CREATE TABLE batches (file int, size bigint);
        CREATE RULE count ON s DO (INSERT INTO batches SELECT min(file), count(*) FROM s);
        CREATE SOURCE drops INTO s WITH (type = 'folder', path = 'in', format = 'csv', settle = '0 s')";
    rows(&server.connect().await, define).await;
    fs::create_dir(server.folder().join("in")).unwrap();
    for round in 0..5 {
        for file in 10 * round..10 * (round + 1) {
            fs::write(server.folder().join("draft"), format!("file\n{}", format!("{file}\n").repeat(ROWS))).unwrap();
            fs::rename(server.folder().join("draft"), server.folder().join(format!("in/{file}.csv"))).unwrap();
        }
        until(&server, "tidewatch.sources", &format!("rows_read > {}", 10 * round * ROWS)).await;
        server = server.restart();
    }
    until(&server, "tidewatch.sources", &format!("rows_read >= {} AND lag = 0", 50 * ROWS)).await;
    let expected: Vec<_> = (0..50).map(|file| format!("{file}|{ROWS}")).collect();
    assert_eq!(rows(&server.connect().await, "SELECT * FROM batches ORDER BY file").await, expected);
}

#[tokio::test]
async fn a_failing_source_makes_the_server_unwell() {
    let server = Server::in_memory();
    fs::write(server.folder().join("a.csv"), "other\n1\n").unwrap();
    let define = "CREATE STREAM s (n int); CREATE SOURCE a INTO s WITH (type = 'file', path = 'a.csv', format = 'csv')";
    rows(&server.connect().await, define).await;
    until(&server, "tidewatch.sources", "error IS NOT NULL").await;
    let anonymous = Call::get(&server, "/healthz").anonymous().answer().await;
    assert_eq!(anonymous, (503, serde_json::json!({"status": "unwell", "causes": ["source a: failed"]})));
    let (_, told) = Call::get(&server, "/healthz").answer().await;
    assert!(told["causes"][0].as_str().unwrap().starts_with("source a: a.csv: the header names no column"), "{told}");

    fs::write(server.folder().join("a.csv"), "n\n1\n").unwrap();
    until(&server, "tidewatch.sources", "error IS NULL AND rows_read = 1").await;
    assert_eq!(Call::get(&server, "/healthz").anonymous().answer().await.0, 200);
}

#[tokio::test]
async fn the_weblog_demo_shows_the_past_of_a_users_log() {
    let folder = tempfile::tempdir().unwrap();
    let line = |time: &str, uri| format!("192.0.2.1 - - [07/Mar/2026:{time} +0000] \"GET {uri} HTTP/1.1\" 200 5\n");
    let log = [line("09:00:30", "/a"), line("09:00:10", "/a"), line("09:01:00", "/b"), line("09:05:00", "/b")];
    fs::write(folder.path().join("my [1].log"), log.concat()).unwrap();
    let server = Server::start_with(folder, |command| command.args(["demo", "weblog", "--file", "my [1].log"]));
    until(&server, "requests_per_minute", "uri = '/b'").await;
    let early = "SELECT to_char(minute, 'MI'), uri, requests FROM requests_per_minute ORDER BY minute LIMIT 2";
    assert_eq!(rows(&server.connect().await, early).await, ["00|/a|2", "01|/b|1"]);
}

#[tokio::test]
async fn the_weblog_demo_makes_up_a_surge() {
    let mut server = Server::start_with(tempfile::tempdir().unwrap(), |command| {
        let folder = command.get_current_dir().unwrap().to_owned();
        command.args(["demo", "weblog"]).env("TMPDIR", folder)
    });
    until(&server, "surges", "at > now() - interval '2 minutes'").await;
    assert_eq!(rows(&server.connect().await, "SELECT rows_rejected FROM tidewatch.sources").await, ["0"]);
    assert!(server.process.signal("TERM").success());
}
