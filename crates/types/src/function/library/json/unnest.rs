//! The columns of the set-returning functions on documents, each as an array.

use std::borrow::Cow;

use crate::function::arguments::Text;
use crate::function::containers::{ArrayOf, Json, Jsonb, pack};
use crate::function::define;
use crate::json::{Document, Kind, invalid};
use crate::{Function, Result};

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        #[internal] "json_array_elements value"(json: Json) -> Result<ArrayOf<Json>> =
            pack(array(json, "json_array_elements")?.values()?);
        #[internal] "json_array_elements_text value"(json: Json) -> Result<ArrayOf<Text>> =
            texts(array(json, "json_array_elements_text")?.decodable()?);
        #[internal] "jsonb_array_elements value"(json: Jsonb) -> Result<ArrayOf<Jsonb>> =
            pack(binary_array(json)?.values()?);
        #[internal] "jsonb_array_elements_text value"(json: Jsonb) -> Result<ArrayOf<Text>> =
            texts(binary_array(json)?);

        #[internal] "json_each key" | "json_each_text key"(json: Json) -> Result<ArrayOf<Text>> =
            pack(object(json)?.keys()?);
        #[internal] "json_each value"(json: Json) -> Result<ArrayOf<Json>> = pack(object(json)?.values()?);
        #[internal] "json_each_text value"(json: Json) -> Result<ArrayOf<Text>> = texts(object(json)?);
        #[internal] "jsonb_each key"(json: Jsonb) -> Result<ArrayOf<Text>> =
            pack(binary_object(json, "jsonb_each")?.keys()?);
        #[internal] "jsonb_each value"(json: Jsonb) -> Result<ArrayOf<Jsonb>> =
            pack(binary_object(json, "jsonb_each")?.values()?);
        #[internal] "jsonb_each_text key"(json: Jsonb) -> Result<ArrayOf<Text>> =
            pack(binary_object(json, "jsonb_each_text")?.keys()?);
        #[internal] "jsonb_each_text value"(json: Jsonb) -> Result<ArrayOf<Text>> =
            texts(binary_object(json, "jsonb_each_text")?);

        #[internal] "json_object_keys key"(json: Json) -> Result<ArrayOf<Text>> =
            object_keys(json.decodable()?, "json_object_keys");
        #[internal] "jsonb_object_keys key"(json: Jsonb) -> Result<ArrayOf<Text>> =
            object_keys(json, "jsonb_object_keys");
    }
}

fn texts<'a>(json: impl Document<'a>) -> Result<Cow<'static, [u8]>> {
    pack(json.values()?.map(Document::to_text).collect::<Result<Vec<_>>>()?)
}

fn object_keys<'a>(json: impl Document<'a>, function: &str) -> Result<Cow<'static, [u8]>> {
    match json.kind() {
        Kind::Object => pack(json.keys()?),
        Kind::Array => Err(invalid(format!("cannot call {function} on an array"))),
        _ => Err(invalid(format!("cannot call {function} on a scalar"))),
    }
}

fn array<'a>(json: Json<'a>, function: &str) -> Result<Json<'a>> {
    match json.kind() {
        Kind::Array => Ok(json),
        Kind::Object => Err(invalid(format!("cannot call {function} on a non-array"))),
        _ => Err(invalid(format!("cannot call {function} on a scalar"))),
    }
}

fn binary_array(json: Jsonb<'_>) -> Result<Jsonb<'_>> {
    match json.kind() {
        Kind::Array => Ok(json),
        Kind::Object => Err(invalid("cannot extract elements from an object")),
        _ => Err(invalid("cannot extract elements from a scalar")),
    }
}

fn object(json: Json<'_>) -> Result<Json<'_>> {
    match json.kind() {
        Kind::Object => json.decodable(),
        Kind::Array => Err(invalid("cannot deconstruct an array as an object")),
        _ => Err(invalid("cannot deconstruct a scalar")),
    }
}

fn binary_object<'a>(json: Jsonb<'a>, function: &str) -> Result<Jsonb<'a>> {
    if json.kind() == Kind::Object { Ok(json) } else { Err(invalid(format!("cannot call {function} on a non-object"))) }
}
