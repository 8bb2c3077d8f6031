//! Starting and stopping the server.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{PASSWORD, Server, connect, rows, tidewatch};
use crate::{ORDERS, complaint, output};

const ANY_PORTS: [&str; 4] = ["--sql", "127.0.0.1:0", "--http", "127.0.0.1:0"];

#[tokio::test]
async fn a_password_is_made_once_kept_private_and_not_logged() {
    let server = Server::start_with(tempfile::tempdir().unwrap(), |c| c.arg("serve").env_remove("TIDEWATCH_PASSWORD"));
    let file = server.folder().join("tidewatch-data/password");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let password = fs::read_to_string(&file).unwrap().trim().to_owned();

    let mut server = server.restart();
    connect(server.config().password(&password)).await.unwrap();
    let mut shell = tidewatch(&server.folder());
    assert!(output(shell.env_remove("TIDEWATCH_PASSWORD").args(["sql", "-c", "SELECT 6 * 7"])).contains("42"));

    assert!(server.process.signal("INT").success());
    let printed: String = server.process.lines.by_ref().map(Result::unwrap).collect();
    let log = fs::read_to_string(server.folder().join("log")).unwrap();
    assert!(!(server.banner + &printed + &log).contains(&password));
}

#[tokio::test]
async fn a_clock_that_is_behind_the_data_is_warned_of() {
    let warning = |server: &Server| {
        let log = fs::read_to_string(server.folder().join("log")).unwrap();
        log.lines().find(|line| line.contains("the clock is behind the data")).map(String::from)
    };
    let server = Server::start(&["serve", "--clock", "2026-03-07T09:00:00Z"]);
    rows(&server.connect().await, "CREATE STREAM s (n int); INSERT INTO s VALUES (1)").await;
    let server = server.restart();
    assert_eq!(warning(&server), None);
    rows(&server.connect().await, "ADVANCE CLOCK TO '2026-03-08 12:00Z'").await;
    let warning = warning(&server.restart()).unwrap();
    assert!(warning.contains("2026-03-07 09:00:00+00") && warning.contains("2026-03-08 12:00:00+00"), "{warning}");
}

#[test]
fn what_stands_in_the_way_of_starting_is_named() {
    let server = Server::start(&["serve"]);
    let start = |arguments: &[&str]| complaint(tidewatch(&server.folder()).arg("serve").args(arguments));
    let taken = server.http.to_string();
    let said = start(&["--sql", "127.0.0.1:0", "--http", &taken]);
    assert!(said.starts_with(&format!("error: {taken} is already in use\nhint: ")) && said.contains("--http"));
    assert!(start(&ANY_PORTS).contains("\nerror: tidewatch-data is locked by another server\nhint: "));
    assert!(start(&["--sql", "0.0.0.0:0"]).contains("--insecure"));
    assert!(!server.banner.contains(PASSWORD));
}

#[tokio::test]
async fn init_runs_once_and_again_only_if_it_failed() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("app.sql");
    fs::write(&file, format!("{ORDERS};\nSELECT\n  nope;")).unwrap();
    let said = complaint(tidewatch(folder.path()).args(["serve", "--init", "app.sql"]).args(ANY_PORTS));
    assert!(said.contains("42703") && said.contains("app.sql:4"), "{said}");

    fs::write(&file, ORDERS).unwrap();
    let server = Server::start_with(folder, |command| command.args(["serve", "--init", "app.sql"])).restart();
    assert_eq!(rows(&server.connect().await, "SELECT count(*) FROM orders").await, ["2"]);
}
