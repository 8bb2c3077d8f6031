//! `DECLARE`, `FETCH` and `CLOSE`. A subscription's cursor needs no transaction, as if it were `WITH HOLD`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tidewatch_sql::Source;
use tidewatch_types::{Batch, Error, Field, Result, SqlState};

use super::block::Block;
use super::{Session, Then};
use crate::compiled::Compiled;
use crate::job::Call;
use crate::{Next, Reply, Rows, Tag};

/// The most that one `FETCH` takes from a subscription, whose writers could otherwise keep it going for ever.
const MOST_CHANGES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Cursors {
    /// Each with its number.
    open: HashMap<String, (u64, Rows)>,
    /// Those that this transaction declared, by number, and whether each outlives a commit.
    declared: BTreeMap<u64, (String, bool)>,
    next_number: u64,
}

impl Cursors {
    pub fn columns(&self, name: &str) -> Option<Arc<[Field]>> {
        self.open.get(name).map(|(_, rows)| rows.columns().clone())
    }

    pub fn close(&mut self, name: &str) -> Result<()> {
        let (number, _) = self.open.remove(name).ok_or_else(|| unknown(name))?;
        self.declared.remove(&number);
        Ok(())
    }

    pub fn close_all(&mut self) {
        *self = Self { next_number: self.next_number, ..Self::default() };
    }

    pub fn end_transaction(&mut self, committed: bool) {
        while let Some((_, (name, is_held))) = self.declared.pop_first() {
            if !(committed && is_held) {
                self.open.remove(&name);
            }
        }
    }

    pub fn mark(&self) -> u64 {
        self.next_number
    }

    /// Closes those that have been declared since a [mark](Self::mark).
    pub fn roll_back(&mut self, mark: u64) {
        for (name, _) in self.declared.split_off(&mark).into_values() {
            self.open.remove(&name);
        }
    }

    fn add(&mut self, name: String, rows: Rows, is_held: bool) {
        self.open.insert(name.clone(), (self.next_number, rows));
        self.declared.insert(self.next_number, (name, is_held));
        self.next_number += 1;
    }

    fn get(&mut self, name: &str) -> Result<&mut Rows> {
        self.open.get_mut(name).map(|(_, rows)| rows).ok_or_else(|| unknown(name))
    }
}

pub(super) fn is_fetch(source: &Source<'_>) -> bool {
    source.text().as_bytes().get(..5).is_some_and(|word| word.eq_ignore_ascii_case(b"fetch"))
}

fn unknown(name: &str) -> Error {
    Error::new(SqlState::INVALID_CURSOR_NAME, format!("cursor \"{name}\" does not exist"))
}

impl Session {
    pub(super) async fn declare(&mut self, call: Call, compiled: &Compiled, hold: bool, then: Then) -> Result<Reply> {
        let (name, is_held) = (call.prepared.source().cursor().into_owned(), hold || compiled.is_live());
        if self.cursors.open.contains_key(&name) {
            return Err(Error::new(SqlState::DUPLICATE_CURSOR, format!("cursor \"{name}\" already exists")));
        }
        self.limits().check_cursors(self.cursors.open.len())?;
        if !is_held && self.block == Block::None {
            let message = "DECLARE CURSOR can only be used in transaction blocks";
            return Err(Error::new(SqlState::NO_ACTIVE_SQL_TRANSACTION, message));
        }
        let rows = if compiled.is_live() {
            self.subscribe(&call, then).await?
        } else {
            let Reply::Rows(mut rows) = self.read(call, compiled).await? else { unreachable!("a query gives rows") };
            // It must not keep a root once its transaction has ended.
            if hold {
                rows.complete()?;
            }
            rows
        };
        self.cursors.add(name, rows, is_held);
        Ok(Reply::done("DECLARE CURSOR"))
    }

    pub(super) async fn fetch(&mut self, call: &Call, count: Option<u64>, then: Then) -> Result<Reply> {
        let source = call.prepared.source();
        let timeout = self.recompile(call)?.bound.options(source, &call.parameters)?.timeout;
        let (name, mut most) = (source.cursor(), count.map_or(usize::MAX, |count| count as usize));
        if self.cursors.get(&name)?.is_endless() {
            self.commit_so_far(then).await?;
            self.time_wait();
            most = most.min(MOST_CHANGES);
        }
        let rows = self.cursors.get(&name)?;
        let batches = if most == 0 { Vec::new() } else { take(rows, most, timeout).await? };
        Ok(Reply::Rows(Rows::of_batches(Tag::counted("FETCH", 0), rows.columns().clone(), batches)))
    }
}

/// Waits for one row, then takes those that are ready.
async fn take(rows: &mut Rows, most: usize, timeout: Option<Duration>) -> Result<Vec<Batch>> {
    let (is_endless, mut held) = (rows.is_endless(), rows.hold());
    let first = match (rows.try_next(most)?, timeout) {
        (Next::Batch(batch), _) => Some(batch),
        (Next::End, _) | (Next::Pending, Some(Duration::ZERO)) => None,
        (Next::Pending, Some(timeout)) => tokio::time::timeout(timeout, rows.next(most)).await.unwrap_or(Ok(None))?,
        (Next::Pending, None) => rows.next(most).await?,
    };
    let Some(first) = first else { return Ok(Vec::new()) };
    let (mut left, mut batches) = (most - first.rows, vec![first]);
    while left > 0 {
        match rows.try_next(left) {
            Ok(Next::Batch(batch)) => {
                left -= batch.rows;
                held.try_add(batch.size())?;
                batches.push(batch);
            }
            Err(error) if !is_endless => return Err(error),
            // Changes that have been taken must not be lost. The next `FETCH` meets a subscription's error again.
            _ => break,
        }
    }
    Ok(batches)
}
