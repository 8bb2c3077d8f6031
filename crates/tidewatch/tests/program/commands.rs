//! `tidewatch sql`, `tidewatch watch` and `tidewatch demo`.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{PASSWORD, Process, Server, rows, tidewatch};
use crate::{ORDERS, complaint, output, with_orders};

fn client(server: &Server, name: &str) -> Command {
    let mut command = tidewatch(&server.folder());
    command.args([name, "--url", &server.url()]);
    command
}

/// The next line from `watch`, without the numbers and keys that vary.
fn next_change(watch: &mut Process) -> Value {
    let mut line: Value = serde_json::from_str(&watch.lines.next().unwrap().unwrap()).unwrap();
    line.as_object_mut().unwrap().retain(|name, _| name != "commit" && name != "key");
    line
}

#[tokio::test]
async fn sql_prints_aligned_tables_without_control_characters() {
    let (server, _) = with_orders().await;
    let sql = "INSERT INTO orders VALUES (30, '潮\x1b', NULL); SELECT * FROM orders ORDER BY id";
    let expected = [
        "INSERT 0 1",
        " id | trader   | qty",
        "----+----------+-----",
        "  1 | ann      | 100",
        "  2 | bob      | 200",
        r" 30 | 潮\u{1b} |",
        "(3 rows)\n",
    ];
    assert_eq!(output(client(&server, "sql").args(["-c", sql])), expected.join("\n"));
}

#[test]
fn sql_points_at_an_error() {
    let server = Server::in_memory();
    let expected = "error: column \"nope\" does not exist (SQLSTATE 42703)\n  2 |  '潮', nope\n    |        ^\n";
    assert_eq!(complaint(client(&server, "sql").args(["-c", "SELECT\n '潮', nope"])), expected);
    assert!(complaint(client(&server, "sql").env("TIDEWATCH_PASSWORD", "wrong")).contains("28P01"));
    assert!(complaint(tidewatch(&server.folder()).args(["sql", "--data", "."])).contains("no server is running"));
}

#[tokio::test]
async fn a_file_is_one_transaction_and_a_pipe_is_not() {
    let (server, reader) = with_orders().await;
    let path = server.folder().join("more.sql");
    fs::write(&path, "COPY orders FROM STDIN;\n3\tc;y\t1\n\\.\n-- again;\nINSERT INTO orders\nVALUES (1);").unwrap();
    assert!(complaint(client(&server, "sql").args(["-f", "more.sql"])).contains("23505)\n --> more.sql:5\n"));
    assert!(rows(&reader, "SELECT trader FROM orders WHERE id = 3").await.is_empty());
    assert!(complaint(client(&server, "sql").stdin(File::open(&path).unwrap())).contains("stdin:5"));
    assert_eq!(rows(&reader, "SELECT trader FROM orders WHERE id = 3").await, ["c;y"]);

    fs::write(&path, "DELETE FROM orders; COMMIT; SELECT nope").unwrap();
    assert!(complaint(client(&server, "sql").args(["-f", "more.sql"])).contains("COMMIT cannot be used"));
    fs::write(&path, "DELETE FROM orders WHERE id > 1").unwrap();
    output(client(&server, "sql").args(["-f", "more.sql"]));
    assert_eq!(rows(&reader, "SELECT id FROM orders").await, ["1"]);
}

#[tokio::test]
async fn sql_streams_a_subscription_until_interrupted() {
    let (server, writer) = with_orders().await;
    let mut shell = Process::spawn(client(&server, "sql").args(["-c", "SUBSCRIBE orders"]).stderr(Stdio::null()));
    assert!(shell.lines.any(|line| line.unwrap().contains("ready")));
    rows(&writer, "INSERT INTO orders VALUES (3, 'cy', 5)").await;
    assert!(shell.lines.next().unwrap().unwrap().ends_with("| insert   |          |  3 | cy     |   5"));
    assert_eq!(shell.signal("INT").code(), Some(1));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_shell_outlives_a_restart_and_runs_nothing_outside_its_transaction() {
    let mut server = Server::start(&["serve"]);
    rows(&server.connect().await, ORDERS).await;
    // `script` gives it a terminal.
    let mut command = Command::new("script");
    command.args(["-qec", r#"exec "$PROGRAM" sql"#, "/dev/null"]).current_dir(server.folder()).stdin(Stdio::piped());
    command.envs([("PROGRAM", env!("CARGO_BIN_EXE_tidewatch")), ("TIDEWATCH_PASSWORD", PASSWORD), ("TERM", "dumb")]);
    let mut shell = Process::spawn(command.env("SHELL", "/bin/sh").env("XDG_STATE_HOME", server.folder()));
    let mut enter = |line: &str, awaited: &str| {
        writeln!(shell.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        assert!(shell.lines.any(|line| line.unwrap().contains(awaited)), "{line}");
    };
    enter("BEGIN; SELECT 1;", "(1 row)");
    server = server.restart();
    enter("DELETE FROM orders; DELETE FROM orders; COMMIT;", "connected again");
    enter("TABLE orders;", "(2 rows)");

    server.process.signal("TERM");
    enter("DELETE FROM orders;", "not connected");
    let _server = server.restart();
    enter("TABLE orders;", "(2 rows)");
}

#[tokio::test]
async fn watch_prints_json_lines_and_outlives_a_restart() {
    let server = Server::start(&["serve"]);
    let writer = server.connect().await;
    rows(&writer, ORDERS).await;
    let mut command = tidewatch(&server.folder());
    let sql = "SELECT qty FROM orders WHERE id = 1";
    let mut watch = Process::spawn(command.args(["watch", "--data", "tidewatch-data", sql]).stderr(Stdio::null()));
    assert_eq!(next_change(&mut watch), json!({"op": "snapshot", "row": {"qty": 100}}));
    assert_eq!(next_change(&mut watch), json!({"op": "ready"}));
    rows(&writer, "UPDATE orders SET qty = 60").await;
    let update = json!({"op": "update", "row": {"qty": 60}, "old": {"qty": 100}, "changed": ["qty"]});
    assert_eq!([next_change(&mut watch), next_change(&mut watch)], [update, json!({"op": "commit"})]);

    let server = server.restart();
    let afresh = [json!({"op": "reset"}), json!({"op": "snapshot", "row": {"qty": 60}}), json!({"op": "ready"})];
    let mut lines = std::iter::repeat_with(|| next_change(&mut watch));
    assert_eq!(lines.by_ref().take(3).collect::<Vec<_>>(), afresh);
    rows(&server.connect().await, "DELETE FROM orders").await;
    assert_eq!(lines.next().unwrap(), json!({"op": "delete", "row": {"qty": 60}}));
}

#[test]
fn watch_ends_quietly_on_a_closed_pipe_and_loudly_on_a_bad_query() {
    let server = Server::in_memory();
    let mut watch =
        client(&server, "watch").arg("SELECT 1").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = std::io::BufRead::lines(std::io::BufReader::new(watch.stdout.take().unwrap()));
    assert_eq!(lines.take(2).count(), 2);
    let ended = watch.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty());
    assert!(complaint(client(&server, "watch").arg("SELECT * FROM nothing")).contains("42P01"));
}

#[test]
fn the_commands_that_the_demo_prints_work_in_another_shell() {
    let mut server = Server::start(&["demo"]);
    let folder = server.folder();
    let lines = server.process.lines.by_ref().map(Result::unwrap);
    for command in lines.filter(|line| line.contains(" --data ")).take(4) {
        let mut shell = Command::new("/bin/sh");
        let mut process = Process::spawn(shell.args(["-c", &format!("exec {command}")]).env_clear().current_dir("/"));
        let sign_of_life = if command.contains("UPDATE") { "UPDATE" } else { "update" };
        assert!(process.lines.any(|line| line.unwrap().contains(sign_of_life)), "{command}");
    }
    assert!(server.process.signal("INT").success());
    assert!(!fs::read_to_string(folder.join("log")).unwrap().contains("WARN"));
    assert_eq!(fs::read_dir(folder.join("tidewatch")).unwrap().count(), 0, "its password is gone");
}

#[test]
fn tags_fall_silent_and_return_in_the_rfid_demo() {
    let mut server = Server::start(&["demo", "rfid"]);
    let command = server.process.lines.by_ref().map(Result::unwrap).find(|line| line.contains(" --data ")).unwrap();
    let mut shell = Command::new("/bin/sh");
    let mut watch = Process::spawn(shell.args(["-c", &format!("exec {command}")]).env_clear().current_dir("/"));
    let mut awaited = vec!["snapshot", "insert", "delete"];
    while !awaited.is_empty() {
        let change = next_change(&mut watch);
        awaited.retain(|op| change["op"] != *op);
    }
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let folder = tempfile::tempdir().unwrap();
    let script = output(tidewatch(folder.path()).args(["completions", "bash"]));
    fs::write(folder.path().join("completions"), script).unwrap();
    let complete = |words: &str| {
        let program = format!(
            "source ./completions; COMP_WORDS=(tidewatch {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _tidewatch tidewatch \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD - 1]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        output(std::process::Command::new("bash").args(["-c", &program]).current_dir(folder.path()))
    };
    assert_eq!(["ser", "serve --log-f", "serve --log-format j"].map(complete), ["serve\n", "--log-format\n", "json\n"]);
}
