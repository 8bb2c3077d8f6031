//! Each operator's figures, in `EXPLAIN ANALYZE` and `tidewatch.operators`.

use tidewatch_engine::{Database, Event, Options, Value, row};

use crate::client::{Client, start};

const ORDERS: &str = "CREATE TABLE orders (id int PRIMARY KEY, trader int, qty int);
    INSERT INTO orders SELECT i, i % 10, i FROM generate_series(1, 1000) i";

/// The lines of a plan, each as far as its rows.
async fn counted(client: &mut Client, sql: &str) -> Vec<String> {
    let outcome = client.0.execute(sql, &[]).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    let line = |row| row::cell(row, 0).value().as_text().unwrap().split(", time=").next().unwrap().to_owned();
    outcome.rows.iter().map(|row| line(row)).collect()
}

#[tokio::test]
async fn a_query_is_run_and_its_operators_counted() {
    let (_database, mut client) = start(ORDERS).await;
    let sql = "SELECT trader, sum(qty) FROM orders WHERE qty % 2 = 0 GROUP BY trader ORDER BY 2 LIMIT 3";
    for explain in ["EXPLAIN ANALYZE", "EXPLAIN ANALYSE VERBOSE", "EXPLAIN (BUFFERS, ANALYZE on)"] {
        let mut lines = counted(&mut client, &format!("{explain} {sql}")).await;
        assert!(lines.pop().unwrap().starts_with("Execution Time: "));
        let rows: Vec<_> = lines.iter().map(|line| line.split_once("(rows ").unwrap().1).collect();
        assert_eq!(rows, ["in=5 out=3", "in=500 out=5", "in=1000 out=500", "in=1 out=1000"]);
    }
    let plan = client.ask("EXPLAIN ANALYZE SELECT repeat('x', 1000) FROM orders ORDER BY -qty").await;
    let sorted: usize = plan.split_once("memory=").unwrap().1.split_once(" kB").unwrap().0.parse().unwrap();
    assert!((1000..4000).contains(&sorted), "{plan}");

    let recursion = "EXPLAIN ANALYZE WITH RECURSIVE r (i) AS (SELECT 1 UNION SELECT i + 1 FROM r WHERE i < 7) TABLE r";
    assert!(counted(&mut client, recursion).await.iter().any(|it| it.contains("Recursive") && it.ends_with("out=7")));
    assert_eq!(client.code("EXPLAIN ANALYZE SELECT 1 / (qty - 5) FROM orders").await, "22012");
}

#[tokio::test]
async fn a_write_is_done_unless_its_transaction_is_undone() {
    let (_database, mut client) = start(ORDERS).await;
    let lines = counted(&mut client, "EXPLAIN ANALYZE DELETE FROM orders WHERE trader = 3 RETURNING id").await;
    assert_eq!(lines[0], "DELETE on orders  (rows in=100 out=100");
    let upsert =
        "EXPLAIN ANALYZE INSERT INTO orders SELECT i, 0, 0 FROM generate_series(1, 10) i ON CONFLICT DO NOTHING";
    client.ask("BEGIN").await;
    assert_eq!(counted(&mut client, upsert).await[0], "INSERT on orders  (rows in=10 out=1");
    assert_eq!(client.ask("ROLLBACK; SELECT count(*) FROM orders").await, "900");
    assert_eq!(client.code("BEGIN READ ONLY; EXPLAIN ANALYZE UPDATE orders SET qty = 0").await, "25006");
}

#[tokio::test]
async fn a_templates_figures_are_summed_over_workers_and_bindings() {
    for workers in [1, 3] {
        let database = Database::open(Options { workers, ..Options::default() }).await.unwrap();
        let mut client = Client(database.session());
        // A binding with few rows loads in one slice, so each of its groups is given once.
        client.ask(&format!("{ORDERS}; DELETE FROM orders WHERE id > 300")).await;
        let query =
            |trader| format!("SUBSCRIBE SELECT qty % 3, count(*) FROM orders WHERE trader = {trader} GROUP BY 1");
        let explain = format!("EXPLAIN ANALYZE {}", query(9));
        assert!(client.ask(&explain).await.ends_with("nobody has subscribed to it"));
        client.ask(&format!("DECLARE a CURSOR FOR {}; DECLARE b CURSOR FOR {}", query(1), query(2))).await;
        client.ask("INSERT INTO orders VALUES (1001, 1, 1), (1002, 5, 1)").await;

        let lines = counted(&mut client, &explain).await;
        let rows: Vec<_> = lines.iter().filter_map(|line| Some(line.split_once("(rows ")?.1)).collect();
        assert_eq!(rows, ["in=8 out=8", "in=61 out=8", "in=2 out=61", "in=0 out=2"], "{lines:#?}");
        let listed = "SELECT depth, split_part(operator, ' ', 1), rows_in, rows_out, bytes > 0 FROM tidewatch.operators
            ORDER BY position";
        assert_eq!(client.ask(listed).await, "0|Results|8|8|t, 1|Aggregate:|61|8|t, 2|Match|2|61|t, 3|Bindings|0|2|f");
        assert_eq!(client.ask("SELECT sum(time) > '0' FROM tidewatch.operators").await, "t");

        client.ask("CREATE ROLE ann; GRANT SELECT ON orders TO ann; SET ROLE ann").await;
        assert_eq!(client.code(&explain).await, "42501");
        assert_eq!(client.code("SELECT * FROM tidewatch.operators").await, "42501");
    }
}

#[tokio::test]
async fn streaming_queries_and_followers_are_listed_and_can_be_watched() {
    let hourly = "SELECT STREAM count(*) FROM ticks WHERE price > 1 GROUP BY FLOOR(ROWTIME TO HOUR)";
    let (database, mut client) = start(&format!(
        "CREATE STREAM ticks (at timestamptz, price int) WITH (rowtime = 'at', lateness = '0 s');
        CREATE STREAM hourly AS {hourly}; CREATE WINDOW latest AS SELECT * FROM ticks KEEP 1 ROWS"
    ))
    .await;
    let mut feed =
        database.subscribe("SELECT rows_out FROM tidewatch.operators WHERE name = 'latest'", &[]).await.unwrap();
    assert!(matches!(feed.next().await, Event::Snapshot { .. }));
    client.ask(&format!("DECLARE c CURSOR FOR {hourly}")).await;
    client
        .ask("INSERT INTO ticks VALUES ('2020-01-01 00:10', 1), ('2020-01-01 00:20', 2), ('2020-01-01 01:10', 3)")
        .await;

    for whose in ["kind = 'stream' AND name = 'hourly'", "kind = 'template' AND name LIKE 'SELECT STREAM%'"] {
        let listed =
            format!("SELECT rows_in, rows_out, bytes > 0 FROM tidewatch.operators WHERE {whose} ORDER BY position");
        assert_eq!(client.ask(&listed).await, "2|1|t, 3|2|f, 0|3|f");
    }
    let Event::Commit { changes, .. } = feed.next().await else { panic!("expected a commit") };
    assert!(changes[0].1.changes().filter_map(|change| change.new).any(|new| row::values(new).eq([Value::Int(3)])));
}
