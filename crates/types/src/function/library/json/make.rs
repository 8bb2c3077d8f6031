//! Makes documents of SQL values. Each function that makes `json` has a spacing of its own, as in PostgreSQL.

use std::borrow::Cow;
use std::iter;

use crate::format::write_json_string;
use crate::function::arguments::{Any, AnyElement, Bool, Rest, SessionZone, Text, Typed, Variadic};
use crate::function::containers::{AnyArray, ArrayOf, Elements, Json, Jsonb};
use crate::function::define;
use crate::function::results::check_growth;
use crate::json::{Builder, Kind, into_text, invalid, key_text, write_value};
use crate::{Error, Function, Result, SqlState, Zone};

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        "to_json"(x: AnyElement, zone: SessionZone) -> Result<Json> = write(["", "", "", ""], listed([x]), &zone);
        "to_jsonb"(x: AnyElement, zone: SessionZone) -> Result<Jsonb> =
            Builder::build(x.value.variable_length(), |out| out.value(x.ty, &x.value, &zone)).map(Cow::from);
        "array_to_json"(array: AnyArray, zone: SessionZone) -> Result<Json> = array_to_json(array, false, &zone);
        "array_to_json"(array: AnyArray, on_lines: Bool, zone: SessionZone) -> Result<Json> =
            array_to_json(array, on_lines, &zone);

        "json_build_array"() -> Json = "[]".into();
        "json_build_object"() -> Json = "{}".into();
        "jsonb_build_array"() -> Result<Jsonb> = Jsonb::parse("[]").map(Cow::from);
        "jsonb_build_object"() -> Result<Jsonb> = Jsonb::parse("{}").map(Cow::from);
        "json_build_array"(values: Variadic<Any>, zone: SessionZone) -> Result<Json> =
            write(["[", "", ", ", "]"], listed(values), &zone);
        "jsonb_build_array"(values: Variadic<Any>, zone: SessionZone) -> Result<Jsonb> =
            build(Kind::Array, listed(values), &zone);
        "json_build_object"(args: Variadic<Any>, zone: SessionZone) -> Result<Json> =
            write(OBJECT, paired(args, "json", &zone)?, &zone);
        "jsonb_build_object"(args: Variadic<Any>, zone: SessionZone) -> Result<Jsonb> =
            build(Kind::Object, paired(args, "jsonb", &zone)?, &zone);

        "json_object"(texts: ArrayOf<Text>) -> Result<Json> = write(OBJECT, alternating(texts)?, UTC);
        "jsonb_object"(texts: ArrayOf<Text>) -> Result<Jsonb> = build(Kind::Object, alternating(texts)?, UTC);
        "json_object"(keys: ArrayOf<Text>, values: ArrayOf<Text>) -> Result<Json> =
            write(OBJECT, zipped(keys, values)?, UTC);
        "jsonb_object"(keys: ArrayOf<Text>, values: ArrayOf<Text>) -> Result<Jsonb> =
            build(Kind::Object, zipped(keys, values)?, UTC);

        #[internal] "json key"(key: Any, zone: SessionZone) -> Result<Text> = key_text(key.ty, key.value, &zone);
        #[internal] "json row"(_on_lines: Bool) -> Json = "{}".into();
        #[internal] "json row"(on_lines: Bool, fields: Variadic<Any>, zone: SessionZone) -> Result<Json> =
            write(["{", ":", comma(on_lines), "}"], paired(fields, "json", &zone)?, &zone);
    }
}

/// What goes at the start, after a key, between members, and at the end.
type Punctuation = [&'static str; 4];

const OBJECT: Punctuation = ["{", " : ", ", ", "}"];
const UTC: &Zone = &Zone::utc();

/// A value, with its key if it is in an object.
type Member<'a> = Result<(Option<Cow<'a, str>>, Typed<'a>)>;

fn write<'a>(
    [open, colon, comma, close]: Punctuation,
    members: impl Iterator<Item = Member<'a>>,
    zone: &Zone,
) -> Result<Cow<'static, str>> {
    let mut out = Vec::with_capacity(64);
    out.extend_from_slice(open.as_bytes());
    for (at, member) in members.enumerate() {
        let ((key, Typed { ty, value }), before) = (member?, out.len());
        if at > 0 {
            out.extend_from_slice(comma.as_bytes());
        }
        if let Some(key) = key {
            write_json_string(&key, &mut out);
            out.extend_from_slice(colon.as_bytes());
        }
        write_value(ty, &value, zone, &mut out);
        check_growth(before, out.len())?;
    }
    out.extend_from_slice(close.as_bytes());
    Ok(into_text(out))
}

fn build<'a>(kind: Kind, mut members: impl Iterator<Item = Member<'a>>, zone: &Zone) -> Result<Cow<'static, [u8]>> {
    let add = |out: &mut Builder, member: Member<'a>| {
        let (key, Typed { ty, value }) = member?;
        key.map_or(Ok(()), |key| out.string(&key))?;
        out.value(ty, &value, zone)
    };
    Builder::build(64, |out| out.container(kind, |out| members.try_for_each(|member| add(out, member)))).map(Cow::from)
}

fn comma(on_lines: bool) -> &'static str {
    if on_lines { ",\n " } else { "," }
}

fn array_to_json(array: Elements<'_>, on_lines: bool, zone: &Zone) -> Result<Cow<'static, str>> {
    write(["[", "", comma(on_lines), "]"], listed(typed(array)), zone)
}

fn typed(array: Elements<'_>) -> impl Iterator<Item = Typed<'_>> {
    array.values().map(move |value| Typed { ty: array.ty, value })
}

fn listed<'a>(values: impl IntoIterator<Item = Typed<'a>>) -> impl Iterator<Item = Member<'a>> {
    values.into_iter().map(|value| Ok((None, value)))
}

/// The arguments of `json_build_object` or `jsonb_build_object`, as `family` says.
fn paired<'a>(mut args: Rest<'a>, family: &str, zone: &Zone) -> Result<impl Iterator<Item = Member<'a>>> {
    if args.size_hint().0 % 2 == 1 {
        return Err(invalid("argument list must have even number of elements").with_hint(format!(
            "The arguments of {family}_build_object() must consist of alternating keys and values."
        )));
    }
    let pairs = iter::from_fn(move || args.next().zip(args.next()));
    Ok(pairs.zip((1..).step_by(2)).map(move |((key, value), number)| match family {
        _ if !key.value.is_null() => Ok((Some(key_text(key.ty, key.value, zone)?), value)),
        "json" => Err(invalid(format!("argument {number} cannot be null")).with_hint("Object keys should be text.")),
        _ => Err(invalid(format!("argument {number}: key must not be null"))),
    }))
}

fn alternating(texts: Elements<'_>) -> Result<impl Iterator<Item = Member<'_>>> {
    if texts.count() % 2 == 1 {
        return Err(Error::new(SqlState::ARRAY_SUBSCRIPT_ERROR, "array must have even number of elements"));
    }
    Ok(texts.texts().step_by(2).zip(typed(texts).skip(1).step_by(2)).map(keyed))
}

fn zipped<'a>(keys: Elements<'a>, values: Elements<'a>) -> Result<impl Iterator<Item = Member<'a>>> {
    let fault = match (keys.count(), values.count()) {
        (a, b) if a == b => return Ok(keys.texts().zip(typed(values)).map(keyed)),
        (0, _) | (_, 0) => "wrong number of array subscripts",
        _ => "mismatched array dimensions",
    };
    Err(Error::new(SqlState::ARRAY_SUBSCRIPT_ERROR, fault))
}

fn keyed<'a>((key, value): (Option<&'a str>, Typed<'a>)) -> Member<'a> {
    let null_key = || Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "null value not allowed for object key");
    Ok((Some(key.ok_or_else(null_key)?.into()), value))
}
