//! Whether a long sliding window costs more for a row than a short one, and whether memory stays flat.

use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use jiff::Timestamp;

use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql;

/// The first moment of 2025, in seconds from 1970.
const START: usize = 1_735_689_600;
/// Each key has a row every so many seconds.
const STEP: usize = 10;
const DAY: usize = 86_400;
const STEPS: usize = 4 * DAY / STEP;
const STEPS_IN_COMMIT: usize = 120;

const READINGS: &str = "CREATE STREAM readings (at timestamptz, key int, value int)
    WITH (rowtime = 'at', lateness = '0 s', retention = '1 minute')";

struct Form {
    name: &'static str,
    query: &'static str,
    /// It gives a row for each key every so many steps.
    steps_in_row: usize,
    /// Whether a window holds the rows at both of its ends.
    is_closed: bool,
}

const FORMS: [Form; 2] = [
    Form {
        name: "OVER",
        query: "SELECT STREAM at, key, count(*) OVER w, sum(value) OVER w, max(value) OVER w FROM readings
                WINDOW w AS (PARTITION BY key RANGE INTERVAL '{seconds} seconds' PRECEDING)",
        steps_in_row: 1,
        is_closed: true,
    },
    Form {
        name: "HOP",
        query: "SELECT STREAM window_end AS at, key, count(*), sum(value), max(value)
                FROM HOP(readings, at, INTERVAL '30 seconds', INTERVAL '{seconds} seconds')
                GROUP BY window_start, window_end, key",
        steps_in_row: 3,
        is_closed: false,
    },
];

/// One query for each kind of state that must be let go of.
const WINDOWED: &str = "
CREATE STREAM running WITH (retention = '0 s') AS
  SELECT STREAM at, max(value) OVER (PARTITION BY key RANGE INTERVAL '5 minutes' PRECEDING) FROM readings;
CREATE STREAM hopping WITH (retention = '0 s') AS
  SELECT STREAM window_start, key, sum(value) FROM HOP(readings, at, INTERVAL '1 minute', INTERVAL '5 minutes')
  GROUP BY window_start, window_end, key;
CREATE STREAM minutes WITH (retention = '0 s') AS
  SELECT STREAM FLOOR(at TO MINUTE), count(DISTINCT key) FROM readings GROUP BY FLOOR(at TO MINUTE);
CREATE STREAM visits WITH (retention = '0 s') AS
  SELECT STREAM window_start, key, count(*) FROM SESSION(readings, at, INTERVAL '1 minute', key)
  GROUP BY window_start, window_end, key;
CREATE STREAM echoes WITH (retention = '0 s') AS
  SELECT STREAM a.at, a.key FROM readings a
  JOIN readings b ON b.key = a.key AND b.value = a.value AND b.at BETWEEN a.at AND a.at + INTERVAL '1 minute';
CREATE WINDOW recent AS SELECT * FROM readings KEEP INTERVAL '1' MINUTE";

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let keys = settings.count(100);
    let commits: Vec<_> = (0..STEPS).step_by(STEPS_IN_COMMIT).map(|first| commit(first, keys)).collect();
    for form in &FORMS {
        eprintln!("  {} over {} rows", form.name, STEPS * keys);
        let short = cost(settings, form, 60, keys, &commits).await?;
        let long = cost(settings, form, DAY, keys, &commits).await?;
        report.add(Measure::time(format!("{}: server CPU for 1,000 rows, one minute", form.name), short, None));
        report.add(Measure::growth(format!("{}: growth to 24 hours", form.name), short, long).at_most(1.5, 1.1));
    }
    long_run(settings, report).await
}

fn time(step: usize) -> Timestamp {
    Timestamp::from_second((START + step * STEP) as i64).expect("the steps are of this era")
}

fn value(step: usize, key: usize) -> usize {
    fastrand::Rng::with_seed((step << 32 | key) as u64).usize(..1_000_000)
}

fn commit(first_step: usize, keys: usize) -> Bytes {
    let steps = first_step..first_step + STEPS_IN_COMMIT;
    sql::csv(steps.flat_map(|step| (0..keys).map(move |key| format!("{},{key},{}", time(step), value(step, key)))))
}

/// The server's CPU for a thousand rows, with windows of so many seconds.
async fn cost(settings: &Settings, form: &Form, seconds: usize, keys: usize, commits: &[Bytes]) -> Result<Duration> {
    let server = Tidewatch::in_memory(settings, &[]).await?;
    let (client, query) = (&server.client, form.query.replace("{seconds}", &seconds.to_string()));
    client
        .batch_execute(&format!("{READINGS}; CREATE STREAM result WITH (retention = '5 minutes') AS {query}"))
        .await?;
    let before = server.process.cpu()?;
    for commit in commits {
        sql::copy(client, "readings", commit).await?;
    }
    client.batch_execute(&format!("ADVANCE STREAM readings TO '{}'", time(STEPS))).await?;
    server.flush().await?;
    let cpu = server.process.cpu()? - before;

    let (rows, due) = (server.rows_ever("result").await?, STEPS / form.steps_in_row * keys);
    ensure!(rows == due, "{} gave {rows} rows, not {due}", form.name);
    let values = || (STEPS - seconds / STEP - usize::from(form.is_closed)..STEPS).map(|step| value(step, 0));
    let due = [values().count(), values().sum(), values().max().unwrap_or(0)].map(|number| Some(number.to_string()));
    let last = sql::rows(client, "SELECT count, sum, max FROM result WHERE key = 0 ORDER BY at DESC LIMIT 1").await?;
    ensure!(last == [&due], "the last window of {} is {last:?}, not {due:?}", form.name);
    Ok(cpu * 1000 / (STEPS * keys) as u32)
}

/// A thousand rows come each second. A key has a hundred of them, over ten seconds, and is never seen again.
async fn long_run(settings: &Settings, report: &mut Report) -> Result<()> {
    const COMMIT_ROWS: usize = 10_000;
    const PARTS: usize = 5;
    let commits = settings.count(400);
    eprintln!("  six windowed queries over {} rows", PARTS * commits * COMMIT_ROWS);
    let server = Tidewatch::in_memory(settings, &[]).await?;
    server.client.batch_execute(&format!("{READINGS}; {WINDOWED}")).await?;
    let insert = format!(
        "INSERT INTO readings SELECT timestamptz '{}' + n * INTERVAL '1 ms', n / 10000 * 100 + n % 100, n % 9973
         FROM generate_series($1::int, $1::int + {COMMIT_ROWS} - 1) n",
        time(0)
    );
    let (insert, mut peaks) = (server.client.prepare(&insert).await?, [0.0; PARTS]);
    for commit in 0..PARTS * commits {
        server.client.execute(&insert, &[&((commit * COMMIT_ROWS) as i32)]).await?;
        peaks[commit / commits] = server.process.resident_bytes()?.max(peaks[commit / commits]);
    }
    server.flush().await?;
    let (rows, due) = (server.rows_ever("echoes").await?, PARTS * commits * COMMIT_ROWS);
    ensure!(rows == due, "the join gave {rows} rows, not {due}");
    report.add(Measure::bytes("memory under six windowed queries, first fifth of the run", peaks[0]));
    report.add(Measure::times("growth to the last fifth", peaks[PARTS - 1] / peaks[0]).at_most(1.25, 1.05));
    Ok(())
}
