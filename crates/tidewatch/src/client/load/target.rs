//! The relation that is loaded into: its columns, or those that it is to be made with.

use std::fmt;

use tidewatch_connect::read::Survey;
use tidewatch_engine::sources::Destination;
use tidewatch_types::format::{quote_identifier, quote_literal};
use tidewatch_types::{Field, Type};

use super::input::{self, Input};
use super::link::Link;
use crate::failure::{Failure, Outcome};

/// A relation's name, which is shown as SQL must have it.
pub struct Name(Vec<String>);

impl Name {
    /// As in SQL, a part is in lower case unless it is in double quotes.
    pub fn parse(text: &str) -> Outcome<Self> {
        let mut parts = vec![String::new()];
        let (mut chars, mut is_quoted) = (text.chars().peekable(), false);
        while let Some(c) = chars.next() {
            let last = parts.len() - 1;
            match c {
                '"' if is_quoted && chars.next_if_eq(&'"').is_some() => parts[last].push('"'),
                '"' => is_quoted = !is_quoted,
                '.' if !is_quoted => parts.push(String::new()),
                _ => parts[last].push(if is_quoted { c } else { c.to_ascii_lowercase() }),
            }
        }
        if is_quoted || parts.len() > 2 || parts.iter().any(String::is_empty) {
            return Err(Failure::new(format_args!("{text} is not the name of a relation"))
                .with_hint("Write name or schema.name, with double quotes as in SQL."));
        }
        Ok(Self(parts))
    }

    fn literal(&self) -> String {
        quote_literal(&self.to_string())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(|part| quote_identifier(part))).join("."))
    }
}

pub struct Target {
    pub name: Name,
    pub columns: Vec<Destination>,
    /// For each of them.
    pub has_default: Vec<bool>,
}

impl Target {
    pub async fn exists(link: &mut Link, name: &Name) -> Outcome<bool> {
        Ok(link.rows(&format!("SELECT to_regclass({}) IS NOT NULL", name.literal())).await? == [["t"]])
    }

    pub async fn find(link: &mut Link, name: Name) -> Outcome<Self> {
        if !Self::exists(link, &name).await? {
            let hint = "Add --create to make a table from the fields of the files.";
            return Err(Failure::new(format_args!("there is no relation {name}")).with_hint(hint));
        }
        let query = format!(
            "SELECT attname, atttypid, attnotnull, atthasdef OR attidentity <> '' FROM pg_catalog.pg_attribute
             WHERE attrelid = to_regclass({}) AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum",
            name.literal()
        );
        let column = |row: &Vec<String>| {
            let [name, ty, not_null, has_default] = &row[..] else { return None };
            let (field, has_default) = (Field::new(name, Type::from_oid(ty.parse().ok()?)?), has_default == "t");
            Some((Destination { field, is_required: not_null == "t" && !has_default }, has_default))
        };
        let columns: Option<(Vec<_>, _)> = link.rows(&query).await?.iter().map(column).collect();
        let unfit = || Failure::new(format_args!("{name} has no columns that can be loaded"));
        let (columns, has_default) = columns.filter(|(columns, _)| !columns.is_empty()).ok_or_else(unfit)?;
        Ok(Self { name, columns, has_default })
    }
}

/// A table to be made.
pub struct Definition {
    pub sql: String,
    pub remarks: Vec<String>,
}

pub fn propose(name: &Name, inputs: &mut [Input]) -> Outcome<Definition> {
    let mut survey = Survey::default();
    for input in inputs {
        input.keep()?;
        let progress = input::progress("examining", std::slice::from_ref(input));
        let open = || {
            progress.reset();
            input.open(&progress)
        };
        survey.examine(&input.reading, open).map_err(|error| input.blame(error))?;
    }
    let columns = survey.finish();
    if columns.is_empty() {
        return Err(
            Failure::new("no field was found to make a column of").with_hint("Check the files and their format.")
        );
    }
    let written: Vec<_> = columns.iter().map(|it| format!("  {} {}", quote_identifier(&it.name), it.ty)).collect();
    let remarks = columns.iter().filter_map(|it| Some(format!("{} {}", it.name, it.remark.as_ref()?))).collect();
    Ok(Definition { sql: format!("CREATE TABLE {name} (\n{}\n)", written.join(",\n")), remarks })
}
