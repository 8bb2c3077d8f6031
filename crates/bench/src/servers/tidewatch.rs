//! The server that is measured: the real program, durable, with its default settings.

use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio_postgres::Client;

use super::{Process, free_ports};
use crate::settings::Settings;

pub struct Tidewatch {
    pub client: Client,
    pub url: String,
    pub live_url: String,
    pub password: String,
    pub process: Process,
    _home: TempDir,
}

impl Tidewatch {
    pub async fn start(settings: &Settings) -> Result<Self> {
        let beside = std::env::current_exe()?.with_file_name("tidewatch");
        let home = TempDir::with_prefix("tidewatch-bench-")?;
        let [sql, http] = free_ports()?.map(|port| format!("127.0.0.1:{port}"));
        let password: String = std::iter::repeat_with(fastrand::alphanumeric).take(20).collect();

        let mut command = Command::new(settings.server.as_ref().unwrap_or(&beside));
        command.args(["serve", "--sql", &sql, "--http", &http, "--data"]).arg(home.path().join("data"));
        command.args(settings.workers.map(|workers| format!("--workers={workers}")));
        let process = Process::spawn(command.env("TIDEWATCH_PASSWORD", &password));
        let mut process = process.context("no server to measure: build the workspace, or give --server")?;

        let (url, live_url) =
            (format!("postgresql://admin:{password}@{sql}/tidewatch"), format!("ws://{http}/v1/live"));
        Ok(Self { client: process.connect(&url).await?, url, live_url, password, process, _home: home })
    }

    /// Waits until the live queries have dealt with every commit so far.
    pub async fn flush(&self) -> Result<()> {
        Ok(self.client.batch_execute("FLUSH").await?)
    }
}

/// The log goes with the server, so anything alarming in it is shown first.
impl Drop for Tidewatch {
    fn drop(&mut self) {
        let log = self.process.output();
        if ["WARN", "ERROR", "panicked", "fatal"].iter().any(|word| log.contains(word)) {
            eprintln!("The server's log:\n{log}");
        }
    }
}
