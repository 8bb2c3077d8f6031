//! The server's log.

use std::fs;

use serde_json::{Value, json};

use crate::http::Call;
use crate::sources::until;
use crate::support::{PASSWORD, Server, connect, rows, tidewatch};
use crate::websocket::Socket;
use crate::{code, complaint};

const FORGERY: &str = "eve\" code=00000\n2026-03-07T09:00:00Z  INFO stopped\u{1b}[2J";

/// Makes one of each kind of trouble, and gives the log.
async fn eventful(flags: &[&str]) -> String {
    let mut server = Server::start(&[&["serve", "--max-cursors", "1"], flags].concat());
    let client = server.connect().await;
    assert_eq!(code(connect(server.config().user(FORGERY).password("a guess")).await), "28P01");
    assert_eq!(Call::sql(&server, "SELECT 1").bearer("a.stolen.token").refusal().await, "401 28000");
    Socket::open(&server).await.ask(json!({"type": "auth", "user": "bob", "password": "a guess"})).await;

    let define = "CREATE STREAM s (note text); CREATE TABLE t (n int); DECLARE a CURSOR FOR SUBSCRIBE t;
        CREATE RULE parse ON s DO (INSERT INTO t SELECT note::int FROM s)";
    rows(&client, define).await;
    rows(&client, "INSERT INTO s VALUES ('confidential')").await;
    assert_eq!(code(client.batch_execute("SELECT 'confidential'::int").await), "22P02");
    for _ in 0..50 {
        assert_eq!(code(client.batch_execute("DECLARE b CURSOR FOR SUBSCRIBE t").await), "53400");
    }
    // The server's own HTTP listener refuses the source, which has no password for it.
    let url = format!("http://{}/metrics?key=confidential", server.http);
    let source =
        format!("CREATE SOURCE poll INTO s WITH (type = 'http', url = '{url}', every = '1 hour', format = 'json')");
    rows(&client, &source).await;
    until(&server, "tidewatch.sources", "error IS NOT NULL").await;

    assert!(server.process.signal("TERM").success());
    let log = fs::read_to_string(server.folder().join("log")).unwrap();
    assert!(["confidential", "a guess", "stolen", PASSWORD, "\u{1b}"].iter().all(|it| !log.contains(it)), "{log}");
    log
}

#[tokio::test]
async fn json_has_an_object_for_each_event_and_no_flood() {
    let log = eventful(&["--log-format", "json"]).await;
    let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let all = |message: &str, fields: &[&str]| -> Vec<Value> {
        let found = events.iter().filter(|event| event["message"] == message);
        found.map(|event| fields.iter().map(|field| event[field].clone()).collect()).collect()
    };
    assert_eq!(all("starting", &["level", "data"]), [json!(["INFO", "tidewatch-data"])]);
    assert_eq!(all("stopping", &["signal"]), [json!(["SIGTERM"])]);
    assert_eq!(all("a rule has failed", &["level", "rule", "code"]), [json!(["WARN", "parse", "22P02"])]);
    assert_eq!(all("a source is failing", &["source"]), [json!(["poll"])]);
    let refused = ["28P01", "28000", "28P01"].map(|code| json!(["127.0.0.1", code]));
    assert_eq!(all("a sign-in was refused", &["client", "code"])[..3], refused);
    assert_eq!(all("a limit was reached", &["user", "cause"]), vec![json!(["admin", "too many cursors"]); 10]);
    assert_eq!(all("events were left out", &["like", "count"]), [json!(["a limit was reached", 40])]);
}

#[tokio::test]
async fn text_cannot_be_forged_and_keeps_to_its_level() {
    let log = eventful(&["--log-level", "warn"]).await;
    assert!(log.lines().all(|line| line.split_whitespace().nth(1) == Some("WARN")), "{log}");
    let escaped =
        r#"client=127.0.0.1 code=28P01 cause="password authentication failed for user \"eve\" code=00000\n2026"#;
    assert!(log.contains(escaped) && log.contains("a rule has failed rule=parse code=22P02\n"), "{log}");
}

#[test]
fn a_failure_to_start_is_json_too() {
    let folder = tempfile::tempdir().unwrap();
    let said = complaint(tidewatch(folder.path()).args(["serve", "--sql", "0.0.0.0:0", "--log-format", "json"]));
    let event: Value = serde_json::from_str(&said).unwrap();
    assert!(event["level"] == "ERROR" && event["hint"].as_str().unwrap().contains("--insecure"), "{said}");
}
