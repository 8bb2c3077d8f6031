//! How soon a query that the server has never seen gives its snapshot, on a mirror of a large window.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio_postgres::Client;

use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql::{self, Row};
use crate::timing::timed;

/// Each tag is read once, in scattered order. One in a thousand was last seen an hour ago, and the rest are dated an
/// hour ahead, so that none falls silent meanwhile.
const SCHEMA: &str = "
CREATE STREAM readings (at timestamptz, tag text, site int, door int, reader int, battery int)
  WITH (rowtime = 'at', lateness = '1 day');
CREATE WINDOW tags AS SELECT tag, site, door, reader, battery, ROWTIME AS seen FROM readings KEEP LAST PER tag;
INSERT INTO readings
  SELECT now() + CASE WHEN r % 997 = 0 THEN -3600 ELSE 3600 END * interval '1 second' + n * interval '1 microsecond',
    'tag ' || r, r / 7 % 10, r / 11 % 1000, r / 13 % 50, r / 17 % 10000
  FROM (SELECT n, n * 2654435761 % 1000000007 AS r FROM generate_series(1, {rows}) n) s;
CREATE SCHEMA dock";

const MIRRORS: [(&str, &str, &str); 2] =
    [("a thousandth", "dock.door", "door = 3"), ("a tenth", "dock.site", "site = 3")];

/// `{tag}` is one of the mirror's.
const QUERIES: [(&str, &str); 4] = [
    ("silent tags", "SELECT tag FROM {mirror} WHERE seen < now() - interval '10 seconds'"),
    ("one tag", "SELECT * FROM {mirror} WHERE tag = '{tag}'"),
    ("a column with no index", "SELECT tag FROM {mirror} WHERE battery = 7"),
    ("counts by reader", "SELECT reader, count(*) FROM {mirror} GROUP BY reader"),
];

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let (server, rows) = (Tidewatch::start(settings).await?, settings.count(1_000_000));
    let client = &server.client;
    eprintln!("  filling a window of {rows} rows");
    client.batch_execute(&SCHEMA.replace("{rows}", &rows.to_string())).await?;

    for (share, mirror, condition) in MIRRORS {
        server.process.settle().await?;
        let create = format!("CREATE WINDOW {mirror} AS SELECT * FROM public.tags WHERE {condition}");
        let (_, time) = timed(sql::rows(client, &create)).await?;
        report.add(Measure::time(format!("{share}: making the mirror"), time, None));

        for (name, query) in QUERIES {
            let query = instance(client, query, mirror).await?;
            server.process.settle().await?;
            let ((mut live, live_time), (mut plain, plain_time)) =
                (snapshot(client, &query).await?, timed(sql::rows(client, &query)).await?);
            live.sort();
            plain.sort();
            ensure!(live == plain, "{query}: the snapshot has {} rows, and the query {}", live.len(), plain.len());
            report.add(Measure::time(format!("{share}: {name}, SUBSCRIBE"), live_time, None).at_most(0.1, 0.05));
            report.add(Measure::time(format!("{share}: {name}, SELECT"), plain_time, None).at_most(0.1, 0.05));
        }
    }
    Ok(())
}

/// It asks the server nothing that it need not, so that the first query meets a window that none has read.
async fn instance(client: &Client, query: &str, mirror: &str) -> Result<String> {
    let query = query.replace("{mirror}", mirror);
    if !query.contains("{tag}") {
        return Ok(query);
    }
    let tag = sql::rows(client, &format!("SELECT min(tag) FROM {mirror}")).await?;
    Ok(query.replace("{tag}", &tag.into_iter().flatten().flatten().collect::<String>()))
}

/// The rows of a new subscription's snapshot, and the time until it was whole.
async fn snapshot(client: &Client, query: &str) -> Result<(Vec<Row>, Duration)> {
    let read = async {
        client.batch_execute(&format!("DECLARE live CURSOR FOR SUBSCRIBE {query}")).await?;
        let mut rows = Vec::new();
        loop {
            for mut row in sql::rows(client, "FETCH ALL FROM live").await? {
                if row[1].as_deref() == Some("ready") {
                    return Ok(rows);
                }
                rows.push(row.split_off(3));
            }
        }
    };
    let snapshot = timed(read).await?;
    client.batch_execute("CLOSE live").await?;
    Ok(snapshot)
}
