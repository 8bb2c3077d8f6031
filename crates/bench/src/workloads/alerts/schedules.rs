//! A million subscriptions, each with a schedule of its own, that all fall due in one minute.

use anyhow::{Result, ensure};

use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql;
use crate::timing::timed;

const APPLICATION: &str = "
CREATE TABLE closes (symbol text PRIMARY KEY, price numeric(12,2));
INSERT INTO closes SELECT 'S' || n, n FROM generate_series(0, 4999) n;
CREATE TABLE portfolios (id int PRIMARY KEY, subscriber text, symbol text, schedule text);
CREATE NOTIFICATION summary (symbol text, price numeric(12,2)) WITH (subject = '{{ symbol }} closed at {{ price }}');
CREATE RULE morning ON SCHEDULE portfolios (schedule) DO (
  INSERT INTO summary (subscriber, symbol, price)
    SELECT p.subscriber, symbol, c.price FROM portfolios p JOIN closes c USING (symbol)
)";

/// Each of these hours is 14:00 UTC in January.
const ZONES: [(&str, u8); 4] =
    [("America/New_York", 9), ("America/Los_Angeles", 6), ("Europe/Paris", 15), ("Asia/Tokyo", 23)];
const RECURRENCES: [&str; 3] = ["FREQ=DAILY", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR", "FREQ=MONTHLY;BYDAY=1MO"];

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let count = settings.count(1_000_000);
    eprintln!("  {count} schedules");
    // The first Monday of 2026.
    let server = Tidewatch::durable(settings, &["--clock=2026-01-05T13:59:00Z".into()]).await?;
    let client = &server.client;
    client.batch_execute(APPLICATION).await?;
    let portfolios = sql::csv((0..count).map(portfolio));
    let ((), loading) = timed(sql::copy(client, "portfolios", &portfolios)).await?;
    server.process.settle().await?;

    let ((), firing) = timed(async {
        client.batch_execute("ADVANCE CLOCK TO '2026-01-05 14:01:00Z'").await?;
        server.flush().await
    })
    .await?;
    let told = sql::number(client, "SELECT count(DISTINCT subscriber) FROM summary").await?;
    let made = server.rows_ever("summary").await?;
    ensure!([made, told] == [count; 2], "{count} schedules made {made} notifications for {told} subscribers");
    report.add(Measure::time(format!("loading {count} schedules"), loading, None));
    report.add(Measure::time("all of them due in one minute", firing, None).at_most(10.0, 3.0));
    Ok(())
}

/// They began on various days of the year before, and are due at various seconds of the minute.
fn portfolio(id: usize) -> String {
    let mut random = fastrand::Rng::with_seed(id as u64);
    let ((zone, hour), recurrence) = (ZONES[id % ZONES.len()], RECURRENCES[id % RECURRENCES.len()]);
    let (month, day, second) = (random.u8(1..=12), random.u8(1..=28), random.u8(..60));
    let start = format!("DTSTART;TZID={zone}:2025{month:02}{day:02}T{hour:02}00{second:02}");
    format!("{id},user{id},S{},\"{start} RRULE:{recurrence}\"", id % 5000)
}
