//! The setting `search_path`: the schemas in which a bare name is looked for.

use std::borrow::Cow;

use crate::text::name_value;

pub const DEFAULT_SEARCH_PATH: &str = "\"$user\", public";

/// The names in a list such as `app, "Old Data"`, whether or not there are such schemas.
pub fn schemas_in<'p>(path: &'p str, user: &'p str) -> impl Iterator<Item = Cow<'p, str>> {
    let mut is_quoted = false;
    let items = path.split(move |character| {
        is_quoted ^= character == '"';
        character == ',' && !is_quoted
    });
    let is_name = |item: &&str| !item.is_empty() && item.matches('"').count().is_multiple_of(2);
    let names = items.map(str::trim).filter(is_name).map(|item| Cow::from(name_value(item)));
    names.map(move |name| if name == "$user" { user.into() } else { name })
}
