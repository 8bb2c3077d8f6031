//! What a commit has still to do about rules, and in which order.
//!
//! Rules go by name, but one waits for any that could give it more rows, so that it runs once. A stream that rules add
//! to waits in the same way before its watermark moves, so that no row is made late by others of its own commit.

use std::collections::BTreeMap;

use tidewatch_sql::catalog::Remedy;
use tidewatch_types::{Batch, Error, SqlState, TableId};

use super::turn::Turn;
use super::{Due, Effect, Rules, ledger};
use crate::committer::Committer;
use crate::root::Root;
use crate::streams::round::Round;

/// Cycles are refused, but one can still pass through `tidewatch.rejected_rows`.
const MOST_TURNS: usize = 4;

pub(in crate::streams) struct Agenda {
    /// By the rule's place among the others.
    turns: BTreeMap<usize, Turn>,
    /// The rules that have had a turn, once for each.
    taken: Vec<TableId>,
    /// Those that are to fail without running, each with the cause.
    failing: Vec<(TableId, Error)>,
}

impl Agenda {
    pub fn new(failing: &[(TableId, Error)]) -> Self {
        Self { turns: BTreeMap::new(), taken: Vec::new(), failing: failing.to_vec() }
    }

    /// The last rule to have run.
    pub fn last_taken(&self) -> Option<TableId> {
        self.taken.iter().copied().rfind(|&rule| self.failure_of(rule).is_none())
    }

    fn failure_of(&self, rule: TableId) -> Option<&Error> {
        self.failing.iter().find(|(failing, _)| *failing == rule).map(|(_, error)| error)
    }

    pub(super) fn add_remedies(&mut self, rule: usize, remedies: Vec<Remedy>) {
        self.turns.entry(rule).or_default().remedies = remedies;
    }

    fn add_rows(&mut self, rule: usize, batches: &[Batch]) {
        if batches.iter().any(|batch| batch.rows > 0) {
            self.turns.entry(rule).or_default().rows.extend(batches.iter().filter(|batch| batch.rows > 0).cloned());
        }
    }
}

impl Rules {
    pub fn begin(&self, round: &mut Round<'_>, due: &Due, agenda: &mut Agenda) {
        self.fed.iter().for_each(|stream| round.hold(stream.id));
        for (id, batches) in due {
            self.enabled().filter(|(_, rule)| rule.effect.id == *id).for_each(|(at, _)| agenda.add_rows(at, batches));
        }
    }

    /// Takes note of the rows that a round has appended.
    pub fn collect(&self, round: &Round<'_>, agenda: &mut Agenda) {
        for (at, rule) in self.enabled().filter(|_| !round.root.mutes_rules) {
            if let Some(append) = rule.program.rule().trigger.stream().and_then(|stream| round.appended(stream)) {
                agenda.add_rows(at, &append.batches);
            }
        }
    }

    /// Begins another round with the next thing on the agenda, if there is any.
    pub fn go_on(&mut self, round: &mut Round<'_>, agenda: &mut Agenda, committer: &Committer) -> bool {
        let streams = self.fed.iter().filter(|stream| round.is_held_back(stream.id)).map(|stream| (None, stream));
        let pending = streams.chain(agenda.turns.keys().map(|&at| (Some(at), &self.all[at].effect)));
        let is_free = |effect: &Effect| {
            let leads_to_it = |other: TableId| other != effect.id && effect.causes.contains(&other);
            !pending.clone().any(|(_, other)| leads_to_it(other.id))
        };
        let next = pending.clone().find(|(_, effect)| is_free(effect)).or_else(|| pending.clone().next());
        let Some((rule, id)) = next.map(|(rule, effect)| (rule, effect.id)) else { return false };
        round.reopen();
        match rule.and_then(|at| agenda.turns.remove_entry(&at)) {
            Some((at, turn)) => {
                agenda.taken.push(id);
                let is_looping = agenda.taken.iter().filter(|&&rule| rule == id).count() > MOST_TURNS;
                let looping = || Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "the rule keeps setting itself off");
                let refusal = agenda.failure_of(id).cloned().or_else(|| is_looping.then(looping));
                self.all[at].take_turn(turn, refusal, round, committer);
            }
            None => round.release(id),
        }
        true
    }

    /// Takes those that have had a turn back to the database as it was `before` a commit that is refused.
    pub fn undo(&mut self, agenda: &Agenda, before: &Root) {
        for rule in self.all.iter_mut().filter(|rule| agenda.taken.contains(&rule.effect.id)) {
            let id = rule.effect.id;
            (rule.runs, rule.waiting_bytes) = (ledger::last_run(before, id), ledger::waiting_bytes(before, id));
            rule.program.forget_plans();
        }
    }

    fn enabled(&self) -> impl Iterator<Item = (usize, &super::Rule)> {
        self.all.iter().enumerate().filter(|(_, rule)| rule.program.rule().is_enabled)
    }
}
