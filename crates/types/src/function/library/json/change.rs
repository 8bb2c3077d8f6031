//! Makes one document from another.

use std::borrow::Cow;

use crate::function::arguments::{Bool, Int4, Text};
use crate::function::containers::{ArrayOf, Elements, Json, Jsonb};
use crate::function::define;
use crate::json::{Edit, into_text, invalid};
use crate::{Error, Function, Result, SqlState};

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        "||" | "jsonb_concat"(a: Jsonb, b: Jsonb) -> Result<Jsonb> = a.concat(b).map(Cow::from);
        "-"(json: Jsonb, key: Text) -> Result<Jsonb> = json.without_keys(|own| own == key).map(Cow::from);
        "-"(json: Jsonb, keys: ArrayOf<Text>) -> Result<Jsonb> = without_keys(json, keys);
        "-"(json: Jsonb, index: Int4) -> Result<Jsonb> = json.without_element(index).map(Cow::from);
        "#-"(json: Jsonb, path: ArrayOf<Text>) -> Result<Jsonb> = edit(json, path, Edit::Delete);

        "jsonb_set"(json: Jsonb, path: ArrayOf<Text>, new: Jsonb) -> Result<Jsonb> = edit(json, path, Edit::Set(new));
        "jsonb_set"(json: Jsonb, path: ArrayOf<Text>, new: Jsonb, creates: Bool) -> Result<Jsonb> =
            edit(json, path, set(new, creates));
        "jsonb_set_lax"(json: Jsonb, path: ArrayOf<Text>, new: Option<Jsonb>) -> Result<Jsonb> =
            edit(json, path, Edit::Set(new.unwrap_or(Jsonb::NULL)));
        "jsonb_set_lax"(json: Jsonb, path: ArrayOf<Text>, new: Option<Jsonb>, creates: Bool) -> Result<Jsonb> =
            edit(json, path, set(new.unwrap_or(Jsonb::NULL), creates));
        "jsonb_set_lax"(json: Jsonb, path: ArrayOf<Text>, new: Option<Jsonb>, creates: Bool, if_null: Option<Text>)
            -> Result<Jsonb> = lax_edit(new, creates, if_null)?.map_or(Ok(json.into()), |how| edit(json, path, how));
        "jsonb_insert"(json: Jsonb, path: ArrayOf<Text>, new: Jsonb) -> Result<Jsonb> =
            edit(json, path, Edit::InsertBefore(new));
        "jsonb_insert"(json: Jsonb, path: ArrayOf<Text>, new: Jsonb, after: Bool) -> Result<Jsonb> =
            edit(json, path, if after { Edit::InsertAfter(new) } else { Edit::InsertBefore(new) });
        #[internal] "set element"(json: Jsonb, path: ArrayOf<Text>, new: Option<Jsonb>) -> Result<Jsonb> =
            assign(json, path, new.unwrap_or(Jsonb::NULL));

        "json_strip_nulls"(json: Json) -> Result<Json> = json.strip_nulls();
        "jsonb_strip_nulls"(json: Jsonb) -> Result<Jsonb> = json.strip_nulls().map(Cow::from);
        "jsonb_pretty"(json: Jsonb) -> Result<Text> = json.pretty().map(into_text);
    }
}

fn without_keys(json: Jsonb<'_>, keys: Elements<'_>) -> Result<Cow<'static, [u8]>> {
    let mut keys: Vec<_> = keys.texts().flatten().collect();
    keys.sort_unstable();
    json.without_keys(|own| keys.binary_search(&own).is_ok()).map(Cow::from)
}

fn edit(json: Jsonb<'_>, path: Elements<'_>, edit: Edit<'_>) -> Result<Cow<'static, [u8]>> {
    json.edit(&path.texts().collect::<Vec<_>>(), edit).map(Cow::from)
}

fn set(new: Jsonb<'_>, creates: bool) -> Edit<'_> {
    if creates { Edit::Set(new) } else { Edit::Replace(new) }
}

/// `None` leaves the document as it is.
fn lax_edit<'a>(new: Option<Jsonb<'a>>, creates: bool, if_null: Option<&str>) -> Result<Option<Edit<'a>>> {
    match (new, if_null) {
        (Some(new), Some(_)) => Ok(Some(set(new, creates))),
        (_, Some("use_json_null")) => Ok(Some(set(Jsonb::NULL, creates))),
        (_, Some("delete_key")) => Ok(Some(Edit::Delete)),
        (_, Some("return_target")) => Ok(None),
        (_, Some("raise_exception")) => {
            Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "JSON value must not be null")
                .with_detail("Exception was raised because null_value_treatment is \"raise_exception\"."))
        }
        _ => Err(invalid(
            "null_value_treatment must be \"delete_key\", \"return_target\", \"use_json_null\", or \"raise_exception\"",
        )),
    }
}

fn assign(json: Jsonb<'_>, path: Elements<'_>, new: Jsonb<'_>) -> Result<Cow<'static, [u8]>> {
    if path.texts().any(|step| step.is_none()) {
        return Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "jsonb subscript in assignment must not be null"));
    }
    edit(json, path, Edit::Assign(new))
}
