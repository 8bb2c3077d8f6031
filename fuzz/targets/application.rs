//! An application definition, and after a form feed its instance. Other text is T-SQL for `application.xml`: a rule's
//! action, and after a form feed the statements that make chronicles.

#![cfg_attr(fuzzing, no_main)]

use std::fs;

use tidewatch_compile::{Options, compile};
use tidewatch_fuzz::statements::{CATALOG, run};
use tidewatch_fuzz::text;
use tidewatch_notify::Stylesheet;
use tidewatch_sql::Script;

const STYLESHEET: &str = include_str!("../../examples/stocks/stocks.xslt");
/// No translation needs to be more than this many times as long as its original.
const GROWTH: usize = 2000;

tidewatch_fuzz::target!(check);
tidewatch_fuzz::splice_phrases!();

fn check(input: &[u8]) -> Option<()> {
    // That argument could lead out of the folder.
    let input = text(input).filter(|text| !text.to_lowercase().contains("xsltbasedirectorypath"))?;
    let (first, second) = input.split_once('\x0c').unwrap_or((&input, ""));
    let escaped = |sql: &str| sql.replace('&', "&amp;").replace('<', "&lt;");
    let frame = include_str!("application.xml");
    let (definition, instance) = match first.starts_with('<') {
        true => (first.to_owned(), second),
        false => (frame.replace("{schema}", &escaped(second)).replace("{action}", &escaped(first)), ""),
    };
    let folder = tempfile::tempdir().unwrap();
    let [definition_path, instance_path, _] =
        [("application.xml", &*definition), ("instance.xml", instance), ("stocks.xslt", STYLESHEET)].map(
            |(name, text)| {
                let path = folder.path().join(name);
                fs::write(&path, text).map(|()| path).unwrap()
            },
        );
    let options = Options {
        instance: (!instance.is_empty()).then_some(&instance_path),
        matches_case: input.len().is_multiple_of(2),
        check_stylesheet: |text| Stylesheet::new(text).map(drop),
    };
    let sql = compile(&definition_path, &options).ok()?;
    assert!(sql.len() <= GROWTH * definition.len(), "{} bytes became {}", definition.len(), sql.len());

    // The server may refuse what SQL Server would have refused too. But no name or text may break out of its statement.
    let mut catalog = CATALOG.clone();
    for source in Script::new(&sql) {
        let source = source.unwrap_or_else(|error| panic!("{error} in {sql}"));
        assert!(source.text().starts_with("CREATE "), "{sql}");
        catalog = run(&source, &catalog).unwrap_or(catalog);
    }
    Some(())
}
