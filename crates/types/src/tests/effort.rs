//! When one call of a function asks its budget whether to go on.

use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering};

use crate::budget::{self, Budget};
use crate::expr::{Context, Op};
use crate::format::parse_text;
use crate::{Error, Expr, Result, SqlState, Type, Value, Zone, function};

/// Says yes so many times.
struct Patience(AtomicIsize);

impl Budget for Patience {
    fn resize(&self, from: usize, to: usize) -> Result<()> {
        let goes_on = to < from || self.0.fetch_sub(1, Ordering::Relaxed) > 0;
        if goes_on { Ok(()) } else { Err(Error::new(SqlState::QUERY_CANCELED, "out of patience")) }
    }
}

/// `ty` is that of the first argument.
fn call(patience: isize, name: &str, ty: Type, texts: &[&str]) -> Result<Value<'static>> {
    let types = Vec::from_iter((0..texts.len()).map(|at| (at == 0).then_some(ty)));
    let resolved = function::resolve(name, &types).unwrap();
    let constant = |(&ty, text): (&Type, &&str)| Expr::constant(ty, parse_text(ty, text, &Zone::utc()).unwrap());
    let args = resolved.args.iter().zip(texts).map(constant).collect();
    let expr = Expr::new(resolved.result, Op::Call(resolved.function), args);
    budget::within(Arc::new(Patience(patience.into())), || expr.evaluate_constant(&Context::default()))
}

#[test]
fn work_that_is_the_product_of_two_lengths_can_be_stopped() {
    let (text, set) = ("a".repeat(100_000), "b".repeat(10_000) + "a");
    let like = format!("%{}_b%", "a".repeat(1000));
    let list = |item: &str| [item; 2000].join(",");
    let (strings, keys) = (format!("[{}]", list("\"a\"")), format!("{{{}}}", list("b")));
    let (nested, parts) = (format!("[{},[1,2]]", list("[0]")), format!("[{}]", list("[1]")));
    let cases: [(&str, Type, &[&str]); 9] = [
        ("~~", Type::Text, &[&text, &like]),
        ("~", Type::Text, &[&text, "[bc](a{255}){20}"]),
        ("regexp_count", Type::Text, &[&text[..20_000], "a.*b|a"]),
        ("regexp_match", Type::Text, &[&text[..20_000], "(a|a.*b)*"]),
        ("translate", Type::Text, &[&text, &set, ""]),
        ("btrim", Type::Text, &[&text, &set]),
        ("btrim", Type::Bytea, &[&text, &set]),
        ("?|", Type::Jsonb, &[&strings, &keys]),
        ("@>", Type::Jsonb, &[&nested, &parts]),
    ];
    for (name, ty, texts) in cases {
        assert_eq!(call(2, name, ty, texts).err().map(|error| error.code), Some(SqlState::QUERY_CANCELED), "{name}");
    }
}

#[test]
fn a_value_that_grows_asks_once_for_each_megabyte() {
    let text = vec!["a".repeat(99); 35_000].join(",");
    let split = |patience| call(patience, "string_to_array", Type::Text, &[&text, ","]);
    assert_eq!(split(3).map(|array| array.variable_length()), Ok(3_500_000));
    assert_eq!(split(2).err().map(|error| error.code), Some(SqlState::QUERY_CANCELED));
}
