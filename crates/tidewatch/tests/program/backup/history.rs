//! A database with something of every kind in it, and the transcript of what it does next.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use serde_json::Value;
use tokio_postgres::{Client, SimpleQueryMessage};

use crate::http::Call;
use crate::soon;
use crate::support::{Server, connect};

/// The clock's time as `past.sql` begins, and as it ends.
pub const BEGINNING: &str = "--clock=2026-03-07T09:00:00Z";
pub const PRESENT: &str = "--clock=2026-03-07T09:30:00Z";
const LINES: &str = "{\"n\": 1}\n{\"n\": \"one and a half\"}\n{\"n\": 2}\n";
/// In a transcript, this begins each line of an answer.
const ANSWER: &str = "-- > ";

/// Runs `past.sql`. If it `restarts` the server where that says so, the checkpoint has a part and the journal the rest.
pub async fn make(mut server: Server, restarts: bool) -> Server {
    let peer = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = include_str!("past.sql").replace("{peer}", &peer.local_addr().unwrap().to_string());
    std::thread::spawn(move || peer.incoming().for_each(drop));
    fs::write(server.folder().join("lines.jsonl"), LINES).unwrap();
    for (number, part) in script.split("-- restart\n").enumerate() {
        if number > 0 && restarts {
            server = server.restart();
        }
        let client = server.connect().await;
        for statement in statements(part) {
            answer(&client, &statement).await.unwrap_or_else(|error| panic!("{statement}: {error:?}"));
        }
    }
    publish(&server).await;
    server
}

/// Only the first time adds a row.
async fn publish(server: &Server) {
    let call = Call::post(server, "/v1/streams/bulk", r#"{"n": 1202, "filler": "posted"}"#);
    call.header("content-type", "application/json").header("idempotency-key", "once").ok().await;
}

/// Runs `future.sql`, or the statements of an earlier transcript. Gives each with its answer, and then what was sent.
pub async fn transcript(server: &Server, script: &str) -> String {
    let sent = server.folder().join("sent.jsonl");
    let sent_before = subjects(&sent).len();
    fs::write(server.folder().join("lines.jsonl"), format!("{LINES}{{\"n\": 3}}\n")).unwrap();
    connect(server.config().user("ann")).await.expect("a role keeps its password");
    publish(server).await;
    let (client, mut transcript) = (server.connect().await, String::new());
    for statement in statements(script) {
        let refusal = |error: tokio_postgres::Error| vec![format!("error {}", error.code().unwrap().code())];
        let rows = answer(&client, &statement).await.unwrap_or_else(refusal);
        transcript += &format!("{statement};\n");
        transcript.extend(rows.iter().map(|row| format!("{ANSWER}{row}\n")));
    }
    let mut sent = subjects(&sent).split_off(sent_before);
    sent.sort();
    transcript + &format!("{ANSWER}sent {sent:?}\n")
}

pub fn assert_same(found: &str, due: &str) {
    let Some(at) = found.lines().zip(due.lines()).position(|(found, due)| found != due) else {
        return assert_eq!(found, due);
    };
    let near = |text: &str| text.lines().skip(at.saturating_sub(5)).take(10).collect::<Vec<_>>().join("\n");
    panic!("the transcript has\n{}\n\nin place of\n{}", near(found), near(due));
}

fn statements(script: &str) -> Vec<String> {
    let lines = script.lines().filter(|line| !line.is_empty() && !line.starts_with("--"));
    let text: String = lines.map(|line| format!("{line}\n")).collect();
    text.split_terminator(";\n").map(String::from).collect()
}

/// A query for `'awaited'` is asked until it has a row.
async fn answer(client: &Client, statement: &str) -> Result<Vec<String>, tokio_postgres::Error> {
    let text = |message| match message {
        SimpleQueryMessage::Row(row) => {
            Some((0..row.len()).map(|at| row.get(at).unwrap_or("NULL")).collect::<Vec<_>>().join("|"))
        }
        _ => None,
    };
    soon(async {
        loop {
            let rows: Vec<_> = client.simple_query(statement).await?.into_iter().filter_map(text).collect();
            if !rows.is_empty() || !statement.starts_with("SELECT 'awaited'") {
                return Ok(rows);
            }
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    })
    .await
}

fn subjects(file: &Path) -> Vec<String> {
    let subject = |line| serde_json::from_str::<Value>(line).unwrap()["subject"].as_str().unwrap().to_owned();
    fs::read_to_string(file).unwrap_or_default().lines().map(subject).collect()
}
