//! What an implicit transaction has done and said, so that it can be run again rather than fail for a conflict.
//!
//! A reply that is still held is simply replaced by the second run's. One that was given must come out the same.

use std::sync::Arc;
use std::vec::Drain;

use tidewatch_types::Result;

use crate::job::{Caller, Job};
use crate::root::Root;
use crate::transaction::{Transaction, conflict};
use crate::{Outcome, Reply};

#[derive(Default)]
pub(super) struct History {
    steps: Vec<Step>,
    /// Replies that the client has not been given.
    held: Vec<Reply>,
    /// The steps that made some of them, each with its reply's place in `held`.
    replaceable: Vec<(usize, usize)>,
}

struct Step {
    job: Job,
    said: Said,
}

/// Enough to know a step's reply again.
pub(super) enum Said {
    /// The rows of a query at this root, which may be many and may still be on their way.
    Read(Arc<Root>),
    /// The same, into a cursor. Its statement's reply is not those rows, so it is never replaced.
    Declared(Arc<Root>),
    Wrote(Outcome),
}

impl History {
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn push(&mut self, job: Job, said: Said) {
        self.steps.push(Step { job, said });
    }

    /// Held replies outlive the steps, for they are given after the transaction has ended.
    pub fn clear_steps(&mut self) {
        self.steps.clear();
        self.replaceable.clear();
    }

    /// `step` is the one that may replace the reply, if there is such a step. Returns how many were held before.
    pub fn hold_reply(&mut self, reply: Reply, step: Option<usize>) -> usize {
        let made_it = |step: &usize| self.steps.get(*step).is_some_and(|step| !matches!(step.said, Said::Declared(_)));
        self.replaceable.extend(step.filter(made_it).map(|step| (step, self.held.len())));
        self.held.push(reply);
        self.held.len() - 1
    }

    /// Whether more statements can run before the client is given the replies so far.
    pub fn can_hold_replies(&mut self) -> bool {
        self.held.last_mut().is_none_or(|reply| !reply.is_open_ended())
    }

    pub fn keep_replies(&mut self, count: usize) {
        self.held.truncate(count);
    }

    pub fn release_replies(&mut self) -> Drain<'_, Reply> {
        self.replaceable.clear();
        self.held.drain(..)
    }

    /// Does every step again in a new transaction.
    pub fn rerun(&mut self, caller: &Caller, transaction: &mut Transaction) -> Result<()> {
        let mut replaceable = self.replaceable.iter().peekable();
        for (at, step) in self.steps.iter().enumerate() {
            let reply = step.job.perform(caller, transaction, &mut Vec::new());
            let reply = reply.and_then(|mut reply| reply.complete().map(|()| reply));
            match replaceable.next_if(|(step, _)| *step == at) {
                Some(&(_, place)) => self.held[place] = reply.inspect_err(|_| self.held.truncate(place))?,
                None => step.check_same(reply?, caller, transaction.began)?,
            }
        }
        Ok(())
    }
}

impl Step {
    fn check_same(&self, mut again: Reply, caller: &Caller, began: i64) -> Result<()> {
        let is_same = match &self.said {
            Said::Wrote(outcome) => *outcome == again.outcome()?,
            Said::Read(root) | Said::Declared(root) => {
                let mut first =
                    self.job.perform(caller, &mut Transaction::new(root.clone(), began), &mut Vec::new())?;
                first.outcome()? == again.outcome()?
            }
        };
        if is_same { Ok(()) } else { Err(conflict("a concurrent change to a result that was already sent")) }
    }
}
