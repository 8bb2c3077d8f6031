//! Real clients. Each runs a script from `tests/clients`, and must print the same as it does against PostgreSQL.
//!
//! `.ci/tools` installs the clients. A test fails if its client is missing.

mod catalog;
mod following;
mod manual;
mod web;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::client::Client;
use crate::cluster::Cluster;
use crate::support::{PASSWORD, Server};

const SCHEMA: &str = include_str!("../../clients/schema.sql");
const JDBC_DRIVER: &str = "/usr/share/java/postgresql.jar";

#[test]
fn psql_describes_and_copies() {
    prints_alike(|port| client(port, "psql", &["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file=psql.sql"]));
}

#[test]
fn psycopg_queries() {
    prints_alike(|port| python(port, &["queries.py"]));
}

#[test]
fn sqlalchemy_reflects_and_maps() {
    prints_alike(|port| python(port, &["reflection.py"]));
}

#[test]
fn node_postgres_queries() {
    prints_alike(|port| client(port, "node", &["queries.cjs"]));
}

#[test]
fn jdbc_reads_metadata_and_runs_batches() {
    prints_alike(|port| java(port, "Metadata.java"));
}

fn server() -> Server {
    let server = Server::in_memory();
    Client::of(&server).rows(SCHEMA);
    server
}

fn prints_alike(command: impl Fn(u16) -> Command) {
    let (cluster, server) = (Cluster::start_with_tcp(), server());
    cluster.connect().rows("CREATE DATABASE tidewatch");
    printed(client(cluster.port, "psql", &["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file=schema.sql"]));
    let [theirs, ours] = [cluster.port, server.sql.port()].map(|port| printed(command(port)));
    let differing = ours.lines().zip(theirs.lines()).filter(|(ours, theirs)| ours != theirs);
    let shown: String = differing.take(10).map(|(a, b)| format!("ours:       {a}\nPostgreSQL: {b}\n")).collect();
    assert!(ours == theirs && !ours.is_empty(), "\n{shown}");
}

fn printed(mut command: Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed; .ci/tools installs what it needs\n{errors}");
    String::from_utf8(output.stdout).unwrap()
}

/// Where `.ci/tools` keeps Python's and Node's packages.
fn tools() -> PathBuf {
    let home = || Path::new(&std::env::var_os("HOME").unwrap_or_default()).join(".cache");
    std::env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("tidewatch")
}

/// A program that runs among the scripts, and finds the server by libpq's variables. It is ended if it hangs.
fn client(port: u16, program: impl AsRef<Path>, args: &[&str]) -> Command {
    let mut command = Command::new("timeout");
    command.arg("300").arg(program.as_ref()).args(args);
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients"));
    command.envs([("PGHOST", "127.0.0.1"), ("PGUSER", "admin"), ("PGDATABASE", "tidewatch"), ("PGPASSWORD", PASSWORD)]);
    command.env("PGPORT", port.to_string()).env("NODE_PATH", tools().join("node/node_modules"));
    command
}

fn python(port: u16, args: &[&str]) -> Command {
    client(port, tools().join("python/bin/python"), args)
}

fn java(port: u16, source: &str) -> Command {
    let url = format!("jdbc:postgresql://127.0.0.1:{port}/tidewatch?user=admin");
    client(port, "java", &["-XX:TieredStopAtLevel=1", "-cp", JDBC_DRIVER, source, &url])
}
