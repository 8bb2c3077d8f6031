//! The second peer: DuckDB, in the process of a short Python program.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use tempfile::TempDir;

use super::Outcome;
use super::exchange::Tape;
use crate::servers::Process;

pub async fn check_installed() -> Result<()> {
    let import = async { Process::spawn(Command::new("python3").args(["-c", "import duckdb"]))?.finish().await };
    import.await.map(drop).context("give --no-peer, or get DuckDB for the python3 on the PATH: pip install duckdb")
}

/// What comes of each tape, when it is timed for at most `period`.
pub async fn run(tables: &[(&str, Bytes)], tapes: &[Tape], period: Duration) -> Result<Vec<Outcome>> {
    let folder = TempDir::with_prefix("tidewatch-bench-peer-")?;
    let write = |name: &str, csv: &[u8]| fs::write(folder.path().join(name).with_extension("csv"), csv);
    tables.iter().try_for_each(|(table, csv)| write(table, csv))?;
    tapes.iter().try_for_each(|tape| write(&tape.size.to_string(), &tape.commits.concat()))?;

    let mut command = Command::new("python3");
    command.current_dir(folder.path()).args(["-c", include_str!("peer.py"), "."]);
    command.arg(period.as_secs().to_string()).args(tapes.iter().map(|tape| tape.size.to_string()));
    let output = Process::spawn(&mut command)?.finish().await?;
    let outcome = |line: &str| {
        let (rate, alerts) = line.split_once(' ')?;
        Some(Outcome { rate: rate.parse().ok()?, alerts: alerts.parse().ok()? })
    };
    output.lines().map(outcome).collect::<Option<_>>().with_context(|| format!("DuckDB's program printed {output}"))
}
