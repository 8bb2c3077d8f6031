//! The `tidewatch` program as its users meet it: over its sockets and on its command line.

mod backup;
mod channels;
mod cluster;
mod commands;
mod compile;
mod exactly_once;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod faults;
mod http;
mod limits;
mod load;
mod log;
mod manual;
mod memory;
mod notified_once;
mod polls;
mod protocol;
mod raw;
mod reading;
#[path = "../support/receivers/mod.rs"]
mod receivers;
mod serializable;
mod serve;
mod sources;
mod stop;
#[path = "../support/mod.rs"]
mod support;
mod tls;
mod websocket;

use std::process::{Command, Output};
use std::time::Duration;

use support::Server;
use tokio_postgres::Client;

const ORDERS: &str = "CREATE TABLE orders (id int PRIMARY KEY, trader text, qty int);
    INSERT INTO orders VALUES (1, 'ann', 100), (2, 'bob', 200)";

async fn with_orders() -> (Server, Client) {
    let server = Server::in_memory();
    let client = server.connect().await;
    client.batch_execute(ORDERS).await.unwrap();
    (server, client)
}

/// Turns a hang into a failure.
async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("it took too long")
}

fn code<T>(result: Result<T, tokio_postgres::Error>) -> String {
    let error = result.err().expect("it should have failed");
    error.code().unwrap_or_else(|| panic!("{error:?}")).code().into()
}

/// What a command that succeeds writes to standard output.
fn output(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// What a command that fails writes to standard error.
fn complaint(command: &mut Command) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    assert_eq!(status.code(), Some(1));
    String::from_utf8(stderr).unwrap()
}
