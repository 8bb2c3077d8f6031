//! A script: cut into statements, and each parsed, bound and planned. One that starts with a space is run by a role that
//! policies bind.

#![cfg_attr(fuzzing, no_main)]

use tidewatch_fuzz::statements::{CATALOG, environment, inner, run};
use tidewatch_fuzz::{exactly, text};
use tidewatch_sql::{Bound, Catalog, Environment, Script, Source, Statement, bind};
use tidewatch_types::Value;

tidewatch_fuzz::target!(check);
tidewatch_fuzz::splice_phrases!();

fn check(input: &[u8]) -> Option<()> {
    let (script, mut catalog) = (text(input).filter(|text| !text.contains('\0'))?, CATALOG.clone());
    for source in Script::new(&script) {
        let outcome = source.and_then(|source| {
            let after = run(&source, &catalog)?;
            check_shape(&source, &catalog, script.starts_with(' '));
            Ok(after)
        });
        match outcome {
            Ok(after) => catalog = after,
            Err(error) => assert!(error.position.is_none_or(|at| at <= script.chars().count() + 1), "{error:?}"),
        }
    }
    Some(())
}

/// A bound statement that is reused for other literals must be what binding those would have given.
fn check_shape(source: &Source<'_>, catalog: &Catalog, is_restricted: bool) -> Option<()> {
    let mut environment = environment(catalog);
    if is_restricted {
        let role = catalog.role_named("ann")?.id;
        environment = Environment { role, user: "ann", session_user: "ann", ..environment };
    }
    let bound = bind(source, &[], &environment).ok()?;
    let changed = with_other_digit(source.text())?;
    let other = Source::single(&changed).ok()??;
    if other.shape()? == source.shape()? && bound.fits(&other, &[], &environment) {
        let meaning = |bound: &Bound| {
            let query = match inner(&bound.statement) {
                Statement::Select(select) | Statement::Subscribe(select) => Some(select.query.clone()),
                Statement::Write(write) => Some(write.query.clone()),
                _ => None,
            };
            let values = bound.arguments(&other, &vec![Value::Null; bound.parameters.len()], None).ok()?;
            Some((query, Vec::from_iter(values.iter().map(exactly))))
        };
        let afresh = bind(&other, &[], &environment).ok();
        assert_eq!(meaning(&bound), afresh.as_ref().and_then(meaning), "for {changed}");
    }
    Some(())
}

/// The text's length picks which digit changes. The new one is not in the text, for equal expressions may be merged.
fn with_other_digit(text: &str) -> Option<String> {
    let digits = Vec::from_iter(text.match_indices(|c: char| c.is_ascii_digit()));
    let (at, _) = digits[text.len().checked_rem(digits.len())?];
    let new = ('0'..='9').find(|&digit| !text.contains(digit))?;
    Some(format!("{}{new}{}", &text[..at], &text[at + 1..]))
}
