//! Rows on their way from one worker to another.

use std::cell::OnceCell;
use std::io::Write;

use serde::{Deserialize, Serialize};
use tidewatch_types::Batch;
use timely::Accountable;
use timely::communication::Push;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message};
use xxhash_rust::xxh3::xxh3_64;

use super::graph::Address;
use crate::changes::{Changes, Stamp};

#[derive(Clone, Default)]
pub(super) struct Parcel {
    pub worker: usize,
    pub to: Address,
    pub port: usize,
    pub changes: Changes,
}

/// A parcel as timely carries it, which asks for the length of its bytes before it asks for them.
#[derive(Clone, Default)]
pub(super) struct Posted(pub Parcel, OnceCell<Vec<u8>>);

impl From<Parcel> for Posted {
    fn from(parcel: Parcel) -> Self {
        Self(parcel, OnceCell::new())
    }
}

/// Which of `workers` holds the state for an encoded key. The hash is the same on every kind of machine.
pub(super) fn owner(key: &[u8], workers: usize) -> usize {
    ((u128::from(xxh3_64(key)) * workers as u128) >> 64) as usize
}

/// Sends each parcel to the worker that it names.
pub(super) struct Courier;

impl Distributor<Posted> for Courier {
    fn partition<T: Clone, P: Push<Message<T, Posted>>>(
        &mut self,
        parcel: &mut Posted,
        stamp: &timely::progress::Stamp<T>,
        pushers: &mut [P],
    ) {
        let pusher = &mut pushers[parcel.0.worker];
        Message::push_at(parcel, stamp.clone(), pusher);
    }

    fn flush<T: Clone, P: Push<Message<T, Posted>>>(&mut self, _: &timely::progress::Stamp<T>, _: &mut [P]) {}
}

impl Accountable for Posted {
    fn record_count(&self) -> i64 {
        self.0.changes.rows() as i64
    }
}

/// The form between processes. Threads of one process pass a parcel as it is.
impl ContainerBytes for Posted {
    fn from_bytes(bytes: timely::bytes::arc::Bytes) -> Self {
        Parcel::decode(&bytes).into()
    }

    fn length_in_bytes(&self) -> usize {
        self.1.get_or_init(|| self.0.encode()).len()
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        writer.write_all(self.1.get_or_init(|| self.0.encode())).expect("timely made room for the parcel");
    }
}

#[derive(Serialize, Deserialize)]
struct Packed {
    worker: usize,
    to: Address,
    port: usize,
    batch: Batch,
    /// A commit, and the weights of a run of its rows.
    runs: Vec<(u64, Vec<i64>)>,
}

impl Parcel {
    fn encode(&self) -> Vec<u8> {
        let Self { worker, to, port, ref changes } = *self;
        let runs = changes.stamps.chunk_by(|a, b| a.commit == b.commit);
        let runs = runs.map(|run| (run[0].commit, run.iter().map(|stamp| stamp.weight).collect())).collect();
        let packed = Packed { worker, to, port, batch: changes.batch.clone(), runs };
        let mut bytes = postcard::to_stdvec(&packed).expect("a parcel is plain data");
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        bytes
    }

    fn decode(bytes: &[u8]) -> Self {
        let Packed { worker, to, port, batch, runs } = postcard::from_bytes(bytes).expect("a worker sent it");
        let stamps = runs.iter().flat_map(|(commit, run)| run.iter().map(|&weight| Stamp { commit: *commit, weight }));
        Self { worker, to, port, changes: Changes { batch, stamps: stamps.collect() } }
    }
}

#[cfg(test)]
mod tests {
    use tidewatch_types::{BatchBuilder, Type, Value};

    use super::*;

    #[test]
    fn survives_its_byte_form() {
        let mut rows = BatchBuilder::new([Type::Int4, Type::Text], 2);
        rows.push_values([Value::Int(-7), Value::Null]);
        rows.push_values([Value::Null, "Öl".into()]);
        let changes = Changes::all(rows.finish(), Stamp { commit: 9, weight: -2 });
        let sent = Parcel { worker: 2, to: Address { template: crate::TemplateId(300), node: 4 }, port: 1, changes };
        let got = Parcel::decode(&sent.encode());
        assert_eq!((got.worker, got.to, got.port, &got.changes.stamps), (2, sent.to, 1, &sent.changes.stamps));
        assert_eq!([0, 1].map(|at| got.changes.batch.row(at)), [0, 1].map(|at| sent.changes.batch.row(at)));
    }
}
