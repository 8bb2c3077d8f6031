//! Keeps the last record of each key in a topic equal to a row of a table, a window or a view.

use std::collections::hash_map::Entry;
use std::ops::Range;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use tidewatch_engine::Change;
use tidewatch_engine::sinks::{Outline, Parcel};
use tidewatch_types::{Result, row};
use xxhash_rust::xxh3::xxh3_128;

use super::{Object, Producer, Writer};
use crate::kafka::client::passing;

const COMMIT: &str = "tidewatch-commit";

pub struct Mirror {
    key: Option<Object>,
    value: Object,
    /// Until the contents are whole: the sink's rows that the topic has and they so far lack. Each is a partition and a
    /// key, with a hash of the value.
    unmatched: HashMap<(usize, Bytes), u128>,
    /// Where no columns are a key: how many rows there are of each identity, by its hash.
    copies: HashMap<u128, u64>,
}

impl Mirror {
    pub async fn start(outline: &Outline, producer: &mut Producer) -> Result<Self> {
        let (mut unmatched, is_ours) = (HashMap::default(), producer.recognizer());
        let everything = producer.ends().iter().map(|&end| 0..end).collect();
        let read = producer.read(everything, |partition, record| {
            // A copy, for the key is part of a whole fetch.
            let Some(key) = record.key.as_deref().map(|key| (partition, Bytes::copy_from_slice(key))) else { return };
            match record.value.as_ref().filter(|_| is_ours(&record)) {
                Some(value) => unmatched.insert(key, xxh3_128(value)),
                None => unmatched.remove(&key),
            };
        });
        read.await?;
        let key = outline.key.clone().map(|key| Object::new(&outline.columns, key));
        let value = Object::new(&outline.columns, 0..outline.columns.len());
        Ok(Self { key, value, unmatched, copies: HashMap::default() })
    }

    /// The key to remove, and the key to write with its value.
    fn records(&mut self, change: Change<'_>) -> (Option<Bytes>, Option<(Bytes, Bytes)>) {
        let [old, new] = [change.old, change.new].map(|row| row.map(|row| row::values(row).collect::<Vec<_>>()));
        let [old_key, new_key] = [(&old, false), (&new, true)].map(|(row, enters)| match &self.key {
            Some(key) => Some(key.of(row.as_ref()?)),
            None => row.as_ref().map(|_| made_key(&mut self.copies, xxh3_128(change.key), enters)),
        });
        // Equal keys can be written differently, as 1.0 and 1.00 are.
        (old_key.filter(|old| Some(old) != new_key.as_ref()), new_key.zip(new.map(|row| self.value.of(&row))))
    }
}

/// Copies of a row are numbered as they enter, and the last is the first to leave.
fn made_key(copies: &mut HashMap<u128, u64>, identity: u128, enters: bool) -> Bytes {
    let copy = match copies.entry(identity) {
        Entry::Occupied(last) if !enters && *last.get() == 1 => last.remove(),
        entry => {
            let count = entry.or_default();
            let before = std::mem::replace(count, if enters { *count + 1 } else { count.saturating_sub(1) });
            before.max(*count)
        }
    };
    format!(r#"{{"_key":"{identity:032x}-{copy}"}}"#).into()
}

impl Writer for Mirror {
    async fn write(&mut self, parcel: Parcel, producer: &mut Producer) -> Result<()> {
        let (commits, ends_contents) = match parcel {
            Parcel::Contents { commit, rows, more } => (vec![(commit, rows)], !more),
            Parcel::Changes(commits) => (commits, false),
            Parcel::Rows(_) => unreachable!("only a stream has these"),
        };
        for (commit, changes) in commits {
            let number = Bytes::from(commit.to_string());
            for change in changes.changes().filter(|change| change.old != change.new) {
                let (removed, written) = self.records(change);
                let records =
                    removed.map(|key| (key, None)).into_iter().chain(written.map(|(key, it)| (key, Some(it))));
                for (key, value) in records {
                    let partition = producer.partition_of(Some(&key));
                    let had = self.unmatched.remove(&(partition, key.clone()));
                    if had.is_none() || had != value.as_deref().map(xxh3_128) {
                        producer.push(partition, [Some(key), value], (COMMIT, number.clone())).await?;
                    }
                }
            }
            if ends_contents {
                for (partition, key) in std::mem::take(&mut self.unmatched).into_keys() {
                    producer.push(partition, [Some(key), None], (COMMIT, number.clone())).await?;
                }
            }
        }
        producer.flush().await
    }

    /// A request from before a crash can reach the topic after it has been read back.
    async fn audit(&self, strange: Vec<(usize, Range<i64>)>, producer: &mut Producer) -> Result<()> {
        let (mut spans, mut ours, is_ours) =
            (vec![0..0; producer.ends().len()], HashSet::default(), producer.recognizer());
        for (partition, offsets) in &strange {
            let span = &mut spans[*partition];
            *span = if Range::is_empty(span) { offsets.start } else { span.start }..offsets.end;
        }
        producer
            .read(spans, |partition, record| ours.extend(is_ours(&record).then_some((partition, record.offset))))
            .await?;
        if strange.into_iter().any(|(at, mut offsets)| offsets.any(|offset| ours.contains(&(at, offset)))) {
            return Err(passing("the topic has new records with this sink's name that it did not just send"));
        }
        Ok(())
    }
}
