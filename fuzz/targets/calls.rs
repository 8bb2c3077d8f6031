//! A call of a function or an operator, such as `to_char ; numeric '1.5' ; text '9D9'`. This reaches the parsers of
//! regular expressions, pictures, `LIKE`, `format`, encodings, units and zones, and all that takes JSON apart.

#![cfg_attr(fuzzing, no_main)]

use tidewatch_fuzz::{ZONE, check_forms, text};
use tidewatch_types::expr::{Context, Op};
use tidewatch_types::format::parse_text;
use tidewatch_types::{Expr, Type, Value, function};

/// A number among their arguments asks for a result of that size.
const LARGE: [&str; 4] = ["array_fill", "lpad", "repeat", "rpad"];
/// So does a width of `format`.
const LONGEST_WIDTH: usize = 5;

tidewatch_fuzz::target!(check);
tidewatch_fuzz::splice_phrases!();

fn check(input: &[u8]) -> Option<()> {
    let call = text(input)?;
    let (name, literals) = call.split_once(" ; ")?;
    let has_long_number = || call.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > LONGEST_WIDTH);
    if LARGE.contains(&name) || name == "format" && has_long_number() {
        return None;
    }
    let literals = literals.split(" ; ").map(|literal| literal.split_once(' ')).collect::<Option<Vec<_>>>()?;
    let types = Vec::from_iter(literals.iter().map(|(ty, _)| Type::from_catalog_name(ty)));
    let resolved = function::resolve(name, &types).ok()?;
    let argument = |(&(_, text), &ty): (&(&str, &str), &Type)| match text {
        "NULL" => Some(Expr::constant(ty, Value::Null)),
        _ => Some(Expr::constant(ty, parse_text(ty, text.trim_matches('\''), &ZONE).ok()?)),
    };
    let mut arguments = literals.iter().zip(&resolved.args).map(argument).collect::<Option<Vec<_>>>()?;
    arguments.extend(resolved.function.zoned.then(|| Expr::constant(Type::Text, ZONE.name().into())));

    let call = Expr::new(resolved.result, Op::Call(resolved.function), arguments);
    if call.asks_server() || call.is_volatile() {
        return None;
    }
    match call.evaluate_constant(&Context::default()) {
        Ok(value) => check_forms(call.ty, &value),
        // The planner moves what cannot fail to where an error would belong to no row of the result.
        Err(error) => assert!(call.can_fail(), "{error}"),
    }
    Some(())
}
