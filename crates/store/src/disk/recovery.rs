//! Start-up: brings the checkpoint as far as the journal goes, reads it, and looks for what has been lost.

use lsm_tree::KvPair;
use tidewatch_types::{Error, Key, Result, Row, TableId};

use super::checkpoint::{COMMIT, Checkpoint, DEFINITION, ROW, STREAM};
use super::journal::Segment;
use super::streams::Loader;
use super::synced::Synced;
use super::trouble::damaged;
use super::{Digests, Stored, hash};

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
    let (stored, digests) = checkpoint.read_all(|entries| load(checkpoint, entries, commit, loader))?;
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

fn load(
    checkpoint: &Checkpoint,
    entries: impl Iterator<Item = Result<KvPair>>,
    commit: u64,
    loader: &mut Loader,
) -> Result<(Stored, Digests)> {
    let (mut stored, mut digests) = (Stored { commit, ..Stored::default() }, Digests::default());
    let dropped = checkpoint.dropped()?;
    for entry in entries {
        let (key, value) = entry?;
        match &*key {
            [COMMIT] => {}
            [DEFINITION, name @ ..] => {
                digests.define(name, Some(&value));
                stored.definitions.push((name.into(), value.to_vec()));
            }
            &[kind @ (ROW | STREAM), a, b, c, d, ref name @ ..] => {
                let table = TableId(u32::from_be_bytes([a, b, c, d]));
                if dropped.contains(&table) {
                    continue;
                }
                let hash = hash(&key, Some(&value));
                digests.change_row(table, 0, hash);
                match kind {
                    ROW => stored.rows.entry(table).or_default().push((Key::new(name), Row::from_packed(&value))),
                    _ => loader.add(table, name, &value, hash)?,
                }
            }
            _ => return Err(damaged(&[&checkpoint.folder], "It has an entry of an unknown kind.")),
        }
    }
    Ok((stored, digests))
}
