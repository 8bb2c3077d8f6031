//! The operators that aggregate, each against what a plain query makes of the same rows.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fastrand::Rng;
use tidewatch_plan::{
    Aggregate, AggregateFunction, Frame, FrameBound, FrameUnits, Grouping, Plan, SortKey, WindowCall, WindowFunction,
    Windowing,
};
use tidewatch_types::format::parse_text;
use tidewatch_types::key::Direction;
use tidewatch_types::time::{DAY, HOUR};
use tidewatch_types::{Batch, BatchBuilder, Expr, Interval, Numeric, Row, SqlState, Type, Value, Zone, row};

use super::hops::Hops;
use super::over::Over;
use super::periods::Periods;
use super::{Given, Operator};
use crate::changes::{Changes, Output, Stamp};
use crate::operators::Stateful;
use crate::operators::accumulators::tests::{user, user_sum};
use crate::operators::aggregate::Aggregator;
use crate::operators::window::Windower;

/// After the key: a period, a row's first window, or the order.
const TIME: usize = 1;
/// A row's last window, what orders peers, or when a partition is forgotten.
const LATER: usize = 2;
const INT: usize = 3;
const NUMERIC: usize = 4;
const FLOAT: usize = 5;
const BOOL: usize = 6;
const TEXT: usize = 7;
const INTERVAL: usize = 8;
/// The rest are the same in all rows.
const FRACTION: usize = 9;
const COUNTS: [usize; 2] = [10, 11];
const SPANS: [usize; 2] = [12, 13];
const ZONE: usize = 14;

fn types(key: Type) -> Vec<Type> {
    use Type::{Bool, Float8, Int8, Interval, Numeric, Text, TimestampTz};
    let varied = [key, TimestampTz, TimestampTz, Int8, Numeric, Float8, Bool, Text, Interval];
    [&varied[..], &[Float8, Int8, Int8, Interval, Interval, Text]].concat()
}

fn column(at: usize) -> Expr {
    Expr::column(types(Type::Int8)[at], at)
}

/// Makes rows.
struct Maker {
    random: Rng,
    key: Type,
    keys: i64,
    counts: [i64; 2],
    spans: [Interval; 2],
}

impl Maker {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            key: [Type::Int8, Type::Numeric, Type::Text][seed as usize % 3],
            keys: [1, 3, 3, 200][seed as usize % 4],
            counts: [random.i64(0..6), random.i64(1..4)],
            spans: [9, 3].map(|most| Interval::from_micros(random.i64(0..most))),
            random,
        }
    }

    fn number(&mut self, ty: Type, number: i64) -> Value<'static> {
        let scale = self.random.u8(..2);
        match ty {
            _ if self.random.u8(..8) == 0 => Value::Null,
            Type::Numeric => Numeric { mantissa: i128::from(number) * 10_i128.pow(scale.into()), scale }.into(),
            Type::Text => number.to_string().into(),
            Type::Bool => (number > 0).into(),
            Type::Interval => Value::Interval(Interval::from_micros(number)),
            Type::Float8 if self.random.u8(..30) == 0 => self.random.choice([1e100, f64::NAN, -0.0]).into(),
            Type::Float8 => (number as f64 / 7.0).into(),
            _ => number.into(),
        }
    }

    fn row(&mut self, time: i64, later: i64) -> Row {
        let key = self.random.i64(0..self.keys);
        let mut values = vec![self.number(self.key, key), time.into(), later.into()];
        for at in INT..FRACTION {
            let number = self.random.i64(-3..9);
            values.push(self.number(column(at).ty, number));
        }
        values.push(0.75.into());
        values.extend(self.counts.map(Value::Int).into_iter().chain(self.spans.map(Value::Interval)));
        values.into_iter().chain(["America/New_York".into()]).collect()
    }

    /// How many rows a step has.
    fn step(&mut self) -> usize {
        if self.random.u8(..25) == 0 { 300 } else { self.random.usize(..8) }
    }
}

fn batch(types: &[Type], rows: &[Row]) -> Batch {
    let mut batch = BatchBuilder::new(types.iter().copied(), rows.len());
    rows.iter().for_each(|row| batch.push_packed(row));
    batch.finish()
}

fn int(row: &Row, at: usize) -> i64 {
    row::cell(row, at).value().as_int().unwrap()
}

/// Rows, and then the codes of failures.
type Made = Vec<Result<Row, SqlState>>;

fn made(mut out: Output) -> Made {
    let batches = out.take();
    let rows = batches.iter().flat_map(|made| (0..made.rows()).map(|row| Ok(made.batch.row(row))));
    rows.chain(out.failures.iter().map(|failure| Err(failure.error.code))).collect()
}

fn run_once(mut operator: impl Stateful, input: &Plan, output: &Plan, rows: &[Row]) -> Made {
    let mut out = Output::new(output);
    operator.step(vec![vec![Changes::all(batch(&input.types, rows), Stamp::ONCE)]], &mut out);
    made(out)
}

#[track_caller]
fn assert_same_rows(found: &Made, expected: &Made) {
    let mut excess = HashMap::<_, i64>::new();
    found.iter().for_each(|row| *excess.entry(row).or_default() += 1);
    expected.iter().for_each(|row| *excess.entry(row).or_default() -= 1);
    assert_eq!(Vec::from_iter(excess.into_iter().filter(|&(_, copies)| copies != 0).take(4)), []);
}

/// Runs an operator, and a twin that gets smaller batches and is now and then saved and restored. They must agree.
struct Twins<O, F> {
    make: F,
    twins: [O; 2],
    input: Plan,
    output: Plan,
    random: Rng,
}

impl<O: Operator, F: Fn() -> O> Twins<O, F> {
    fn new(input: &Plan, output: &Plan, make: F) -> Self {
        Self { twins: [make(), make()], make, input: input.clone(), output: output.clone(), random: Rng::with_seed(1) }
    }

    fn step(&mut self, rows: &[Row], passed: i64) -> Made {
        if self.random.u8(..5) == 0 {
            self.reload();
        }
        let [first, second] = [(0, 1000), (1, self.random.usize(1..40))].map(|(twin, length)| {
            let (operator, mut out) =
                (&mut self.twins[twin], Given { rows: Output::new(&self.output), partners: vec![] });
            if !rows.is_empty() {
                operator.add(
                    0,
                    &Vec::from_iter(rows.chunks(length).map(|rows| batch(&self.input.types, rows))),
                    &mut out,
                );
            }
            operator.pass(0, passed, &mut out);
            assert!(operator.due(0).is_none_or(|due| due > passed));
            made(out.rows)
        });
        assert_eq!(first, second);
        first
    }

    fn saved(&mut self) -> Vec<u8> {
        let mut saved = Vec::new();
        self.twins[1].save(&mut saved);
        saved
    }

    fn reload(&mut self) {
        let mut saved = self.saved();
        self.twins[1] = (self.make)();
        self.twins[1].restore(&saved).unwrap();
        let at = self.random.usize(..saved.len());
        saved[at] ^= self.random.u8(1..);
        for damaged in [&saved[..at], &saved] {
            assert_eq!((self.make)().restore(damaged).unwrap_err().code, SqlState::DATA_CORRUPTED);
        }
    }

    fn assert_empty(&mut self) {
        assert_eq!(self.twins[0].due(0), None);
        assert!(self.saved().len() <= 32);
    }
}

fn aggregate(name: &str, arguments: &[usize], order: &[usize], ty: Type) -> Aggregate {
    let key = |&at: &usize| SortKey { expr: column(at), direction: Direction::default() };
    let (arguments, order) = (arguments.iter().copied().map(column).collect(), order.iter().map(key).collect());
    Aggregate { function: AggregateFunction::named(name).unwrap(), arguments, filter: None, distinct: false, order, ty }
}

/// A call for each kind of state that can serve a frame.
fn framed_aggregates() -> Vec<Aggregate> {
    let mut calls = vec![
        aggregate("count", &[TEXT], &[], Type::Int8),
        aggregate("count", &[INT], &[], Type::Int8),
        aggregate("bit_xor", &[INT], &[], Type::Int8),
        aggregate("bool_and", &[BOOL], &[], Type::Bool),
        aggregate("stddev", &[NUMERIC], &[], Type::Numeric),
        aggregate("var_pop", &[FLOAT], &[], Type::Float8),
        aggregate("covar_pop", &[FLOAT, FLOAT], &[], Type::Float8),
        aggregate("min", &[TEXT], &[], Type::Text),
        aggregate("max", &[TIME], &[], Type::TimestampTz),
        aggregate("array_agg", &[INT], &[], Type::Int8.array()),
        aggregate("string_agg", &[TEXT, TEXT], &[], Type::Text),
    ];
    for name in ["sum", "min", "max"] {
        calls.extend([INT, NUMERIC, FLOAT, INTERVAL].map(|at| aggregate(name, &[at], &[], column(at).ty)));
    }
    let defined = [user_sum(true), user_sum(false), user("/", None)];
    calls.extend(defined.map(|function| Aggregate::plain(function, column(INT), Type::Int8)));
    calls
}

/// Some calls for a `GROUP BY`. Over a few seeds they cover every kind of state.
fn grouping(seed: u64, group: usize) -> Grouping {
    let (mut random, mut calls) = (Rng::with_seed(seed), framed_aggregates());
    calls.push(aggregate("percentile_cont", &[FRACTION], &[FLOAT], Type::Float8));
    calls.push(aggregate("mode", &[], &[NUMERIC], Type::Numeric));
    let varied = |mut call: Aggregate| {
        call.filter = (random.u8(..3) == 0).then(|| column(BOOL));
        call.distinct = !call.function.is_ordered_set() && seed % 3 == 1;
        call
    };
    Grouping { group, aggregates: calls.into_iter().skip(seed as usize % 7).step_by(7).map(varied).collect() }
}

fn grouped(input: &Plan, grouping: &Grouping, more: &[Type]) -> Plan {
    let results = grouping.aggregates.iter().map(|call| &call.ty);
    Plan::input(input.types[..grouping.group].iter().chain(results).chain(more).copied().collect())
}

#[test]
fn a_period_gives_its_groups_once_it_is_over() {
    for seed in 0..42 {
        let (mut maker, grouping) = (Maker::new(seed / 2), grouping(seed, 2));
        let input = Plan::input(types(maker.key));
        let output = grouped(&input, &grouping, &[]);
        let mut periods = Twins::new(&input, &output, || Periods::new(&output, &grouping, TIME));
        let (mut held, mut passed) = (Vec::new(), -5);
        for step in (0..30).rev() {
            let spread = maker.random.i64(1..5);
            let rows = Vec::from_iter((0..maker.step()).map(|at| maker.row(passed + at as i64 % spread, 0)));
            passed = if step == 0 { i64::MAX } else { passed + maker.random.i64(0..3) };
            held.extend(rows.iter().cloned());
            let over: Vec<_> = held.extract_if(.., |row| int(row, TIME) < passed).collect();
            let given = periods.step(&rows, passed);
            assert_same_rows(&given, &run_once(Aggregator::new(&output, &grouping, false), &input, &output, &over));
            assert!(given.iter().flatten().is_sorted_by_key(|row| int(row, TIME)));
            assert_eq!(periods.twins[0].due(0), held.iter().map(|row| int(row, TIME) + 1).min());
        }
        periods.assert_empty();
    }
}

#[test]
fn a_window_has_the_rows_that_came_before_it_was_given() {
    const SLIDE: i64 = 10;
    for seed in 0..42 {
        let (mut maker, grouping) = (Maker::new(seed / 2), grouping(seed, usize::from(seed % 5 > 0)));
        let input = Plan::input(types(maker.key));
        let (plain, output) = (grouped(&input, &grouping, &[]), grouped(&input, &grouping, &[Type::TimestampTz]));
        let mut hops = Twins::new(&input, &output, || Hops::new(&input, &output, &grouping, TIME, LATER, SLIDE));
        let (mut windows, mut passed) = (BTreeMap::<i64, Vec<Row>>::new(), -50);
        hops.step(&[], passed);
        for step in (0..30).rev() {
            let rows = Vec::from_iter((0..maker.step()).map(|_| {
                let ahead = if maker.random.u8(..30) == 0 { 1 << 40 } else { maker.random.i64(-3..4) };
                let (first, further) = ((passed / SLIDE + ahead) * SLIDE + 3, maker.random.i64(-1..4));
                maker.row(first, first + further * SLIDE)
            }));
            for row in &rows {
                let starts = (int(row, TIME)..=int(row, LATER)).step_by(SLIDE as usize);
                starts
                    .filter(|&start| start >= passed)
                    .for_each(|start| windows.entry(start).or_default().push(row.clone()));
            }
            passed = if step == 0 { i64::MAX } else { passed + maker.random.i64(0..20) };
            let mut expected = Made::new();
            for (start, rows) in windows.extract_if(..passed, |_, _| true) {
                let groups = run_once(Aggregator::new(&plain, &grouping, false), &input, &plain, &rows);
                expected.extend(groups.into_iter().map(|row| Ok(row?.values().chain([start.into()]).collect())));
            }
            let given = hops.step(&rows, passed);
            assert_same_rows(&given, &expected);
            assert!(given.iter().flatten().is_sorted_by_key(|row| int(row, output.types.len() - 1)));
            assert_eq!(hops.twins[0].due(0), windows.keys().next().map(|start| start + 1));
        }
        hops.assert_empty();
    }
}

#[test]
fn groups_keep_states_and_not_rows_and_give_their_memory_back() {
    let aggregates = vec![aggregate("sum", &[FLOAT], &[], Type::Float8), aggregate("max", &[INT], &[], Type::Int8)];
    let (mut maker, input) = (Maker::new(0), Plan::input(types(Type::Int8)));
    let grouping = Grouping { group: 1, aggregates };
    let output = grouped(&input, &grouping, &[Type::TimestampTz]);
    let mut hops = Twins::new(&input, &output, || Hops::new(&input, &output, &grouping, TIME, LATER, 1));
    hops.step(&Vec::from_iter((0..3000).map(|_| maker.row(0, 100))), 1);
    assert!(hops.saved().len() < 1000);

    let distinct = Aggregate { distinct: true, ..aggregate("count", &[LATER], &[], Type::Int8) };
    let grouping = Grouping { group: 2, aggregates: vec![distinct] };
    let output = grouped(&input, &grouping, &[]);
    let mut periods = Twins::new(&input, &output, || Periods::new(&output, &grouping, TIME));
    periods.step(&Vec::from_iter((0..3000).map(|at| maker.row(at.min(1500), at))), 0);
    assert!(periods.twins[0].size() > 100_000);
    periods.step(&[maker.row(2000, 0)], 2000);
    assert!(periods.twins[0].size() < 1000);
}

fn window_call(function: WindowFunction, arguments: &[usize], frame: &Frame) -> WindowCall {
    let ty = match &function {
        WindowFunction::Aggregate(call) => call.ty,
        _ => arguments.first().map_or(Type::Int8, |&at| column(at).ty),
    };
    WindowCall { function, arguments: arguments.iter().copied().map(column).collect(), frame: frame.clone(), ty }
}

/// `start` and `end` count from 0 among CURRENT ROW, an offset and UNBOUNDED.
fn frame(units: FrameUnits, start: usize, end: usize) -> Frame {
    let offsets = if units == FrameUnits::Range { SPANS } else { COUNTS };
    let bound = |side: usize, kind: usize| {
        [FrameBound::CurrentRow, FrameBound::Preceding(column(offsets[side])), FrameBound::Unbounded][kind].clone()
    };
    Frame { units, start: bound(0, start), end: bound(1, end), zone: Some(column(ZONE)), ..Frame::default() }
}

fn windowing(key: Type, order: &[usize], calls: Vec<WindowCall>) -> (Plan, Plan, Arc<Windowing>) {
    let output = Plan::input(types(key).into_iter().chain(calls.iter().map(|call| call.ty)).collect());
    let ascending = |columns: &[usize]| columns.iter().map(|&at| (at, Direction::default())).collect();
    let window = Windowing { partition: 1, order: ascending(order), ties: ascending(&[LATER]), calls, cutoff: None };
    (Plan::input(types(key)), output, Arc::new(window))
}

#[test]
fn window_functions_agree_with_a_plain_query() {
    use WindowFunction as F;
    let mut functions: Vec<(F, &[usize])> = vec![
        (F::RowNumber, &[]),
        (F::Rank, &[]),
        (F::DenseRank, &[]),
        (F::Lag, &[INT, COUNTS[0], COUNTS[1]]),
        (F::FirstValue, &[TEXT]),
        (F::LastValue, &[NUMERIC]),
        (F::NthValue, &[INT, COUNTS[1]]),
    ];
    functions.extend(framed_aggregates().into_iter().map(|call| (F::Aggregate(call), &[][..])));
    for seed in 0..200 {
        let (mut maker, mut random) = (Maker::new(seed), Rng::with_seed(!seed));
        let order = if seed % 5 == 0 { &[TIME, FRACTION][..] } else { &[TIME] };
        let call = |_| {
            let choices = if random.bool() { 7 } else { functions.len() };
            let (mut function, arguments) = functions[random.usize(..choices)].clone();
            if let F::Aggregate(call) = &mut function {
                call.filter = (random.u8(..4) == 0).then(|| column(BOOL));
            }
            let units = [FrameUnits::Rows, FrameUnits::Groups, FrameUnits::Range][random.usize(..4 - order.len())];
            window_call(function, arguments, &frame(units, random.usize(..3), random.usize(..2)))
        };
        let (input, output, window) = windowing(maker.key, order, (0..1 + seed % 7).map(call).collect());
        let mut over = Twins::new(&input, &output, || Over::new(&input, &output, &window, None));
        let (mut all, mut given, mut time) = (Vec::new(), Made::new(), -20);
        for _ in 0..20 {
            time += random.i64(1..4);
            let rows = Vec::from_iter((0..random.usize(..10)).map(|at| {
                time += random.i64(0..2);
                maker.row(time, (all.len() + at) as i64)
            }));
            given.extend(over.step(&rows, time));
            all.extend(rows);
        }
        assert_same_rows(&given, &run_once(Windower::new(&output, &window, false), &input, &output, &all));
        assert!(given.iter().flatten().is_sorted_by_key(|row| int(row, LATER)));
    }
}

fn count_over(frame: &Frame) -> WindowCall {
    window_call(WindowFunction::Aggregate(aggregate("count", &[TIME], &[], Type::Int8)), &[], frame)
}

fn last_results(given: Made) -> Vec<Result<i64, SqlState>> {
    given.into_iter().map(|row| row.map(|row| int(&row, ZONE + 1))).collect()
}

fn keyed(maker: &mut Maker, key: i64, time: i64, later: i64) -> Row {
    [key.into()].into_iter().chain(maker.row(time, later).values().skip(1)).collect()
}

#[test]
fn a_partition_is_forgotten_after_its_last_row() {
    let calls = vec![window_call(WindowFunction::RowNumber, &[], &Frame::default())];
    let (mut maker, (input, output, window)) = (Maker::new(0), windowing(Type::Int8, &[TIME], calls));
    let mut over = Twins::new(&input, &output, || Over::new(&input, &output, &window, Some(LATER)));
    let mut seen = HashMap::new();
    for time in 0..200 {
        let keys = Vec::from_iter((0..maker.step() as i64).map(|at| at + maker.random.i64(0..5)));
        let number = |&key: &i64| {
            let (rows, expiry) = seen.entry(key).or_insert((0, 0));
            (*rows, *expiry) = (*rows + 1, time + 3);
            Ok(*rows)
        };
        let expected = Vec::from_iter(keys.iter().map(number));
        let rows = Vec::from_iter(keys.iter().map(|&key| keyed(&mut maker, key, time, time + 3)));
        assert_eq!(last_results(over.step(&rows, time)), expected);
        seen.retain(|_, &mut (_, expiry)| expiry >= time);
    }
    over.step(&[], i64::MAX);
    over.assert_empty();
}

#[test]
fn an_unbounded_frame_holds_no_rows() {
    let unbounded = frame(FrameUnits::Range, 2, 0);
    let calls = vec![count_over(&unbounded), window_call(WindowFunction::FirstValue, &[INT], &unbounded)];
    let (mut maker, (input, output, window)) = (Maker::new(0), windowing(Type::Int8, &[TIME], calls));
    let mut over = Twins::new(&input, &output, || Over::new(&input, &output, &window, None));
    over.step(&Vec::from_iter((0..2000).map(|time| keyed(&mut maker, 0, time, 0))), 0);
    assert!(over.saved().len() < 100 && over.twins[0].size() < 1000);
}

#[test]
fn offsets_are_read_as_postgresql_reads_them() {
    let run = |call: WindowCall, count, span, times: &[i64]| {
        let mut maker = Maker { counts: [count; 2], spans: [span; 2], ..Maker::new(0) };
        let (input, output, window) = windowing(Type::Int8, &[TIME], vec![call]);
        let rows = Vec::from_iter(times.iter().map(|&time| keyed(&mut maker, 0, time, 0)));
        last_results(Twins::new(&input, &output, || Over::new(&input, &output, &window, None)).step(&rows, 0))
    };
    let [rows, range] = [FrameUnits::Rows, FrameUnits::Range].map(|units| count_over(&frame(units, 1, 0)));
    let days = |days| Interval { months: 0, days, micros: 0 };
    let invalid = [Err(SqlState::INVALID_PRECEDING_OR_FOLLOWING_SIZE)];
    assert_eq!(run(rows.clone(), -1, days(0), &[0]), invalid);
    assert_eq!(run(range.clone(), 0, days(-1), &[0]), invalid);
    assert_eq!(run(rows, i64::MAX, days(0), &[0, 1]), [Ok(1), Ok(2)]);
    let nth = window_call(WindowFunction::NthValue, &[INT, COUNTS[0]], &Frame::default());
    assert_eq!(run(nth, 0, days(0), &[0]), [Err(SqlState::INVALID_ARGUMENT_FOR_NTH_VALUE)]);
    let lag = window_call(WindowFunction::Lag, &[INT, COUNTS[0], INT], &Frame::default());
    assert_eq!(run(lag, -1, days(0), &[0]), [Err(SqlState::FEATURE_NOT_SUPPORTED)]);

    // In New York, the day before noon on 8 March 2026 has 23 hours.
    let noon = parse_text(Type::TimestampTz, "2026-03-08 16:00Z", &Zone::utc());
    let noon = noon.unwrap().as_int().unwrap();
    assert_eq!(run(range, 0, days(1), &[noon - DAY, noon - 23 * HOUR, noon]), [Ok(1), Ok(2), Ok(2)]);
}

/// If this fails, state that an earlier version saved can no longer be read.
#[test]
fn the_stored_form_stays_as_it_is() {
    let row = |time: i64| {
        let (number, span) = (Numeric { mantissa: -15, scale: 1 }, Value::Interval(Interval::from_micros(5)));
        let varied = [1.into(), time.into(), 9.into(), 0.into(), number.into(), 0.1.into(), true.into(), "a".into()];
        let fixed = [span.clone(), 0.75.into(), 2.into(), 1.into(), span.clone(), span, "UTC".into()];
        Row::from_iter(varied.into_iter().chain(fixed))
    };
    fn checksum<O: Operator>(input: &Plan, output: &Plan, rows: &[Row], make: impl Fn() -> O) -> u64 {
        let mut twins = Twins::new(input, output, make);
        twins.step(rows, 1);
        u64::from_le_bytes(*twins.saved().last_chunk().unwrap())
    }
    let (rows, sliding) = ([0, 1, 1].map(row), frame(FrameUnits::Range, 1, 0));
    let calls = framed_aggregates().into_iter().map(|call| window_call(WindowFunction::Aggregate(call), &[], &sliding));
    let (input, windowed, window) = windowing(Type::Int8, &[TIME], calls.collect());
    let aggregates =
        || (0..21).flat_map(|seed| grouping(seed, 0).aggregates).map(|call| Aggregate { filter: None, ..call });
    let [periodic, hopping] = [2, 1].map(|group| Grouping { group, aggregates: aggregates().collect() });
    let (closed, hopped) = (grouped(&input, &periodic, &[]), grouped(&input, &hopping, &[Type::TimestampTz]));
    let checksums = [
        checksum(&input, &closed, &rows, || Periods::new(&closed, &periodic, TIME)),
        checksum(&input, &hopped, &rows, || Hops::new(&input, &hopped, &hopping, TIME, LATER, 1)),
        checksum(&input, &windowed, &rows, || Over::new(&input, &windowed, &window, None)),
    ];
    assert_eq!(checksums, [1779542244726843183, 8105893209555498522, 2795995265023219370]);
}
