//! A group's live result against one computed afresh, and against plain definitions where the two share their logic.

use std::sync::Arc;

use fastrand::Rng;
use tidewatch_plan::{Fold, Grouping, SortKey, UserAggregate};
use tidewatch_types::expr::Op;
use tidewatch_types::{Expr, Numeric, Row, SqlState, Type, function};

use super::*;
use crate::operators::aggregate::Aggregator;
use crate::operators::testing::{Contents, Harness, contents, random_commit};

/// The group, three values, a filter and a fraction.
const TYPES: [Type; 6] = [Type::Int8, Type::Int8, Type::Numeric, Type::Float8, Type::Bool, Type::Float8];

fn column(at: usize) -> Expr {
    Expr::column(TYPES[at], at)
}

fn operator(name: &str) -> Expr {
    let function = function::resolve(name, &[Some(Type::Int8); 2]).unwrap().function;
    Expr::new(Type::Int8, Op::Call(function), vec![column(0), column(1)])
}

pub fn user(step: &str, inverse: Option<&str>) -> AggregateFunction {
    let initial = Row::from_iter([Value::Null]);
    let plain = Fold { initial, step: operator(step), inverse: None, strict: true, finish: None };
    let moving = inverse.map(|inverse| Fold { inverse: Some(operator(inverse)), ..plain.clone() });
    AggregateFunction::User(Arc::new(UserAggregate { name: "mine".into(), plain, moving }))
}

pub fn user_sum(has_inverse: bool) -> AggregateFunction {
    user("+", has_inverse.then_some("-"))
}

fn harness(call: &Aggregate, retracted: bool) -> Harness<Aggregator> {
    let spec = Grouping { group: 1, aggregates: vec![call.clone()] };
    Harness::new(&TYPES, &[Type::Int8, call.ty], |plan| Aggregator::new(plan, &spec, retracted))
}

fn call(name: &str, arguments: &[usize], order: &[usize], ty: Type) -> Aggregate {
    let key = |&at: &usize| SortKey { expr: column(at), direction: Direction::default() };
    let (arguments, order) = (arguments.iter().copied().map(column).collect(), order.iter().map(key).collect());
    Aggregate { function: AggregateFunction::named(name).unwrap(), arguments, filter: None, distinct: false, order, ty }
}

fn draw(random: &mut Rng) -> Row {
    let scale = random.u8(..3);
    let number = Numeric { mantissa: random.i128(-3..4) * 10_i128.pow(scale.into()), scale };
    let float = if random.u8(..40) == 0 { random.choice([1e150, f64::NAN, -0.0]).unwrap() } else { random.f64() };
    let values = [Value::Int(random.i64(0..9)), number.into(), float.into(), random.bool().into()];
    let group = Value::Int(random.i64(0..2));
    let values = values.map(|value| if random.u8(..6) == 0 { Value::Null } else { value });
    [group].into_iter().chain(values).chain([Value::Float(0.75)]).collect()
}

/// Checks the live result after each of some random commits.
fn check(call: &Aggregate, expected: impl Fn(&[Row]) -> Contents) {
    let (random, mut live, mut rows) = (&mut Rng::with_seed(7), harness(call, true), Vec::new());
    for _ in 0..40 {
        let commit = |_| (random_commit(random, &mut rows, draw), expected(&rows));
        let (commits, outputs): (Vec<_>, Vec<_>) = (0..3).map(commit).unzip();
        assert_eq!(live.step(&commits), outputs, "{call:?}");
    }
    assert_eq!(live.step(&[rows.into_iter().map(|row| (row, -1)).collect()]), [Contents::new()]);
}

#[test]
fn a_result_depends_only_on_the_rows_held() {
    let mut calls = vec![
        call("count", &[2], &[], Type::Int8),
        call("bit_xor", &[1], &[], Type::Int8),
        call("bool_and", &[4], &[], Type::Bool),
        call("stddev", &[1], &[], Type::Numeric),
        call("corr", &[3, 3], &[], Type::Float8),
        call("array_agg", &[2], &[2], Type::Numeric.array()),
        call("percentile_cont", &[5], &[3], Type::Float8),
        call("percentile_disc", &[5], &[2], Type::Numeric),
        call("mode", &[], &[2], Type::Numeric),
    ];
    for name in ["sum", "avg", "min", "max", "var_pop"] {
        calls.extend([2, 3].map(|at| call(name, &[at], &[], TYPES[at])));
    }
    for plain in calls {
        let varied = Aggregate { distinct: !plain.function.is_ordered_set(), filter: Some(column(4)), ..plain.clone() };
        for call in [plain, varied] {
            check(&call, |rows| {
                harness(&call, false).step(&[rows.iter().map(|row| (row.clone(), 1)).collect()]).remove(0)
            });
        }
    }
}

#[test]
fn results_follow_their_definitions() {
    type Definition = fn(&[i64]) -> std::result::Result<Option<i64>, SqlState>;
    let defined = |function| Aggregate { function, ..call("sum", &[1], &[1], Type::Int8) };
    let commonest: Definition =
        |sorted| Ok(sorted.chunk_by(|a, b| a == b).rev().max_by_key(|run| run.len()).map(|run| run[0]));
    let cases: [(Aggregate, Definition); 6] = [
        (call("mode", &[], &[1], Type::Int8), commonest),
        (call("percentile_disc", &[5], &[1], Type::Int8), |sorted| {
            Ok((1..).zip(sorted).find(|(rank, _)| rank * 4 >= sorted.len() * 3).map(|(_, &value)| value))
        }),
        (Aggregate { distinct: true, ..call("count", &[1], &[], Type::Int8) }, |sorted| {
            Ok(Some(sorted.chunk_by(|a, b| a == b).count() as i64))
        }),
        (defined(user_sum(true)), |sorted| Ok(sorted.iter().copied().reduce(|a, b| a + b))),
        (defined(user("-", None)), |sorted| Ok(sorted.iter().copied().reduce(|a, b| a - b))),
        (defined(user("/", None)), |sorted| match sorted {
            [_, 0, ..] => Err(SqlState::DIVISION_BY_ZERO),
            _ => Ok(sorted.iter().copied().reduce(|a, b| a / b)),
        }),
    ];
    for (call, define) in cases {
        check(&call, |rows| {
            contents((0..2).map(Value::Int).filter_map(|group| {
                let own: Vec<_> = rows.iter().filter(|row| row::cell(row, 0).value() == group).collect();
                let mut values: Vec<_> = own.iter().filter_map(|row| row::cell(row, 1).value().as_int()).collect();
                values.sort_unstable();
                (!own.is_empty()).then(|| define(&values).map(|result| Row::from_iter([group, result.into()])))
            }))
        });
    }
}
