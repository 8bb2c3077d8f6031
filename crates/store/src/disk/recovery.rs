//! Start-up: brings the checkpoint as far as the journal goes, reads it, and looks for what has been lost.

use tidewatch_types::{Error, Result};

use super::checkpoint::Checkpoint;
use super::journal::Segment;
use super::load::load;
use super::streams::Loader;
use super::synced::Synced;
use super::trouble::damaged;
use super::{Digests, Stored};

/// A refusal destroys nothing, so the directory opens again once the file that it names has been put right.
pub(super) fn recover(
    checkpoint: &Checkpoint,
    journal: &[Segment; 2],
    synced: &Synced,
    loader: &mut Loader,
) -> Result<(Stored, Digests)> {
    let last_synced = synced.read()?;
    let judge = |loss: Option<Error>| match loss {
        Some(loss) if last_synced.is_some() => Err(synced.offer(loss)),
        Some(loss) => {
            tracing::warn!(cause = loss.message, detail = loss.detail.as_deref(), "starting with what could be read");
            Ok(())
        }
        None => Ok(()),
    };
    judge(replay(checkpoint, journal, last_synced.unwrap_or(0))?)?;
    let (commit, digest) = checkpoint.position()?;
    let (stored, digests) = load(checkpoint, commit, loader)?;
    let gap = || damaged(&[&checkpoint.folder], format!("Changes made before commit {commit} are missing."));
    judge((digest != digests.total).then(gap))?;
    judge(loader.loss())?;
    Ok((stored, digests))
}

/// Takes in the records up to the first gap. Describes the loss, if a later commit is known to have been made.
fn replay(checkpoint: &Checkpoint, journal: &[Segment; 2], last_synced: u64) -> Result<Option<Error>> {
    let files = [journal[0].read()?, journal[1].read()?];
    let mut records: Vec<_> = files.iter().flat_map(|file| file.records()).collect();
    let last = records.iter().map(|record| record.commit).fold(last_synced, u64::max);
    let (mut commit, _) = checkpoint.position()?;
    records.sort_by_key(|record| record.after);
    records.retain(|record| (record.after == commit).then(|| commit = record.commit).is_some());
    checkpoint.advance(&records)?;

    let has_trace = files.iter().any(|file| file.is_broken);
    let suspects = journal.iter().zip(&files).filter(|(_, file)| file.is_broken || !has_trace);
    let suspects = Vec::from_iter(suspects.map(|(segment, _)| &*segment.path));
    Ok((last > commit)
        .then(|| damaged(&suspects, format!("Commit {last} was synced, but it ends at commit {commit}."))))
}
