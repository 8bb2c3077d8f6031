//! Batches so large that a rule's statements share the cores.

use super::{STOCKS, commit_each, open};

#[tokio::test]
async fn a_statement_reads_the_tables_as_they_were_before_later_ones() {
    let watches = "INSERT INTO watches SELECT n, n % 3000, n / 3000 FROM generate_series(3000, 17999) n";
    let (_database, mut client) = open(None, &[STOCKS, watches]).await;
    for price in [2, 1, 4] {
        client.ask(&format!("INSERT INTO ticks SELECT n % 3000, {price} FROM generate_series(1, 6000) n")).await;
    }
    let alerts = "SELECT price, count(*), count(DISTINCT subscriber) FROM alerts GROUP BY 1 ORDER BY 1";
    assert_eq!(client.ask(alerts).await, "2.00|6000|6000, 4.00|6000|6000");
    assert_eq!(client.ask("SELECT rows_out FROM tidewatch.rule_runs ORDER BY run").await, "9000, 3000, 9000");
}

#[tokio::test]
async fn later_statements_see_and_follow_what_earlier_ones_published() {
    let rule = "
        CREATE STREAM s (n int); CREATE STREAM counted (n int); CREATE STREAM mixed (n int); CREATE TABLE counts (n int);
        CREATE RULE r ON s DO (
          INSERT INTO mixed SELECT 1 FROM s; INSERT INTO counted SELECT n FROM s;
          INSERT INTO counts SELECT count(*) FROM counted; INSERT INTO mixed SELECT 2 FROM s)";
    let (_database, mut client) = open(None, &[rule, "INSERT INTO s SELECT generate_series(1, 5000)"]).await;
    assert_eq!(client.ask("SELECT n FROM counts").await, "5000");
    assert_eq!(client.ask("SELECT n FROM mixed OFFSET 4999 LIMIT 2").await, "1, 2");
}

#[tokio::test]
async fn the_first_statement_that_fails_is_named() {
    let rule = "
        CREATE STREAM s (a int, b int); CREATE STREAM out (n int); CREATE TABLE t (n int);
        CREATE RULE r ON s DO (INSERT INTO out SELECT 1 / a FROM s; INSERT INTO t SELECT 1 / b FROM s)";
    let (database, mut client) = open(None, &[rule]).await;
    for (a, b, statement) in [(0, 1, 1), (1, 0, 2), (0, 0, 1)] {
        client.ask(&format!("INSERT INTO s SELECT n + {a}, n + {b} FROM generate_series(-4999, 0) m, abs(m) n")).await;
        assert_eq!(database.failed_rules(), [("r".into(), format!("statement {statement}: division by zero"))]);
        assert_eq!(client.ask("SELECT (SELECT count(*) FROM out), (SELECT count(*) FROM t)").await, "0|0");
        commit_each(&mut client, &["ALTER RULE r SKIP"]).await;
    }
}
