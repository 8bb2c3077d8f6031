//! Each limit, set low: the offender gets an error that names the flag, and everyone else goes on.

mod backlogs;
mod connections;
mod sessions;
mod time;

use std::time::Duration;

use serde_json::{Value, json};
use tokio_postgres::Client;

use crate::soon;
use crate::support::{Server, connect, rows};
use crate::websocket::Socket;

const SETUP: &str =
    "CREATE TABLE t (n int PRIMARY KEY, note text); CREATE STREAM s (n int); CREATE TABLE others (n int);
    CREATE ROLE ann LOGIN PASSWORD 'ann'; CREATE ROLE bob LOGIN PASSWORD 'bob'; GRANT ALL ON t, s TO ann, bob";

/// A server in memory, and another session than the offender's.
struct Trial {
    server: Server,
    other: Client,
}

impl Trial {
    async fn with(flags: &str) -> Self {
        let server = Server::start(&Vec::from_iter(["serve", "--memory"].into_iter().chain(flags.split(' '))));
        let other = server.connect().await;
        rows(&other, SETUP).await;
        Self { server, other }
    }

    /// The password is the name.
    async fn connect(&self, user: &str) -> Result<Client, tokio_postgres::Error> {
        soon(connect(self.server.config().user(user).password(user))).await
    }

    async fn socket(&self, user: &str) -> (Socket, Value) {
        let mut socket = Socket::open(&self.server).await;
        let answer = socket.ask(json!({"type": "auth", "user": user, "password": user})).await;
        (socket, answer)
    }

    async fn others_go_on(&self) {
        assert_eq!(soon(rows(&self.other, "INSERT INTO others VALUES (1) RETURNING n")).await, ["1"]);
    }
}

/// The SQLSTATE and the flag that the hint names, as in `54000 --max-statement-size`.
fn refusal<T>(result: Result<T, tokio_postgres::Error>) -> String {
    let error = result.err().expect("it should have failed");
    let error = error.as_db_error().unwrap_or_else(|| panic!("{error:?}"));
    refusal_in(&json!({"code": error.code().code(), "hint": error.hint()}))
}

fn refusal_in(error: &Value) -> String {
    let hint = error["hint"].as_str().unwrap_or_else(|| panic!("there is no hint in {error}"));
    let flag = hint.split([' ', '.']).rfind(|word| word.starts_with("--")).unwrap_or_default();
    format!("{} {flag}", error["code"].as_str().unwrap())
}

/// For what the server does once it has noticed that a client has gone.
async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    soon(async {
        loop {
            match attempt().await {
                Some(outcome) => return outcome,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    })
    .await
}

#[test]
fn the_manual_gives_each_flag_its_default() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/limits.md")).unwrap();
    let help = crate::output(crate::support::tidewatch(&std::env::temp_dir()).args(["serve", "--help"]));
    let flags = help.split_once("\nLimits:").unwrap().1.split("\nLog:").next().unwrap().split("\n      --").skip(1);
    let mut checked = 0;
    for (flag, default) in flags.filter_map(|text| Some((text.split(' ').next()?, text.split_once("[default: ")?.1))) {
        let row = page.lines().find(|line| line.contains(&format!("| `--{flag}` |")));
        let shown = row.unwrap_or_else(|| panic!("--{flag} has no row")).split(" | ").nth(1).unwrap();
        let plain = |text: &str| text.replace([' ', ','], "");
        assert_eq!(plain(shown), plain(default.split(']').next().unwrap()), "--{flag}");
        checked += 1;
    }
    assert!(checked >= 17, "{help}");
}
