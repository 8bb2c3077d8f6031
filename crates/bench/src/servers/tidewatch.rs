//! The server that is measured: the real program, with its default settings.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio_postgres::Client;

use super::workers::SECRET;
use super::{Process, free_ports, invent_secret};
use crate::settings::Settings;
use crate::sql;

pub struct Tidewatch {
    pub client: Client,
    pub url: String,
    /// The address of the HTTP listener.
    pub http: String,
    pub live_url: String,
    /// The role that asks the measured questions. It has the administrator's password.
    pub user: &'static str,
    pub password: String,
    pub process: Process,
    command: Command,
    home: Option<TempDir>,
}

impl Tidewatch {
    /// One that is durable.
    pub async fn start(settings: &Settings) -> Result<Self> {
        Self::durable(settings, &[]).await
    }

    pub async fn durable(settings: &Settings, arguments: &[String]) -> Result<Self> {
        Self::launch(settings, Some(TempDir::with_prefix("tidewatch-bench-")?), arguments).await
    }

    pub async fn in_memory(settings: &Settings, arguments: &[String]) -> Result<Self> {
        Self::launch(settings, None, arguments).await
    }

    async fn launch(settings: &Settings, home: Option<TempDir>, arguments: &[String]) -> Result<Self> {
        let [sql, http] = free_ports()?.map(|port| format!("127.0.0.1:{port}"));
        let password = invent_secret();

        let mut command = Command::new(settings.program()?);
        command.args(["serve", "--sql", &sql, "--http", &http]).args(arguments).args(&settings.serve);
        match &home {
            Some(home) => command.arg("--data").arg(home.path().join("data")),
            None => command.arg("--memory"),
        };
        command.args(settings.workers.map(|workers| format!("--workers={workers}")));
        let process = Process::spawn(command.env("TIDEWATCH_PASSWORD", &password).env(SECRET.0, &SECRET.1));
        let mut process = process.context("no server to measure: build the workspace, or give --server")?;

        let (url, live_url) =
            (format!("postgresql://admin:{password}@{sql}/tidewatch"), format!("ws://{http}/v1/live"));
        Ok(Self {
            client: process.connect(&url).await?,
            url,
            http,
            live_url,
            user: "admin",
            password,
            process,
            command,
            home,
        })
    }

    /// Has questions asked by a role whose policy on each table compares a text column with its name, and hides no row.
    pub async fn confine(&mut self, columns: &[(&str, &str)]) -> Result<()> {
        self.user = "reader";
        let mut sql = format!("CREATE USER reader PASSWORD '{}' SUBSCRIPTION LIMIT 20000000;", self.password);
        for (table, column) in columns {
            sql += &format!(
                "GRANT ALL ON {table} TO reader; ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
                CREATE POLICY others ON {table} USING ({column} <> current_user);"
            );
        }
        Ok(self.client.batch_execute(&sql).await?)
    }

    pub fn user_url(&self) -> String {
        self.url.replacen("admin", self.user, 1)
    }

    pub fn program(&self) -> &OsStr {
        self.command.get_program()
    }

    /// Runs `tidewatch load`.
    pub fn load(&self, relation: &str, file: &Path) -> Result<()> {
        let output = Command::new(self.program()).args(["load", "--url", &self.url, relation]).arg(file).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    /// The space that its data directory takes.
    pub fn disk_bytes(&self) -> f64 {
        self.home.as_ref().map_or(0, |home| size_of_files(home.path())) as f64
    }

    /// Kills it, and starts it again on the same data.
    pub async fn restart(&mut self) -> Result<()> {
        self.process.kill();
        self.process = Process::spawn(&mut self.command)?;
        self.client = self.process.connect(&self.url).await?;
        Ok(())
    }

    /// How many rows a stream has been given, whether or not it has kept them.
    pub async fn rows_ever(&self, stream: &str) -> Result<usize> {
        sql::number(&self.client, &format!("SELECT rows FROM tidewatch.streams WHERE name = '{stream}'")).await
    }

    /// Waits until the live queries have dealt with every commit so far.
    pub async fn flush(&self) -> Result<()> {
        Ok(self.client.batch_execute("FLUSH").await?)
    }
}

/// Files that go while they are counted are left out.
fn size_of_files(folder: &Path) -> u64 {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let sized = entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)));
    sized.map(|(path, file)| if file.is_dir() { size_of_files(&path) } else { file.blocks() * 512 }).sum()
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
