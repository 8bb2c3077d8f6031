//! Drives an operator with rows of values, and keeps the sum of what it emits.

use std::collections::HashMap;

use tidewatch_plan::{IndexShape, Plan, Query, Relation, Statistics, plan_once};
use tidewatch_types::expr::Context;
use tidewatch_types::key::KeyRange;
use tidewatch_types::{BatchBuilder, Expr, Row, SqlState, TableId, Type, Value};

use super::Stateful;
use crate::changes::{Changes, Output, Stamp};

/// How many copies there are of each row, and of each error.
pub type Contents = HashMap<Result<Row, SqlState>, i64>;

pub fn contents(rows: impl IntoIterator<Item = Result<Row, SqlState>>) -> Contents {
    let mut contents = Contents::new();
    rows.into_iter().for_each(|row| *contents.entry(row).or_default() += 1);
    contents
}

pub struct Harness<S> {
    pub operator: S,
    input: Vec<Type>,
    plan: Plan,
    contents: Contents,
}

impl<S: Stateful> Harness<S> {
    pub fn new(input: &[Type], output: &[Type], make: impl FnOnce(&Plan) -> S) -> Self {
        let outputs = output.iter().map(|&ty| Expr::constant(ty, Value::Null)).collect();
        let plan = plan_once(
            &Query { relation: Relation::unit(), outputs, order: Vec::new() },
            &Context::default(),
            &NoTables,
        );
        Self { operator: make(&plan), input: input.to_vec(), plan, contents: Contents::new() }
    }

    /// Takes commits in one step, and gives what each of them changed.
    pub fn changes(&mut self, commits: &[Vec<(Row, i64)>]) -> Vec<Contents> {
        let (mut batch, mut stamps) = (BatchBuilder::new(self.input.iter().copied(), 16), Vec::new());
        for (commit, changes) in (0..).zip(commits) {
            changes.iter().for_each(|(row, _)| batch.push_packed(row));
            stamps.extend(changes.iter().map(|&(_, weight)| Stamp { commit, weight }));
        }
        let (mut out, mut changes) = (Output::new(&self.plan), vec![Contents::new(); commits.len()]);
        self.operator.step(vec![vec![Changes { batch: batch.finish(), stamps }]], &mut out);
        let mut note = |row, stamp: Stamp| *changes[stamp.commit as usize].entry(row).or_default() += stamp.weight;
        for made in out.take() {
            made.stamps.iter().enumerate().for_each(|(row, &stamp)| note(Ok(made.batch.row(row)), stamp));
        }
        out.failures.iter().for_each(|failure| note(Err(failure.error.code), failure.stamp));
        changes
    }

    /// Takes commits in one step, and gives the whole output after each.
    pub fn step(&mut self, commits: &[Vec<(Row, i64)>]) -> Vec<Contents> {
        let changes = self.changes(commits);
        let apply = |changes: Contents| {
            changes.into_iter().for_each(|(row, weight)| *self.contents.entry(row).or_default() += weight);
            self.contents.retain(|_, copies| *copies != 0);
            self.contents.clone()
        };
        changes.into_iter().map(apply).collect()
    }
}

/// A commit that adds, removes and alters a few of `rows`, with its changes in any order.
pub fn random_commit(
    random: &mut fastrand::Rng,
    rows: &mut Vec<Row>,
    draw: impl Fn(&mut fastrand::Rng) -> Row,
) -> Vec<(Row, i64)> {
    let mut changes = Vec::new();
    for _ in 0..[1, 1, 2, 6][random.usize(..4)] {
        let old = (random.usize(..40) < rows.len()).then(|| rows.swap_remove(random.usize(..rows.len())));
        let (drawn, altered) = (draw(random), random.usize(..8));
        let new = match &old {
            Some(_) if random.bool() => None,
            Some(old) => {
                let values = old.values().zip(drawn.values()).enumerate();
                Some(values.map(|(column, (old, new))| if column == altered { new } else { old }).collect())
            }
            None => Some(drawn),
        };
        let copies = if random.u8(..10) == 0 { 2 } else { 1 };
        rows.extend(new.iter().cycle().take(copies).cloned());
        changes.extend(old.map(|old| (old, -1)).into_iter().chain(new.map(|new| (new, copies as i64))));
    }
    random.shuffle(&mut changes);
    changes
}

struct NoTables;

impl Statistics for NoTables {
    fn rows(&self, _: TableId) -> usize {
        0
    }

    fn distinct(&self, _: TableId, _: usize) -> f64 {
        1.0
    }

    fn share(&self, _: TableId, _: usize, _: &KeyRange) -> f64 {
        1.0
    }

    fn indexes(&self, _: TableId) -> Vec<IndexShape> {
        Vec::new()
    }
}
