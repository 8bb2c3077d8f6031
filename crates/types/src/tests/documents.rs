//! What PostgreSQL has no answer for about documents and arrays: stored forms, limits and long lists.

use crate::expr::{Comparison, Context, Op};
use crate::format::write_json;
use crate::json::{Builder, Document, Edit, Jsonb, Kind, validate};
use crate::{Expr, Row, SqlState, Type, Value, function, key};

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn the_stored_forms_of_jsonb_never_change() {
    let stored = Jsonb::parse(r#"{"bb": [true, null], "a": 1.50}"#).unwrap();
    assert_eq!(stored, b"a\x011.50\x02bb\x01\x04\x00\x01\x02\x02\x01\x15\x02\x07\x0a\x11\x04\x02\x16");
    assert_eq!(*Row::from_iter([Value::from(Jsonb::NULL)]), [8, 1, 0, 0, 0, 0]);
    let mut key = Vec::new();
    key::encode(&Jsonb(&stored).into(), &mut key);
    assert_eq!(key, b"\x02\x06\0\0\0\x04\x01a\0\x02\x80\0\0\x0115\0\x01bb\0\x05\0\0\0\x02\x04\0");
}

#[test]
fn every_field_of_an_object_of_any_size_is_found() {
    for count in [1, 30, 300, 10_000] {
        let fields: Vec<_> = (0..count).rev().map(|number| format!("\"{number}\": {number}")).collect();
        let stored = Jsonb::parse(&format!("{{{}}}", fields.join(","))).unwrap();
        for key in (0..count).map(|number| number.to_string()) {
            assert_eq!(Jsonb(&stored).get(key.as_bytes()).unwrap().text().unwrap(), key);
        }
        assert!(Jsonb(&stored).get(b"x").is_none());
    }
}

#[test]
fn documents_nest_only_so_deep() {
    let deepest = Jsonb::parse(&nested(255)).unwrap();
    assert_eq!(Jsonb(&deepest).to_text().unwrap().unwrap(), nested(255));
    let refusals = [
        validate(&nested(256)).unwrap_err(),
        Jsonb::parse(&"{\"a\":".repeat(1_000_000)).unwrap_err(),
        Builder::build(0, |out| out.container(Kind::Array, |out| out.push(Jsonb(&deepest)))).unwrap_err(),
        Jsonb(&deepest).edit(&vec![Some("1"); 100_000], Edit::Assign(Jsonb::NULL)).unwrap_err(),
    ];
    assert_eq!(refusals.map(|error| error.code), [SqlState::STATEMENT_TOO_COMPLEX; 4]);
}

#[test]
fn a_subscript_cannot_ask_for_a_huge_document() {
    let empty = Jsonb::parse("[]").unwrap();
    let error = Jsonb(&empty).edit(&[Some("2000000000")], Edit::Assign(Jsonb::NULL)).unwrap_err();
    assert_eq!(error.code, SqlState::PROGRAM_LIMIT_EXCEEDED);
}

#[test]
fn jsonpath_is_refused_by_name() {
    for name in ["@?", "@@", "jsonb_path_exists"] {
        let error = function::resolve(name, &[Some(Type::Jsonb), None]).unwrap_err();
        assert!(error.code == SqlState::FEATURE_NOT_SUPPORTED && error.message.contains(name), "{error}");
    }
}

#[test]
fn json_travels_as_itself_on_one_line() {
    let mut out = Vec::new();
    write_json(Type::Json.array(), &Value::array(["{\"a\":\r\n \"\\n\"}".into(), Value::Null]), &mut out);
    assert_eq!(out, br#"[{"a": "\n"},null]"#);
}

#[test]
fn long_lists_that_come_and_go_are_not_mistaken_for_each_other() {
    let args = vec![Expr::parameter(Type::Int8, 0), Expr::parameter(Type::Int8.array(), 1)];
    let test = Expr::new(Type::Bool, Op::Any(Comparison::Eq), args);
    let rng = &mut fastrand::Rng::with_seed(3);
    for _ in 0..2000 {
        let (x, missing) = (rng.i64(0..8), rng.i64(0..6));
        let list = Value::array((0..100).rev().filter(|&each| each != missing).map(Value::Int));
        let context = Context { parameters: vec![x.into(), list], ..Context::default() };
        assert_eq!(test.evaluate_constant(&context), Ok((x != missing).into()));
    }
}
