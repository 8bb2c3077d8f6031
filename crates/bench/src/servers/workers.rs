//! The further processes of a cluster.

use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Process, invent_secret};
use crate::settings::Settings;

const POLL: Duration = Duration::from_millis(10);
const START_UP: Duration = Duration::from_secs(30);

/// The variable that every process is started with.
pub(super) static SECRET: LazyLock<(&str, String)> = LazyLock::new(|| ("TIDEWATCH_CLUSTER_SECRET", invent_secret()));

/// Gives the workers once they listen, and the arguments that name them to a server.
pub async fn start_workers(settings: &Settings, count: usize) -> Result<(Vec<Process>, Vec<String>)> {
    let (mut workers, mut arguments) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let mut command = Command::new(settings.program()?);
        let worker = Process::spawn(command.args(["worker", "--listen", "127.0.0.1:0"]).env(SECRET.0, &SECRET.1))?;
        let listening = async {
            loop {
                match worker.output().split_once("listening on ") {
                    Some((_, address)) => return format!("--peers={address}"),
                    None => tokio::time::sleep(POLL).await,
                }
            }
        };
        arguments.push(tokio::time::timeout(START_UP, listening).await.with_context(|| worker.output())?);
        workers.push(worker);
    }
    Ok((workers, arguments))
}
