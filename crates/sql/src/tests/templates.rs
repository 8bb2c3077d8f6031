//! Shapes, lifting and pinning.

use tidewatch_plan::Query;
use tidewatch_types::expr::Op;
use tidewatch_types::{SqlState, Value};

use super::*;

fn filtered(condition: &str, declared: &[Option<Type>]) -> Query {
    let bound = try_bind(&format!("SUBSCRIBE SELECT id FROM orders WHERE {condition}"), declared).unwrap();
    Query::clone(&select(&bound.statement).query)
}

#[test]
fn queries_that_differ_in_constants_are_equal() {
    let families: &[&[&str]] = &[
        &["trader = 5", "trader = $1", "trader = '7'", "(trader) = -5000000000"],
        &["qty >= 5", "qty >= $1", "qty >= 5000000000"],
        &["px > 5", "px > -2.5", "px > $1"],
        &["ratio < 5", "ratio < 1e300", "ratio < $1"],
        &["id IN (1)", "id IN (1, 2, NULL)", "id IN ($1, 5000000000)", "id = ANY ($1)", "id = ANY (ARRAY[1, 2])"],
        &["symbol = 'a'", "symbol = $1", "symbol = $$b$$"],
        &["code = 'a'", "code = $1"],
        &["symbol IN ('a', 'b')", "symbol = ANY ('{a}')"],
        &["id BETWEEN 1 AND 2 AND live", "id >= $1 AND (id <= $1 AND live)"],
    ];
    for family in families {
        let mut first = filtered(family[0], &[]);
        family.iter().for_each(|condition| assert_eq!(filtered(condition, &[]), first, "{condition}"));
        let is_left = |op: &Op| matches!(op, Op::Cast | Op::Constant(..));
        first.for_each_expr(&mut |expr| assert!(!expr.any(&mut |expr| is_left(&expr.op)), "{expr:?}"));
    }
    assert_eq!(filtered("px > $1 AND id = $2", &[Some(Type::Int2); 2]), filtered("px > 1.5 AND id = 1", &[]));
}

/// A statement that is served from the cache must get just what binding it would give.
#[test]
fn a_bound_statement_fits_unless_a_pinned_literal_differs() {
    let cases = [
        ("SELECT id + # FROM orders WHERE px > -# AND id IN (#, 7)", true),
        ("SELECT sum(qty * #), 1 FROM orders GROUP BY id HAVING count(*) > #", true),
        ("SELECT * FROM big, generate_series(#, 5) WHERE worth > # ORDER BY worth + #", true),
        (
            "INSERT INTO orders VALUES (#, #) ON CONFLICT (id) DO UPDATE SET qty = # WHERE excluded.id > # RETURNING #",
            true,
        ),
        ("UPDATE orders SET px = px + #, symbol = '#' WHERE code = '#'", true),
        ("SUBSCRIBE (SELECT #) WITH (after = #, conflate = '# s')", true),
        (
            "SELECT id, (SELECT max(px) + # FROM orders WHERE qty > #) FROM orders WHERE id NOT IN (SELECT # + id FROM big)",
            true,
        ),
        ("SELECT CASE WHEN id > # THEN (SELECT # / qty) END FROM orders FULL JOIN log ON level = id + #", true),
        ("WITH w AS (SELECT id FROM orders WHERE qty > #) SELECT DISTINCT a.id + # FROM w a, w b ORDER BY 1", true),
        ("SELECT id, '#' FROM orders WHERE (id, qty) > (#, #) EXCEPT SELECT #, 'x'", true),
        ("SELECT (SELECT qty + #) FROM orders GROUP BY (SELECT qty + 1), qty", false),
        ("SELECT DISTINCT qty + 1, qty + 2 FROM orders ORDER BY qty + #", false),
        ("SELECT generate_series(1, 5), generate_series(#, 5)", false),
        ("SELECT id FROM orders WHERE EXISTS (SELECT FROM log LIMIT #)", false),
        ("SELECT id FROM orders LIMIT #", false),
        ("SELECT id, px FROM orders ORDER BY #", false),
        ("SELECT px::numeric(5, #) FROM orders", false),
        ("SELECT qty + # FROM orders GROUP BY 1", false),
        ("SELECT qty + # FROM orders GROUP BY qty + 1, qty", false),
        ("SELECT sum(qty * 1), sum(qty * #) FROM orders", false),
        ("SELECT sum(qty * #), sum(qty * 1) FROM orders", false),
        ("SELECT interval '#' day", false),
        ("SELECT id FROM orders WHERE '#' BETWEEN id AND px", false),
        ("FETCH # FROM c", false),
        ("SET a = #", false),
    ];
    for (pattern, fits) in cases {
        let (first, second) = (pattern.replace('#', "1"), pattern.replace('#', "2"));
        let (cached, other) = (bound(&first), source(&second));
        assert_eq!(source(&first).shape(), other.shape());
        assert!(cached.fits(&source(&first), &[], &environment(&CATALOG)), "{pattern}");
        assert_eq!(cached.fits(&other, &[], &environment(&CATALOG)), fits, "{pattern}");
        if fits {
            let fresh = bound(&second);
            assert_eq!(format!("{:?}", cached.statement), format!("{:?}", fresh.statement));
            assert_eq!(cached.arguments(&other, &[], None), fresh.arguments(&other, &[], None));
            assert_eq!(cached.options(&other, &[]), fresh.options(&other, &[]));
        }
    }
}

#[test]
fn arguments_come_from_the_new_text() {
    let cached = bound("SELECT id FROM orders WHERE id = '1' AND code = 'a' AND trader IN (-1, $1) AND ratio > 1");
    let arguments = |sql| cached.arguments(&source(sql), &[Value::Int(9)], None);
    assert_eq!(
        arguments("SELECT id FROM orders WHERE id = '22' AND code = E'\\'' AND trader IN (-33, $1) AND ratio > 4")
            .unwrap(),
        [22.into(), "'  ".into(), Value::array([(-33).into(), 9.into()]), 4.0.into()]
    );
    let error =
        arguments("/* é */ SELECT id FROM orders WHERE id = 'x' AND code = '' AND trader IN (-1, $1) AND ratio > 1");
    assert_eq!(
        error.map_err(|error| (error.code, error.position)),
        Err((SqlState::INVALID_TEXT_REPRESENTATION, Some(42)))
    );
}

#[test]
fn the_environment_is_lifted_but_must_match() {
    let sql = source("SELECT at::date FROM orders WHERE symbol = current_user");
    let (here, tokyo) = (environment(&CATALOG), Zone::named("Asia/Tokyo").unwrap());
    let there = Environment { zone: &tokyo, user: "ann", ..here };
    let (first, second) = (bind(&sql, &[], &here).unwrap(), bind(&sql, &[], &there).unwrap());
    assert_eq!(select(&first.statement).query, select(&second.statement).query);
    assert_eq!(second.arguments(&sql, &[], None).unwrap(), ["ann".into(), "Asia/Tokyo".into()]);

    let changed = define(&CATALOG, "DROP TABLE log").unwrap();
    for other in [
        Environment { zone: &tokyo, ..here },
        Environment { role: crate::catalog::RoleId(20_000), ..here },
        environment(&changed),
    ] {
        assert!(!first.fits(&sql, &[], &other));
    }
    assert!(!first.fits(&sql, &[Some(Type::Int4)], &here));

    let inline = Environment { inline_views: true, ..here };
    assert!(first.fits(&sql, &[], &inline));
    assert!(!bound("TABLE totals").fits(&source("TABLE totals"), &[], &inline));
}

#[test]
fn the_template_shows_slots() {
    let sql = "SUBSCRIBE TO SELECT id FROM orders WHERE px > -2.5 AND id IN (1, -2, $1) AND symbol = $2 LIMIT 3";
    assert_eq!(bound(sql).template, "SELECT id FROM orders WHERE px > $1 AND id IN ($2) AND symbol = $3 LIMIT 3");
}

#[test]
fn shapes_hide_literals_and_cursor_names() {
    let same = |a, b| source(a).shape() == source(b).shape();
    assert!(same("-- why\nSELECT 1, 'a', 1.5;", "SELECT 22, $x$;'$x$, 1e3"));
    assert!(same("SELECT 'a'\n'b'", "SELECT E'\\''"));
    assert!(same("DECLARE a CURSOR FOR SELECT 1", "DECLARE \"B\" CURSOR FOR SELECT 2"));
    assert!(same("FETCH FORWARD 5 FROM a", "FETCH FORWARD 5 FROM b"));
    assert!(!same("SELECT 1", "SELECT 3000000000") && !same("SELECT -2147483648", "SELECT -2147483649"));
    assert!(!same("SELECT a1, \"1\", $1", "SELECT a2, \"1\", $1") && !same("SELECT $1", "SELECT $2"));
    assert_eq!(source("FETCH ALL IN Feed WITH (timeout = '1 s')").cursor(), "feed");

    let script = Script::new(";a ';' -- ;\n b; /* ; */ ; (c; d) \";\"");
    assert_eq!(
        Vec::from_iter(script.map(|source| source.unwrap().text().to_owned())),
        ["a ';' -- ;\n b", "(c; d) \";\""]
    );
}
