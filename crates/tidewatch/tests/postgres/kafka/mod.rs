//! Kafka sources and sinks, against librdkafka's mock cluster, with kcat as the other party.

mod front;
mod security;
mod sink;
mod source;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::Deserialize;
use tokio_postgres::Client;

use crate::support::{Process, Server, rows};

const PATIENCE: Duration = Duration::from_secs(90);

/// It makes any topic that is named, with four partitions, and keeps the last 5 MB of each.
struct Mock {
    _process: Process,
    kcat: Kcat,
}

/// kcat, with the arguments by which it reaches a cluster.
#[derive(Clone)]
struct Kcat {
    brokers: String,
    settings: Vec<String>,
}

/// As `kcat -J` prints it.
#[derive(Clone, Debug, Deserialize)]
struct Record {
    partition: u32,
    key: Option<String>,
    payload: Option<String>,
    #[serde(default)]
    headers: Vec<String>,
}

impl Mock {
    /// The cluster lives within a producer that waits for its input.
    fn start(brokers: usize) -> Self {
        let mut command = Command::new("kcat");
        command.args(["-P", "-b", "", "-t", "unused", "-X", &format!("test.mock.num.brokers={brokers}")]);
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stderr(Stdio::piped()));
        let mut lines = BufReader::new(process.child.stderr.as_mut().unwrap()).lines();
        let announced = lines.find_map(|line| Some(line.unwrap().split_once("replaced with ")?.1.to_owned()));
        let brokers = announced.expect("kcat started no mock cluster");
        Self { _process: process, kcat: Kcat { brokers, settings: Vec::new() } }
    }

    fn address(&self) -> SocketAddr {
        self.kcat.brokers.parse().unwrap()
    }
}

impl Kcat {
    /// The options by which a source or a sink reaches a topic.
    fn options(&self, topic: &str) -> String {
        format!("type = 'kafka', brokers = '{}', topic = '{topic}'", self.brokers)
    }

    fn run(&self, arguments: &[&str], input: &[u8]) -> String {
        let mut command = Command::new("kcat");
        command.args(["-b", &self.brokers, "-m", "60"]).args(self.settings.iter().flat_map(|it| ["-X", it]));
        let mut child = command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "kcat {arguments:?} failed");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Each line is a record.
    fn produce(&self, topic: &str, arguments: &[&str], lines: impl AsRef<[u8]>) {
        self.run(&[&["-P", "-t", topic], arguments].concat(), lines.as_ref());
    }

    /// All of a topic, in order within each partition.
    fn consume(&self, topic: &str) -> Vec<Record> {
        let lines = self.run(&["-C", "-t", topic, "-e", "-q", "-J", "-X", "fetch.wait.max.ms=10"], b"");
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// What compaction would leave of a topic.
    fn compacted(&self, topic: &str) -> BTreeMap<String, String> {
        let last: BTreeMap<_, _> = self.consume(topic).into_iter().map(|it| (it.key.unwrap(), it.payload)).collect();
        last.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

async fn eventually(mut attempt: impl AsyncFnMut() -> Result<(), String>) {
    let began = Instant::now();
    while let Err(state) = attempt().await {
        assert!(began.elapsed() < PATIENCE, "{state}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Waits until a condition holds of some row of one of the server's own tables.
async fn until(client: &Client, table: &str, condition: &str) {
    eventually(async || match rows(client, &format!("SELECT 1 FROM tidewatch.{table} WHERE {condition}")).await[..] {
        [] => Err(format!("never {condition}: {:?}", rows(client, &format!("TABLE tidewatch.{table}")).await)),
        _ => Ok(()),
    })
    .await;
}

/// The whole answer of `/healthz`.
fn health(server: &Server) -> String {
    let (mut socket, mut answer) = (TcpStream::connect(server.http).unwrap(), String::new());
    let request = format!("GET /healthz HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", server.http);
    socket.write_all(request.as_bytes()).and_then(|()| socket.read_to_string(&mut answer)).unwrap();
    answer
}

/// The blocks that need a broker are marked `pgsql`, and those that show a topic `records`.
#[tokio::test(flavor = "multi_thread")]
async fn the_manuals_examples_run() {
    for page in [include_str!("../../../../../docs/kafka.md"), include_str!("../../../../../docs/sinks.md")] {
        let (mock, server) = (Mock::start(1), Server::in_memory());
        let client = server.connect().await;
        for (kind, block) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
            let block = block.replace("localhost:9092", &mock.kcat.brokers);
            match kind.split_once(' ').unwrap_or((kind, "")) {
                ("pgsql", _) => client.batch_execute(&block).await.unwrap(),
                ("sh", _) => assert!(Command::new("sh").args(["-ec", &block]).status().unwrap().success()),
                ("records", topic) => {
                    eventually(async || {
                        let shown: String =
                            mock.kcat.compacted(topic).iter().map(|(k, v)| format!("{k}  {v}\n")).collect();
                        if shown == block { Ok(()) } else { Err(shown) }
                    })
                    .await
                }
                _ => panic!("a block of {kind} is not run"),
            }
        }
    }
}
