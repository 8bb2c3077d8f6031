//! Starts the real `tidewatch` program for a test, on free ports and in a temporary folder.

pub mod workers;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Lines};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use tempfile::TempDir;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

pub const PASSWORD: &str = "only for tests";

/// The program, set to run in `folder` and to keep its user's files there.
pub fn tidewatch(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tidewatch"));
    command.current_dir(folder).env("XDG_STATE_HOME", folder).env("TIDEWATCH_PASSWORD", PASSWORD).stdin(Stdio::null());
    command
}

/// A child process that is killed when dropped, so that a failing test leaves none behind.
pub struct Process {
    pub child: Child,
    pub lines: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    /// Sends a signal, such as `TERM`.
    pub fn send(&self, name: &str) {
        Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.child.id())).status().unwrap();
    }

    /// Likewise, and waits for the process to end.
    pub fn signal(&mut self, name: &str) -> ExitStatus {
        self.send(name);
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Server {
    pub process: Process,
    pub sql: SocketAddr,
    pub http: SocketAddr,
    /// What it printed at start-up.
    pub banner: String,
    command: Command,
    folder: TempDir,
}

impl Server {
    pub fn in_memory() -> Self {
        Self::start(&["serve", "--memory"])
    }

    /// `arguments` begin with `serve` or `demo`. Unless they say otherwise, the data is on disk.
    pub fn start(arguments: &[&str]) -> Self {
        Self::start_with(tempfile::tempdir().unwrap(), |command| command.args(arguments))
    }

    pub fn start_with(folder: TempDir, configure: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let mut command = tidewatch(folder.path());
        configure(&mut command).args(["--sql", "127.0.0.1:0", "--http", "127.0.0.1:0"]);
        Self::launch(command, folder)
    }

    /// Kills it with SIGKILL, if it is still running, and starts it again on the same data and new ports.
    pub fn restart(self) -> Self {
        drop(self.process);
        Self::launch(self.command, self.folder)
    }

    /// Kills it, and keeps its folder for another.
    pub fn into_folder(self) -> TempDir {
        self.folder
    }

    fn launch(mut command: Command, folder: TempDir) -> Self {
        let log = folder.path().join("log");
        let mut process = Process::spawn(command.stderr(File::create(&log).unwrap()));
        let mut banner = String::new();
        while !banner.contains("\n  password ") {
            let Some(line) = process.lines.next() else {
                panic!("the server did not start: {}", fs::read_to_string(&log).unwrap());
            };
            banner += &(line.unwrap() + "\n");
        }
        let address = |label| banner.lines().find_map(|line| line.trim().strip_prefix(label)?.trim().parse().ok());
        Self { process, sql: address("sql").unwrap(), http: address("http").unwrap(), banner, command, folder }
    }

    /// Where it runs. Its data directory is `tidewatch-data` in here.
    pub fn folder(&self) -> PathBuf {
        self.folder.path().into()
    }

    /// Without the password.
    pub fn url(&self) -> String {
        format!("postgresql://admin@{}/tidewatch", self.sql)
    }

    pub fn config(&self) -> tokio_postgres::Config {
        self.url().parse::<tokio_postgres::Config>().unwrap().password(PASSWORD).clone()
    }

    pub async fn connect(&self) -> Client {
        connect(&self.config()).await.unwrap()
    }
}

pub async fn connect(config: &tokio_postgres::Config) -> Result<Client, tokio_postgres::Error> {
    let (client, connection) = config.connect(NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// Each row as its values' text, joined by `|`. NULL is empty.
pub async fn rows(client: &Client, sql: &str) -> Vec<String> {
    let messages = client.simple_query(sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    let text = |message| match message {
        SimpleQueryMessage::Row(row) => {
            Some((0..row.len()).map(|at| row.get(at).unwrap_or("")).collect::<Vec<_>>().join("|"))
        }
        _ => None,
    };
    messages.into_iter().filter_map(text).collect()
}

/// A number from the environment, such as a test's seed.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}
