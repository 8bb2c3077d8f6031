//! Reads the whole checkpoint into memory. Each core takes stretches of it in turn, and makes their rows into leaves.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use lsm_tree::KvPair;
use tidewatch_types::{Key, Result, Row, TableId};

use super::checkpoint::{COMMIT, Checkpoint, DEFINITION, ROW, STREAM};
use super::streams::Loader;
use super::trouble::damaged;
use super::{Digests, Stored, hash};
use crate::SortedRows;

/// What some consecutive entries hold.
#[derive(Default)]
struct Stretch {
    /// Each table's rows, with the sum of their hashes.
    tables: Vec<(TableId, SortedRows, u64)>,
    /// The entries that are not rows.
    others: Vec<KvPair>,
}

pub(super) fn load(checkpoint: &Checkpoint, commit: u64, loader: &mut Loader) -> Result<(Stored, Digests)> {
    let (mut stored, mut digests) = (Stored { commit, ..Stored::default() }, Digests::default());
    let dropped = checkpoint.dropped()?;
    for stretch in read_all(checkpoint, &dropped) {
        let Stretch { tables, others } = stretch?;
        for (table, rows, digest) in tables {
            digests.change_row(table, 0, digest);
            stored.rows.entry(table).or_default().append(rows);
        }
        for (key, value) in others {
            match (&*key, of_table(&key)) {
                ([COMMIT], _) => {}
                ([DEFINITION, name @ ..], _) => {
                    digests.define(name, Some(&value));
                    stored.definitions.push((name.into(), value.to_vec()));
                }
                (_, Some((STREAM, table, name))) => {
                    let hash = hash(&key, Some(&value));
                    digests.change_row(table, 0, hash);
                    loader.add(table, name, &value, hash)?;
                }
                _ => return Err(damaged(&[&checkpoint.folder], "It has an entry of an unknown kind.")),
            }
        }
    }
    Ok((stored, digests))
}

/// In order.
fn read_all(checkpoint: &Checkpoint, dropped: &BTreeSet<TableId>) -> impl Iterator<Item = Result<Stretch>> + use<> {
    let (bounds, next) = (checkpoint.bounds(), AtomicUsize::new(0));
    let stretches = Vec::from_iter(bounds.windows(2).map(|_| OnceLock::new()));
    let take_turns = || {
        for at in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&at| at < stretches.len())
        {
            stretches[at].get_or_init(|| read(checkpoint, &bounds[at][..]..&bounds[at + 1][..], dropped));
        }
    };
    thread::scope(|scope| {
        // If no thread can be had, this one does it all.
        for _ in 1..thread::available_parallelism().map_or(1, NonZero::get).min(stretches.len()) {
            _ = thread::Builder::new().name("tidewatch-read".into()).spawn_scoped(scope, take_turns);
        }
        take_turns();
    });
    stretches.into_iter().filter_map(OnceLock::into_inner)
}

fn read(checkpoint: &Checkpoint, keys: Range<&[u8]>, dropped: &BTreeSet<TableId>) -> Result<Stretch> {
    let mut stretch = Stretch::default();
    for entry in checkpoint.entries(keys) {
        let (key, value) = entry?;
        match of_table(&key) {
            Some((_, table, _)) if dropped.contains(&table) => {}
            Some((ROW, table, name)) => {
                let (_, rows, digest) = match stretch.tables.last_mut() {
                    Some(last) if last.0 == table => last,
                    _ => stretch.tables.push_mut((table, SortedRows::default(), 0)),
                };
                *digest = digest.wrapping_add(hash(&key, Some(&value)));
                rows.push(Key::new(name), Row::from_packed(&value));
            }
            _ => stretch.others.push((key, value)),
        }
    }
    Ok(stretch)
}

/// The kind, the table and the rest of a key that belongs to a table.
#[inline]
fn of_table(key: &[u8]) -> Option<(u8, TableId, &[u8])> {
    let &[kind @ (ROW | STREAM), a, b, c, d, ref name @ ..] = key else { return None };
    Some((kind, TableId(u32::from_be_bytes([a, b, c, d])), name))
}
