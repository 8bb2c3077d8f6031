//! Large statements bind, and deep ones are refused, within a test thread's 2 MB of stack.

use tidewatch_types::SqlState;

use super::*;
use crate::catalog::Privileges;

#[test]
fn long_lists_bind() {
    let list = |count, item: &dyn Fn(usize) -> String, separator| Vec::from_iter((0..count).map(item)).join(separator);
    let rows = format!("INSERT INTO log VALUES {}", list(100_000, &|n| format!("('a', {n})"), ","));
    assert_eq!(bound(&rows).arguments(&source(&rows), &[], None), Ok(Vec::new()));
    bound(&format!("SELECT 1 FROM log WHERE level IN ({})", list(100_000, &|n| n.to_string(), ",")));

    let terms = bound(&format!("SELECT {} FROM log", list(5000, &|n| format!("level = {n}"), " OR ")));
    assert_eq!(select(&terms.statement).query.outputs[0].args.len(), 5000);
}

#[test]
fn deep_statements_are_refused() {
    let nest = |before: &str, core: &str, after: &str, depth| {
        format!("SELECT {}{core}{}", before.repeat(depth), after.repeat(depth))
    };
    let cases = [
        nest("", "1", "+1", 50_000),
        nest("", "1", "::int", 50_000),
        nest("(", "1", ")", 5000),
        nest("NOT ", "true", "", 5000),
        nest("abs(", "1", ")", 5000),
        nest("CASE WHEN true THEN ", "1", " END", 5000),
        nest("* FROM (SELECT ", "1", ") s", 150),
        nest("(", "true", " BETWEEN true AND true)", 40),
        nest("1 WHERE 1 NOT IN (SELECT ", "1", ")", 40),
        (0..40).fold("SELECT 1 FROM log".to_owned(), |sql, n| format!("{sql} FULL JOIN log t{n} ON true")),
        (0..40).fold("WITH w0 AS (SELECT)".to_owned(), |sql, n| {
            format!("{sql}, w{} AS (SELECT FROM w{n} a, w{n} b)", n + 1)
        }) + " SELECT 1",
        nest("", "1", " EXCEPT SELECT 1", 400),
        nest("", "1 FROM log", " JOIN log", 60_000) + &" ON true".repeat(60_000),
        nest("", "1 FROM log", " JOIN log", 1999) + &" ON true".repeat(1999),
        format!("SELECT FROM json_table('1', '$' COLUMNS ({}", "NESTED PATH '$' COLUMNS (".repeat(60_000)),
    ];
    for sql in cases {
        assert_eq!(try_bind(&sql, &[]).unwrap_err().code, SqlState::STATEMENT_TOO_COMPLEX, "{sql:.60}");
    }
    for sql in [
        nest("", "1", " UNION SELECT 1", 20_000),
        nest("", "1", "+1", 50_000) + "+",
        nest("trim(position(", "", "", 40),
    ] {
        assert!(try_bind(&sql, &[]).is_err(), "{sql:.60}");
    }
}

#[test]
fn views_over_views_are_limited() {
    for from in ["#", "# a, # b"] {
        let view =
            |n: usize| format!("CREATE VIEW v{} AS SELECT 1 FROM {};", n + 1, from.replace('#', &format!("v{n}")));
        let script = "CREATE VIEW v0 AS SELECT 1;".to_owned() + &String::from_iter((0..200).map(view));
        assert_eq!(define(&CATALOG, &script).unwrap_err().code, SqlState::STATEMENT_TOO_COMPLEX);
    }
}

#[test]
fn grants_of_many_names_do_each_thing_once() {
    let again = |name: &str| vec![name; 20_000].join(", ");
    let groups = Vec::from_iter((0..2000).map(|n| format!("g{n}")));
    let script = String::from_iter(groups.iter().map(|group| format!("CREATE ROLE {group};")))
        + &format!("CREATE ROLE ann; GRANT {} ON {} TO {};", again("INSERT"), again("log"), again("g7"))
        + &format!("GRANT {0}, {0} TO {1}; REVOKE {2} FROM {1}", groups.join(", "), again("ann"), again("g8"));
    let catalog = define(&CATALOG, &script).unwrap();
    let ann = catalog.role_named("ann").unwrap();
    assert_eq!(ann.member_of.len(), 1999);
    assert_eq!(catalog.privileges(ann.id, catalog.find("public", "log").unwrap()), Privileges::INSERT);
    assert_eq!(define(&catalog, "GRANT g1, ann TO g2").unwrap_err().code, SqlState::INVALID_GRANT_OPERATION);
}
