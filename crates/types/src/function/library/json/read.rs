//! Takes parts out of a document, and asks what it holds.

use std::borrow::Cow;

use crate::function::arguments::{Bool, Int4, Rest, Text, Variadic};
use crate::function::containers::{ArrayOf, Json, Jsonb};
use crate::function::define;
use crate::json::{Document, Kind, invalid};
use crate::{Function, Result, Value};

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        "->"(json: Json, key: Text) -> Result<Option<Json>> = part(json.decodable()?.field(key)?);
        "->"(json: Json, index: Int4) -> Result<Option<Json>> = part(json.decodable()?.element(index)?);
        "#>"(json: Json, path: ArrayOf<Text>) -> Result<Option<Json>> = part(follow(json, path.texts())?);
        "json_extract_path"(json: Json, path: Variadic<Text>) -> Result<Option<Json>> =
            part(follow(json, steps(path))?);
        "->>"(json: Json, key: Text) -> Result<Option<Text>> = text(json.decodable()?.field(key)?);
        "->>"(json: Json, index: Int4) -> Result<Option<Text>> = text(json.decodable()?.element(index)?);
        "#>>"(json: Json, path: ArrayOf<Text>) -> Result<Option<Text>> = text(follow(json, path.texts())?);
        "json_extract_path_text"(json: Json, path: Variadic<Text>) -> Result<Option<Text>> =
            text(follow(json, steps(path))?);

        "->"(json: Jsonb, key: Text) -> Option<Jsonb> = json.get(key.as_bytes()).map(Cow::from);
        "->"(json: Jsonb, index: Int4) -> Option<Jsonb> = json.element(index).map(Cow::from);
        "#>"(json: Jsonb, path: ArrayOf<Text>) -> Option<Jsonb> = json.follow(path.texts()).map(Cow::from);
        "jsonb_extract_path"(json: Jsonb, path: Variadic<Text>) -> Option<Jsonb> =
            json.follow(steps(path)).map(Cow::from);
        "->>"(json: Jsonb, key: Text) -> Option<Text> = json.get(key.as_bytes())?.text();
        "->>"(json: Jsonb, index: Int4) -> Option<Text> = json.element(index)?.text();
        "#>>"(json: Jsonb, path: ArrayOf<Text>) -> Option<Text> = json.follow(path.texts())?.text();
        "jsonb_extract_path_text"(json: Jsonb, path: Variadic<Text>) -> Option<Text> = json.follow(steps(path))?.text();

        "json_typeof"(json: Json) -> Text = json.kind().name().into();
        "jsonb_typeof"(json: Jsonb) -> Text = json.kind().name().into();
        "json_array_length"(json: Json) -> Result<Int4> = array_length(json);
        "jsonb_array_length"(json: Jsonb) -> Result<Int4> = array_length(json);

        "@>" | "jsonb_contains"(whole: Jsonb, part: Jsonb) -> Bool = whole.contains(part);
        "<@" | "jsonb_contained"(part: Jsonb, whole: Jsonb) -> Bool = whole.contains(part);
        "?" | "jsonb_exists"(json: Jsonb, key: Text) -> Bool = json.has_key(key);
        "?|" | "jsonb_exists_any"(json: Jsonb, keys: ArrayOf<Text>) -> Bool =
            keys.texts().flatten().any(|key| json.has_key(key));
        "?&" | "jsonb_exists_all"(json: Jsonb, keys: ArrayOf<Text>) -> Bool =
            keys.texts().flatten().all(|key| json.has_key(key));
    }
}

fn part(found: Option<Json<'_>>) -> Result<Option<Cow<'_, str>>> {
    Ok(found.map(|json| json.0.into()))
}

fn text(found: Option<Json<'_>>) -> Result<Option<Cow<'_, str>>> {
    found.map_or(Ok(None), Json::to_text)
}

fn steps(path: Rest<'_>) -> impl Iterator<Item = Option<&str>> {
    path.map(|step| if let Value::Text(Cow::Borrowed(text)) = step.value { Some(text) } else { None })
}

fn follow<'a, 'p>(json: Json<'a>, path: impl Iterator<Item = Option<&'p str>>) -> Result<Option<Json<'a>>> {
    path.collect::<Option<Vec<_>>>().map_or(Ok(None), |path| json.decodable()?.follow(&path))
}

fn array_length<'a>(json: impl Document<'a>) -> Result<i64> {
    match json.kind() {
        Kind::Array => Ok(json.values()?.len() as i64),
        Kind::Object => Err(invalid("cannot get array length of a non-array")),
        _ => Err(invalid("cannot get array length of a scalar")),
    }
}
