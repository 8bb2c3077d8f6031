//! The built-in functions and operators, a file for each family.

mod array;
mod float;
mod integer;
mod like;
mod numeric;
mod text;
mod time;

use crate::{Function, Type};

/// Well-known functions and operators of PostgreSQL that are not here. A call to one is refused, where a call to any
/// other name is a mistake.
const MISSING: &str = "~ ~* !~ !~* @> <@ && -> ->> #> #>> ? ?| ?& @@ ||/ acos age array_append array_cat array_length \
    array_position array_remove array_to_string ascii asin atan atan2 bit_length cardinality cbrt concat_ws cos cot \
    date_bin decode degrees div encode exp factorial format gcd gen_random_uuid initcap isfinite json_build_array \
    json_build_object jsonb_build_array jsonb_build_object justify_days justify_hours justify_interval lcm ln log \
    log10 make_date make_interval make_time make_timestamp make_timestamptz md5 num_nonnulls num_nulls overlaps \
    overlay pg_sleep pi quote_ident quote_literal radians regexp_like regexp_match regexp_matches regexp_replace \
    regexp_split_to_array reverse row_to_json scale setseed sha256 similar_to_escape sin split_part string_to_array \
    tan to_char to_date to_hex to_json to_jsonb to_number translate trim_scale unnest width_bucket";
const MISSING_FOR_BYTEA: &str = "~~ !~~ btrim like_escape ltrim position rtrim substr substring";

pub(super) fn all() -> Vec<Function> {
    let mut functions = Vec::new();
    for add in [array::add, float::add, integer::add, like::add, numeric::add, text::add, time::add] {
        add(&mut functions);
    }
    functions
}

pub(super) fn is_missing(name: &str, args: &[Option<Type>]) -> bool {
    let is_in = |names: &str| names.split(' ').any(|missing| missing == name);
    match args {
        [_] if name == "~" => false,
        _ => is_in(MISSING) || (args.contains(&Some(Type::Bytea)) && is_in(MISSING_FOR_BYTEA)),
    }
}
