//! Rows on their way from one worker to another.

use std::hash::BuildHasher;
use std::io::Write;

use timely::Accountable;
use timely::communication::Push;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message};

use super::graph::Address;
use crate::bag::{put_varint, take_varint};
use crate::changes::{Changes, Stamp};
use tidewatch_types::{Batch, ColumnBuilder, Layout, row};

#[derive(Clone, Default)]
pub(super) struct Parcel {
    pub worker: usize,
    pub to: Address,
    pub port: usize,
    pub changes: Changes,
}

/// Which of `workers` holds the state for an encoded key.
pub(super) fn owner(key: &[u8], workers: usize) -> usize {
    ((u128::from(foldhash::quality::FixedState::default().hash_one(key)) * workers as u128) >> 64) as usize
}

/// Sends each parcel to the worker that it names.
pub(super) struct Courier;

impl Distributor<Parcel> for Courier {
    fn partition<T: Clone, P: Push<Message<T, Parcel>>>(
        &mut self,
        parcel: &mut Parcel,
        stamp: &timely::progress::Stamp<T>,
        pushers: &mut [P],
    ) {
        let pusher = &mut pushers[parcel.worker];
        Message::push_at(parcel, stamp.clone(), pusher);
    }

    fn flush<T: Clone, P: Push<Message<T, Parcel>>>(&mut self, _: &timely::progress::Stamp<T>, _: &mut [P]) {}
}

impl Accountable for Parcel {
    fn record_count(&self) -> i64 {
        self.changes.rows() as i64
    }
}

/// The form between processes. Threads of one process pass a parcel as it is.
impl ContainerBytes for Parcel {
    fn from_bytes(bytes: timely::bytes::arc::Bytes) -> Self {
        Self::decode(&bytes)
    }

    fn length_in_bytes(&self) -> usize {
        self.encode().len()
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        writer.write_all(&self.encode()).expect("timely made room for the parcel");
    }
}

impl Parcel {
    fn encode(&self) -> Vec<u8> {
        let Changes { batch, stamps } = &self.changes;
        let header = [self.worker, self.to.template.0 as usize, self.to.node.into(), self.port, batch.rows];
        let layouts = batch.columns.iter().map(|column| column.layout() as usize);
        let counts = header.into_iter().chain([batch.columns.len()]).chain(layouts).map(|count| count as u64);
        let mut bytes = Vec::new();
        counts.chain(stamps.iter().flat_map(|s| [s.commit, s.weight as u64])).for_each(|n| put_varint(n, &mut bytes));
        for column in &batch.columns {
            (0..batch.rows).for_each(|at| row::pack(&column.get(at), &mut bytes));
        }
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        bytes
    }

    fn decode(mut bytes: &[u8]) -> Self {
        let mut number = || take_varint(&mut bytes);
        let [worker, template, node, port, rows, width] = [(); 6].map(|()| number() as usize);
        let layouts: Vec<_> = (0..width).map(|_| Layout::ALL[number() as usize]).collect();
        let stamps = (0..rows).map(|_| Stamp { commit: number(), weight: number() as i64 }).collect();
        let mut cells = row::cells(bytes);
        let column = |layout| {
            let mut column = ColumnBuilder::new(layout, rows);
            cells.by_ref().take(rows).for_each(|cell| column.push_cell(cell));
            column.finish()
        };
        let changes = Changes { batch: Batch { columns: layouts.into_iter().map(column).collect(), rows }, stamps };
        Self { worker, to: Address { template: super::TemplateId(template as u32), node: node as u16 }, port, changes }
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
