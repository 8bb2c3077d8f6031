//! Replays `answers.txt`, a record of what PostgreSQL 15 answered. Its first lines say how a case is written.

use crate::cast::{self, comparison_type};
use crate::expr::{Comparison, Context, Op};
use crate::format::{parse_text, to_text, write_binary};
use crate::{Batch, Column, Error, Expr, Modifier, Result, SqlState, Type, Value, Zone, function};

#[test]
fn answers_are_those_of_postgresql() {
    replay(include_str!("answers.txt"));
    replay(include_str!("documents.txt"));
}

fn replay(record: &str) {
    let mut zone = Zone::utc();
    let mut wrong = Vec::new();
    for line in record.lines().filter(|line| !line.is_empty() && !line.starts_with("--")) {
        let (case, expected) = line.split_once(" => ").unwrap();
        let answer = match case.strip_prefix("zone ") {
            Some(name) => {
                Zone::named(name).map(|named| std::mem::replace(&mut zone, named)).map(|_| zone.name().into())
            }
            None => answer(case, &zone),
        };
        let answer = answer.unwrap_or_else(|error| format!("{} {}", error.code, error.message));
        if answer != expected {
            wrong.push(format!("{line}\n    but got {answer}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// A type, or `None` for unknown, and a value's text, or `None` for NULL.
type Literal<'a> = (Option<Type>, Option<&'a str>);

fn answer(case: &str, zone: &Zone) -> Result<String> {
    let (action, literals) = case.split_once(" ; ").unwrap();
    let literals: Vec<_> = literals.split(" ; ").map(literal).collect();
    let types: Vec<_> = literals.iter().map(|literal| literal.0).collect();
    let args = |types: &[Type]| -> Result<Vec<_>> {
        literals.iter().zip(types).map(|(&literal, &ty)| constant(literal, ty, zone)).collect()
    };
    let expr = match action.split(' ').collect::<Vec<_>>()[..] {
        ["binary"] => return binary(&constant(literals[0], types[0].unwrap(), zone)?),
        ["cast", to] => constant(literals[0], type_named(to), zone)?,
        ["cast", to, modifier] => {
            let ty = type_named(to);
            Expr::new(ty, Op::Fit { modifier: modifier_of(ty, modifier), explicit: true }, args(&[ty])?)
        }
        [operator @ ("=" | "<")] => {
            let ty =
                comparison_type(types[0], types[1]).ok_or(Error::new(SqlState::UNDEFINED_FUNCTION, "no operator"))?;
            Expr::new(
                Type::Bool,
                Op::Compare(if operator == "=" { Comparison::Eq } else { Comparison::Lt }),
                args(&[ty; 2])?,
            )
        }
        _ => {
            let resolved = function::resolve(action, &types)?;
            let zone = resolved.function.zoned.then(|| zone_name(zone));
            Expr::new(
                resolved.result,
                Op::Call(resolved.function),
                args(&resolved.args)?.into_iter().chain(zone).collect(),
            )
        }
    };
    let value = evaluate_both_ways(&expr)?;
    let text = if value.is_null() { "NULL".into() } else { format!("'{}'", to_text(expr.ty, &value, zone)) };
    Ok(format!("{} {text}", expr.ty.catalog_name()))
}

fn literal(text: &str) -> Literal<'_> {
    let (ty, value) = text.split_once(' ').unwrap();
    ((ty != "unknown").then(|| type_named(ty)), (value != "NULL").then(|| &value[1..value.len() - 1]))
}

fn type_named(name: &str) -> Type {
    Type::from_catalog_name(name).unwrap()
}

fn modifier_of(ty: Type, text: &str) -> Modifier {
    match (text.split_once(','), ty.element()) {
        (Some((precision, scale)), _) => {
            Modifier::Digits { precision: precision.parse().unwrap(), scale: scale.parse().unwrap() }
        }
        (None, Type::Varchar | Type::Char) => Modifier::Length(text.parse().unwrap()),
        (None, _) => Modifier::Precision(text.parse().unwrap()),
    }
}

fn zone_name(zone: &Zone) -> Expr {
    Expr::constant(Type::Text, zone.name().into())
}

fn constant((ty, text): Literal<'_>, to: Type, zone: &Zone) -> Result<Expr> {
    let from = ty.unwrap_or(to);
    cast::context(from, to)
        .ok_or_else(|| Error::new(SqlState::CANNOT_COERCE, format!("cannot cast type {from} to {to}")))?;
    let constant = Expr::constant(from, text.map_or(Ok(Value::Null), |text| parse_text(from, text, zone))?);
    let zone = cast::needs_zone(from, to).then(|| zone_name(zone));
    Ok(Expr::new(to, Op::Cast, [constant].into_iter().chain(zone).collect()))
}

fn binary(expr: &Expr) -> Result<String> {
    let mut bytes = Vec::new();
    write_binary(expr.ty, &expr.evaluate_constant(&Context::default())?, &mut bytes);
    Ok(to_text(Type::Bytea, &Value::Bytes(bytes.into()), &Zone::utc()))
}

/// Evaluates on constants, and checks that the same comes of having them in columns, after a row of NULLs.
fn evaluate_both_ways(expr: &Expr) -> Result<Value<'static>> {
    let mut batch = Batch { columns: Vec::new(), rows: 2 };
    let mut on_columns = expr.clone();
    on_columns.rewrite(&mut |expr| {
        if let Some(value) = expr.as_constant() {
            batch.columns.push(Column::from_values(expr.ty.layout(), [Value::Null, value]));
            *expr = Expr::column(expr.ty, batch.columns.len() - 1);
        }
    });
    let scalar = expr.evaluate_constant(&Context::default());
    let vector = on_columns.evaluate(&batch, &Context::default()).map(|column| column.get(1).into_owned());
    assert_eq!(format!("{scalar:?}"), format!("{vector:?}"), "{expr:?}");
    assert!(scalar.is_ok() || expr.can_fail(), "{expr:?} failed");
    scalar
}
