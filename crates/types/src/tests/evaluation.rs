//! Expressions over batches: guards, NULLs, lists, and that a row's outcome is its own.

use arrow_array::Int64Array;
use fastrand::Rng;

use crate::expr::{Comparison, Context, Op};
use crate::{Batch, Column, Expr, Layout, Result, SqlState, Type, Value, function};

const COMPARISONS: [Comparison; 6] =
    [Comparison::Eq, Comparison::Ne, Comparison::Lt, Comparison::Le, Comparison::Gt, Comparison::Ge];

fn int(value: impl Into<Value<'static>>) -> Expr {
    Expr::constant(Type::Int4, value.into())
}

fn x() -> Expr {
    Expr::column(Type::Int4, 0)
}

fn call(name: &str, args: Vec<Expr>) -> Expr {
    let resolved = function::resolve(name, &args.iter().map(|arg| Some(arg.ty)).collect::<Vec<_>>()).unwrap();
    Expr::new(resolved.result, Op::Call(resolved.function), args)
}

fn logic(op: Op, args: Vec<Expr>) -> Expr {
    Expr::new(Type::Bool, op, args)
}

fn batch(xs: &[Option<i32>]) -> Batch {
    Batch { columns: vec![Column::from_values(Layout::Int, xs.iter().map(|&x| x.into()))], rows: xs.len() }
}

fn results(expr: &Expr, batch: &Batch) -> Result<Vec<Value<'static>>> {
    let column = expr.evaluate(batch, &Context::default())?;
    assert_eq!(column.array().len(), batch.rows);
    Ok((0..batch.rows).map(|row| column.get(row).into_owned()).collect())
}

fn values<T: Into<Value<'static>>>(values: impl IntoIterator<Item = Option<T>>) -> Result<Vec<Value<'static>>> {
    Ok(values.into_iter().map(Value::from).collect())
}

#[test]
fn guards_keep_rows_from_what_would_fail() {
    let rows = batch(&[Some(0), Some(5), None, Some(20)]);
    let (is_zero, quotient) = (x().compare(Comparison::Eq, int(0)), call("/", vec![int(10), x()]));
    let is_two = quotient.clone().compare(Comparison::Eq, int(2));
    assert_eq!(results(&quotient, &rows).unwrap_err().code, SqlState::DIVISION_BY_ZERO);

    let case = Expr::new(Type::Int4, Op::Case, vec![is_zero.clone(), int(-1), quotient]);
    assert_eq!(results(&case, &rows), values([Some(-1), Some(2), None, Some(0)]));
    let or = logic(Op::Or, vec![is_zero.clone(), is_two.clone()]);
    assert_eq!(results(&or, &rows), values([Some(true), Some(true), None, Some(false)]));
    let and = logic(Op::And, vec![logic(Op::Not, vec![is_zero]), is_two]);
    assert_eq!(results(&and, &rows), values([Some(false), Some(true), None, Some(false)]));
    assert_eq!(and.select(&rows, &Context::default()), Ok(vec![1]));
    let coalesce = Expr::new(Type::Int4, Op::Coalesce, vec![x(), int(7), call("/", vec![int(1), int(0)])]);
    assert_eq!(results(&coalesce, &rows), values([0, 5, 7, 20].map(Some)));
}

#[test]
fn nothing_fails_for_no_rows_or_in_a_null_slot() {
    assert_eq!(results(&call("/", vec![int(1), int(0)]), &batch(&[])), Ok(Vec::new()));
    let garbage = Int64Array::new(vec![i64::MAX, 1].into(), Some(vec![false, true].into()));
    let rows = Batch { columns: vec![Column::Int(garbage)], rows: 2 };
    assert_eq!(results(&call("+", vec![x(), x()]), &rows), values([None, Some(2)]));
}

#[test]
fn any_follows_three_valued_logic() {
    let rows = batch(&[Some(1), Some(2), None].repeat(4));
    let check = |list: &[Option<i32>], expected: [Option<bool>; 3]| {
        let list = Expr::constant(Type::Int4.array(), Value::array(list.iter().map(|&each| each.into())));
        assert_eq!(results(&logic(Op::Any(Comparison::Eq), vec![x(), list]), &rows), values(expected.repeat(4)));
    };
    check(&[Some(3), Some(1)], [Some(true), Some(false), None]);
    check(&[Some(1), None], [Some(true), None, None]);
    check(&[], [Some(false); 3]);
}

#[test]
fn parameters_and_the_clock_come_from_the_context() {
    let context = Context { parameters: vec![41.into()], now: 9, ..Context::default() };
    assert_eq!(call("+", vec![Expr::parameter(Type::Int4, 0), int(1)]).evaluate_constant(&context), Ok(42.into()));
    assert_eq!(Expr::new(Type::TimestampTz, Op::Now, Vec::new()).evaluate_constant(&context), Ok(9.into()));
}

#[test]
fn a_volatile_function_runs_for_each_row() {
    let random = call("abs", vec![call("random", Vec::new())]);
    assert!(random.is_volatile() && !random.can_fail());
    let drawn = results(&random, &batch(&[None; 8])).unwrap();
    assert!(drawn.iter().any(|value| *value != drawn[0]));
}

#[test]
fn expressions_read_like_sql() {
    let sum = call("*", vec![call("+", vec![x(), Expr::parameter(Type::Int4, 0)]), call("abs", vec![int(2)])]);
    let either = logic(Op::Or, vec![logic(Op::IsNull, vec![x()]), sum.compare(Comparison::Ge, int(0))]);
    let text =
        Expr::new(Type::Text, Op::Cast, vec![x()]).compare(Comparison::Ne, Expr::constant(Type::Text, "it's".into()));
    assert_eq!(
        logic(Op::And, vec![either, text]).display(&|_| "qty".into()).to_string(),
        "(qty IS NULL OR ((qty + $1) * abs(2)) >= 0) AND qty::text <> 'it''s'"
    );
}

fn small(rng: &mut Rng) -> Option<i32> {
    (rng.u8(..5) > 0).then(|| rng.i32(-2..6))
}

fn random_int(rng: &mut Rng, depth: u8) -> Expr {
    let int_arg = |rng: &mut Rng| random_int(rng, depth - 1);
    match rng.u8(..if depth == 0 { 3 } else { 7 }) {
        0 => int(small(rng)),
        1 | 2 => x(),
        3 | 4 => call(rng.choice(["/", "-", "greatest"]).unwrap(), vec![int_arg(rng), int_arg(rng)]),
        5 => Expr::new(Type::Int4, Op::Coalesce, vec![int_arg(rng), int_arg(rng)]),
        _ => {
            let args = (0..5).map(|at| if matches!(at, 0 | 2) { random_bool(rng, depth - 1) } else { int_arg(rng) });
            Expr::new(Type::Int4, Op::Case, args.collect())
        }
    }
}

fn random_bool(rng: &mut Rng, depth: u8) -> Expr {
    let comparison = rng.choice(COMPARISONS).unwrap();
    match rng.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => random_int(rng, depth).compare(comparison, random_int(rng, depth)),
        1 => logic(Op::IsNotDistinct, vec![random_int(rng, depth), random_int(rng, depth)]),
        2 => logic(Op::IsNull, vec![random_int(rng, depth)]),
        3 => {
            let list = Expr::new(Type::Int4.array(), Op::Array, (0..rng.u8(..4)).map(|_| int(small(rng))).collect());
            logic(Op::Any(comparison), vec![random_int(rng, depth), list])
        }
        4 => logic(Op::Not, vec![random_bool(rng, depth - 1)]),
        _ => logic(rng.choice([Op::And, Op::Or]).unwrap(), (0..3).map(|_| random_bool(rng, depth - 1)).collect()),
    }
}

#[test]
fn a_batch_gives_what_its_rows_give_alone() {
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let expr = random_bool(rng, 3);
        let rows = batch(&(0..14).map(|_| small(rng)).collect::<Vec<_>>()).slice(3, rng.usize(2..11));
        let alone = || (0..rows.rows).map(|row| rows.slice(row, 1));

        let expected = alone().map(|row| results(&expr, &row)).collect::<Result<Vec<_>>>();
        assert_eq!(results(&expr, &rows), expected.map(|each| each.concat()), "seed {seed}");

        let passes = alone().map(|row| expr.select(&row, &Context::default())).collect::<Result<Vec<_>>>();
        let expected =
            passes.map(|passes| (0..).zip(passes).filter(|(_, own)| !own.is_empty()).map(|(row, _)| row).collect());
        assert_eq!(expr.select(&rows, &Context::default()), expected, "seed {seed}");
    }
}
