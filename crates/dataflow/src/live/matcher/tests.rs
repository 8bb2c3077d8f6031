//! A match on a stream, under random appends, expiry, and bindings that come and go while others load.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use tidewatch_plan::{IndexShape, Operator, Plan, Query, Relation, Statistics, plan_live};
use tidewatch_types::expr::{Comparison, Context};
use tidewatch_types::key::KeyRange;
use tidewatch_types::{BATCH_ROWS, Batch, Column, Expr, Key, Row, TableId, Type};

use super::Matcher;
use crate::changes::{Changes, Output, Stamp};
use crate::live::graph::Address;
use crate::live::{Control, Step, StreamChange, Work};
use crate::{Columns, Retained, Tables, Visitor};

const STREAM: TableId = TableId(1000);

/// Rows of ROWTIME, a key and their number.
#[derive(Clone)]
struct Model {
    rows: Vec<[i64; 3]>,
    horizon: i64,
}

fn batch(rows: &[[i64; 3]], columns: &[usize]) -> Batch {
    let column = |&at: &usize| Column::Int(Vec::from_iter(rows.iter().map(|row| row[at])).into());
    Batch { columns: columns.iter().map(column).collect(), rows: rows.len() }
}

impl Model {
    fn commit(&mut self, commit: u64, count: i64, random: &mut fastrand::Rng) -> StreamChange {
        let first_row = self.rows.len() as i64;
        let row = |number| [self.horizon + random.i64(-2..100), random.i64(0..4), number];
        let rows: Vec<_> = (first_row..first_row + count).map(row).collect();
        self.rows.extend(&rows);
        self.horizon += random.i64(0..3);
        StreamChange { commit, first_row, batches: vec![batch(&rows, &[0, 1])], horizon: self.horizon }
    }

    /// The numbers of the rows that a binding matches.
    fn matches(&self, [_, key, from]: [i64; 3]) -> impl Iterator<Item = i64> {
        self.rows.iter().filter(move |row| row[1] == key && row[0] >= from.max(self.horizon)).map(|row| row[2])
    }
}

impl Tables for Model {
    fn scan(&self, _: TableId, _: &[usize], _: &KeyRange, _: Visitor<'_>) -> bool {
        false
    }

    fn columns(&self, _: TableId, _: Vec<(usize, Type)>, _: bool) -> Option<Columns> {
        None
    }

    fn retained(&self, _: TableId, columns: &[usize], times: RangeInclusive<i64>) -> Retained {
        let rows = self.rows.iter().filter(|row| row[0] >= self.horizon && times.contains(&row[0]));
        let rows: Vec<_> = rows.copied().collect();
        Box::new(Vec::from_iter(rows.chunks(BATCH_ROWS).map(|rows| Ok(batch(rows, columns)))).into_iter())
    }

    fn entry_key(&self, _: TableId, _: &[usize], _: &Row) -> Key {
        Key::new(&[])
    }
}

impl Statistics for Model {
    fn rows(&self, _: TableId) -> usize {
        self.rows.len()
    }

    fn distinct(&self, _: TableId, _: usize) -> f64 {
        4.0
    }

    fn share(&self, _: TableId, _: usize, _: &KeyRange) -> f64 {
        1.0
    }

    fn indexes(&self, _: TableId) -> Vec<IndexShape> {
        Vec::new()
    }

    fn rowtime(&self, _: TableId) -> Option<usize> {
        Some(0)
    }
}

/// The match of `SELECT number FROM stream WHERE key = $1 AND ROWTIME >= $2`.
fn plan(model: &Model) -> Plan {
    let (column, parameter) = (|id| Expr::column(Type::Int8, id), |at| Expr::parameter(Type::Int8, at));
    let relation = Relation::Table { table: STREAM, columns: (1..=3).map(|id| (id, Type::Int8)).collect(), key: None }
        .filter(column(2).compare(Comparison::Eq, parameter(0)))
        .filter(column(1).compare(Comparison::Ge, parameter(1)));
    let query = Query { relation, outputs: vec![column(3)], order: Vec::new() };
    let root = plan_live(&query, &[Type::Int8; 2], false, &Context::default(), model).root;
    root.nodes().into_iter().find(|node| matches!(node.operator, Operator::Match(_))).unwrap().clone()
}

/// Applies a step's output to the pairs of a binding and a row number. No commit may add one twice, or take one away
/// that is not there.
fn apply(outputs: impl Iterator<Item = Output>, held: &mut HashSet<(i64, i64)>) {
    let mut net = BTreeMap::<_, i64>::new();
    for Changes { batch, stamps } in outputs.flat_map(|mut out| out.take()) {
        for (row, stamp) in stamps.iter().enumerate() {
            let [binding, number] = [0, batch.columns.len() - 1].map(|at| batch.columns[at].get(row).as_int().unwrap());
            *net.entry((stamp.commit, (binding, number))).or_default() += stamp.weight;
        }
    }
    for ((_, pair), weight) in net {
        assert!(weight == 0 || weight == 1 && held.insert(pair) || weight == -1 && held.remove(&pair), "{pair:?}");
    }
}

#[test]
fn each_binding_ends_with_just_the_retained_rows_that_it_matches() {
    let (random, mut model) = (&mut fastrand::Rng::with_seed(1), Model { rows: Vec::new(), horizon: 0 });
    model.commit(0, 40_000, random);
    let (mut matcher, address) = (Matcher::default(), Address::default());
    matcher.install(address, &plan(&model), false);
    let (mut bindings, mut held, mut commit, mut most_loading) = (Vec::new(), HashSet::new(), 0, 0);

    for turn in 0..60 {
        let tables = Arc::new(model.clone());
        let step = Step {
            tables: tables.clone(),
            commit,
            work: Work::Control(Control::default()),
            limits: crate::Limits::NONE,
        };
        apply(matcher.begin(&step, &mut Default::default()).into_values(), &mut held);
        let loading: Vec<_> = matcher.loading().map(|(_, binding)| i64::from(binding.unwrap().0)).collect();
        most_loading = most_loading.max(loading.len());
        if turn < 16 {
            let settled = bindings.iter().position(|binding: &[i64; 3]| !loading.contains(&binding[0]));
            let removed = settled.map(|at| (bindings.remove(at), -1));
            bindings.push([turn, random.i64(0..4), random.i64(0..40)]);
            for (binding, weight) in removed.into_iter().chain([(bindings[bindings.len() - 1], 1)]) {
                matcher.join_stream(
                    address,
                    &Changes::all(batch(&[binding], &[0, 1, 2]), Stamp { commit, weight }),
                    true,
                );
            }
        }
        if turn < 20 {
            let counts = [1, 300, 0];
            let commits = (commit + 1..).zip(counts).map(|(commit, count)| model.commit(commit, count, random));
            let work = Work::Commits(HashMap::new(), [(STREAM, commits.collect())].into());
            apply(
                matcher
                    .begin(&Step { tables, commit, work, limits: crate::Limits::NONE }, &mut Default::default())
                    .into_values(),
                &mut held,
            );
            commit += counts.len() as u64;
        }
    }
    assert!(most_loading > 4, "some bindings waited for a pass");
    assert_eq!(matcher.loading().count(), 0);
    let expected = bindings.iter().flat_map(|&binding| model.matches(binding).map(move |number| (binding[0], number)));
    assert!(!held.is_empty() && held == expected.collect());
}
