//! The guide of `docs/postgres.md`, step by step, as far as the page in a browser. It needs Chromium, and a program that
//! was built with `/tidewatch.js`.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::Pair;
use crate::cluster::{Cluster, free_port};
use crate::support::{Process, Server};

const PAGE: &str = include_str!("../../../../../docs/postgres.md");
/// Added to the page, so that the browser prints what it shows.
const REPORTER: &str = "<script>new MutationObserver(() => console.log(`shows [${document.body.innerText}]`))
    .observe(document.getElementById('orders'), { childList: true })</script>";

fn blocks(kind: &str) -> Vec<&'static str> {
    PAGE.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(kind)?.strip_prefix('\n')).collect()
}

#[test]
fn an_existing_application_gets_a_live_page() {
    let (&[schema, publish, write, grant], &[follow, send]) =
        (&blocks("pgsql upstream")[..], &blocks("pgsql here")[..])
    else {
        panic!("the guide has other steps");
    };
    let (mut cluster, folder, port) =
        (Cluster::start_with_tcp(), tempfile::tempdir().unwrap(), free_port().to_string());
    let mut there = cluster.connect();
    schema.lines().chain(publish.lines()).for_each(|statement| drop(there.rows(statement)));
    cluster.write("pg_hba.conf", "local all admin trust\nhost all all 127.0.0.1/32 scram-sha-256\n");
    cluster.stop("fast");
    cluster.start_again();

    let commands = blocks("sh")[0].replace("3000", &port);
    let (make_key, serve) = commands.split_once("\ntidewatch ").unwrap();
    assert!(Command::new("sh").args(["-c", make_key]).current_dir(&folder).status().unwrap().success());
    let server = Server::start_with(folder, |command| command.args(serve.split_whitespace()));
    let (sql, http) = (format!(":{}/", cluster.port), server.http.to_string());
    let mut pair = Pair::of(cluster, server, "SELECT");
    pair.here.rows(&follow.replace(":5432/", &sql));

    let folder = pair.server.folder();
    fs::write(folder.join("app.mjs"), blocks("js")[0].replace("3000", &port)).unwrap();
    fs::write(folder.join("index.html"), blocks("html")[0].replace("127.0.0.1:7480", &http) + REPORTER).unwrap();
    let mut application = Process::spawn(Command::new("node").arg("app.mjs").current_dir(&folder));
    let address = application.lines.next().unwrap().unwrap().replace("Open ", "");

    // `timeout` passes a signal on to all of the browser's processes.
    let browse = "exec timeout 120 chromium --headless --no-sandbox --disable-background-networking --enable-logging=stderr \
        --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' --user-data-dir=browser \"$0\" 2>&1";
    let mut command = Command::new("sh");
    command.args(["-c", browse, &address]).current_dir(&folder).process_group(0);
    command.envs(["DBUS_SYSTEM_BUS_ADDRESS", "DBUS_SESSION_BUS_ADDRESS"].map(|bus| (bus, "disabled:")));
    let mut browser = Process::spawn(&mut command);
    let mut shown = (browser.lines.by_ref().map(Result::unwrap).inspect(|line| println!("{line}")))
        .filter_map(|line| Some(line.split_once("shows [")?.1.split(']').next()?.to_owned()))
        .filter(|text| !text.is_empty());
    let first = shown.next();
    pair.there.rows(write);
    let second = shown.next();
    browser.signal("TERM");
    assert_eq!([first.as_deref(), second.as_deref()], [Some("kettle: placed"), Some("kettle: shipped")]);

    pair.here.rows(&send.replace(":5432/", &sql));
    pair.until_unwell("permission denied for schema public");
    pair.there.rows(grant);
    pair.until_same("SELECT 'shipped', 2", "SELECT * FROM order_counts");
}
