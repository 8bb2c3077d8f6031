//! One attempt at sending a sink's rows: what a connector takes, and how it says that the far side has them.

use std::time::Duration;

use tidewatch_dataflow::Delta;
use tidewatch_sql::bind_sink;
use tidewatch_types::{Error, Result, SqlState};
use tokio::time::Instant;

use super::ledger::Stored;
use super::relation::Following;
use super::stream::{Appended, Reading};
use super::{Outlet, Outline, net};

/// A parcel takes in no more once it is about this large.
pub(super) const PARCEL_BYTES: usize = 4 << 20;
/// How long an acknowledgement may wait to be stored, so that a sink adds few commits to its stream's.
const SAVE_PERIOD: Duration = Duration::from_millis(250);

/// What to send next. In a [`Delta`], a row is packed, and the key of a change stands for the row's identity, even where
/// the [outline](Outline::key) has no key. If there is no identity at all, equal rows share a key and never update.
#[derive(Clone, Debug)]
pub enum Parcel {
    /// A part of a relation's rows as of `commit`, as inserts. `more` is false on the last part, which may be empty.
    Contents { commit: u64, rows: Delta, more: bool },
    /// One or more whole commits, in order, each with its net changes to a relation.
    Changes(Vec<(u64, Delta)>),
    /// A stream's next rows.
    Rows(Vec<Appended>),
}

pub struct Export {
    outlet: Outlet,
    outline: Outline,
    supply: Supply,
    /// As it is to be stored.
    stored: Stored,
    /// When it is, if it has changed.
    save_at: Option<Instant>,
    position: Option<i64>,
    /// How many rows or changes have been given and not acknowledged.
    given: u64,
}

enum Supply {
    Relation(Box<Following>),
    Stream(Reading),
}

impl Export {
    pub(super) fn new(outlet: Outlet) -> Result<Self> {
        let (database, sink) = (outlet.database(), &outlet.sink);
        let root = database.committer().published();
        sink.check_is_in(&root.catalog)?;
        let outline = bind_sink(sink.defined(), &database.environment(&root.catalog))?;
        let stored = Stored::read(&root, sink.id());
        let (supply, position) = if outline.is_stream {
            (Supply::Stream(Reading::new(&outlet, stored.place)), Some(stored.place.row))
        } else {
            outlet.note(|progress| _ = progress.lacks.get_or_insert(root.commit));
            (Supply::Relation(Box::new(Following::new(&outline))), None)
        };
        Ok(Self { outlet, outline, supply, stored, save_at: None, position, given: 0 })
    }

    pub fn outlet(&self) -> &Outlet {
        &self.outlet
    }

    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// Where the far side stands once it has all the parcels so far: for a stream the number of the next row, and for a
    /// relation the commit, once the contents are whole.
    pub fn position(&self) -> Option<i64> {
        self.position
    }

    /// For a connector that keeps a stream's [position](Self::position) on the far side, with the rows: goes on from
    /// there. It fails with `72000` if the stream has no such row, and so does a later call if rows have expired since.
    pub fn resume_at(&mut self, row: i64) -> Result<()> {
        if let Supply::Stream(reading) = &mut self.supply {
            reading.resume_at(&self.outlet, row)?;
            self.position = Some(row);
            self.note_position();
        }
        Ok(())
    }

    /// What the connector last [set](Self::set_state), in this export or an earlier one.
    pub fn state(&self) -> Option<&str> {
        self.stored.state.as_deref()
    }

    /// If that state is from before the database was restored from a backup, how many rows the stream had then. Any later
    /// rows that the far side got under that state were the original's, whatever their numbers.
    pub fn restored_rows(&self) -> Option<i64> {
        self.stored.restored_rows
    }

    /// Keeps some text with the position that has been acknowledged. It goes to disk when that does.
    pub fn set_state(&mut self, state: String) {
        self.store(Stored { place: self.stored.place, state: Some(state), restored_rows: None });
    }

    /// Returns once the acknowledged position and the state are on disk. Otherwise [`next`](Self::next) sees to that.
    pub async fn save(&mut self) -> Result<()> {
        if self.save_at.is_some() {
            self.stored.write(self.outlet.database().committer(), &self.outlet.sink).await?;
        }
        self.save_at = None;
        Ok(())
    }

    /// Waits for the next parcel. If the wait is cancelled, none is lost. After an error, the export is of no more use.
    pub async fn next(&mut self) -> Result<Parcel> {
        loop {
            if self.outlet.is_winding_down() {
                self.save().await?;
                return Err(Error::new(SqlState::ADMIN_SHUTDOWN, "the sink was stopped"));
            }
            if self.save_at.is_some_and(|at| at <= Instant::now()) {
                self.save().await?;
            }
            let outlet = &self.outlet;
            let parcel = match &mut self.supply {
                Supply::Relation(following) => following.take(outlet).await?,
                Supply::Stream(reading) => reading.take(outlet)?,
            };
            // Checked last, so that nothing is sent which was committed after the sink was dropped.
            outlet.sink.check_is_in(&outlet.database().committer().published().catalog)?;
            if let Some(parcel) = parcel {
                self.give(&parcel);
                return Ok(parcel);
            }
            self.rest().await;
        }
    }

    /// Says that the far side has all the parcels so far, for good.
    pub fn acknowledge(&mut self) {
        let given = std::mem::take(&mut self.given);
        self.outlet.note(|progress| progress.rows_written += given);
        if self.position.is_some() {
            self.note_position();
            self.outlet.note(|progress| (progress.lacks, progress.error) = (None, None));
        }
    }

    /// What the commits of a parcel come to together: at most one change for each [key](Outline::key). With no key,
    /// they are inserts and deletes, one for each copy of a row.
    pub fn net(&self, commits: &[(u64, Delta)]) -> Delta {
        net::net(self.outline.key.as_deref(), commits.iter().map(|(_, changes)| changes))
    }

    fn give(&mut self, parcel: &Parcel) {
        self.given += match parcel {
            Parcel::Contents { commit, rows, more } => {
                self.position = (!more).then_some(*commit as i64);
                rows.changes().count()
            }
            Parcel::Changes(commits) => {
                self.position = commits.last().map(|(commit, _)| *commit as i64);
                self.outlet.note(|progress| progress.lacks = progress.lacks.or(commits.first().map(|it| it.0)));
                commits.iter().map(|(_, changes)| changes.changes().count()).sum()
            }
            Parcel::Rows(parts) => parts.iter().map(|part| part.rows.rows).sum(),
        } as u64;
        if let Supply::Stream(reading) = &self.supply {
            self.position = Some(reading.place().row);
        }
    }

    /// Waits until there may be a parcel, or something to save.
    async fn rest(&mut self) {
        if let Supply::Stream(reading) = &self.supply
            && self.given == 0
        {
            // It may have passed rows that had expired before the sink was made.
            self.position = Some(reading.place().row);
            self.acknowledge();
        }
        let arrival = async {
            match &mut self.supply {
                Supply::Relation(following) => following.wait().await,
                Supply::Stream(reading) => reading.wait().await,
            }
        };
        let arrival = async {
            tokio::select! {
                () = arrival => {}
                () = self.outlet.winding_down() => {}
            }
        };
        match self.save_at {
            Some(at) => _ = tokio::time::timeout_at(at, arrival).await,
            None => arrival.await,
        }
    }

    fn note_position(&mut self) {
        self.outlet.note(|progress| progress.position = self.position);
        // The watermark alone is not worth a commit.
        if let Supply::Stream(reading) = &self.supply
            && reading.place().row != self.stored.place.row
        {
            self.store(Stored { place: reading.place(), ..self.stored.clone() });
        }
    }

    fn store(&mut self, stored: Stored) {
        if stored != self.stored {
            self.stored = stored;
            self.save_at.get_or_insert_with(|| Instant::now() + SAVE_PERIOD);
        }
    }
}
