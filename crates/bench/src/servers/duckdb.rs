//! The second peer: DuckDB, in the process of a short Python program.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use bytes::Bytes;
use tempfile::TempDir;

use super::Process;

pub async fn check_installed() -> Result<()> {
    let import = run("import duckdb", [], &[]).await;
    import.map(drop).context("give --no-peer, or get DuckDB for the python3 on the PATH: pip install duckdb")
}

/// Runs a program in a folder that has these files, and gives what it printed.
pub async fn run(
    program: &str,
    files: impl IntoIterator<Item = (String, Bytes)>,
    arguments: &[String],
) -> Result<String> {
    let folder = TempDir::with_prefix("tidewatch-bench-peer-")?;
    files.into_iter().try_for_each(|(name, content)| fs::write(folder.path().join(name), content))?;
    let mut command = Command::new("python3");
    Process::spawn(command.current_dir(folder.path()).args(["-c", program]).args(arguments))?.finish().await
}
