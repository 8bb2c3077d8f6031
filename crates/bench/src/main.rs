//! The program: runs the workloads until they end or it is interrupted, and prints their table.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;
use tidewatch_bench::report::Report;
use tidewatch_bench::settings::Settings;
use tidewatch_bench::workloads;
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let settings = Settings::parse();
    let mut report = Report::default();
    // Dropping the workloads stops their servers.
    let outcome = tokio::select! {
        biased;
        outcome = interruption() => outcome,
        outcome = workloads::run(&settings, &mut report) => outcome,
    };
    print!("{report}");
    if settings.scale != 1.0 {
        println!("Run at scale {}. The floors and goals are set for scale 1.", settings.scale);
    }
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn interruption() -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! {
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
        _ = hangup.recv() => bail!("hung up"),
    }
}
