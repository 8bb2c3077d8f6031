//! What PostgreSQL has no answer to record for: limits, refusals, JSON and wide sums.

use arrow_buffer::i256;

use crate::expr::{Context, Op};
use crate::format::{parse_binary, parse_text, write_json};
use crate::{Expr, Modifier, Numeric, Result, SqlState, Type, Zone, function};

fn numeric(text: &str) -> Numeric {
    text.parse().unwrap()
}

fn shown(result: Result<Numeric>) -> String {
    result.map_or_else(|error| error.code.to_string(), |value| value.to_string())
}

#[test]
fn a_numeric_gives_up_fraction_digits_but_never_whole_ones() {
    let most = numeric(&"9".repeat(38));
    assert_eq!(most.checked_add(numeric("0.4")), Ok(most));
    assert_eq!(shown(most.checked_add(numeric("0.5"))), "22003");
    assert_eq!(shown(most.checked_mul(numeric("2"))), "22003");
    assert_eq!(shown(numeric("2e30").checked_div(numeric("3.0000000000"))), "666666666666666666666666666666.66666667");
    assert_eq!(shown(format!("0.{}", "9".repeat(50)).parse()), format!("1.{}", "0".repeat(37)));
    assert_eq!([shown("1e38".parse()), shown("1e-300".parse()), shown("1e999999999".parse())], ["22003"; 3]);
}

#[test]
fn a_sum_may_be_wider_than_its_result() {
    let total = |parts: &[(i256, u8)], count| Numeric::total(parts.iter().copied(), count);
    let sum = i256::from_string(&"8".repeat(41)).unwrap();
    assert_eq!(shown(total(&[(sum, 4)], None)), format!("{}.9", "8".repeat(37)));
    assert_eq!(shown(total(&[(sum, 0)], None)), "22003");
    assert_eq!(shown(total(&[(sum, 0)], Some(8000))), "1".repeat(38));
    assert_eq!(shown(total(&[(i256::from(900), 2), (i256::ONE, 0)], Some(3))), "3.3333333333333333");
    let far_apart = [(i256::ONE, 100), (i256::ONE, 0)];
    assert_eq!(shown(total(&far_apart, None)), format!("1.{}", "0".repeat(37)));
    assert_eq!(shown(total(&far_apart, Some(2))), format!("0.5{}", "0".repeat(37)));
}

#[test]
fn what_is_left_out_is_refused() {
    let code = |ty, text| parse_text(ty, text, &Zone::utc()).unwrap_err().code;
    let ints = Type::Int4.array();
    for (ty, text) in
        [(Type::Numeric, "NaN"), (Type::Date, "today"), (Type::Time, "now"), (ints, "{{1}}"), (ints, "[0:0]={1}")]
    {
        assert_eq!(code(ty, text), SqlState::FEATURE_NOT_SUPPORTED, "{text}");
    }
    assert_eq!(function::resolve("unistr", &[None]).unwrap_err().message, "function unistr(unknown) is not supported");
    assert_eq!(code(Type::Text, "a\0"), SqlState::CHARACTER_NOT_IN_REPERTOIRE);
    let invalid = parse_binary(Type::Text, b"a\xc3(").unwrap_err();
    assert_eq!(invalid.message, "invalid byte sequence for encoding \"UTF8\": 0xc3 0x28");
}

#[test]
fn a_huge_text_is_refused_before_it_is_made() {
    for name in ["repeat", "lpad"] {
        let function = function::resolve(name, &[None, None]).unwrap().function;
        let args = vec![Expr::constant(Type::Text, "ab".into()), Expr::constant(Type::Int4, i32::MAX.into())];
        let result = Expr::new(Type::Text, Op::Call(function), args).evaluate_constant(&Context::default());
        assert_eq!(result.unwrap_err().code, SqlState::PROGRAM_LIMIT_EXCEEDED);
    }
}

#[test]
fn a_deep_expression_fits_a_thread_stack() {
    let plus = function::resolve("+", &[Some(Type::Int4); 2]).unwrap().function;
    let one = || Expr::constant(Type::Int4, 1.into());
    let sum = (1..1000).fold(one(), |sum, _| Expr::new(Type::Int4, Op::Call(plus), vec![sum, one()]));
    assert_eq!(sum.evaluate_constant(&Context::default()), Ok(1000.into()));
}

#[test]
fn an_assignment_cuts_only_spaces() {
    let fit = |text: &'static str| Modifier::Length(2).fit(Type::Varchar, text.into(), false);
    assert_eq!(fit("éé  "), Ok("éé".into()));
    assert_eq!(fit("abc").unwrap_err().message, "value too long for type character varying(2)");
}

#[test]
fn modifiers_have_their_protocol_numbers() {
    assert_eq!(Modifier::Digits { precision: 12, scale: 2 }.to_typmod(Type::Numeric), 786_438);
    assert_eq!(Modifier::Length(5).to_typmod(Type::Varchar), 9);
    assert_eq!(Modifier::Precision(3).to_typmod(Type::Interval), 2_147_418_115);
}

#[test]
fn json_loses_nothing_in_javascript() {
    for (ty, text, expected) in [
        (Type::Int4, "7", "7"),
        (Type::Int8, "7", r#""7""#),
        (Type::Numeric, "1.50", r#""1.50""#),
        (Type::Float8.array(), "{1.5,-inf,NULL}", r#"[1.5,"-Infinity",null]"#),
        (Type::TimestampTz, "2026-01-02 03:04:05.6+01", r#""2026-01-02T02:04:05.6Z""#),
        (Type::Timestamp, "2026-01-02 03:04", r#""2026-01-02T03:04:00""#),
        (Type::Text, "a\"\t", r#""a\"\t""#),
    ] {
        let mut json = Vec::new();
        write_json(ty, &parse_text(ty, text, &Zone::utc()).unwrap(), &mut json);
        assert_eq!(String::from_utf8(json).unwrap(), expected);
    }
}
