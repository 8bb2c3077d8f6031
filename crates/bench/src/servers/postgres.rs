//! The peer: a new PostgreSQL cluster, as durable as its defaults make it, with memory enough to hold the data.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio_postgres::Client;

use super::{Process, free_ports};

const SETTINGS: [&str; 9] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "timezone=UTC",
    "shared_buffers=1GB",
    "work_mem=64MB",
    "maintenance_work_mem=256MB",
    "max_wal_size=4GB",
    "random_page_cost=1.1",
    "jit=off",
];

pub struct Postgres {
    pub client: Client,
    pub url: String,
    command: Command,
    cluster: Cluster,
}

impl Postgres {
    pub async fn start() -> Result<Self> {
        Self::start_with(&[]).await
    }

    pub async fn start_with(settings: &[&str]) -> Result<Self> {
        let mut cluster = Cluster::new()?;
        let options = ["--username=admin", "--auth=trust", "--locale=C", "--encoding=UTF8", "--no-sync"];
        Process::spawn(cluster.command("initdb")?.args(options))?.finish().await?;

        let [port] = free_ports()?;
        let url = format!("postgresql://admin@127.0.0.1:{port}/postgres");
        let mut command = cluster.command("postgres")?;
        command
            .arg(format!("--port={port}"))
            .args(SETTINGS.iter().chain(settings).map(|setting| format!("--{setting}")));
        let client = cluster.server.insert(Process::spawn(&mut command)?).connect(&url).await?;
        Ok(Self { client, url, command, cluster })
    }

    /// Ends it with no checkpoint, as a crash would.
    pub fn kill(&mut self) {
        self.cluster.stop();
    }

    /// Starts it again on the same data, once it has been killed.
    pub async fn revive(&mut self) -> Result<()> {
        self.client = self.cluster.server.insert(Process::spawn(&mut self.command)?).connect(&self.url).await?;
        Ok(())
    }

    /// Gathers statistics, and does now the upkeep that would otherwise run during a measurement.
    pub async fn tidy(&self) -> Result<()> {
        self.client.batch_execute("VACUUM ANALYZE").await?;
        Ok(self.client.batch_execute("CHECKPOINT").await?)
    }
}

struct Cluster {
    server: Option<Process>,
    home: TempDir,
    /// The user and group to run as, since PostgreSQL refuses to be root.
    owner: Option<(u32, u32)>,
}

impl Cluster {
    fn new() -> Result<Self> {
        let home = TempDir::with_prefix("tidewatch-bench-peer-")?;
        let is_root = home.path().metadata()?.uid() == 0;
        let owner = if is_root { Some((postgres_id("-u")?, postgres_id("-g")?)) } else { None };
        if let Some((user, group)) = owner {
            chown(home.path(), Some(user), Some(group))?;
        }
        Ok(Self { server: None, home, owner })
    }

    fn command(&self, name: &str) -> Result<Command> {
        let mut command = Command::new(tool(name)?);
        command.current_dir(self.home.path()).args(["-D", "data"]);
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        Ok(command)
    }

    /// Killing the server alone would leave its backends and its shared memory behind.
    fn stop(&mut self) {
        if let Ok(mut pg_ctl) = self.command("pg_ctl") {
            let _ = pg_ctl.args(["--mode=immediate", "stop"]).output();
        }
        self.server = None;
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The path of one of PostgreSQL's programs: where `pg_config` says, or else in the newest version that Debian has put.
pub fn tool(name: &str) -> Result<PathBuf> {
    let configured = output_of("pg_config", &["--bindir"]).map(|folder| PathBuf::from(folder).join(name));
    let newest = || {
        let versions = fs::read_dir("/usr/lib/postgresql").ok()?.flatten();
        let found = versions.map(|version| (version.file_name(), version.path().join("bin").join(name)));
        let newest =
            found.filter(|(_, path)| path.exists()).max_by_key(|(version, _)| version.to_str()?.parse::<u32>().ok());
        newest.map(|(_, path)| path)
    };
    let path = configured.filter(|path| path.exists()).or_else(newest);
    path.with_context(|| format!("cannot find {name}: install PostgreSQL, or put its pg_config on the PATH"))
}

fn postgres_id(which: &str) -> Result<u32> {
    let id = output_of("id", &[which, "postgres"]).and_then(|id| id.parse().ok());
    id.context("PostgreSQL cannot run as root, and there is no user named postgres")
}

fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}
