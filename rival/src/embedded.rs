//! What the jobs do with the Tidewatch library.

use anyhow::{Context, Result};
use tidewatch_engine::publish::Publication;
use tidewatch_engine::sources::Records;
use tidewatch_engine::{Batch, Database, Delta, Event, Feed, row};

use crate::race::Changes;

/// Commits Arrow columns to a table or a stream.
pub async fn publish(database: &Database, relation: &str, rows: &Batch) -> Result<()> {
    let mut publication = Publication::begin(database.session(), relation).await?;
    let records = Records { values: rows.clone(), absent: vec![Vec::new(); rows.columns.len()] };
    publication.add(&records, |row| row as u64 + 1)?;
    publication.commit(None).await?;
    Ok(())
}

/// A subscription to rows of `N` integers.
pub struct Output<const N: usize> {
    feed: Feed,
    pub changes: Changes<N>,
}

impl<const N: usize> Output<N> {
    /// Waits for the snapshot.
    pub async fn subscribe(database: &Database, query: &str) -> Result<Self> {
        let mut output = Self { feed: database.subscribe(query, &[]).await?, changes: Vec::new() };
        output.receive().await.map(|()| output)
    }

    /// Waits for the next snapshot or commit.
    pub async fn receive(&mut self) -> Result<()> {
        loop {
            let event = self.feed.next().await;
            self.note(&event)?;
            if !matches!(event, Event::Snapshot { more: true, .. }) {
                return Ok(());
            }
        }
    }

    /// Takes what has come already.
    pub fn drain(&mut self) -> Result<()> {
        while let Some(event) = self.feed.try_next() {
            self.note(&event)?;
        }
        Ok(())
    }

    fn note(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Snapshot { rows, .. } => self.add(rows),
            Event::Commit { changes, .. } => changes.iter().try_for_each(|(_, delta)| self.add(delta)),
            Event::Ready { .. } => Ok(()),
            Event::Ended { error, .. } => Err(error.clone().into()),
        }
    }

    fn add(&mut self, delta: &Delta) -> Result<()> {
        for (packed, copies) in delta.changes().flat_map(|change| [(change.old, -1), (change.new, 1)]) {
            let Some(packed) = packed else { continue };
            let mut integers = [0; N];
            for (integer, value) in integers.iter_mut().zip(row::values(packed)) {
                *integer = value.as_int().context("a result has a value that is not an integer")?;
            }
            self.changes.push((integers, copies));
        }
        Ok(())
    }
}
