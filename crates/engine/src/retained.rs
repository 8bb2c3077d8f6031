//! A root's streams, and each as the table of its retained rows.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tidewatch_dataflow::Retained;
use tidewatch_sql::catalog::Definition;
use tidewatch_store::Stream;
use tidewatch_types::{Batch, Column, Result, TableId};

use crate::root::{Root, dropped};

impl Root {
    pub fn stream(&self, id: TableId) -> Result<&Arc<Stream>> {
        self.streams.get(&id).ok_or_else(dropped)
    }

    pub fn watermark(&self, stream: TableId) -> i64 {
        self.streams.get(&stream).map_or(i64::MIN, |stream| stream.watermark())
    }

    /// Gives a definition an empty stream, if it is that of a stream and has none.
    pub(crate) fn open_stream(&mut self, definition: &Definition) {
        let Some(stream) = definition.as_stream() else { return };
        self.streams.entry(definition.id).or_insert_with(|| {
            let types: Vec<_> = definition.stored_types().collect();
            Arc::new(Stream::new(&types[..types.len() - 1], stream.rowtime))
        });
    }

    /// About how many rows a stream has, those that are pending included.
    pub(crate) fn retained_rows(&self, id: TableId) -> Option<usize> {
        let pending = self.pending.get(&id).into_iter().flatten().map(|batch| batch.rows);
        Some(self.streams.get(&id)?.rows() + pending.sum::<usize>())
    }

    /// The pending rows come last, as they would if they were committed now.
    pub(crate) fn scan_stream(&self, id: TableId, columns: &[usize], times: RangeInclusive<i64>) -> Retained {
        let Some((stream, rowtime)) = self.streams.get(&id).zip(self.catalog.rowtime(id)) else {
            return Box::new([Err(dropped())].into_iter());
        };
        let stored = stream.scan(columns, times.clone(), 0);
        let Some(pending) = self.pending.get(&id).cloned() else { return Box::new(stored) };
        let (times, columns) = (stream.horizon().max(*times.start())..=*times.end(), columns.to_vec());
        let mut next_row = stream.appended();
        Box::new(stored.chain(pending.into_iter().filter_map(move |mut batch: Batch| {
            batch.columns.push(Column::Int(Vec::from_iter(next_row..next_row + batch.rows as i64).into()));
            next_row += batch.rows as i64;
            let time = |row: u32| batch.columns[rowtime].get(row as usize).as_int();
            let is_within = |row: &u32| time(*row).is_some_and(|time| times.contains(&time));
            let rows: Vec<_> = (0..batch.rows as u32).filter(is_within).collect();
            (!rows.is_empty()).then(|| Ok(batch.select(&columns).take(rows)))
        })))
    }
}
