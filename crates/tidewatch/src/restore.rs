//! `tidewatch restore`: makes a data directory of a backup. No server takes part.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tidewatch_engine::backup::{Restored, restore};
use tokio::runtime::Builder;

use crate::failure::{Failure, Outcome};
use crate::home::DEFAULT_DATA;
use crate::signals::StopSignals;
use crate::terminal::printable;

#[derive(clap::Args)]
pub struct Options {
    /// A file that `tidewatch backup` wrote
    file: PathBuf,
    /// The data directory to make. If it is there, it must be empty
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
}

/// Fails once the program has been told to stop, so that the restore clears up as after any error.
struct Input {
    file: File,
    is_stopped: Arc<AtomicBool>,
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        if self.is_stopped.load(Ordering::Relaxed) { Err(io::Error::other("stopped by a signal")) } else { Ok(count) }
    }
}

pub fn run(options: Options) -> Outcome {
    // The worker hears signals while this thread reads and writes.
    Builder::new_multi_thread().worker_threads(1).enable_all().build()?.block_on(make_directory(options))
}

async fn make_directory(Options { file: path, data }: Options) -> Outcome {
    let file = File::open(&path).map_err(|cause| Failure::file("read", &path, cause))?;
    let (mut signals, is_stopped) = (StopSignals::new()?, Arc::new(AtomicBool::new(false)));
    let input = BufReader::new(Input { file, is_stopped: is_stopped.clone() });
    tokio::spawn(async move {
        signals.wait().await;
        is_stopped.store(true, Ordering::Relaxed);
    });
    let restored = restore(&path, input, &data).await?;
    // The directory stands even if nobody reads this.
    io::stdout().write_all(describe(&restored, &data).as_bytes()).ok();
    Ok(())
}

fn describe(Restored { commit, paused, slots }: &Restored, data: &Path) -> String {
    let mut text = format!("Restored commit {commit} to {}.\n", data.display());
    if !paused.is_empty() {
        text += "\nChannels, sources and sinks are paused. Once the server is running, resume those that should run here:\n";
    }
    for paused in paused {
        let _ = writeln!(text, "  {};", printable(&paused.resumption));
    }
    for (source, slot) in slots {
        let _ = writeln!(
            text,
            "\nSource {} will make a replication slot of its own. PostgreSQL keeps its log for the original's slot, so if \
             the original is gone for good, run this there:\n  SELECT pg_drop_replication_slot('{slot}');",
            printable(source)
        );
    }
    text
}
