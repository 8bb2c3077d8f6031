//! The budget of a query that is run once.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use tidewatch_types::budget::{Budget, size_text};
use tidewatch_types::{Error, Result, SqlState};

use super::{Holder, Memory};
use crate::Canceller;
use crate::root::Root;

pub(crate) struct QueryBudget {
    memory: Arc<Memory>,
    canceller: Option<Canceller>,
    /// A small query never has one.
    holder: OnceLock<Arc<Holder>>,
}

impl QueryBudget {
    pub fn new(root: &Root, canceller: Option<&Canceller>) -> Arc<Self> {
        Arc::new(Self { memory: root.memory.clone(), canceller: canceller.cloned(), holder: OnceLock::new() })
    }
}

impl Budget for QueryBudget {
    fn resize(&self, from: usize, to: usize) -> Result<()> {
        let (memory, holder) = (&self.memory, self.holder.get_or_init(|| self.memory.register()));
        let Some(growth) = to.checked_sub(from) else {
            holder.bytes.fetch_sub(from - to, Relaxed);
            memory.held_by_queries.fetch_sub(from - to, Relaxed);
            return Ok(());
        };
        memory.held_by_queries.fetch_add(growth, Relaxed);
        let (held, limits) = (holder.bytes.fetch_add(growth, Relaxed) + growth, memory.limits());
        if held > limits.query {
            return Err(Error::new(SqlState::OUT_OF_MEMORY, "out of memory: the query holds too much")
                .with_detail(format!("One query may hold {}.", size_text(limits.query)))
                .with_hint("Work on fewer rows at a time, or start the server with a larger --max-query-memory."));
        }
        let overfills = growth > 0 && held >= memory.little() && memory.is_overdrawn();
        if overfills || holder.is_doomed.load(Relaxed) {
            return Err(memory.eviction());
        }
        self.canceller.as_ref().map_or(Ok(()), Canceller::check_thoroughly)
    }

    fn room(&self) -> usize {
        let held = self.holder.get().map_or(0, |holder| holder.bytes.load(Relaxed));
        if self.memory.is_overdrawn() { 0 } else { self.memory.limits().query.saturating_sub(held) }
    }
}
