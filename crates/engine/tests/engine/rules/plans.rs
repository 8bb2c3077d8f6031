//! The plans that rules get, and the indexes that are made for them.

use super::{STOCKS, open};

const LOAD: &str = "INSERT INTO watches SELECT n, n % 50, n / 50 FROM generate_series(1, 10000) n";
const BOTH_BOUNDS: &str = "up to max(price), using an automatic index (symbol, target)";

#[tokio::test]
async fn thresholds_are_found_by_both_bounds_before_and_after_they_are_loaded() {
    let (_database, mut client) = open(None, &[STOCKS]).await;
    for step in ["FLUSH", LOAD, "INSERT INTO ticks SELECT n, 3 FROM generate_series(0, 49) n"] {
        client.ask(step).await;
        let plan = client.ask("EXPLAIN RULE crossed").await;
        assert!(plan.contains(BOTH_BOUNDS) && plan.contains("target from "), "{plan}");
        assert!(!plan.contains("Scan watches") && !plan.contains("Scan highs"), "{plan}");
    }
    assert_eq!(client.ask("SELECT count(*) FROM alerts").await, "150");
    let plan =
        client.ask("CREATE TABLE other (); EXPLAIN SELECT * FROM watches WHERE symbol = '7' AND target = 7").await;
    assert!(plan.contains("an automatic index"), "{plan}");
    let plan = client.ask("DROP RULE crossed; COMMIT; EXPLAIN SELECT * FROM watches WHERE symbol = '7'").await;
    assert!(plan.contains("Scan watches"), "{plan}");
}

#[tokio::test]
async fn subscriptions_are_looked_up_however_the_join_is_written() {
    let rule = "
        CREATE TABLE chronicle (symbol text, high numeric);
        CREATE OR REPLACE RULE crossed ON ticks DO (
          INSERT INTO alerts SELECT w.subscriber, t.symbol, t.price
            FROM watches w JOIN ticks t ON w.symbol = t.symbol JOIN chronicle c ON w.symbol = c.symbol
            WHERE w.target <= t.price AND w.target > c.high;
          DELETE FROM watches w WHERE EXISTS (SELECT FROM ticks t WHERE t.symbol = w.symbol AND t.price >= w.target))";
    let ticks =
        "INSERT INTO chronicle VALUES ('7', 2), ('8', 9); INSERT INTO ticks VALUES ('7', 5), ('8', 1), ('8', 0)";
    let (_database, mut client) = open(None, &[STOCKS, rule]).await;
    for step in ["FLUSH", LOAD, ticks] {
        client.ask(step).await;
        let plan = client.ask("EXPLAIN RULE crossed").await;
        assert!(plan.contains("target from high up to price") && !plan.contains("Scan watches"), "{plan}");
    }
    assert_eq!(client.ask("SELECT subscriber FROM alerts ORDER BY 1").await, "157, 207, 257");
    assert_eq!(client.ask("SELECT 10000 - count(*) FROM watches").await, "8");
}
