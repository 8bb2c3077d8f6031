//! Follows a table, a window or a view for a sink, as any subscriber would.

use foldhash::HashSet;
use tidewatch_dataflow::{Delta, DeltaBuilder};
use tidewatch_types::format::to_text;
use tidewatch_types::{Error, Result, SqlState, Zone, row};
use tokio::task::JoinHandle;

use super::export::{PARCEL_BYTES, Parcel};
use super::net::{key_of, net};
use super::{Outlet, Outline};
use crate::{Event, Feed};

pub(super) struct Following {
    outline: Outline,
    /// A task of its own, so that a cancelled wait does not throw away an index that is half built.
    subscribing: Option<JoinHandle<Result<Feed>>>,
    feed: Option<Feed>,
    /// An event that has been taken from the feed, and is in no parcel yet.
    held: Option<Event>,
    /// The keys that the rows have, if nothing else keeps them apart.
    keys: HashSet<Box<[u8]>>,
    /// Why it ends, once the commits before that have been given.
    failure: Option<Error>,
}

impl Following {
    pub fn new(outline: &Outline) -> Self {
        Self {
            outline: outline.clone(),
            subscribing: None,
            feed: None,
            held: None,
            keys: HashSet::default(),
            failure: None,
        }
    }

    pub async fn wait(&mut self) {
        if let (Some(feed), None) = (&mut self.feed, &self.held) {
            self.held = Some(feed.next().await);
        }
    }

    pub async fn take(&mut self, outlet: &Outlet) -> Result<Option<Parcel>> {
        if self.feed.is_none() {
            let subscribing = self.subscribing.get_or_insert_with(|| {
                let (database, sql) = (outlet.database().clone(), self.outline.subscription.clone());
                tokio::spawn(async move { database.subscribe(&sql, &[]).await })
            });
            let outcome = subscribing.await;
            self.subscribing = None;
            self.feed = Some(outcome.map_err(|cause| Error::new(SqlState::INTERNAL_ERROR, cause.to_string()))??);
        }
        self.failure.take().map_or(Ok(()), Err)?;
        match self.event() {
            None | Some(Event::Ready { .. }) => Ok(None),
            Some(Event::Snapshot { commit, rows, more, .. }) => self.contents(commit, &rows, more).map(Some),
            Some(Event::Commit { commit, changes }) => self.changes(commit, &changes[0].1).map(Some),
            Some(Event::Ended { error, .. }) if error.code == SqlState::INSUFFICIENT_RESOURCES => {
                Err(Error::new(error.code, "the sink fell too far behind, and starts again from the contents"))
            }
            Some(Event::Ended { error, .. }) => {
                outlet.note(|progress| progress.is_outdated = error.code == SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE);
                Err(error)
            }
        }
    }

    fn event(&mut self) -> Option<Event> {
        self.held.take().or_else(|| self.feed.as_mut()?.try_next())
    }

    fn contents(&mut self, commit: u64, first: &Delta, mut more: bool) -> Result<Parcel> {
        let mut all = DeltaBuilder::default();
        self.keyed(first)?.changes().for_each(|change| all.push(change));
        while more && all.size() < PARCEL_BYTES && self.held.is_none() {
            match self.event() {
                Some(Event::Snapshot { rows, more: goes_on, .. }) => {
                    self.keyed(&rows)?.changes().for_each(|change| all.push(change));
                    more = goes_on;
                }
                None => break,
                other => self.held = other,
            }
        }
        Ok(Parcel::Contents { commit, rows: all.finish(), more })
    }

    fn changes(&mut self, commit: u64, first: &Delta) -> Result<Parcel> {
        let (mut commits, mut bytes) = (vec![(commit, self.keyed(first)?)], first.size());
        while bytes < PARCEL_BYTES && self.held.is_none() && self.failure.is_none() {
            match self.event() {
                Some(Event::Commit { commit, changes }) => match self.keyed(&changes[0].1) {
                    Ok(changes) => {
                        bytes += changes.size();
                        commits.push((commit, changes));
                    }
                    Err(error) => self.failure = Some(error),
                },
                None => break,
                other => self.held = other,
            }
        }
        Ok(Parcel::Changes(commits))
    }

    /// Pairs changes by a key that the sink names itself, and fails if two rows come to share one.
    fn keyed(&mut self, changes: &Delta) -> Result<Delta> {
        let Some(key) = self.outline.key.as_deref().filter(|_| !self.outline.is_identity) else {
            return Ok(changes.clone());
        };
        changes.changes().filter_map(|change| change.old).for_each(|old| _ = self.keys.remove(&*key_of(key, old)));
        match changes.changes().filter_map(|change| change.new).find(|new| !self.keys.insert(key_of(key, new).into())) {
            Some(repeated) => Err(self.repetition(key, repeated)),
            None => Ok(net(Some(key), [changes])),
        }
    }

    fn repetition(&self, key: &[usize], row: &[u8]) -> Error {
        let text = |&at: &usize| match row::cell(row, at).value() {
            value if value.is_null() => "null".into(),
            value => to_text(self.outline.columns[at].ty, &value, &Zone::utc()),
        };
        let names: Vec<_> = key.iter().map(|&at| self.outline.columns[at].name.as_str()).collect();
        let values: Vec<String> = key.iter().map(text).collect();
        let message = format!("two rows have the key ({})=({})", names.join(", "), values.join(", "));
        Error::new(SqlState::UNIQUE_VIOLATION, message).with_hint("The sink goes on once only one has it.")
    }
}
