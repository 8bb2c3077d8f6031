//! What holds for every value of every type, tried on seeded random ones.

use fastrand::Rng;

use crate::format::{byte_to_text, parse_binary, parse_text, to_text, write_binary, write_json};
use crate::key::{self, Direction};
use crate::time::DAY;
use crate::{BatchBuilder, Interval, Key, Numeric, Row, Type, Value, Zone};

const SEED: u64 = 7;
const ROUNDS: usize = 300;

fn types() -> impl Iterator<Item = Type> {
    (0..4000).filter_map(Type::from_oid).filter(|ty| !ty.is_catalog_only())
}

/// Of any size, so that both neighbours and extremes come up.
fn integer(rng: &mut Rng) -> i64 {
    rng.i64(..) >> rng.u32(0..64)
}

fn numeric(rng: &mut Rng) -> Numeric {
    let mantissa = (rng.i128(..) >> rng.u32(2..128)) / 100 * 10_i128.pow(rng.u32(0..3));
    Numeric { mantissa, scale: if rng.bool() { rng.u8(0..4) } else { rng.u8(..) } }
}

/// Of few parts, so that many are alike up to some point.
fn document(depth: u8, rng: &mut Rng) -> String {
    let scalars = ["null", "true", "false", "0", "1", "1.00", "-1.5", "-10", "1e40", r#""""#, r#""a""#, r#""a\né""#];
    let (kind, count) = (rng.u8(..3), rng.u8(..3));
    let mut members = |keys: &[&str]| {
        (0..count)
            .map(|_| rng.choice(keys).unwrap().to_string() + &document(depth - 1, rng))
            .collect::<Vec<_>>()
            .join(",")
    };
    match kind {
        0 if depth > 0 => format!("[{}]", members(&[""])),
        1 if depth > 0 => format!("{{{}}}", members(&[r#""a":"#, r#""b":"#, r#""aa":"#])),
        _ => rng.choice(scalars).unwrap().into(),
    }
}

fn value(ty: Type, rng: &mut Rng) -> Value<'static> {
    let special = [0.0, -0.0, 1.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    let pieces = ["a", "b", " ", "\"", "\\", ",", "{", "é", "\n", "\u{1}", "NULL", &"long".repeat(50)];
    match ty {
        _ if rng.u8(..12) == 0 => Value::Null,
        Type::Float4 | Type::Float8 if rng.bool() => Value::Float(rng.choice(special).unwrap()),
        Type::Date | Type::Timestamp | Type::TimestampTz if rng.u8(..8) == 0 => Value::Int(i64::MAX ^ rng.i64(-1..=0)),
        Type::Bool => Value::Bool(rng.bool()),
        Type::Int2 => Value::Int((integer(rng) as i16).into()),
        Type::Int4 => Value::Int((integer(rng) as i32).into()),
        Type::Int8 => Value::Int(integer(rng)),
        Type::Float4 => Value::Float(f32::from_bits(rng.u32(..)).into()),
        Type::Float8 => Value::Float(f64::from_bits(rng.u64(..))),
        Type::Numeric => numeric(rng).into(),
        Type::Text | Type::Varchar | Type::Char => {
            (0..rng.u8(..4)).map(|_| rng.choice(pieces).unwrap()).collect::<String>().into()
        }
        Type::Date => Value::Int((integer(rng) >> 32).clamp(-2_451_545, 2_145_031_948)),
        Type::Time => Value::Int(rng.i64(0..=DAY)),
        Type::Timestamp | Type::TimestampTz => Value::Int(integer(rng).clamp(-2_451_545 * DAY, 106_751_983 * DAY - 1)),
        Type::Interval => {
            Value::Interval(Interval { months: integer(rng) as i32, days: integer(rng) as i32, micros: integer(rng) })
        }
        Type::Bytea => Value::Bytes((0..rng.u8(..4)).map(|_| rng.choice([0, 1, b'\\', 255]).unwrap()).collect()),
        Type::Uuid => Value::Bytes(rng.u128(..).to_be_bytes().to_vec().into()),
        Type::Oid => Value::Int((integer(rng) as u32).into()),
        Type::Name => rng.choice(&pieces[..10]).unwrap().to_string().into(),
        Type::Byte => byte_to_text(rng.u8(..)).into(),
        Type::Json | Type::Jsonb => parse_text(ty, &document(3, rng), &Zone::utc()).unwrap().into_owned(),
        Type::Reg(_) | Type::Int2Vector | Type::OidVector | Type::Record => unreachable!("no table holds {ty}"),
        Type::Array(element) => Value::array((0..rng.u8(..3)).map(|_| value(*element, rng))),
    }
}

fn for_each_pair(mut check: impl FnMut(Type, &Value<'_>, &Value<'_>)) {
    let mut rng = Rng::with_seed(SEED);
    for ty in types() {
        (0..ROUNDS).for_each(|_| check(ty, &value(ty, &mut rng), &value(ty, &mut rng)));
    }
}

fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    write(&mut out);
    out
}

/// As rows, in which NaN equals itself and `1.0` differs from `1.00`.
#[track_caller]
fn assert_same(a: &Value<'_>, b: &Value<'_>) {
    assert_eq!(Row::from_iter([a.borrowed()]), Row::from_iter([b.borrowed()]));
}

#[test]
fn keys_order_as_values_do() {
    for_each_pair(|_, a, b| {
        let (order, keys) = (a.compare(b), [a, b].map(|value| written(|out| key::encode(value, out))));
        assert_eq!(Key::new(&keys[0]).cmp(&Key::new(&keys[1])), order, "{a:?} and {b:?}");
        assert!(order.is_eq() || !keys[0].starts_with(&keys[1]), "{a:?} and {b:?}");

        let descending = Direction { descending: true, nulls_first: true };
        let keys = [a, b].map(|value| written(|out| key::encode_directed(value, descending, out)));
        assert_eq!(keys[0].cmp(&keys[1]), order.reverse(), "{a:?} and {b:?}");
    });
}

#[test]
fn rows_and_batches_give_back_their_values() {
    for_each_pair(|ty, a, b| {
        let row = Row::from_iter([a.borrowed(), b.borrowed()]);
        assert_eq!(format!("{row:?}"), format!("{:?}", [a, b]));
        let mut batch = BatchBuilder::new([ty, ty], 2);
        batch.push_packed(&row);
        batch.push_values(row.values());
        let batch = batch.finish();
        assert_eq!([batch.row(0), batch.row(1)], [row.clone(), row]);
    });
}

#[test]
fn every_form_reads_back() {
    let zones = ["UTC", "America/New_York", "Asia/Kathmandu"].map(|name| Zone::named(name).unwrap());
    for_each_pair(|ty, value, _| {
        if value.is_null() {
            return;
        }
        for zone in &zones {
            assert_same(&parse_text(ty, &to_text(ty, value, zone), &zones[1]).unwrap(), value);
        }
        assert_same(&parse_binary(ty, &written(|out| write_binary(ty, value, out))).unwrap(), value);

        let json = String::from_utf8(written(|out| write_json(ty, value, out))).unwrap();
        match serde_json::from_str(&json).unwrap() {
            _ if matches!(ty, Type::Json | Type::Jsonb) => assert_eq!(json, to_text(ty, value, &zones[0])),
            serde_json::Value::Array(_) => assert_eq!(ty, ty.array()),
            serde_json::Value::String(text) => assert_same(&parse_text(ty, &text, &zones[1]).unwrap(), value),
            _ => assert_same(&parse_text(ty, &json, &zones[1]).unwrap(), value),
        }
    });
}

#[test]
fn damaged_input_is_read_or_refused() {
    let mut rng = Rng::with_seed(SEED);
    for_each_pair(|ty, value, _| {
        let mut damage = |mut bytes: Vec<u8>, with: &[u8]| {
            for _ in 0..rng.u8(1..4) {
                let at = rng.usize(..=bytes.len());
                bytes.splice(at..rng.usize(at..=bytes.len().min(at + 2)), rng.choice(with).copied());
            }
            bytes
        };
        let text = damage(to_text(ty, value, &Zone::utc()).into(), b"0999-+:. /eTP\\\"{},\0\xff");
        let binary = damage(written(|out| write_binary(ty, value, out)), &[0, 1, 0x7f, 0x80, 0xff]);
        let text = String::from_utf8_lossy(&text);
        for read in [parse_text(ty, &text, &Zone::utc()), parse_binary(ty, &binary)].into_iter().flatten() {
            assert_same(&parse_text(ty, &to_text(ty, &read, &Zone::utc()), &Zone::utc()).unwrap(), &read);
        }
    });
}

#[test]
fn decimals_keep_their_order_as_floats() {
    let mut rng = Rng::with_seed(SEED);
    for _ in 0..10 * ROUNDS {
        let a = numeric(&mut rng);
        assert_eq!(a.to_f64(), a.round(rng.i32(a.scale.into()..300)).unwrap().to_f64(), "{a}");
        assert!(a.to_f64() <= Numeric { mantissa: a.mantissa + 1, ..a }.to_f64(), "{a}");
    }
}
