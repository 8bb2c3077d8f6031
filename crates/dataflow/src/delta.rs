//! A result's changes as subscribers get them: net, paired by identity, and packed once for all who read them.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tidewatch_plan::LivePlan;
use tidewatch_types::{Batch, key, row};

use crate::bag::{put_varint, take_varint};

/// The changes of one result in one commit, or a part of a snapshot. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Delta(Arc<[u8]>);

/// One row's change. `old` and `new` are packed rows: an insert has only `new`, and a delete only `old`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change<'a> {
    /// The row's identity. In a result that has none, equal rows share a key.
    pub key: &'a [u8],
    /// Bytes that sort as the rows do. Empty if the query has no order.
    pub position: &'a [u8],
    pub old: Option<&'a [u8]>,
    pub new: Option<&'a [u8]>,
}

impl<'a> Change<'a> {
    /// The columns in which an update's rows differ. There are none if the row only moved.
    pub fn changed(&self) -> impl Iterator<Item = usize> + use<'a> {
        let pairs = row::cells(self.old.unwrap_or_default()).zip(row::cells(self.new.unwrap_or_default()));
        pairs.enumerate().filter(|(_, (old, new))| old != new).map(|(column, _)| column)
    }
}

impl Delta {
    /// Of rows that have no identity and no order.
    pub fn of_inserts(batches: &[Batch]) -> Self {
        let (mut delta, mut packed) = (DeltaBuilder::default(), Vec::new());
        for (batch, row) in batches.iter().flat_map(|batch| (0..batch.rows).map(move |row| (batch, row))) {
            packed.clear();
            batch.pack(row, &mut packed);
            delta.push(Change { key: &packed, position: &[], old: None, new: Some(&packed) });
        }
        delta.finish()
    }

    pub fn changes(&self) -> Changes<'_> {
        Changes(&self.0)
    }

    /// Goes on from where [`Changes::rest`] said that `bytes` were left.
    pub fn changes_in_last(&self, bytes: usize) -> Changes<'_> {
        Changes(&self.0[self.0.len() - bytes..])
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }
}

impl Serialize for Delta {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Delta {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(input).map(|bytes| Self(bytes.into()))
    }
}

#[derive(Clone)]
pub struct Changes<'a>(&'a [u8]);

impl<'a> Changes<'a> {
    /// How many bytes of the delta are left.
    pub fn rest(&self) -> usize {
        self.0.len()
    }

    /// A part is absent, or its length plus one and then its bytes.
    #[inline]
    fn part(&mut self) -> Option<&'a [u8]> {
        let length = take_varint(&mut self.0).checked_sub(1)?;
        self.0.split_off(..length as usize)
    }
}

impl<'a> Iterator for Changes<'a> {
    type Item = Change<'a>;

    #[inline]
    fn next(&mut self) -> Option<Change<'a>> {
        Some(Change { key: self.part()?, position: self.part()?, old: self.part(), new: self.part() })
    }
}

#[derive(Default)]
pub struct DeltaBuilder(Vec<u8>);

impl DeltaBuilder {
    /// A snapshot is cut into parts of about this many bytes.
    pub(crate) const PART: usize = 64 << 10;

    #[inline]
    pub fn push(&mut self, change: Change<'_>) {
        for part in [Some(change.key), Some(change.position), change.old, change.new] {
            put_varint(part.map_or(0, |part| part.len() as u64 + 1), &mut self.0);
            self.0.extend_from_slice(part.unwrap_or_default());
        }
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Takes what has been pushed, and starts again.
    pub fn finish(&mut self) -> Delta {
        let delta = Delta(self.0[..].into());
        self.0.clear();
        delta
    }
}

/// A row of a live plan's output as one string: its place in the order, its key, then the packed row itself.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub bytes: &'a [u8],
    pub key_start: usize,
    pub row_start: usize,
}

impl<'a> Record<'a> {
    /// Appends a record to `out`, and gives where its key and its row start within it.
    #[inline]
    pub fn encode(plan: &LivePlan, batch: &Batch, at: usize, out: &mut Vec<u8>) -> (usize, usize) {
        let start = out.len();
        let pack = |out: &mut Vec<u8>| batch.columns[1..=plan.outputs].iter().for_each(|it| it.pack(at, out));
        for &(column, direction) in &plan.order {
            key::encode_directed(&batch.columns[column].get(at), direction, out);
        }
        let key_start = match &plan.identity {
            Some(identity) => {
                let key_start = out.len() - start;
                batch.encode_key(at, identity.iter().copied(), out);
                key_start
            }
            None => {
                pack(out);
                0
            }
        };
        let row_start = out.len() - start;
        pack(out);
        (key_start, row_start)
    }

    pub fn key(&self) -> &'a [u8] {
        &self.bytes[self.key_start..self.row_start]
    }

    pub fn row(&self) -> &'a [u8] {
        &self.bytes[self.row_start..]
    }

    /// The insert of this row.
    pub fn insert(&self, plan: &LivePlan) -> Change<'a> {
        let position = if plan.order.is_empty() { &[] } else { &self.bytes[..self.row_start] };
        Change { key: self.key(), position, old: None, new: Some(self.row()) }
    }
}
