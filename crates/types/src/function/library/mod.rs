//! The built-in functions and operators, a file for each family.

mod array;
mod bucket;
mod bytes;
mod calendar;
mod float;
mod formatting;
mod integer;
mod json;
mod like;
mod numeric;
mod regex;
pub(super) mod sequence;
mod text;
mod time;
mod trigonometry;
mod uuid;

use crate::{Function, Type};

/// Well-known functions and operators of PostgreSQL that are not here. A call to one is refused, where a call to any
/// other name is a mistake.
const MISSING: &str = "@@ convert daterange int4range int8range normalize numrange parse_ident plainto_tsquery setseed \
    timeofday to_ascii to_tsquery to_tsvector ts_rank tsrange tstzrange txid_current unistr websearch_to_tsquery";
/// `jsonpath`, and the functions that make records of JSON.
const MISSING_FOR_JSON: &str = "@? json_populate_record json_populate_recordset json_to_record json_to_recordset \
    jsonb_path_exists jsonb_path_exists_tz jsonb_path_match jsonb_path_match_tz jsonb_path_query jsonb_path_query_array \
    jsonb_path_query_array_tz jsonb_path_query_first jsonb_path_query_first_tz jsonb_path_query_tz \
    jsonb_populate_record jsonb_populate_recordset jsonb_to_record jsonb_to_recordset";
const MISSING_FOR_BYTEA: &str = "~~ !~~ like_escape";

pub(super) fn all() -> Vec<Function> {
    let mut functions = Vec::new();
    let families = [
        array::add,
        bucket::add,
        bytes::add,
        calendar::add,
        float::add,
        formatting::add,
        integer::add,
        json::add,
        like::add,
        numeric::add,
        regex::add,
        sequence::add,
        text::add,
        time::add,
        trigonometry::add,
        uuid::add,
    ];
    for add in families {
        add(&mut functions);
    }
    functions
}

pub(super) fn is_missing(name: &str, args: &[Option<Type>]) -> bool {
    let is_in = |names: &str| names.split(' ').any(|missing| missing == name);
    is_in(MISSING)
        || name.starts_with("pg_")
        || is_in(MISSING_FOR_JSON)
        || (args.contains(&Some(Type::Bytea)) && is_in(MISSING_FOR_BYTEA))
        || (name == "timezone" && matches!(args, [_, Some(Type::Time)]))
}
