//! The operators that hold rows, each against a model that keeps a list of them.

use fastrand::Rng;
use tidewatch_plan::{JoinKind, Plan, TimedJoin};
use tidewatch_types::expr::{Comparison, Context, Op};
use tidewatch_types::key::Direction;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Expr, SqlState, Type, Value, function};

use super::hold::Hold;
use super::join::Join;
use super::sessions::Sessions;
use super::{Given, Operator};
use crate::changes::Output;

type Ints = Vec<Option<i64>>;

fn plan(width: usize) -> Plan {
    Plan::input(vec![Type::Int8; width])
}

fn ints(batch: &Batch) -> impl Iterator<Item = Ints> {
    assert!((1..=BATCH_ROWS).contains(&batch.rows));
    (0..batch.rows).map(|row| batch.values(row).map(|value| value.as_int()).collect())
}

#[derive(Debug, Default, PartialEq)]
struct Step {
    rows: Vec<Ints>,
    partners: Vec<Ints>,
    failures: usize,
}

/// Runs an operator, and a twin that is cut into other batches and now and then saved and restored. They must agree.
struct Twins<O, F> {
    make: F,
    twins: [O; 2],
    width: usize,
    random: Rng,
}

impl<O: Operator, F: Fn() -> O> Twins<O, F> {
    fn new(seed: u64, width: usize, make: F) -> Self {
        Self { twins: [make(), make()], make, width, random: Rng::with_seed(seed) }
    }

    fn step(&mut self, inputs: &[(&[Ints], i64)]) -> Step {
        if self.random.u8(..8) == 0 {
            let saved = self.saved(1);
            self.twins[1] = (self.make)();
            self.twins[1].restore(&saved).unwrap();
            assert_eq!(self.saved(1), saved);
        }
        let [first, second] = [0, 1].map(|twin| self.run(twin, inputs));
        assert_eq!(first, second);
        assert_eq!(self.twins[0].open(), self.twins[1].open());
        first
    }

    fn run(&mut self, twin: usize, inputs: &[(&[Ints], i64)]) -> Step {
        let mut out = Given { rows: Output::new(&plan(self.width)), partners: Vec::new() };
        for (port, (rows, _)) in inputs.iter().enumerate().filter(|(_, (rows, _))| !rows.is_empty()) {
            let batches = rows.chunks([1, 3, 100, 5000][self.random.usize(..4)]).map(|rows| {
                let mut batch = BatchBuilder::new(vec![Type::Int8; rows[0].len()], rows.len());
                rows.iter().for_each(|row| batch.push_values(row.iter().map(|&value| value.into())));
                batch.finish()
            });
            self.twins[twin].add(port, &batches.collect::<Vec<_>>(), &mut out);
        }
        inputs.iter().enumerate().for_each(|(port, &(_, passed))| self.twins[twin].pass(port, passed, &mut out));
        let rows = out.rows.take().iter().flat_map(|given| ints(&given.batch)).collect();
        Step {
            rows,
            partners: out.partners.iter().flatten().flat_map(ints).collect(),
            failures: out.rows.failures.len(),
        }
    }

    fn saved(&mut self, twin: usize) -> Vec<u8> {
        let mut saved = Vec::new();
        self.twins[twin].save(&mut saved);
        saved
    }

    fn assert_empty(&mut self) {
        assert_eq!((self.twins[0].size(), self.twins[0].due(0), self.twins[0].open()), (0, None, None));
        assert!(self.saved(0).len() <= 22);
    }

    /// State that is cut short is refused, and none that is damaged causes a panic.
    fn assert_survives_damage(&mut self) {
        let saved = self.saved(0);
        for _ in 0..3 {
            let (mut damaged, at) = (saved.clone(), self.random.usize(..saved.len()));
            assert_eq!((self.make)().restore(&saved[..at]).unwrap_err().code, SqlState::DATA_CORRUPTED);
            damaged[at] = self.random.u8(..);
            let mut operator = (self.make)();
            if operator.restore(&damaged).is_ok() {
                operator.pass(0, i64::MAX, &mut Given { rows: Output::new(&plan(self.width)), partners: Vec::new() });
            }
        }
    }
}

fn sometimes_null(value: i64, random: &mut Rng) -> Option<i64> {
    (random.u8(..12) > 0).then_some(value)
}

#[test]
fn a_hold_gives_rows_in_order() {
    for seed in 0..36 {
        let mut random = Rng::with_seed(seed);
        let (lateness, disorder) = [(0, 0), (40, 0), (5, 5), (300, 300)][seed as usize % 4];
        let (steps, most) = [(200, 2), (30, 90), (2, 5000)][seed as usize % 3];
        let order = Vec::from_iter(random.bool().then_some((1, Direction { descending: true, nulls_first: false })));
        let mut twins = Twins::new(seed, 3, || Hold::new(&plan(3), 0, &order));
        let (mut held, mut now) = (Vec::<Ints>::new(), 0);
        for step in 0..=steps {
            let draw = |_| {
                now += random.i64(0..2);
                let tie = sometimes_null(random.i64(0..3), &mut random);
                vec![Some(now + random.i64(0..=disorder)), tie, Some(random.i64(..))]
            };
            let rows: Vec<_> = (0..Rng::with_seed(seed + step).usize(..=most)).map(draw).collect();
            let passed = if step == steps { i64::MAX } else { now - lateness };
            held.extend(rows.iter().cloned());
            held.sort_by_key(|row| (row[0], order.first().map(|_| std::cmp::Reverse(row[1]))));
            let expected: Vec<_> = held.extract_if(.., |row| row[0] < Some(passed)).collect();
            assert_eq!(twins.step(&[(&rows, passed)]).rows, expected, "seed {seed}");
            assert_eq!(twins.twins[0].due(0), held.first().and_then(|row| row[0]).map(|time| time + 1));
            if step == steps / 2 {
                twins.assert_survives_damage();
            }
        }
        twins.assert_empty();
    }
}

#[test]
fn a_hold_keeps_single_rows_compactly_and_frees_those_given() {
    let mut twins = Twins::new(0, 2, || Hold::new(&plan(2), 0, &[]));
    (0..3200).for_each(|time| _ = twins.run(0, &[(&[vec![Some(time), Some(0)]], 0)]));
    assert!(twins.twins[0].size() < 3200 * 24);
    assert_eq!(twins.run(0, &[(&[], 3199)]).rows.len(), 3199);
    assert!(twins.twins[0].size() < 400);
}

#[test]
fn sessions_are_given_in_order_of_end() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let (gap, keys) = (random.i64(1..12), usize::from(seed % 5 > 0));
        let mut twins = Twins::new(seed, 5, || Sessions::new(&plan(3), keys, 1, gap));
        // Each session's start, end and rows.
        let (mut open, mut now) = (Vec::<(i64, i64, Vec<Ints>)>::new(), 0);
        for step in 0..=60 {
            let (mut rows, before) = (Vec::new(), now);
            for _ in 0..random.usize(..10) {
                now += random.i64(0..3);
                let row = vec![sometimes_null(random.i64(0..5), &mut random), Some(now), Some(random.i64(..))];
                match open.iter_mut().find(|(_, end, rows)| now < *end && rows[0][..keys] == row[..keys]) {
                    Some((_, end, rows)) => (*end, _) = (now + gap, rows.push(row.clone())),
                    None => open.push((now, now + gap, vec![row.clone()])),
                }
                rows.push(row);
            }
            now += random.i64(0..4);
            let passed = if step == 60 { i64::MAX } else { random.i64(before..=now) };
            let mut closed: Vec<_> = open.extract_if(.., |(_, end, _)| *end <= passed).collect();
            closed.sort_by_key(|(_, end, _)| *end);
            let expected = closed.iter().flat_map(|&(start, end, ref rows)| {
                rows.iter().map(move |row| [&row[..], &[Some(start), Some(end)]].concat())
            });
            assert_eq!(twins.step(&[(&rows, passed)]).rows, expected.collect::<Vec<_>>(), "seed {seed}");
            assert_eq!(twins.twins[0].open(), open.iter().map(|(start, ..)| *start).min());
            let (due, end) = (twins.twins[0].due(0), open.iter().map(|(_, end, _)| *end).min());
            assert!(due <= end && due.is_some() == end.is_some() && due.is_none_or(|due| due > passed));
            if step == 30 {
                twins.assert_survives_damage();
            }
        }
        twins.assert_empty();
    }
}

/// A row is its key, time, deadline, id and a small number. The last two are kept.
struct JoinModel<'a> {
    spec: &'a TimedJoin,
    /// With whether each has had a partner.
    held: [Vec<(Ints, bool)>; 2],
    passed: [i64; 2],
}

impl JoinModel<'_> {
    fn are_partners(spec: &TimedJoin, left: &Ints, right: &Ints) -> bool {
        let reaches = |a: &Ints, b: &Ints, strict| a[2].is_some() && if strict { b[1] < a[2] } else { b[1] <= a[2] };
        (spec.keys[0].is_empty() || left[0].is_some() && left[0] == right[0])
            && reaches(left, right, spec.strict[0])
            && reaches(right, left, spec.strict[1])
    }

    fn add(&mut self, port: usize, row: &Ints, step: &mut Step) {
        let (spec, mut new) = (self.spec, (row.clone(), false));
        for other in self.held[1 - port].iter_mut().filter(|_| spec.kind != JoinKind::Gather) {
            let ((left, matched), (right, _)) = if port == 0 { (&mut new, other) } else { (other, &mut new) };
            if !Self::are_partners(spec, left, right) || spec.kind == JoinKind::Semi && *matched {
                continue;
            }
            match left[4].unwrap().checked_div(right[4].unwrap()).filter(|_| !spec.filters.is_empty()) {
                None if !spec.filters.is_empty() => step.failures += 1,
                Some(..=1) => {}
                _ => {
                    *matched = true;
                    step.rows.push([&left[3..], if spec.kind == JoinKind::Semi { &[] } else { &right[3..] }].concat());
                }
            }
        }
        if row[2] >= Some(self.passed[port]) || port == 0 && matches!(spec.kind, JoinKind::Left | JoinKind::Gather) {
            self.held[port].push(new);
        }
    }

    /// In place of a gathered row's number, it gives that row's id.
    fn pass(&mut self, passed: [i64; 2], step: &mut Step) {
        let [lefts, rights] = &mut self.held;
        for (left, matched) in lefts.extract_if(.., |(row, _)| row[2] < Some(passed[0])) {
            if self.spec.kind == JoinKind::Left && !matched {
                step.rows.push(vec![left[3], left[4], None, None]);
            } else if self.spec.kind == JoinKind::Gather {
                step.rows.push(vec![left[3], left[4], left[3]]);
                let partners = rights.iter().filter(|(right, _)| Self::are_partners(self.spec, &left, right));
                step.partners.extend(partners.map(|(right, _)| vec![right[3], right[4], left[3]]));
            }
        }
        rights.retain(|(row, _)| row[2] >= Some(passed[1]));
        self.passed = passed;
    }
}

/// Passes a pair if the left's small number over the right's is above 1.
fn quotient_filter() -> Expr {
    let divide = function::resolve("/", &[Some(Type::Int8); 2]).unwrap().function;
    let quotient = Expr::new(Type::Int8, Op::Call(divide), [1, 3].map(|at| Expr::column(Type::Int8, at)).into());
    quotient.compare(Comparison::Gt, Expr::constant(Type::Int8, Value::Int(1)))
}

fn join_spec(kind: JoinKind, random: &mut Rng) -> TimedJoin {
    let keys = Vec::from_iter((random.u8(..4) > 0).then_some(0));
    let is_filtered = matches!(kind, JoinKind::Left | JoinKind::Semi) && random.bool();
    TimedJoin {
        kind,
        keys: [keys.clone(), keys],
        time: [1; 2],
        deadline: [2; 2],
        strict: [random.bool(), random.bool()],
        keep: [vec![3, 4], vec![3, 4]],
        filters: Vec::from_iter(is_filtered.then(quotient_filter)),
    }
}

/// Each step has up to `most` rows a side, which are up to `lateness` early.
fn check_join(seed: u64, steps: i64, most: usize, lateness: i64, keys: i64) {
    let mut random = Rng::with_seed(seed);
    let kinds = [(JoinKind::Inner, 4), (JoinKind::Left, 4), (JoinKind::Semi, 2), (JoinKind::Gather, 3)];
    let (kind, width) = kinds[seed as usize % 4];
    let (spec, input, spread) = (join_spec(kind, &mut random), plan(5), random.i64(0..2) * 8);
    let mut twins = Twins::new(seed, width, || Join::new([&input; 2], &spec, &Context::default()));
    let (mut model, mut id) = (JoinModel { spec: &spec, held: Default::default(), passed: [i64::MIN; 2] }, 0);
    for step in 0..=steps {
        let now = step * (1 + lateness / 8);
        let draw = |random: &mut Rng, id| {
            let time = now + random.i64(-8..=lateness);
            let life = if random.u8(..100) == 0 { lateness * 3 } else { 3 + random.i64(-spread..=spread) };
            let (key, deadline) = (sometimes_null(random.i64(0..keys), random), sometimes_null(time + life, random));
            vec![key, Some(time), deadline, Some(id), Some(random.i64(0..12))]
        };
        let rows = [0, 1].map(|_| {
            id += most as i64;
            (id..).take(random.usize(most / 4..=most)).map(|id| draw(&mut random, id)).collect::<Vec<_>>()
        });
        let (passed, mut expected) = (if step == steps { [i64::MAX; 2] } else { [now, now - 2] }, Step::default());
        (0..2).for_each(|port| rows[port].iter().for_each(|row| model.add(port, row, &mut expected)));
        model.pass(passed, &mut expected);
        let mut given = twins.step(&[(&rows[0], passed[0]), (&rows[1], passed[1])]);
        if kind == JoinKind::Gather {
            let ids: std::collections::HashMap<_, _> = given.rows.iter().map(|left| (left[2], left[0])).collect();
            given.rows.iter_mut().chain(&mut given.partners).for_each(|row| row[2] = ids[&row[2]]);
        }
        if kind == JoinKind::Semi {
            // How many pairs fail before one passes depends on the order in which they are tried.
            assert!(given.failures == 0 || !spec.filters.is_empty());
            expected.failures = given.failures;
        }
        for step in [&mut given, &mut expected] {
            step.rows.sort();
            step.partners.sort();
        }
        assert_eq!(given, expected, "seed {seed}");
        let least = model.held[0].iter().filter_map(|(row, _)| row[2]).min();
        let due = least.filter(|_| matches!(kind, JoinKind::Left | JoinKind::Gather)).map(|deadline| deadline + 1);
        assert_eq!([0, 1].map(|port| twins.twins[0].due(port)), [due, None]);
        if step == steps / 2 {
            twins.assert_survives_damage();
        }
    }
    twins.assert_empty();
}

#[test]
fn joins_agree_with_a_nested_loop() {
    (0..80).for_each(|seed| check_join(seed, 40, 5, 6, 4));
}

#[test]
fn joins_agree_with_a_nested_loop_on_a_hot_key() {
    (0..8).for_each(|seed| check_join(seed, 8, 400, 600, 1));
}

#[test]
fn a_long_lived_row_keeps_no_other() {
    let (spec, input) = (join_spec(JoinKind::Inner, &mut Rng::with_seed(0)), plan(5));
    let mut twins = Twins::new(0, 4, || Join::new([&input; 2], &spec, &Context::default()));
    let row = |time, deadline| vec![Some(time % 2 * time), Some(time), Some(deadline), Some(time), Some(1)];
    let rows: Vec<_> = (0..5000).map(|time| row(time, if time == 0 { 9000 } else { time })).collect();
    twins.step(&[(&rows, 5000), (&[], 0)]);
    assert!(twins.twins[0].size() < 1000);
    let given = twins.step(&[(&[], 5000), (&[row(8000, 8000)], 0)]);
    assert_eq!(given.rows, [[0, 1, 8000, 1].map(Some)]);
}
