//! Streams on disk: whether a long history slows a restart, and whether a large stream takes memory.

use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use jiff::Timestamp;

use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql;
use crate::timing::{Samples, timed};

const COMMIT_ROWS: usize = 10_000;
const KEYS: usize = 10_000;
const RESTARTS: usize = 5;
/// Commits from one kill to the next. A state's log grows until a snapshot replaces it, so kills in a row would all meet
/// a short log, or all a long one.
const SPACING: usize = 12;
const BODY_BYTES: usize = 500;

/// The state is ten minutes of rows, however many have come.
const STATE: &str = "
CREATE STREAM readings (at timestamptz, key int, value int) WITH (rowtime = 'at', lateness = '0 s');
CREATE STREAM running AS
  SELECT STREAM at, key, count(*) OVER (PARTITION BY key RANGE INTERVAL '10 minutes' PRECEDING) FROM readings;
CREATE WINDOW latest AS SELECT * FROM readings KEEP LAST PER key";

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let commits = settings.count(150);
    let (short, long) = (restart(settings, commits).await?, restart(settings, 10 * commits).await?);
    report.add(Measure::time(format!("a restart after {} rows", commits * COMMIT_ROWS), short, None));
    report.add(Measure::growth("growth with ten times the history", short, long).at_most(2.0, 1.2));
    large_stream(settings, report).await
}

/// The median time from `kill -9` until a further commit has gone through the queries. The kills are spread over the
/// last commits.
async fn restart(settings: &Settings, commits: usize) -> Result<Duration> {
    eprintln!("  restarting after {} rows", commits * COMMIT_ROWS);
    let mut server = Tidewatch::start(settings).await?;
    server.client.batch_execute(STATE).await?;
    // A thousand rows a second, so each key has one every ten seconds.
    let insert = |commit: usize| {
        format!(
            "INSERT INTO readings SELECT timestamptz '2025-01-01Z' + n * INTERVAL '1 ms', n % {KEYS}, n
             FROM generate_series({}, {}) n",
            commit * COMMIT_ROWS,
            (commit + 1) * COMMIT_ROWS - 1
        )
    };
    let (mut times, spacing) = (Samples::default(), settings.count(SPACING));
    for commit in 0..commits {
        let later = commits - 1 - commit;
        if later >= RESTARTS * spacing || !later.is_multiple_of(spacing) {
            server.client.batch_execute(&insert(commit)).await?;
            continue;
        }
        server.process.settle().await?;
        let restarted = timed(async {
            server.restart().await?;
            server.client.batch_execute(&insert(commit)).await?;
            server.flush().await
        });
        times.push(restarted.await?.1);
    }

    // The very last row waits for the watermark to pass it.
    let rows = commits * COMMIT_ROWS;
    let found = [
        sql::number(&server.client, "SELECT count(*) FROM running").await?,
        sql::number(&server.client, "SELECT count FROM running WHERE key = 0 ORDER BY at DESC LIMIT 1").await?,
        sql::number(&server.client, "SELECT min(value) FROM latest").await?,
    ];
    let due = [rows - 1, commits.min(61), rows - KEYS];
    ensure!(found == due, "after the restarts the results come to {found:?}, not {due:?}");
    Ok(times.percentile(50))
}

/// Writes a stream, replays it, and queries it. Row `n` is `n` seconds after the start of 2020.
async fn large_stream(settings: &Settings, report: &mut Report) -> Result<()> {
    let rows = settings.count(800) * COMMIT_ROWS;
    eprintln!("  writing a stream of {rows} rows");
    let server = Tidewatch::start(settings).await?;
    let client = &server.client;
    let create = "CREATE STREAM pages (at timestamptz, id int, body text) WITH (rowtime = 'at', lateness = '0 s')";
    client.batch_execute(create).await?;
    let time = |id: usize| Timestamp::from_second(1_577_836_800 + id as i64).expect("the rows are of this era");
    let mut random = Rng::with_seed(9);
    let letters: String = std::iter::repeat_with(|| random.alphanumeric()).take(16 << 20).collect();
    for first in (0..rows).step_by(COMMIT_ROWS) {
        let lines = (first..first + COMMIT_ROWS).map(|id| {
            format!("{},{id},{}", time(id), &letters[random.usize(..letters.len() - BODY_BYTES)..][..BODY_BYTES])
        });
        sql::copy(client, "pages", &sql::csv(lines)).await?;
    }
    report.add(Measure::bytes("text in a stream", (rows * BODY_BYTES) as f64));

    let ((), replay) = timed(async {
        let query = "SELECT STREAM id, body FROM pages WHERE id % 1000 = 0";
        client
            .batch_execute(&format!("DECLARE replay CURSOR FOR SUBSCRIBE ({query}) WITH (since = '-infinity')"))
            .await?;
        let mut next = 0;
        while next < rows {
            for row in sql::rows(client, "FETCH ALL FROM replay").await?.iter().filter(|row| row[3].is_some()) {
                ensure!(row[3] == Some(next.to_string()), "the replay gave row {:?} where {next} was due", row[3]);
                next += 1000;
            }
        }
        Ok(client.batch_execute("CLOSE replay").await?)
    })
    .await?;
    report.add(Measure::time("replaying all of it through a filter", replay, None));

    for (name, first, count) in [("all of it", 0, rows), ("a hundredth, by ROWTIME", rows / 2, rows / 100)] {
        let (from, to) = (time(first), time(first + count));
        let query = format!("SELECT sum(octet_length(body)) FROM pages WHERE at >= '{from}' AND at < '{to}'");
        let (bytes, time) = timed(sql::number(client, &query)).await?;
        ensure!(bytes == count * BODY_BYTES, "{query} gave {bytes}");
        report.add(Measure::time(format!("querying {name}"), time, None));
    }
    report
        .add(Measure::bytes("the most memory at any time", server.process.peak_resident_bytes()?).at_most(1e9, 250e6));
    Ok(())
}
