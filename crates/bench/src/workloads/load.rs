//! `tidewatch load` beside `COPY` of the same rows, into a table and into a stream.

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql;
use crate::timing::timed;

const COLUMNS: &str = "(id bigint, at timestamptz, symbol text, price numeric(12,2), qty int)";

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let (rows, folder) = (settings.count(1_000_000), TempDir::with_prefix("tidewatch-bench-")?);
    let values = |id: usize| {
        let at = format!("2026-03-07T09:{:02}:{:02}Z", id / 60 % 60, id % 60);
        (at, format!("S{}", id % 5000), format!("{}.{:02}", id % 900, id % 100), id % 1000)
    };
    let csv = sql::csv((0..rows).map(|id| {
        let (at, symbol, price, qty) = values(id);
        format!("{id},{at},{symbol},{price},{qty}")
    }));
    let json = sql::csv((0..rows).map(|id| {
        let (at, symbol, price, qty) = values(id);
        format!(r#"{{"id":{id},"at":"{at}","symbol":"{symbol}","price":{price},"qty":{qty}}}"#)
    }));
    let [csv_file, json_file] = ["rows.csv", "rows.jsonl"].map(|name| folder.path().join(name));
    std::fs::write(&csv_file, [&b"id,at,symbol,price,qty\n"[..], &csv[..]].concat())?;
    std::fs::write(&json_file, &json)?;

    let ways = [("COPY", None), ("load of CSV", Some(&csv_file)), ("load of JSON", Some(&json_file))];
    for (kind, (way, file)) in ["table", "stream"].into_iter().flat_map(|kind| ways.map(|way| (kind, way))) {
        let server = Tidewatch::start(settings).await?;
        server.client.batch_execute(&format!("CREATE {kind} trades {COLUMNS}")).await?;
        let fill = async {
            match file {
                Some(file) => server.load("trades", file),
                None => sql::copy(&server.client, "trades", &csv).await,
            }
        };
        let ((), time) = timed(fill).await?;
        let total = sql::number(&server.client, "SELECT sum(id + 1) FROM trades").await?;
        ensure!(total == rows * (rows + 1) / 2, "after a {way} the ids add up to {total}");
        report.add(Measure::rate(format!("rows by {way} into a {kind}"), rows as f64 / time.as_secs_f64(), None));
    }
    Ok(())
}
