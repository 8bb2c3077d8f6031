//! A child process that does not outlive its owner, and what Linux says that it uses.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;
use tokio::net::unix::pipe;
use tokio::time::sleep;
use tokio_postgres::Client;

use crate::sql;

const POLL: Duration = Duration::from_millis(20);
/// Short, since a restart is timed by it.
const RETRY: Duration = Duration::from_millis(2);
const START_UP: Duration = Duration::from_secs(30);
/// The unit of the times in `/proc/PID/stat`.
const TICK: Duration = Duration::from_millis(10);

pub struct Process {
    name: String,
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Self::spawn_into(command, None)
    }

    /// What it prints comes through a pipe, which ends when it does.
    pub fn spawn_piped(mut command: Command) -> Result<(Self, pipe::Receiver)> {
        let (sender, receiver) = pipe::pipe()?;
        Ok((Self::spawn_into(&mut command, Some(sender.into_blocking_fd()?.into()))?, receiver))
    }

    fn spawn_into(command: &mut Command, output: Option<Stdio>) -> Result<Self> {
        let (name, log) = (command.get_program().display().to_string(), NamedTempFile::new()?);
        let output = output.unwrap_or(log.as_file().try_clone()?.into());
        command.stdin(Stdio::null()).stdout(output).stderr(log.as_file().try_clone()?);
        let child = command.spawn().with_context(|| format!("cannot run {name}"))?;
        Ok(Self { name, child, log })
    }

    /// Waits for it to succeed, and returns what it printed.
    pub async fn finish(mut self) -> Result<String> {
        loop {
            if let Some(status) = self.child.try_wait()? {
                ensure!(status.success(), "{} failed ({status}): {}", self.name, self.output());
                return Ok(self.output());
            }
            sleep(POLL).await;
        }
    }

    /// Waits for it to accept a connection.
    pub async fn connect(&mut self, url: &str) -> Result<Client> {
        let start = Instant::now();
        loop {
            match sql::connect(url).await {
                Ok(client) => return Ok(client),
                Err(_) if self.child.try_wait()?.is_none() && start.elapsed() < START_UP => sleep(RETRY).await,
                Err(error) => bail!("{} did not start ({error:#}): {}", self.name, self.output()),
            }
        }
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap_or_default()).trim_end().to_owned()
    }

    /// User and system time, of all the threads that it has had.
    pub fn cpu(&self) -> Result<Duration> {
        let stat = self.read("stat")?;
        let (_, after_name) = stat.rsplit_once(')').context("no name in /proc/PID/stat")?;
        let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u32>);
        Ok(TICK * ticks.sum::<Result<u32, _>>()?)
    }

    /// Waits until work in the background, such as a checkpoint, has stopped.
    pub async fn settle(&self) -> Result<()> {
        const PAUSE: Duration = Duration::from_millis(100);
        loop {
            let before = self.cpu()?;
            tokio::time::sleep(PAUSE).await;
            if self.cpu()? - before < PAUSE / 20 {
                return Ok(());
            }
        }
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        self.status_bytes("VmRSS:")
    }

    pub fn peak_resident_bytes(&self) -> Result<f64> {
        self.status_bytes("VmHWM:")
    }

    /// Ends it as `kill -9` does.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    fn status_bytes(&self, label: &str) -> Result<f64> {
        let status = self.read("status")?;
        let line = status.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"));
        Ok(line.with_context(|| format!("{} has ended", self.name))?.trim().parse::<f64>()? * 1024.0)
    }

    fn read(&self, file: &str) -> Result<String> {
        let path = format!("/proc/{}/{file}", self.child.id());
        fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
