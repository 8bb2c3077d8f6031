//! Stored results and rules, which run for no one reader.

use super::{DESK, user};
use crate::client::start;

const STORED: &str = "
    CREATE MATERIALIZED VIEW totals AS SELECT trader, count(*) FROM orders GROUP BY trader;
    CREATE STREAM copies AS SELECT STREAM trader FROM trades;
    CREATE WINDOW last AS SELECT trader FROM copies KEEP LAST PER trader;
    CREATE WINDOW mirror AS TABLE last;
    CREATE VIEW over_totals AS TABLE totals;
    CREATE TABLE log (trader text); CREATE TABLE ticks (n int);
    CREATE RULE keep ON trades DO (INSERT INTO log SELECT trader FROM trades; INSERT INTO ticks VALUES (1))";

#[tokio::test]
async fn stored_results_need_a_policy_of_their_own() {
    let (database, mut admin) = start(&format!("{DESK}; {STORED}")).await;
    let mut ann = user(&database, "ann");
    admin.ask("INSERT INTO trades VALUES (1, 'ann'), (2, 'bob'); GRANT SELECT ON ticks TO web").await;
    for name in ["totals", "copies", "last", "mirror", "over_totals", "log", "ALL TABLES IN SCHEMA public"] {
        assert_eq!(admin.code(&format!("GRANT SELECT ON {name} TO web")).await, "42501", "{name}");
    }
    for name in ["totals", "copies", "last", "log"] {
        admin.ask(&format!("CREATE POLICY own ON {name} USING (trader = jwt_claim('sub'))")).await;
        admin.ask(&format!("ALTER TABLE {name} ENABLE ROW LEVEL SECURITY")).await;
    }
    admin.ask("GRANT SELECT ON ALL TABLES IN SCHEMA public TO web").await;
    for name in ["totals", "copies", "last", "mirror", "over_totals", "log"] {
        let query = format!("SELECT trader FROM {name}");
        assert_eq!([ann.ask(&query).await, ann.watch(&query).await], ["ann", "snapshot ann"], "{name}");
    }
    admin.ask("ALTER MATERIALIZED VIEW totals DISABLE ROW LEVEL SECURITY").await;
    assert_eq!([ann.code("TABLE totals").await, ann.code("TABLE over_totals").await], ["42501"; 2]);
}

#[tokio::test]
async fn a_role_stores_only_what_it_may_read_in_full() {
    let others = "GRANT CREATE ON SCHEMA public TO web; CREATE STREAM open (n int); CREATE TABLE closed (n int);
        CREATE SEQUENCE counter; GRANT SELECT ON open TO web";
    let (database, mut admin) = start(&format!("{DESK}; {others}")).await;
    let mut ann = user(&database, "ann");
    ann.ask("CREATE TABLE mine (who text DEFAULT current_user, n int); CREATE VIEW seen AS TABLE orders").await;
    assert_eq!(ann.ask("CREATE TABLE copy AS SELECT id FROM orders; TABLE copy").await, "1");
    for sql in [
        "CREATE MATERIALIZED VIEW m AS TABLE orders",
        "CREATE MATERIALIZED VIEW m AS TABLE seen",
        "CREATE MATERIALIZED VIEW m AS TABLE closed",
        "CREATE STREAM s AS SELECT STREAM * FROM trades",
        "CREATE STREAM s AS SELECT STREAM * FROM CHANGES(orders)",
        "CREATE STREAM s AS SELECT STREAM * FROM CHANGES(closed)",
        "CREATE WINDOW w AS TABLE trades KEEP 1 ROWS",
        "CREATE RULE r ON trades DO (INSERT INTO mine (n) SELECT id FROM trades)",
        "CREATE RULE r ON CHANGES(closed) DO (INSERT INTO mine (n) VALUES (1))",
        "CREATE RULE r ON open DO (INSERT INTO closed VALUES (1))",
        "CREATE RULE r ON open DO (INSERT INTO mine (n) SELECT setval('counter', 1))",
    ] {
        assert_eq!(ann.code(sql).await, "42501", "{sql}");
    }
    ann.ask("CREATE WINDOW w AS TABLE open KEEP 1 ROWS; CREATE RULE r ON open DO (INSERT INTO mine (n) TABLE open)")
        .await;
    admin.ask("INSERT INTO open VALUES (7)").await;
    assert_eq!(ann.ask("SELECT who, w.n FROM mine JOIN w USING (n)").await, "web|7");
    for sql in ["REVOKE SELECT ON open FROM web", "ALTER STREAM open ENABLE ROW LEVEL SECURITY"] {
        assert_eq!(admin.code(sql).await, "2BP01", "{sql}");
    }
    admin.ask("DROP OWNED BY web; DROP ROLE web").await;
}
