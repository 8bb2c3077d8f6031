//! The Nexmark suite of streaming queries over an auction site's events, with Flink as the peer.

mod answers;
pub mod events;
mod files;
mod flink;
pub mod queries;

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use self::answers::{Answer, Facts};
use self::files::Files;
use self::queries::Query;
use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql;
use crate::timing::{geometric_mean, timed};

pub const EVENTS: usize = 5_000_000;
pub const EVENTS_PER_SECOND: usize = 10_000;
/// Each kind of event gets a commit for every so many events of all kinds.
pub const COMMIT_EVENTS: usize = 100_000;
/// The first moment of 2025, in milliseconds from 1970.
pub const START: u64 = 1_735_689_600_000;
/// By this time every window has closed.
pub const END: u64 = START + 2 * 86_400_000;

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let jars = flink::jars(settings)?;
    let mut queries = queries::ours();
    queries.retain(|query| settings.queries.is_empty() || settings.queries.contains(&(query.number as u8)));

    let (count, mut facts) = (settings.count(EVENTS), Facts::default());
    eprintln!("  writing {count} events");
    let events = events::events(START, EVENTS_PER_SECOND).take(count).inspect(|event| facts.note(event));
    let files = Files::write(events, jars.is_some())?;

    let mut ours = Vec::new();
    for query in &queries {
        let time = measure(settings, query, &files, facts.answer(query.number)).await;
        let time = time.with_context(|| format!("q{}", query.number))?;
        eprintln!("    q{} {}", query.number, time.as_millis());
        ours.push(time);
    }

    let mut peer = vec![None; queries.len()];
    if let Some(jars) = jars {
        eprintln!("  running Flink");
        let times = flink::run(jars, files.folder(), &queries).await?;
        peer = queries.iter().map(|query| times.get(&query.number).copied()).collect();
    }
    summarize(&queries, &ours, &peer, report);
    Ok(())
}

/// How long a fresh server takes, from the first byte of the events to the last of the result.
async fn measure(settings: &Settings, query: &Query, files: &Files, expected: Answer) -> Result<Duration> {
    let clock = query.goes_by_clock().then(|| format!("--clock={}Z", events::time(START)));
    let server = Tidewatch::in_memory(settings, clock.as_slice()).await?;
    let (client, second) = (&server.client, sql::connect(&server.url).await?);
    client.batch_execute(&query.setup()).await?;
    // A materialized view starts to work when it is first read.
    sql::rows(client, "SELECT count(*) FROM result").await?;

    let ((), time) = timed(async {
        files.load(query, [client, &second]).await?;
        for statement in query.conclusion(&events::time(END)) {
            client.batch_execute(&statement).await?;
        }
        Ok(())
    })
    .await?;

    let rows = match query.sql.contains("CREATE STREAM result") {
        true => server.rows_ever("result").await?,
        false => sql::number(client, "SELECT count(*) FROM result").await?,
    };
    let prices = match expected.prices {
        Some(_) => Some(sql::number(client, "SELECT coalesce(sum(price), 0) FROM result").await?),
        None => None,
    };
    let found = Answer { rows, prices };
    ensure!(found == expected, "the result comes to {found:?}, and the events to {expected:?}");
    Ok(time)
}

fn summarize(queries: &[Query], ours: &[Duration], peer: &[Option<Duration>], report: &mut Report) {
    let line = |at: usize, prefix: &str| {
        Measure::time(format!("{prefix}q{}, {}", queries[at].number, queries[at].title), ours[at], peer[at])
    };
    (0..queries.len()).for_each(|at| report.add(line(at, "")));
    let peer: Option<Vec<_>> = peer.iter().copied().collect();
    let mean = Measure::time(
        "geometric mean",
        geometric_mean(ours).unwrap_or_default(),
        peer.as_deref().and_then(geometric_mean),
    );
    report.add(mean.times_peer(4.0, 8.0));
    let least = peer.and_then(|peer| {
        let lead = |at: &usize| peer[*at].div_duration_f64(ours[*at]);
        (0..queries.len()).min_by(|a, b| lead(a).total_cmp(&lead(b)))
    });
    if let Some(at) = least {
        report.add(line(at, "the least lead: ").times_peer(2.0, 4.0));
    }
}
