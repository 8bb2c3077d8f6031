//! Rules on streams and on changes: what they see, and in which order they run.

mod definitions;
mod failure;
mod large;
mod plans;

use std::path::Path;

use tidewatch_engine::{Database, Options};

use crate::client::Client;

const STOCKS: &str = "
    CREATE STREAM ticks (symbol text, price numeric(12,2));
    CREATE TABLE watches (subscriber text, symbol text, target numeric(12,2));
    CREATE TABLE highs (symbol text PRIMARY KEY, high numeric(12,2));
    CREATE STREAM alerts (subscriber text, symbol text, price numeric(12,2));
    CREATE RULE crossed ON ticks DO (
      INSERT INTO alerts
        SELECT w.subscriber, t.symbol, t.price
        FROM (SELECT symbol, max(price) AS price FROM ticks GROUP BY symbol) t
        LEFT JOIN highs h USING (symbol)
        JOIN watches w ON w.symbol = t.symbol AND w.target <= t.price AND w.target > coalesce(h.high, 0);
      INSERT INTO highs SELECT symbol, max(price) FROM ticks GROUP BY symbol
        ON CONFLICT (symbol) DO UPDATE SET high = greatest(highs.high, excluded.high)
    )";

/// A stream, and a table for rules to leave notes in.
const NOTES: &str = "CREATE STREAM s (n int); CREATE TABLE notes (id serial PRIMARY KEY, note text)";

/// A database whose clock stands at an hour past the start of 2000.
async fn open(data: Option<&Path>, setup: &[&str]) -> (Database, Client) {
    let options = Options { clock: Some(3_600_000_000), data: data.map(Into::into), ..Options::default() };
    let database = Database::open(options).await.unwrap();
    let mut client = Client(database.session());
    commit_each(&mut client, setup).await;
    (database, client)
}

async fn commit_each(client: &mut Client, scripts: &[&str]) {
    for script in scripts {
        client.ask(script).await;
    }
}

/// Those that have been left since it was last asked.
async fn notes(client: &mut Client) -> String {
    client.ask("DELETE FROM notes RETURNING note").await
}

#[tokio::test]
async fn a_chronicle_tells_each_target_once() {
    let watches = "INSERT INTO watches VALUES ('ann', 'AWKS', 71.00), ('bob', 'AWKS', 71.80), ('cy', 'BLUE', 1)";
    let (_database, mut client) = open(None, &[STOCKS, watches]).await;
    for price in ["69.98", "70.35", "71.55", "70.20", "71.55", "72.00", "71.90"] {
        client.ask(&format!("INSERT INTO ticks VALUES ('AWKS', {price}), ('AWKS', 1)")).await;
    }
    assert_eq!(client.ask("SELECT * FROM alerts").await, "ann|AWKS|71.55, bob|AWKS|72.00");
    assert_eq!(client.ask("SELECT * FROM highs").await, "AWKS|72.00");
    let runs = "SELECT rule, count(DISTINCT commit), sum(rows_in), sum(rows_out), max(error) FROM tidewatch.rule_runs";
    assert_eq!(client.ask(&format!("{runs} GROUP BY rule")).await, "crossed|7|14|9|NULL");
}

#[tokio::test]
async fn one_application_has_several_kinds_of_subscription() {
    let more = "
        CREATE TABLE floors (subscriber text, symbol text, price numeric, is_armed bool DEFAULT true);
        CREATE TABLE once (subscriber text, symbol text);
        CREATE RULE fell ON ticks AS t DO (
          INSERT INTO alerts SELECT f.subscriber, t.symbol, t.price
            FROM t JOIN floors f ON f.symbol = t.symbol AND t.price < f.price AND is_armed;
          UPDATE floors f SET is_armed = t.price >= f.price FROM t WHERE t.symbol = f.symbol;);
        CREATE RULE first_trade ON ticks DO (
          INSERT INTO alerts SELECT subscriber, symbol, price FROM ticks JOIN once USING (symbol);
          DELETE FROM once WHERE symbol IN (SELECT symbol FROM public.ticks));
        INSERT INTO watches VALUES ('ann', 'A', 10);
        INSERT INTO floors VALUES ('bob', 'A', 8);
        INSERT INTO once VALUES ('cy', 'A')";
    let (_database, mut client) = open(None, &[STOCKS, more]).await;
    for price in [9, 7, 6, 11, 5] {
        client.ask(&format!("INSERT INTO ticks VALUES ('A', {price})")).await;
    }
    assert_eq!(client.ask("SELECT subscriber, price::int FROM alerts").await, "cy|9, bob|7, ann|11, bob|5");
}

#[tokio::test]
async fn rules_run_once_by_name_and_after_those_that_feed_them() {
    let rules = "
        CREATE STREAM later (n int);
        CREATE RULE d ON s DO (INSERT INTO notes (note) SELECT 'd saw ' || count(*) FROM notes);
        CREATE RULE c ON s DO (INSERT INTO later SELECT n * 10 FROM s; INSERT INTO notes (note) VALUES ('c'));
        CREATE RULE b ON s DO (INSERT INTO notes (note) VALUES ('b'));
        CREATE RULE a ON later DO (INSERT INTO notes (note) SELECT 'a ' || sum(n) FROM later)";
    let (_database, mut client) = open(None, &[NOTES, rules]).await;
    client.ask("INSERT INTO s VALUES (1); INSERT INTO later VALUES (5); INSERT INTO s VALUES (2)").await;
    assert_eq!(notes(&mut client).await, "b, c, a 35, d saw 3");
    client.ask("INSERT INTO s SELECT 1 WHERE false").await;
    assert_eq!(notes(&mut client).await, "");
}

#[tokio::test]
async fn windows_and_views_hold_the_batch_already() {
    let rule = "
        CREATE WINDOW last2 AS SELECT * FROM s KEEP 2 ROWS;
        CREATE VIEW everything AS SELECT * FROM s;
        INSERT INTO s VALUES (1);
        CREATE RULE r ON s DO (
          INSERT INTO notes (note) SELECT concat_ws(' ', sum(n), (SELECT sum(n) FROM last2),
            (SELECT sum(n) FROM everything), max(ROWTIME) = now()) FROM s)";
    let (_database, mut client) =
        open(None, &[NOTES, rule, "INSERT INTO s VALUES (20)", "INSERT INTO s VALUES (300)"]).await;
    assert_eq!(notes(&mut client).await, "1 1 1 t, 20 21 21 t, 300 320 321 t");
}

#[tokio::test]
async fn subscribers_get_a_commit_with_its_rules_as_one_net_change() {
    let rule = "
        CREATE TABLE totals (id int PRIMARY KEY, n int); INSERT INTO totals VALUES (1, 0);
        CREATE RULE r ON s DO (
          INSERT INTO totals VALUES (1, 0) ON CONFLICT (id) DO UPDATE SET n = totals.n + (SELECT sum(n) FROM s);
          DELETE FROM totals WHERE id = 2)";
    let (_database, mut client) = open(None, &[NOTES, rule]).await;
    client.ask("DECLARE c CURSOR FOR SUBSCRIBE totals WITH (snapshot = false); FETCH ALL FROM c").await;
    client.ask("UPDATE totals SET n = 100; INSERT INTO totals VALUES (2, 2); INSERT INTO s VALUES (3), (4)").await;
    let news = client.ask("FLUSH; FETCH ALL FROM c").await;
    let news: Vec<_> = news.split(", ").map(|row| row.split_once('|').unwrap().1).collect();
    assert_eq!(news, ["old|NULL|1|0", "update|{n}|1|107", "commit|NULL|NULL|NULL"]);
}

#[tokio::test]
async fn a_commit_makes_none_of_its_own_rows_late() {
    let rules = "
        CREATE STREAM timed (at timestamptz) WITH (rowtime = 'at', lateness = '0 s');
        CREATE STREAM minutes AS SELECT STREAM count(*) AS n FROM timed GROUP BY FLOOR(ROWTIME TO MINUTE);
        CREATE RULE a ON minutes DO (INSERT INTO notes (note) SELECT string_agg(n::text, '+') FROM minutes);
        CREATE RULE b ON s DO (INSERT INTO timed VALUES ('2000-01-01 00:01:30+00'));
        CREATE RULE c ON s DO (INSERT INTO timed VALUES ('2000-01-01 00:00:30+00'))";
    let (_database, mut client) = open(None, &[NOTES, rules]).await;
    client
        .ask("INSERT INTO timed VALUES ('2000-01-01 00:00:10+00'), ('2000-01-01 00:05+00'); INSERT INTO s VALUES (1)")
        .await;
    assert_eq!(notes(&mut client).await, "2+1");
    assert_eq!(client.ask("SELECT count(*) FROM tidewatch.late_rows").await, "0");
    client.ask("INSERT INTO s VALUES (1)").await;
    assert_eq!(client.ask("SELECT count(*) FROM tidewatch.late_rows").await, "2");
    client.ask("ADVANCE STREAM timed TO '2000-01-01 00:06+00'").await;
    assert_eq!(notes(&mut client).await, "1");
}

#[tokio::test]
async fn a_rule_follows_the_changes_of_a_table() {
    let rule = "
        CREATE TABLE t (id int PRIMARY KEY, n int);
        CREATE RULE counts ON s DO (UPDATE t SET n = t.n + s.n FROM s);
        CREATE RULE audits ON CHANGES(t) DO (
          INSERT INTO notes (note) SELECT concat_ws(' ', _op, _changed, n, (SELECT count(*) FROM t)) FROM CHANGES(t))";
    let writes = ["INSERT INTO t VALUES (1, 1)", "INSERT INTO s VALUES (5)", "TRUNCATE t"];
    let (_database, mut client) = open(None, &[NOTES, rule]).await;
    commit_each(&mut client, &writes).await;
    assert_eq!(notes(&mut client).await, "insert 1 1, old 1 1, update {n} 6 1, delete 6 0");
}

#[tokio::test]
async fn a_rule_follows_a_view_that_follows_the_clock_across_a_restart() {
    let home = tempfile::tempdir().unwrap();
    let rule = "
        CREATE WINDOW tags AS SELECT n, ROWTIME AS seen FROM s KEEP LAST PER n;
        CREATE VIEW missing AS SELECT n FROM tags WHERE seen < now() - interval '10 seconds';
        CREATE RULE silent ON CHANGES(missing) AS c DO (INSERT INTO notes (note) SELECT n FROM c WHERE _op = 'insert')";
    let (database, _) = open(Some(home.path()), &[NOTES, rule, "INSERT INTO s VALUES (1), (2)"]).await;
    database.close().await;
    let later = ["ADVANCE CLOCK TO '2000-01-01 01:00:08+00'", "INSERT INTO s VALUES (2)"];
    let (_database, mut client) = open(Some(home.path()), &later).await;
    client.ask("ADVANCE CLOCK TO '2000-01-01 01:00:11+00'").await;
    assert_eq!(notes(&mut client).await, "1");
    client.ask("ADVANCE CLOCK TO '2000-01-01 01:00:30+00'").await;
    assert_eq!(notes(&mut client).await, "2");
}
