//! What the manual says of HTTP and of security, with curl, OpenSSL, psql and a terminal.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::printed;
use crate::support::{PASSWORD, Process, Server};

fn shell(folder: &Path, script: &str) -> Command {
    let mut command = Command::new("sh");
    command
        .current_dir(folder)
        .args(["-ec", script])
        .env("LOGIN", format!("admin:{PASSWORD}"))
        .env("PGPASSWORD", PASSWORD);
    command.env("no_proxy", "*");
    command
}

#[test]
fn the_manuals_requests_get_the_answers_that_it_shows() {
    let server = Server::start(&["serve", "--clock", "2026-03-07T09:00:00Z"]);
    let blocks =
        include_str!("../../../../../docs/http.md").split("```").filter_map(|block| block.strip_prefix("console"));
    let examples: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(!examples.is_empty());
    for (script, shown) in examples.iter().map(|example| example.split_once('\n').unwrap()) {
        let mut command = shell(&server.folder(), script);
        command.env("SERVER", format!("http://{}", server.http));
        assert_eq!(printed(command).trim_end(), shown.trim_end(), "{script}");
    }
}

#[test]
fn psql_and_curl_verify_the_server_and_a_jwt_is_checked_by_rsa() {
    let folder = tempfile::tempdir().unwrap();
    let make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost \
        -addext subjectAltName=DNS:localhost; openssl rsa -in key.pem -pubout -out public.pem";
    printed(shell(folder.path(), make));
    let arguments = ["serve", "--memory", "--tls-cert=cert.pem", "--tls-key=key.pem", "--jwt-key=public.pem"];
    let server = Server::start_with(folder, |command| command.args(arguments));
    let run = |script: String| printed(shell(&server.folder(), &script));

    let url = format!("postgresql://admin@localhost:{}/tidewatch", server.sql.port());
    let strict = "sslmode=verify-full&sslrootcert=cert.pem&channel_binding=require";
    assert_eq!(run(format!("psql -XAtc 'SELECT 6 * 7' '{url}?{strict}'")), "42\n");
    run(format!("psql -Xc 'CREATE ROLE web' '{url}?{strict}'"));
    assert!(run(format!("! psql -XAtc 'SELECT 1' '{url}?sslmode=disable' 2>&1")).contains("the server requires TLS"));

    let request = r#"
        encode() { openssl base64 -A | tr +/ -_ | tr -d =; }
        text=$(printf '{"alg":"RS256"}' | encode).$(printf '{"role":"web","exp":9999999999}' | encode)
        token=$text.$(printf %s "$text" | openssl dgst -sha256 -sign key.pem | encode)
        curl -sS --cacert cert.pem --oauth2-bearer "$token" -d '{"sql": "SELECT 6 * 7"}'"#;
    assert!(run(format!("{request} https://localhost:{}/v1/sql", server.http.port())).contains("[[42]]"));
}

#[test]
fn a_demos_link_signs_in_once_and_names_a_live_query() {
    for demo in ["trading", "rfid", "alerts", "weblog"] {
        let folder = tempfile::tempdir().unwrap();
        let start = format!(
            "exec script -qfc 'exec \"$TIDEWATCH\" demo {demo} --sql 127.0.0.1:0 --http 127.0.0.1:0' /dev/null"
        );
        let mut command = shell(folder.path(), &start);
        command
            .env("TIDEWATCH", env!("CARGO_BIN_EXE_tidewatch"))
            .env("XDG_STATE_HOME", folder.path())
            .env("SHELL", "/bin/sh");
        let mut terminal = Process::spawn(command.stdin(std::process::Stdio::piped()));
        let link = terminal.lines.by_ref().map(Result::unwrap).find(|line| line.contains("#code=")).unwrap();
        let (server, rest) = link.trim().split_once("/#code=").unwrap();
        let (code, query) = rest.split_once('&').unwrap();

        let run = |script: &str| printed(shell(folder.path(), script));
        let redeem = format!(r#"curl -s {server}/v1/token -d '{{"code":"{code}"}}'"#);
        let grant: Value = serde_json::from_str(&run(&redeem)).unwrap();
        assert!(run(&redeem).contains("28000"));
        let first = run(&format!(
            "curl -sN '{server}/v1/subscribe?{query}&token={}' | head -1",
            grant["token"].as_str().unwrap()
        ));
        assert!(first.starts_with(r#"data: {"type":"snapshot""#), "{demo}: {first}");
    }
}
