//! A rule's turn in a commit: its runs, and what becomes of a batch that fails.

use std::sync::Arc;
use std::time::Instant;

use tidewatch_sql::catalog::Remedy;
use tidewatch_types::{Batch, Error, Result, SqlState};

use super::Rule;
use super::ledger::{self, Ledger, Run};
use crate::committer::Committer;
use crate::sources::explain;
use crate::streams::round::Round;
use crate::transaction::Transaction;

#[derive(Default)]
pub(super) struct Turn {
    pub remedies: Vec<Remedy>,
    /// The commit's own batch, if it has one.
    pub rows: Vec<Batch>,
}

struct Runner<'a> {
    rule: &'a mut Rule,
    committer: &'a Committer,
    transaction: &'a mut Transaction,
    /// Whether it can run at all.
    readiness: Result<()>,
    warnings: Vec<Error>,
}

impl Rule {
    /// With a `refusal`, it fails without running.
    pub(super) fn take_turn(
        &mut self,
        turn: Turn,
        refusal: Option<Error>,
        round: &mut Round<'_>,
        committer: &Committer,
    ) {
        let readiness = refusal.map_or_else(|| self.program.prepare(round.root, round.now), Err);
        let warnings = round.transact(|transaction| {
            let mut runner = Runner { rule: self, committer, transaction, readiness, warnings: Vec::new() };
            turn.remedies.into_iter().for_each(|remedy| runner.apply(remedy));
            if !turn.rows.is_empty() {
                runner.take(turn.rows.into());
            }
            runner.warnings
        });
        round.warnings.extend(warnings);
    }
}

impl Runner<'_> {
    fn ledger(&mut self) -> Ledger<'_> {
        Ledger::new(&self.rule.program.definition, self.transaction)
    }

    fn has_waiting(&self) -> bool {
        ledger::waiting(self.transaction.root(), self.rule.effect.id) > 0
    }

    /// Runs a new batch, or leaves it to wait.
    fn take(&mut self, rows: Arc<[Batch]>) {
        if self.has_waiting() || !self.run(self.transaction.root().commit, rows.clone()) {
            self.rule.waiting_bytes += self.ledger().add_batch(&rows);
        }
    }

    /// Runs the batches that wait, until one fails.
    fn apply(&mut self, remedy: Remedy) {
        if !self.has_waiting() {
            let message = format!("no batch is waiting for rule \"{}\"", self.rule.program.definition.full_name());
            return self.warnings.push(Error::new(SqlState::WARNING, message));
        }
        if remedy == Remedy::Skip {
            self.ledger().remove_first_batch();
        }
        while let Some((commit, rows)) = self.ledger().first_batch() {
            if !self.run(commit, rows.into()) {
                break;
            }
            self.ledger().remove_first_batch();
        }
        self.rule.waiting_bytes = ledger::waiting_bytes(self.transaction.root(), self.rule.effect.id);
    }

    /// Says whether it went well. If not, nothing has been written but the ledger.
    fn run(&mut self, commit: u64, rows: Arc<[Batch]>) -> bool {
        let (started, mark) = (Instant::now(), self.transaction.mark());
        let rows_in = rows.iter().map(|batch| batch.rows).sum();
        let outcome =
            self.readiness.clone().and_then(|()| self.rule.program.run(rows, self.committer, self.transaction));
        if let Err(error) = &outcome {
            self.transaction.roll_back(Some(&mark));
            self.report(error);
        }
        self.rule.runs += 1;
        let (number, duration, outcome) = (self.rule.runs, started.elapsed(), outcome.map_err(|error| explain(&error)));
        self.ledger().add_run(&Run { number, commit, rows_in, outcome: &outcome, duration });
        outcome.is_ok()
    }

    fn report(&mut self, error: &Error) {
        let rule = self.rule.program.definition.full_name();
        tracing::warn!(rule, code = error.code.as_str(), cause = error.for_log(), "a rule has failed");
        let message = format!("rule \"{rule}\" failed: {}", explain(error));
        let warning = Error::new(SqlState::WARNING, message)
            .with_detail("Its writes were undone. This batch and later ones will wait.")
            .with_hint("Mend the cause and use ALTER RULE … RETRY, or use ALTER RULE … SKIP.");
        self.warnings.push(warning);
    }
}
