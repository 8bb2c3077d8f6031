//! The setting `search_path`: the schemas in which a bare name is looked for.

use std::borrow::Cow;

use tidewatch_types::{Error, Result, SqlState};

use crate::text::name_value;

pub const DEFAULT_SEARCH_PATH: &str = "\"$user\", public";

/// The names in a list such as `app, "Old Data"`, whether or not there are such schemas.
pub fn schemas_in<'p>(path: &'p str, user: &'p str) -> impl Iterator<Item = Cow<'p, str>> {
    let items = split_outside_quotes(path, ',');
    let is_name = |item: &&str| !item.is_empty() && item.matches('"').count().is_multiple_of(2);
    let names = items.map(str::trim).filter(is_name).map(name_value);
    names.map(move |name| if name == "$user" { user.into() } else { name })
}

/// The parts of a name that is given as text, such as `sales."Orders"`. There is at least one.
pub fn name_parts(text: &str) -> Result<Vec<Cow<'_, str>>> {
    let is_name = |part: &&str| match part.strip_prefix('"') {
        Some(rest) => rest.ends_with('"') && part.matches('"').count().is_multiple_of(2),
        None => !part.is_empty() && !part.contains(char::is_whitespace),
    };
    let names = split_outside_quotes(text, '.').map(|part| Some(part.trim()).filter(is_name).map(name_value));
    names.collect::<Option<_>>().ok_or_else(|| Error::new(SqlState::INVALID_NAME, "invalid name syntax"))
}

pub(crate) fn no_schema(name: &str) -> Error {
    Error::new(SqlState::INVALID_SCHEMA_NAME, format!("schema \"{name}\" does not exist"))
}

fn split_outside_quotes(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.split(move |character| {
        is_quoted ^= character == '"';
        character == separator && !is_quoted
    })
}
