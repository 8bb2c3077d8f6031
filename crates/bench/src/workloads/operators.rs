//! What a one-row change costs each kind of live query, in a table and in one ten times its size.

use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;

use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql;

const WRITES: usize = 20_000;
/// Each commit has this many writes, so that its sync does not hide what they cost.
const TOGETHER: usize = 10;

/// Ten items to an owner, a hundred kinds, and a tree in which an item has four children.
const SCHEMA: &str = "
CREATE TABLE items (id int PRIMARY KEY, parent int, kind int, owner int, value int);
CREATE TABLE owners (id int PRIMARY KEY, bonus int);
INSERT INTO items SELECT n, n / 4, n % 100, n / 10, n * 2654435761 % 1000000007 FROM generate_series(1, {rows}) n;
INSERT INTO owners SELECT n, n % 7 FROM generate_series(0, {rows} / 10, 2) n";

/// Each reads the whole table, and has a column `n`.
const QUERIES: [(&str, &str); 17] = [
    ("filter", "SELECT id, value AS n FROM items WHERE value % 2 = 0"),
    ("join", "SELECT i.id, value + bonus AS n FROM items i JOIN owners o ON o.id = i.owner"),
    ("outer join", "SELECT o.id, i.value AS n FROM owners o LEFT JOIN items i ON i.owner = o.id AND value < 200000000"),
    ("range join", "SELECT o.id AS n FROM owners o JOIN items i ON i.value BETWEEN o.id * 9999 AND o.id * 9999 + 500"),
    ("exists", "SELECT id AS n FROM owners o WHERE EXISTS (SELECT FROM items WHERE owner = o.id AND value < 99999999)"),
    ("not in", "SELECT id AS n FROM owners WHERE id NOT IN (SELECT owner FROM items WHERE value < 99999999)"),
    ("correlated subquery", "SELECT id, (SELECT max(value) FROM items WHERE owner = o.id) AS n FROM owners o"),
    ("moving threshold", "SELECT id AS n FROM items WHERE value > (SELECT avg(value) FROM items)"),
    ("sum, min and max", "SELECT kind, sum(value) + min(value) + max(value) AS n FROM items GROUP BY kind"),
    ("count distinct", "SELECT count(DISTINCT value) AS n FROM items"),
    ("percentile", "SELECT percentile_disc(0.9) WITHIN GROUP (ORDER BY value) AS n FROM items"),
    ("except all", "SELECT value % 50000 AS n FROM items EXCEPT ALL SELECT id FROM owners"),
    ("limit and offset", "SELECT id, value AS n FROM items ORDER BY value, id LIMIT 1000 OFFSET 1000"),
    ("distinct on", "SELECT DISTINCT ON (kind) kind, value AS n FROM items ORDER BY kind, value"),
    (
        "top three of each",
        "SELECT value AS n FROM (SELECT value, rank() OVER (PARTITION BY kind ORDER BY value) FROM items) s WHERE rank <= 3",
    ),
    ("sliding window", "SELECT id, sum(value) OVER (ORDER BY id ROWS 3 PRECEDING) AS n FROM items"),
    (
        "recursion",
        "WITH RECURSIVE tree AS (SELECT id, value AS n FROM items WHERE parent = 0
           UNION ALL SELECT i.id, i.value FROM tree t JOIN items i ON i.parent = t.id) SELECT * FROM tree",
    ),
];

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let small = costs(settings, settings.count(100_000)).await?;
    let large = costs(settings, settings.count(1_000_000)).await?;
    for (((name, _), small), large) in QUERIES.into_iter().zip(small).zip(large) {
        report.add(Measure::time(format!("{name}: server CPU for a change, larger table"), large, None));
        report.add(Measure::growth(format!("{name}: growth from the smaller"), small, large).at_most(2.0, 1.2));
    }
    Ok(())
}

async fn costs(settings: &Settings, rows: usize) -> Result<Vec<Duration>> {
    eprintln!("  changing a table of {rows} rows");
    let (mut costs, mut random) = (Vec::new(), Rng::with_seed(5));
    for (name, query) in QUERIES {
        // A server of its own, so that no query pays for the indexes of another.
        let server = Tidewatch::start(settings).await?;
        let client = &server.client;
        client.batch_execute(&SCHEMA.replace("{rows}", &rows.to_string())).await?;
        client.batch_execute(&format!("CREATE MATERIALIZED VIEW kept AS {query}")).await?;
        sql::rows(client, "SELECT count(*) FROM kept").await?;
        server.process.settle().await?;

        let before = server.process.cpu()?;
        for _ in 0..WRITES / TOGETHER {
            let write = |_| {
                format!(
                    "UPDATE items SET value = {} WHERE id = {};",
                    random.u32(..1_000_000_000),
                    random.usize(1..=rows)
                )
            };
            client.batch_execute(&(0..TOGETHER).map(write).collect::<String>()).await?;
        }
        server.flush().await?;
        costs.push((server.process.cpu()? - before) / WRITES as u32);

        let summary = async |from: &str| sql::rows(client, &format!("SELECT count(*), sum(n) FROM {from}")).await;
        let (kept, fresh) = (summary("kept").await?, summary(&format!("({query}) fresh")).await?);
        ensure!(kept == fresh, "{name}: the view comes to {kept:?}, and its query to {fresh:?}");
    }
    Ok(costs)
}
