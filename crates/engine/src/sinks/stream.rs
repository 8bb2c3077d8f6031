//! Reads a stream for a sink, by the numbers of its rows.

use std::iter::Peekable;

use tidewatch_types::{Batch, Column, Error, Result, SqlState};
use tokio::sync::watch;

use super::Outlet;
use super::export::{PARCEL_BYTES, Parcel};
use super::ledger::Place;
use crate::work::offload;

/// A narrow row takes far more memory as a message than in a column.
const PARCEL_ROWS: usize = 32 << 10;

/// Some of a stream's rows, in order of arrival. There is at least one.
#[derive(Clone, Debug)]
pub struct Appended {
    /// The columns of the outline.
    pub rows: Batch,
    rowtimes: Column,
    numbers: Column,
}

impl Appended {
    /// A row's place among all that the stream has ever had, from 0.
    pub fn number(&self, row: usize) -> i64 {
        self.numbers.get(row).as_int().expect("every row has a number")
    }

    pub fn rowtime(&self, row: usize) -> i64 {
        self.rowtimes.get(row).as_int().expect("every row has a ROWTIME")
    }
}

pub(super) struct Reading {
    /// That which follows the rows that have been taken.
    place: Place,
    /// Retention has spared nothing before this row, so one that is missing there is lost to the far side.
    spared_from: i64,
    /// The rest of a snapshot of the stream, and the place that follows it.
    scan: Option<(Peekable<Batches>, Place)>,
    appended: watch::Receiver<()>,
}

type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

impl Reading {
    pub fn new(outlet: &Outlet, place: Place) -> Self {
        let appended = outlet.database().committer().sinks().appended.subscribe();
        Self { place, spared_from: place.row, scan: None, appended }
    }

    pub fn place(&self) -> Place {
        self.place
    }

    pub fn resume_at(&mut self, outlet: &Outlet, row: i64) -> Result<()> {
        let (relation, root) = (&outlet.sink.relation, outlet.database().committer().published());
        let appended = root.stream(relation.id)?.appended();
        if !(0..=appended).contains(&row) {
            let message = format!("the far side has {row} rows of \"{}\", which has had {appended}", relation.name);
            return Err(too_old(message));
        }
        let watermark = if row < self.place.row { i64::MIN } else { self.place.watermark };
        (self.place, self.scan) = (Place { row, watermark }, None);
        Ok(())
    }

    pub async fn wait(&mut self) {
        self.appended.changed().await.expect("the database outlives this");
    }

    pub fn take(&mut self, outlet: &Outlet) -> Result<Option<Parcel>> {
        loop {
            let Some((mut batches, end)) = self.scan.take().map(Ok).or_else(|| self.begin(outlet)).transpose()? else {
                return Ok(None);
            };
            let parts = offload(|| self.gather(outlet, &mut batches))?;
            if batches.peek().is_some() {
                self.scan = Some((batches, end));
            } else {
                self.pass(outlet, end.row, 0)?;
                self.place = end;
            }
            if !parts.is_empty() {
                return Ok(Some(Parcel::Rows(parts)));
            }
        }
    }

    /// None if there is no new row.
    fn begin(&mut self, outlet: &Outlet) -> Option<Result<(Peekable<Batches>, Place)>> {
        self.appended.mark_unchanged();
        let (relation, root) = (&outlet.sink.relation, outlet.database().committer().published());
        let stream = match root.stream(relation.id) {
            Ok(stream) => Some(stream).filter(|stream| stream.appended() > self.place.row)?,
            Err(error) => return Some(Err(error)),
        };
        let columns: Vec<_> = (0..relation.stored_types().count()).collect();
        let batches: Batches = Box::new(stream.scan(&columns, i64::MIN..=i64::MAX, self.place.row));
        Some(Ok((batches.peekable(), Place { row: stream.appended(), watermark: stream.watermark() })))
    }

    fn gather(&mut self, outlet: &Outlet, batches: &mut Peekable<Batches>) -> Result<Vec<Appended>> {
        let relation = &outlet.sink.relation;
        let rowtime = relation.as_stream().expect("it has rows as a stream").rowtime;
        let (mut parts, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while let Some(batch) = batches.next_if(|_| rows < PARCEL_ROWS && bytes < PARCEL_BYTES) {
            let mut batch = batch?;
            let (rowtimes, numbers) = (batch.columns[rowtime].clone(), batch.columns.pop().expect("it is numbered"));
            batch.columns.truncate(relation.columns.len());
            (rows, bytes) = (rows + batch.rows, bytes + tidewatch_store::size_of_rows(&batch));
            let part = Appended { rows: batch, rowtimes, numbers };
            (0..part.rows.rows).try_for_each(|row| self.pass(outlet, part.number(row), 1))?;
            parts.push(part);
        }
        Ok(parts)
    }

    /// Moves on to a row, and `beyond` it.
    fn pass(&mut self, outlet: &Outlet, row: i64, beyond: i64) -> Result<()> {
        if self.place.row < row.min(self.spared_from) {
            let (first, name) = (self.place.row, &outlet.sink.relation.name);
            return Err(too_old(format!("the far side lacks row {first} of \"{name}\", which has expired")));
        }
        self.place.row = row + beyond;
        Ok(())
    }
}

fn too_old(message: String) -> Error {
    Error::new(SqlState::SNAPSHOT_TOO_OLD, message)
        .with_hint("Drop the sink and create it again, to send what is retained.")
}
