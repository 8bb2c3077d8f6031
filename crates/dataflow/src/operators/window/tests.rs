//! The operator against definitions that look at every row, and the work that it does for one change.

use std::cell::Cell;
use std::cmp::Ordering;

use fastrand::Rng;
use tidewatch_plan::{
    Aggregate, AggregateFunction, Exclusion, Frame, FrameBound, FrameUnits, WindowCall, WindowFunction,
};
use tidewatch_types::{Expr, Numeric, Row, SqlState, Type, Value, row};

use super::*;
use crate::operators::accumulators::tests::user_sum;
use crate::operators::testing::{Contents, Harness, contents, random_commit};

thread_local! {
    /// Counts each time that a row is looked at.
    pub static READS: Cell<usize> = const { Cell::new(0) };
}

/// The columns. The last two are the same in all rows, and serve as offsets and bounds.
const PARTITION: usize = 0;
const KEY: usize = 1;
const TIE: usize = 2;
const VALUE: usize = 3;
const COUNT: usize = 4;
const FIXED: [usize; 2] = [5, 6];

fn column(at: usize) -> Expr {
    Expr::column(Type::Int8, at)
}

fn get(row: &Row, expr: &Expr) -> Option<i64> {
    row::cell(row, expr.as_column().unwrap()).value().as_int()
}

fn harness(spec: &Arc<Windowing>, retracted: bool) -> Harness<Windower> {
    let output: Vec<_> = [Type::Int8; 7].into_iter().chain(spec.calls.iter().map(|call| call.ty)).collect();
    Harness::new(&output[..7], &output, |plan| Windower::new(plan, spec, retracted))
}

fn window(direction: Direction, calls: Vec<WindowCall>, cutoff: Option<(usize, usize)>) -> Arc<Windowing> {
    let (order, ties) = (vec![(KEY, direction)], vec![(TIE, Direction::default())]);
    Arc::new(Windowing { partition: PARTITION + 1, order, ties, calls, cutoff })
}

fn aggregate(function: AggregateFunction) -> WindowCall {
    let ty = match function {
        AggregateFunction::Avg => Type::Numeric,
        AggregateFunction::ArrayAgg => Type::Int8.array(),
        _ => Type::Int8,
    };
    WindowCall::plain(WindowFunction::Aggregate(Aggregate::plain(function, column(VALUE), ty)), ty)
}

fn call(function: WindowFunction, arguments: &[usize]) -> WindowCall {
    let is_share = matches!(function, WindowFunction::PercentRank | WindowFunction::CumeDist);
    let arguments = arguments.iter().copied().map(column).collect();
    WindowCall { arguments, ..WindowCall::plain(function, if is_share { Type::Float8 } else { Type::Int8 }) }
}

fn random_call(random: &mut Rng) -> WindowCall {
    use {AggregateFunction as A, WindowFunction as F};
    let count = if random.bool() { COUNT } else { FIXED[0] };
    let mut calls = vec![call(F::Ntile, &[FIXED[0]]), call(F::NthValue, &[VALUE, count])];
    calls
        .extend([F::RowNumber, F::Rank, F::DenseRank, F::PercentRank, F::CumeDist].map(|function| call(function, &[])));
    calls.extend([F::Lag, F::Lead].map(|function| call(function, &[VALUE, count, TIE])));
    calls.extend([F::FirstValue, F::LastValue].map(|function| call(function, &[VALUE])));
    calls.extend(
        [A::Count, A::Sum, A::Avg, A::Min, A::Max, A::ArrayAgg, user_sum(true), user_sum(false)].map(aggregate),
    );
    let bound = |random: &mut Rng| match random.u8(..5) {
        0 | 1 => FrameBound::Unbounded,
        2 => FrameBound::CurrentRow,
        3 => FrameBound::Preceding(column(FIXED[random.usize(..2)])),
        _ => FrameBound::Following(column(FIXED[random.usize(..2)])),
    };
    let exclusions = [Exclusion::CurrentRow, Exclusion::Group, Exclusion::Ties];
    let frame = Frame {
        units: [FrameUnits::Rows, FrameUnits::Range, FrameUnits::Groups][random.usize(..3)],
        start: bound(random),
        end: bound(random),
        exclusion: exclusions.get(random.usize(..7)).copied().unwrap_or(Exclusion::NoOthers),
        zone: None,
    };
    WindowCall { frame, ..random.choice(calls).unwrap() }
}

/// A sorted partition.
struct Model<'a> {
    rows: Vec<&'a Row>,
    /// Each row's key as it sorts, with NULL far beyond the rest, and its group of peers.
    keys: Vec<i64>,
    groups: Vec<i64>,
}

impl<'a> Model<'a> {
    fn new(mut rows: Vec<&'a Row>, Direction { descending, nulls_first }: Direction) -> Self {
        let null = if nulls_first { -1000 } else { 1000 };
        let key = |row: &Row| get(row, &column(KEY)).map_or(null, |key| if descending { -key } else { key });
        rows.sort_by_key(|row| (key(row), get(row, &column(TIE)), row.to_vec()));
        let keys: Vec<_> = rows.iter().map(|row| key(row)).collect();
        let groups = (0..keys.len()).map(|at| keys[..=at].chunk_by(|a, b| a == b).count() as i64).collect();
        Self { rows, keys, groups }
    }

    fn frame(&self, frame: &Frame, at: usize) -> Vec<&'a Row> {
        let place = |row: usize| match frame.units {
            FrameUnits::Rows => row as i64,
            FrameUnits::Range => self.keys[row],
            FrameUnits::Groups => self.groups[row],
        };
        let scale = i64::from(frame.units != FrameUnits::Range || self.keys[at].abs() != 1000);
        let compare = |row: usize, bound: &FrameBound| match bound {
            FrameBound::Unbounded => Ordering::Equal,
            FrameBound::CurrentRow => place(row).cmp(&place(at)),
            FrameBound::Preceding(by) => place(row).cmp(&(place(at) - scale * get(self.rows[at], by).unwrap())),
            FrameBound::Following(by) => place(row).cmp(&(place(at) + scale * get(self.rows[at], by).unwrap())),
        };
        let is_kept = |row: usize| match frame.exclusion {
            Exclusion::NoOthers => true,
            Exclusion::CurrentRow => row != at,
            Exclusion::Group => self.keys[row] != self.keys[at],
            Exclusion::Ties => self.keys[row] != self.keys[at] || row == at,
        };
        let within =
            |&row: &usize| compare(row, &frame.start).is_ge() && compare(row, &frame.end).is_le() && is_kept(row);
        (0..self.rows.len()).filter(within).map(|row| self.rows[row]).collect()
    }

    fn result(&self, call: &WindowCall, at: usize) -> Result<Value<'static>, SqlState> {
        use {AggregateFunction as A, WindowFunction as F};
        let (len, count) = (self.rows.len(), call.arguments.get(1).and_then(|count| get(self.rows[at], count)));
        let before = self.keys.iter().filter(|&&key| key < self.keys[at]).count();
        let through = self.keys.iter().filter(|&&key| key <= self.keys[at]).count();
        let framed: Vec<_> = self.frame(&call.frame, at).iter().map(|row| get(row, &column(VALUE))).collect();
        let values = || framed.iter().flatten().copied();
        let (sum, shifted) =
            (values().reduce(|a, b| a + b), |by: i64| match self.rows.get((at as i64 + by) as usize) {
                Some(row) => get(row, &column(VALUE)),
                None => get(self.rows[at], &column(TIE)),
            });
        Ok(match &call.function {
            F::RowNumber => (at as i64 + 1).into(),
            F::Rank => (before as i64 + 1).into(),
            F::DenseRank => self.groups[at].into(),
            F::PercentRank => (before as f64 / (len - 1).max(1) as f64).into(),
            F::CumeDist => (through as f64 / len as f64).into(),
            F::Ntile => {
                let buckets = get(self.rows[0], &call.arguments[0]).unwrap();
                let mut dealt: Vec<_> = (1..=buckets).cycle().take(len).collect();
                dealt.sort_unstable();
                dealt[at].into()
            }
            F::Lag => count.and_then(|count| shifted(-count)).into(),
            F::Lead => count.and_then(shifted).into(),
            F::SessionStart | F::SessionEnd => unreachable!("the planner rewrites sessions"),
            F::FirstValue => framed.first().copied().flatten().into(),
            F::LastValue => framed.last().copied().flatten().into(),
            F::NthValue if count.is_some_and(|n| n < 1) => return Err(SqlState::INVALID_ARGUMENT_FOR_NTH_VALUE),
            F::NthValue => count.and_then(|n| *framed.get(n as usize - 1)?).into(),
            F::Aggregate(aggregate) => match aggregate.function {
                A::Count => (values().count() as i64).into(),
                A::Avg => {
                    sum.map(|sum| Numeric::from(sum).checked_div((values().count() as i64).into()).unwrap()).into()
                }
                A::Min => values().min().into(),
                A::Max => values().max().into(),
                A::ArrayAgg if framed.is_empty() => Value::Null,
                A::ArrayAgg => Value::array(framed.iter().map(|&value| value.into())),
                _ => sum.into(),
            },
        })
    }
}

fn expected(spec: &Windowing, rows: &[Row]) -> Contents {
    let mut output = Vec::new();
    for partition in 0..2 {
        let own = rows.iter().filter(|row| get(row, &column(PARTITION)) == Some(partition));
        let model = Model::new(own.collect(), spec.order[0].1);
        for (at, row) in model.rows.iter().enumerate() {
            let results: Result<Vec<_>, _> = spec.calls.iter().map(|call| model.result(call, at)).collect();
            let is_cut =
                |(call, bound): (usize, _)| results.as_ref().unwrap()[call].as_int() > get(row, &column(bound));
            if !spec.cutoff.is_some_and(is_cut) {
                output.push(results.map(|results| row.values().chain(results).collect()));
            }
        }
    }
    contents(output)
}

#[test]
fn agrees_with_the_definitions_at_every_commit() {
    for seed in 0..250 {
        let random = &mut Rng::with_seed(seed);
        let mut calls: Vec<_> = (0..random.usize(1..4)).map(|_| random_call(random)).collect();
        let cutoff = calls[0].is_ranking().then_some((0, FIXED[0])).filter(|_| random.bool());
        calls.retain(|call| cutoff.is_none() || call.is_ranking());
        let spec = window(Direction { descending: random.bool(), nulls_first: random.bool() }, calls, cutoff);
        let (keys, fixed) = ([3, 12, 60][random.usize(..3)], [random.i64(1..6), random.i64(0..3)]);
        let draw = |random: &mut Rng| {
            let [partition, tie] = [i64::from(random.u8(..6) == 0), random.i64(0..4)].map(Some);
            let [key, value, count] = [0..keys, -1..3, -1..6].map(|all| (random.u8(..6) > 0).then(|| random.i64(all)));
            [partition, key, tie, value, count].into_iter().chain(fixed.map(Some)).map(Value::from).collect()
        };
        let mut rows: Vec<Row> = (0..random.usize(..30)).map(|_| draw(random)).collect();
        let (mut live, all) = (harness(&spec, true), [rows.iter().map(|row| (row.clone(), 1)).collect()]);
        assert_eq!(harness(&spec, false).step(&all), [expected(&spec, &rows)], "seed {seed}: {spec:?}");
        live.step(&all);
        for _ in 0..10 {
            let commit = |_| (random_commit(random, &mut rows, draw), expected(&spec, &rows));
            let (commits, outputs): (Vec<_>, Vec<_>) = (0..2).map(commit).unzip();
            assert!(live.step(&commits) == outputs, "seed {seed}: {spec:?}\nafter {commits:?}");
        }
        assert_eq!(live.step(&[rows.into_iter().map(|row| (row, -1)).collect()]), [Contents::new()]);
        assert!(live.operator.partitions.is_empty());
    }
}

#[test]
fn work_follows_the_rows_that_change() {
    use {AggregateFunction as A, FrameBound::*, WindowFunction as F};
    const ROWS: i64 = 10_000;
    let row = |key: i64, value: i64| [0, key, 0, value, 1, 3, 3].into_iter().map(Value::from).collect::<Row>();
    let (append, middle) = (vec![(row(2 * ROWS, 5), 1)], vec![(row(ROWS + 1, 5), 1)]);
    let first = vec![(row(-1, 0), 1)];
    let moved = vec![(row(ROWS, 0), -1), (row(ROWS + 5, 0), 1)];
    let framed = |call, start, end| WindowCall { frame: Frame { start, end, ..Frame::default() }, ..call };
    let offset = || column(FIXED[0]);
    let cases = [
        (call(F::RowNumber, &[]), None, vec![&append, &moved]),
        (call(F::DenseRank, &[]), None, vec![&append, &moved]),
        (call(F::CumeDist, &[]), None, vec![&moved]),
        (call(F::Rank, &[]), Some((0, FIXED[0])), vec![&first, &middle]),
        (call(F::Ntile, &[FIXED[0]]), None, vec![&append, &middle]),
        (call(F::Lag, &[VALUE, COUNT, TIE]), None, vec![&append, &middle, &moved]),
        (call(F::FirstValue, &[VALUE]), None, vec![&append, &middle]),
        (aggregate(A::Avg), None, vec![&append, &moved]),
        (aggregate(A::Max), None, vec![&append, &middle]),
        (aggregate(user_sum(false)), None, vec![&append]),
        (framed(aggregate(A::Sum), Preceding(offset()), Following(offset())), None, vec![&append, &middle]),
        (framed(aggregate(A::Max), Unbounded, Unbounded), None, vec![&append, &middle]),
        (framed(aggregate(A::Max), CurrentRow, Unbounded), None, vec![&append, &middle]),
    ];
    for (call, cutoff, commits) in cases {
        let mut live = harness(&window(Direction::default(), vec![call.clone()], cutoff), true);
        // The tree's summaries are made when they are first needed, which this removal sees to.
        let removal = vec![(row(2 * ROWS - 2, 9), -1)];
        live.changes(&[(0..ROWS).map(|at| (row(2 * at, at % 10), 1)).collect(), removal]);
        for commit in commits {
            READS.set(0);
            live.changes(std::slice::from_ref(commit));
            assert!(READS.get() < 1000, "{} reads for {commit:?} in {call:?}", READS.get());
        }
    }
}

#[test]
fn long_results_count_toward_the_size() {
    let row = |key: i64| [0, key, 0, 1, 1, 3, 3].into_iter().map(Value::from).collect::<Row>();
    let mut live = harness(&window(Direction::default(), vec![aggregate(AggregateFunction::ArrayAgg)], None), true);
    live.changes(&[(0..1000).map(|key| (row(key), 1)).collect()]);
    assert!(live.operator.size() > 1_000_000);
    live.changes(&[(1..1000).map(|key| (row(key), -1)).collect()]);
    assert!(live.operator.size() < 1000);
}
