//! Records that lie within a JSON document, as those of a web service often do.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use tidewatch_engine::sources::column_for;
use tidewatch_types::{Error, Result, SqlState};

use super::{Brackets, Json, invalid};
use crate::read::document::advise;
use crate::read::rows::Rows;
use crate::read::{Added, Document, Syntax, malformed};

/// How many keys deep a record is searched for better ones, and how many keys a hint lists.
const SEARCHED_DEPTH: usize = 4;
const LISTED_KEYS: usize = 50;

type Object<'a> = BTreeMap<String, &'a RawValue>;

impl Document for Json {
    fn is_whole(&self, input: &[u8]) -> Result<bool> {
        let mut brackets = Brackets::default();
        input.iter().for_each(|&byte| _ = brackets.ends_with(byte));
        Ok(brackets.depth == 0)
    }

    fn split_all(&mut self, text: &str, rows: &mut Rows, added: &mut Added<'_>) -> Result<()> {
        find_records(text.as_bytes(), self.path.as_deref().unwrap_or_default())?.into_iter().try_for_each(|record| {
            let start = record.as_ptr().addr() - text.as_ptr().addr();
            added(start..start + record.len(), rows.add(|rows| self.split(record, rows)))
        })
    }
}

/// The values that a path leads to, in one document or several.
pub fn find_records<'a>(input: &'a [u8], path: &[String]) -> Result<Vec<&'a str>> {
    let documents = serde_json::Deserializer::from_slice(input).into_iter::<&RawValue>();
    let misplaced = |cause| Error::new(SqlState::INVALID_TEXT_REPRESENTATION, format!("invalid JSON: {cause}"));
    let mut found = members(documents.collect::<Result<_, _>>().map_err(misplaced)?)?;
    for step in path {
        found = members(follow(&found, step)?)?;
    }
    Ok(found.into_iter().map(RawValue::get).collect())
}

/// Puts each array's elements in its place. `null` stands for an empty one.
fn members(values: Vec<&RawValue>) -> Result<Vec<&RawValue>> {
    let mut members = Vec::new();
    for value in values {
        match value.get().as_bytes()[0] {
            b'[' => members.extend(serde_json::from_str::<Vec<&RawValue>>(value.get()).map_err(invalid)?),
            b'n' => {}
            _ => members.push(value),
        }
    }
    Ok(members)
}

/// The values of a key, which at least one of the objects must have.
fn follow<'a>(objects: &[&'a RawValue], step: &str) -> Result<Vec<&'a RawValue>> {
    let value = |json: &&'a RawValue| {
        let object = object(json.get());
        object.values().nth(column_for(step, object.keys().map(String::as_str))?).copied()
    };
    let values: Vec<_> = objects.iter().filter_map(value).collect();
    let Some(first) = objects.first().filter(|_| values.is_empty()) else { return Ok(values) };
    let keys: Vec<_> = object(first.get()).into_keys().take(LISTED_KEYS).collect();
    let hint = format!("Check the option records. The keys there are: {}.", keys.join(", "));
    Err(malformed(format!("the document has no key \"{step}\"")).with_hint(hint))
}

/// Empty for any other value.
fn object(json: &str) -> Object<'_> {
    serde_json::from_str(json).unwrap_or_default()
}

/// Refuses an object that only wraps the records, even if a key or two of its own are the names of columns.
pub fn check(record: &str, matches: usize, rows: &Rows, outcome: Result<()>) -> Result<()> {
    let mut best = (matches, Vec::new());
    if !rows.destinations().is_empty() {
        search(&object(record), &mut Vec::new(), matches == 0, rows, &mut best);
    }
    let path: Vec<_> = best.1.iter().map(String::as_str).collect();
    if path.is_empty() { outcome } else { Err(advise(malformed("the records seem to be within this object"), &path)) }
}

/// Keeps in `best` the path to the object that has the most keys for the columns, of those that `count` or are in arrays.
fn search(outer: &Object<'_>, path: &mut Vec<String>, count: bool, rows: &Rows, best: &mut (usize, Vec<String>)) {
    for (key, value) in outer.iter().filter(|(key, _)| rows.column_for(key).is_none()) {
        let elements = value.get().strip_prefix('[');
        let first =
            serde_json::Deserializer::from_str(elements.unwrap_or(value.get())).into_iter::<Object<'_>>().next();
        let Some(Ok(inner)) = first else { continue };
        let (count, matches) = (count || elements.is_some(), rows.count_matches(inner.keys().map(String::as_str)));
        path.push(key.clone());
        if count && matches > best.0 {
            *best = (matches, path.clone());
        }
        if path.len() < SEARCHED_DEPTH {
            search(&inner, path, count, rows, best);
        }
        path.pop();
    }
}
