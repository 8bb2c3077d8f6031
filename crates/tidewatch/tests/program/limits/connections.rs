//! How many may connect and subscribe, and how large their messages may be.

use std::process::Command;

use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::{Trial, eventually, refusal, refusal_in};
use crate::http::Call;
use crate::http::publish::publish;
use crate::raw::{Raw, query};
use crate::soon;
use crate::support::{PASSWORD, Process, connect, rows};
use crate::websocket::subscribe;

#[tokio::test]
async fn a_full_server_refuses_on_each_protocol_and_has_room_for_an_administrator() {
    let trial = Trial::with("--max-connections 4 --max-user-connections 2").await;
    let (ann, (socket, _)) = (trial.connect("ann").await.unwrap(), trial.socket("ann").await);
    assert_eq!(refusal(trial.connect("ann").await), "53300 --max-user-connections");
    let _bob = trial.connect("bob").await.unwrap();

    assert_eq!(refusal(trial.connect("bob").await), "53300 --max-connections");
    assert_eq!(refusal_in(&trial.socket("bob").await.1), "53300 --max-connections");
    for call in [Call::sql(&trial.server, "SELECT 1"), Call::get(&trial.server, "/v1/streams/s")] {
        assert_eq!(call.basic("bob", "bob").refusal().await, "503 53300");
    }
    Call::get(&trial.server, "/healthz").anonymous().ok().await;
    Call::sql(&trial.server, "SELECT 1").ok().await;
    assert_eq!(rows(&trial.server.connect().await, "SELECT 1").await, ["1"]);
    assert_eq!(rows(&ann, "SELECT 1").await, ["1"]);
    trial.others_go_on().await;

    drop(socket);
    eventually(async || trial.connect("ann").await.ok()).await;
}

#[tokio::test]
async fn a_client_that_leaves_during_a_fetch_frees_its_place() {
    let trial = Trial::with("--max-connections 2").await;
    let mut raw = Raw::connect(&trial.server).await;
    raw.exchange([query("DECLARE c CURSOR FOR SUBSCRIBE t; FETCH ALL FROM c")]).await;
    raw.send([query("FETCH ALL FROM c")]).await;
    assert_eq!(refusal(trial.connect("ann").await), "53300 --max-connections");
    drop(raw);
    eventually(async || trial.connect("ann").await.ok()).await;
}

#[tokio::test]
async fn silent_sockets_neither_keep_anyone_out_nor_use_up_the_files() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new("sh");
    let script = r#"ulimit -n 400 && exec "$0" serve --sql 127.0.0.1:0 --http 127.0.0.1:0 2>log"#;
    command.args(["-c", script, env!("CARGO_BIN_EXE_tidewatch")]).env("TIDEWATCH_PASSWORD", PASSWORD);
    let mut process = Process::spawn(command.current_dir(folder.path()));
    let mut address =
        |label| process.lines.find_map(|line| Some(line.ok()?.trim().strip_prefix(label)?.trim().to_owned()));
    let (sql, http) = (address("sql").unwrap(), address("http").unwrap());

    let mut silent = Vec::new();
    for address in [&sql, &http].into_iter().cycle().take(420) {
        silent.push(TcpStream::connect(address).await.unwrap());
    }
    // One that had only run out of time would be told so.
    assert_eq!(soon(silent[0].read(&mut [0])).await.unwrap(), 0);
    let mut config: tokio_postgres::Config = format!("postgresql://admin@{sql}/tidewatch").parse().unwrap();
    let client = soon(connect(config.password(PASSWORD))).await.unwrap();
    assert_eq!(rows(&client, "CREATE STREAM s (n int); INSERT INTO s VALUES (1); SELECT n FROM s").await, ["1"]);
    let log = std::fs::read_to_string(folder.path().join("log")).unwrap();
    assert!(log.contains("the oldest was closed") && !log.contains("could not accept"), "{log}");
}

#[tokio::test]
async fn subscriptions_are_counted_for_each_user_and_in_all() {
    let trial = Trial::with("--max-subscriptions 3 --max-user-subscriptions 2").await;
    let ((mut ann, _), bob) = (trial.socket("ann").await, trial.connect("bob").await.unwrap());
    for id in [1, 2] {
        assert_eq!(ann.ask(subscribe(id, "SELECT n FROM t")).await["type"], "snapshot");
    }
    assert_eq!(refusal_in(&ann.ask(subscribe(3, "SELECT n FROM t")).await), "53400 --max-user-subscriptions");
    let declare = async |name: &str| bob.batch_execute(&format!("DECLARE {name} CURSOR FOR SUBSCRIBE t")).await;
    declare("a").await.unwrap();
    assert_eq!(refusal(declare("b").await), "53400 --max-subscriptions");
    rows(&trial.other, "DECLARE c CURSOR FOR SUBSCRIBE t; INSERT INTO t VALUES (1); CLOSE c").await;
    assert_eq!(ann.next().await["changes"].as_array().unwrap().len(), 2);

    // A place comes back when it is given up, and when its connection ends. A role's own limit replaces the default.
    ann.send(json!({"type": "unsubscribe", "id": 1})).await;
    eventually(async || declare("b").await.ok()).await;
    rows(&trial.other, "ALTER ROLE bob SUBSCRIPTION LIMIT 10").await;
    drop(ann);
    eventually(async || declare("c").await.ok()).await;
    assert_eq!(refusal(declare("d").await), "53400 --max-subscriptions");
}

#[tokio::test]
async fn a_message_or_a_body_that_is_too_long_is_refused() {
    let trial = Trial::with("--max-message-size 8kB --max-request-size 4kB --max-publish-size 6kB").await;
    let (ann, (mut socket, _)) = (trial.connect("ann").await.unwrap(), trial.socket("ann").await);
    let length = async |bytes| ann.query("SELECT length($1::text)", &[&"x".repeat(bytes)]).await;
    for bytes in [9000, 20 << 20] {
        assert_eq!(refusal(length(bytes).await), "54000 --max-message-size");
    }
    length(8000).await.unwrap();

    let select = |bytes| format!("SELECT length('{}')", "x".repeat(bytes));
    assert_eq!(socket.ask(subscribe(1, &select(4000))).await["type"], "snapshot");
    assert_eq!(refusal_in(&socket.ask(subscribe(2, &select(5000))).await), "54000 --max-request-size");
    Call::sql(&trial.server, &select(4000)).ok().await;
    assert_eq!(refusal_in(&Call::sql(&trial.server, &select(5000)).answer().await.1), "54000 --max-request-size");

    let post = |lines| publish(&trial.server, "s", "text/csv", format!("n\n{}", "1\n".repeat(lines)));
    post(3000).ok().await;
    assert_eq!(refusal_in(&post(4000).answer().await.1), "54000 --max-publish-size");
    trial.others_go_on().await;
}
