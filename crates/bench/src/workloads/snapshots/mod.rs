//! Plain queries that scan, join and group, on a sales schema in the manner of TPC-H, beside PostgreSQL and DuckDB.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio_postgres::Client;

use crate::report::{Measure, Report};
use crate::servers::{Servers, duckdb};
use crate::settings::Settings;
use crate::sql::{self, Row};
use crate::timing::{Samples, geometric_mean, timed};

const RUNS: usize = 3;

const TABLES: [&str; 5] = ["nations", "customers", "parts", "orders", "lines"];
const SCHEMA: &str = "
CREATE TABLE nations (id int PRIMARY KEY, name text, region int);
CREATE TABLE customers (id int PRIMARY KEY, name text, nation int, segment text, balance numeric(12,2));
CREATE TABLE parts (id int PRIMARY KEY, brand text, kind text, size int);
CREATE TABLE orders (id int PRIMARY KEY, customer int, placed date, priority text, total numeric(12,2), remark text);
CREATE TABLE lines (order_id int, number int, part int, quantity numeric(12,2), price numeric(12,2), discount numeric(12,2),
  tax numeric(12,2), returned text, status text, shipped date, promised date, received date, mode text, remark text,
  PRIMARY KEY (order_id, number))";

/// Both servers make the same rows from `{orders}`. A number is scattered by multiplying it modulo a prime.
const ROWS: &str = "
INSERT INTO nations SELECT n, 'nation ' || n, n % 5 FROM generate_series(0, 24) n;
INSERT INTO customers SELECT n, 'customer ' || n, r % 25, 'segment ' || r / 25 % 5, r % 999983 / 100.0
  FROM (SELECT n, n * 2654435761 % 1000000007 AS r FROM generate_series(0, {orders} / 10) n) s;
INSERT INTO parts SELECT n, 'brand ' || r % 25, CASE WHEN r / 25 % 6 = 0 THEN 'promo ' ELSE 'plain ' END || r % 7, r / 150 % 50
  FROM (SELECT n, n * 2654435761 % 1000000007 AS r FROM generate_series(0, {orders} / 8) n) s;
INSERT INTO orders SELECT n, r % ({orders} / 15) * 3 / 2, date '2020-01-01' + (n * 7919::bigint % 2399)::int,
    'priority ' || r / 7 % 5, r % 49999991 / 100.0, 'a remark about order ' || n
  FROM (SELECT n, n * 2654435761 % 1000000007 AS r FROM generate_series(0, {orders} - 1) n) s;
INSERT INTO lines SELECT n / 4, n % 4, r % ({orders} / 8), 1 + r / 3 % 50, 900 + r % 9999991 / 100.0, r / 5 % 11 / 100.0,
    r / 13 % 9 / 100.0, chr(65 + (r / 17 % 3)::int), chr(70 + (r / 19 % 2)::int), placed + (r % 121)::int,
    placed + 30 + (r / 23 % 61)::int, placed + (r % 121 + r / 29 % 30)::int, 'mode ' || r / 31 % 7, 'a remark about line ' || n
  FROM (SELECT n, n * 2654435761 % 1000000007 AS r, date '2020-01-01' + (n / 4 * 7919::bigint % 2399)::int AS placed
        FROM generate_series(0, {orders} * 4 - 1) n) s";

const QUERIES: [(&str, &str); 10] = [
    (
        "scan and group",
        "SELECT returned, status, sum(quantity), sum(price), sum(price * (1 - discount)),
           sum(price * (1 - discount) * (1 + tax)), avg(quantity), avg(price), avg(discount), count(*)
         FROM lines WHERE shipped <= date '2026-10-01' - 90 GROUP BY 1, 2 ORDER BY 1, 2",
    ),
    (
        "scan and filter",
        "SELECT sum(price * discount) FROM lines
         WHERE shipped >= '2022-01-01' AND shipped < '2023-01-01' AND discount BETWEEN 0.05 AND 0.07 AND quantity < 24",
    ),
    (
        "three tables, top ten",
        "SELECT o.id, sum(price * (1 - discount)) AS revenue, placed
         FROM customers c JOIN orders o ON o.customer = c.id JOIN lines l ON l.order_id = o.id
         WHERE segment = 'segment 1' AND placed < '2023-03-15' AND shipped > '2023-03-15'
         GROUP BY o.id, placed ORDER BY revenue DESC, o.id LIMIT 10",
    ),
    (
        "four tables",
        "SELECT n.name, sum(price * (1 - discount)) AS revenue FROM customers c, orders o, lines l, nations n
         WHERE o.customer = c.id AND l.order_id = o.id AND c.nation = n.id AND n.region = 2
           AND placed >= '2022-01-01' AND placed < '2023-01-01' GROUP BY n.name ORDER BY revenue DESC",
    ),
    (
        "exists",
        "SELECT priority, count(*) FROM orders o WHERE placed >= '2021-07-01' AND placed < '2021-10-01'
           AND EXISTS (SELECT 1 FROM lines WHERE order_id = o.id AND promised < received) GROUP BY 1 ORDER BY 1",
    ),
    (
        "join and case",
        "SELECT mode, sum(CASE WHEN priority IN ('priority 0', 'priority 1') THEN 1 ELSE 0 END), count(*)
         FROM orders o JOIN lines l ON l.order_id = o.id WHERE mode IN ('mode 2', 'mode 5') AND promised < received
           AND shipped < promised AND received >= '2022-01-01' AND received < '2023-01-01' GROUP BY 1 ORDER BY 1",
    ),
    (
        "outer join",
        "SELECT placed, count(*) FROM (SELECT c.id, count(o.id) AS placed FROM customers c
           LEFT JOIN orders o ON o.customer = c.id AND o.remark NOT LIKE '%order%77%' GROUP BY c.id) s
         GROUP BY 1 ORDER BY 2 DESC, 1 DESC",
    ),
    (
        "share of a month",
        "SELECT 100 * sum(CASE WHEN kind LIKE 'promo%' THEN price * (1 - discount) ELSE 0 END) / sum(price * (1 - discount))
         FROM lines l JOIN parts p ON p.id = l.part WHERE shipped >= '2023-09-01' AND shipped < '2023-10-01'",
    ),
    (
        "many groups",
        "SELECT c.name, o.id, o.total FROM customers c JOIN orders o ON o.customer = c.id
         WHERE o.id IN (SELECT order_id FROM lines GROUP BY order_id HAVING sum(quantity) > 170)
         ORDER BY o.total DESC, o.id LIMIT 100",
    ),
    (
        "distinct and rank",
        "SELECT * FROM (SELECT mode, returned, count(DISTINCT part) AS parts,
           rank() OVER (PARTITION BY mode ORDER BY sum(price) DESC) AS place FROM lines GROUP BY 1, 2) s
         WHERE place <= 2 ORDER BY 1, 4",
    ),
];

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    if !settings.no_peer {
        duckdb::check_installed().await?;
    }
    let (servers, orders) = (Servers::start(settings).await?, settings.count(500_000));
    eprintln!("  loading {orders} orders and four lines of each");
    let schema = format!("{SCHEMA};{}", ROWS.replace("{orders}", &orders.to_string()));
    servers.ours.client.batch_execute(&schema).await?;
    servers.with_peer(async |peer| peer.client.batch_execute(&schema).await.map_err(Into::into)).await?;
    servers.with_peer(async |peer| peer.tidy().await).await?;

    eprintln!("  querying");
    let (mut answers, mut our_times, mut peer_times) = (Vec::new(), Vec::new(), Vec::new());
    for (name, query) in QUERIES {
        let (ours, time) = median(&servers.ours.client, query).await?;
        let peer = servers.with_peer(async |peer| median(&peer.client, query).await).await?;
        if let Some((expected, _)) = &peer {
            ensure!(ours == *expected, "{name}: got {:?}, and PostgreSQL {:?}", ours.first(), expected.first());
        }
        let peer_time = peer.map(|(_, time)| time);
        report.add(Measure::time(name, time, peer_time));
        answers.push(ours);
        our_times.push(time);
        peer_times.extend(peer_time);
    }
    let ours = geometric_mean(&our_times).unwrap_or_default();
    report.add(Measure::time("geometric mean", ours, geometric_mean(&peer_times)).times_peer(2.0, 10.0));
    if settings.no_peer {
        return Ok(());
    }

    eprintln!("  running DuckDB");
    let duckdb_times = on_duckdb(&servers.ours.client, &answers).await?;
    for (((name, _), &time), &peer) in QUERIES.iter().zip(&our_times).zip(&duckdb_times) {
        report.add(Measure::time(format!("beside DuckDB: {name}"), time, Some(peer)));
    }
    let mean = Measure::time("beside DuckDB: geometric mean", ours, geometric_mean(&duckdb_times));
    report.add(mean.toward_times_peer(0.5));
    Ok(())
}

/// Gives DuckDB our tables, and times each query, which must have our answer.
async fn on_duckdb(ours: &Client, answers: &[Vec<Row>]) -> Result<Vec<Duration>> {
    let mut files = Vec::new();
    for table in TABLES {
        files.push((format!("{table}.tsv"), sql::copy_out(ours, &format!("SELECT * FROM {table}")).await?.into()));
    }
    let arguments = [RUNS.to_string(), SCHEMA.into()].into_iter().chain(QUERIES.map(|(_, query)| query.into()));
    let output = duckdb::run(include_str!("answers.py"), files, &Vec::from_iter(arguments)).await?;

    let mut lines = output.lines();
    let time = |((name, _), ours): (&(&str, &str), &Vec<Row>)| {
        let line = serde_json::from_str(lines.next().unwrap_or_default());
        let (seconds, rows): (f64, Vec<Row>) = line.with_context(|| format!("DuckDB's program printed {output}"))?;
        let (cells, our_cells) = (rows.concat(), ours.concat());
        let agree = cells.len() == our_cells.len() && cells.iter().zip(&our_cells).all(|(a, b)| are_alike(a, b));
        ensure!(agree, "{name}: got {:?}, and DuckDB {:?}", ours.first(), rows.first());
        Ok(Duration::from_secs_f64(seconds))
    };
    QUERIES.iter().zip(answers).map(time).collect()
}

/// DuckDB's averages and quotients are floats.
fn are_alike(a: &Option<String>, b: &Option<String>) -> bool {
    let number = |cell: &Option<String>| cell.as_ref()?.parse::<f64>().ok();
    a == b || number(a).zip(number(b)).is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-12)
}

async fn median(client: &Client, query: &str) -> Result<(Vec<Row>, Duration)> {
    let (mut rows, mut times) = (Vec::new(), Samples::default());
    for _ in 0..RUNS {
        let (answer, time) = timed(sql::rows(client, query)).await?;
        rows = answer;
        times.push(time);
    }
    Ok((rows, times.percentile(50)))
}
