//! The rows of `tidewatch.rules`, `tidewatch.rule_runs` and `tidewatch.rule_batches`.

use std::time::Duration;

use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::{Definition, RULE_BATCHES, RULE_RUNS, RULES, Rule, Trigger};
use tidewatch_store::RowChange;
use tidewatch_types::key::{self, KeyRange};
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Interval, Row, TableId, Value, row};

use crate::limits::ROW_OVERHEAD;
use crate::root::Root;
use crate::transaction::Transaction;

/// How many of each rule's runs are listed.
const KEPT_RUNS: i64 = 10_000;
/// A batch is stored in parts of about this size.
const PART_BYTES: usize = 1 << 20;

/// Columns of `tidewatch.rules`.
const NAME: usize = 1;
const WAITING: usize = 4;
const ERROR: usize = 5;
const NEXT_DUE: usize = 6;
/// Columns of `tidewatch.rule_batches`.
const COMMIT: usize = 1;
const ROWS: usize = 3;
const DATA: usize = 4;

/// One rule's part of the three tables.
pub(super) struct Ledger<'a> {
    definition: &'a Definition,
    id: i64,
    transaction: &'a mut Transaction,
}

pub(super) struct Run<'a> {
    pub number: i64,
    /// The one that made its batch.
    pub commit: u64,
    pub rows_in: usize,
    /// How many rows it wrote, or why it failed.
    pub outcome: &'a Result<u64, String>,
    pub duration: Duration,
}

impl<'a> Ledger<'a> {
    /// `definition` is a rule's.
    pub fn new(definition: &'a Definition, transaction: &'a mut Transaction) -> Self {
        Self { definition, id: definition.id.0.into(), transaction }
    }

    /// For a rule that may be new, or have changed.
    pub fn describe(&mut self) {
        self.update(0, None);
    }

    pub fn forget(&mut self) {
        [RULES, RULE_RUNS, RULE_BATCHES].into_iter().for_each(|table| self.remove(table, &[self.id]));
    }

    pub fn add_run(&mut self, Run { number, commit, rows_in, outcome, duration }: &Run<'_>) {
        let error = outcome.as_ref().err().map(String::as_str);
        let row = [
            self.id.into(),
            Value::Int(*number),
            self.definition.full_name().into(),
            Value::Int(*commit as i64),
            Value::Int(self.transaction.began),
            Value::Int(*rows_in as i64),
            Value::Int(outcome.as_ref().map_or(0, |&rows| rows as i64)),
            error.into(),
            Value::Interval(Interval { months: 0, days: 0, micros: duration.as_micros() as i64 }),
        ];
        self.change(RULE_RUNS, vec![RowChange::insert(row.into_iter().collect())]);
        self.remove(RULE_RUNS, &[self.id, number - KEPT_RUNS]);
        if error.is_some() {
            self.update(0, error);
        }
    }

    /// Puts this commit's batch behind those that wait, and gives the bytes that it takes.
    pub fn add_batch(&mut self, batches: &[Batch]) -> usize {
        let (id, commit) = (self.id, self.transaction.root().commit as i64);
        let stored = find(self.transaction.root(), RULE_BATCHES, &[id, commit]).count();
        let mut rows = batches.iter().flat_map(|batch| (0..batch.rows).map(move |row| (batch, row))).peekable();
        let (mut parts, mut data) = (Vec::new(), Vec::new());
        while rows.peek().is_some() {
            let mut count = 0;
            while let Some((batch, row)) = rows.next_if(|_| count < BATCH_ROWS && data.len() < PART_BYTES) {
                batch.pack(row, &mut data);
                count += 1;
            }
            let numbers = [id, commit, (stored + parts.len()) as i64, count as i64].map(Value::Int);
            let part = numbers.into_iter().chain([Value::Bytes(std::mem::take(&mut data).into())]);
            parts.push(RowChange::insert(part.collect()));
        }
        let bytes = parts.iter().flat_map(|part| &part.new).map(part_bytes).sum();
        self.change(RULE_BATCHES, parts);
        self.update(i64::from(stored == 0), None);
        bytes
    }

    /// The batch that has waited longest, with the commit that made it.
    pub fn first_batch(&self) -> Option<(u64, Vec<Batch>)> {
        let (root, commit) = (self.transaction.root(), self.first_commit()?);
        let types = self.rule().trigger.types(&root.catalog);
        let unpack = |part: &Row| {
            let rows = integer(part, ROWS) as usize;
            let (mut batch, mut cells) =
                (BatchBuilder::new(types.iter().copied(), rows), row::cells(row::cell(part, DATA).bytes()));
            (0..rows).for_each(|_| batch.push_cells(cells.by_ref()));
            batch.finish()
        };
        Some((commit as u64, find(root, RULE_BATCHES, &[self.id, commit]).map(unpack).collect()))
    }

    pub fn remove_first_batch(&mut self) {
        if let Some(commit) = self.first_commit() {
            self.remove(RULE_BATCHES, &[self.id, commit]);
            self.update(-1, None);
        }
    }

    fn first_commit(&self) -> Option<i64> {
        find(self.transaction.root(), RULE_BATCHES, &[self.id]).next().map(|part| integer(part, COMMIT))
    }

    fn rule(&self) -> &'a Rule {
        self.definition.as_rule().expect("it is a rule")
    }

    /// Rewrites the rule's own row, with `more` batches waiting. An error stands until the last batch has gone.
    fn update(&mut self, more: i64, error: Option<&str>) {
        let root = self.transaction.root();
        let old = find(root, RULES, &[self.id]).next().cloned();
        let waiting = waiting(root, self.definition.id) + more;
        let error = error.map(String::from).or_else(|| text(old.as_ref()?, ERROR).filter(|_| waiting > 0));
        let status = match error {
            _ if !self.rule().is_enabled => "disabled",
            Some(_) => "failed",
            None => "active",
        };
        let names = [self.definition.full_name(), trigger(&self.rule().trigger, &root.catalog), status.into()];
        let next_due = old.as_ref().map(|old| row::cell(old, NEXT_DUE).value());
        let state = [waiting.into(), error.into(), next_due.into()];
        let new = [self.id.into()].into_iter().chain(names.map(Value::from)).chain(state).collect();
        let change = RowChange { old, new: Some(new) };
        if change.old != change.new {
            self.change(RULES, vec![change]);
        }
    }

    fn remove(&mut self, table: TableId, prefix: &[i64]) {
        let changes = find(self.transaction.root(), table, prefix).cloned().map(RowChange::delete).collect();
        self.change(table, changes);
    }

    fn change(&mut self, id: TableId, changes: Vec<RowChange>) {
        let table = self.transaction.table_mut(id).expect("the system's tables are always there");
        changes.iter().for_each(|change| table.overwrite(change));
        self.transaction.note_changes(id, changes);
    }
}

/// How many batches wait for a rule.
pub(super) fn waiting(root: &Root, rule: TableId) -> i64 {
    find(root, RULES, &[rule.0.into()]).next().map_or(0, |row| integer(row, WAITING))
}

pub(super) fn waiting_bytes(root: &Root, rule: TableId) -> usize {
    find(root, RULE_BATCHES, &[rule.0.into()]).map(part_bytes).sum()
}

fn part_bytes(part: &Row) -> usize {
    part.len() + ROW_OVERHEAD
}

pub(super) fn last_run(root: &Root, rule: TableId) -> i64 {
    find(root, RULE_RUNS, &[rule.0.into()]).last().map_or(0, |run| integer(run, 1))
}

pub(super) fn failures(root: &Root) -> Vec<(String, String)> {
    root.tables[&RULES].rows().filter_map(|row| Some((text(row, NAME)?, text(row, ERROR)?))).collect()
}

/// What follows `ON`.
pub(super) fn trigger(trigger: &Trigger, catalog: &Catalog) -> String {
    let relation = trigger.relation().and_then(|id| catalog.get(id));
    let named = relation.map(|relation| relation.full_name()).unwrap_or_default();
    match trigger {
        Trigger::Stream(_) => named,
        Trigger::Changes(_) => format!("CHANGES({named})"),
        Trigger::Schedule(text) => format!("SCHEDULE '{text}'"),
        Trigger::Due { column, .. } => {
            format!("SCHEDULE {named} ({})", relation.map_or("", |table| &table.columns[*column].field.name))
        }
    }
}

/// The rows whose keys start with these numbers.
fn find<'r>(root: &'r Root, table: TableId, prefix: &[i64]) -> impl Iterator<Item = &'r Row> + use<'r> {
    let (table, mut bytes) = (&root.tables[&table], Vec::with_capacity(32));
    prefix.iter().for_each(|&number| key::encode(&Value::Int(number), &mut bytes));
    table.scan(table.key_columns(), &KeyRange::prefixed(&bytes)).into_iter().flatten().map(|(_, row)| row)
}

fn integer(row: &Row, column: usize) -> i64 {
    row::cell(row, column).value().as_int().unwrap_or(0)
}

fn text(row: &Row, column: usize) -> Option<String> {
    row::cell(row, column).value().as_text().map(String::from)
}
