//! The benchmark's Nexmark queries, on a small input, must give what plain SQL gives on PostgreSQL.

#[path = "../../../../bench/src/workloads/nexmark/events.rs"]
mod events;
#[path = "../../../../bench/src/workloads/nexmark/queries.rs"]
mod queries;

use self::events::{INPUTS, input_of, time, write_line};
use self::queries::Query;
use crate::client::{Client, Failure, Row, sorted};
use crate::cluster::Cluster;
use crate::support::Server;

/// Fifty seconds before 2025, so that there are two days.
const START: u64 = 1_735_689_550_000;
const END: u64 = START + 2 * 86_400_000;
const EVENTS_PER_SECOND: usize = 100;
const COMMITS: u64 = 16;
/// Commits end in the middle of windows.
const COMMIT_MILLIS: u64 = 7000;

/// The lines of each input.
type Commit = [Vec<u8>; INPUTS.len()];

#[test]
fn every_query_agrees() {
    let (commits, cluster) = (commits(), Cluster::start());
    let (mut postgres, (definitions, answers)) = (cluster.connect(), queries::read(include_str!("answers.sql")));
    for (at, input) in INPUTS.iter().enumerate() {
        let lines: Vec<u8> = commits.iter().flat_map(|commit| commit[at].clone()).collect();
        postgres.rows(&format!("CREATE TABLE {} ({})", input.name, input.columns));
        postgres.run(&format!("COPY {} FROM STDIN (FORMAT csv)", input.name), &lines).unwrap();
    }
    postgres.rows(definitions);

    let ours = queries::ours();
    assert!([&ours, &answers].iter().all(|queries| queries.iter().map(|query| query.number).eq(0..=22)));
    let differences = ours.iter().zip(answers).filter_map(|(query, answer)| {
        let due = sorted(postgres.rows(answer.sql));
        assert!(due.len() > 1, "q{} has too few rows to tell anything", query.number);
        let difference = match run(query, &commits).map(sorted) {
            Ok(rows) if rows == due => return None,
            Ok(rows) => {
                let first = rows.iter().zip(&due).find(|(ours, theirs)| ours != theirs);
                format!("{} rows where {} are due; the first that differ are {first:?}", rows.len(), due.len())
            }
            Err(failure) => format!("{failure:?}"),
        };
        Some(format!("\nq{}, {}: {difference}", query.number, query.title))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

fn commits() -> Vec<Commit> {
    let mut commits = vec![Commit::default(); COMMITS as usize];
    for event in events::events(START, EVENTS_PER_SECOND) {
        let Some(commit) = commits.get_mut(((event.timestamp() - START) / COMMIT_MILLIS) as usize) else { break };
        write_line(&event, &mut commit[input_of(&event)]).unwrap();
    }
    commits
}

/// The clock is at the start of each commit's stretch of time.
fn run(query: &Query, commits: &[Commit]) -> Result<Vec<Row>, Failure> {
    let now = if query.goes_by_clock() { START - 1 } else { END };
    let server = Server::start(&["serve", "--memory", &format!("--clock={}Z", time(now))]);
    let mut client = Client::of(&server);
    client.run(&query.setup().replace("result WITH (retention = '0 s')", "result"), &[])?;
    client.run("TABLE result", &[])?;
    for (commit, start) in commits.iter().zip((START..).step_by(COMMIT_MILLIS as usize)) {
        if query.goes_by_clock() {
            client.run(&format!("ADVANCE CLOCK TO '{}Z'", time(start)), &[])?;
        }
        for (input, lines) in INPUTS.iter().zip(commit).filter(|(input, _)| query.reads(input)) {
            client.run(&format!("COPY {} FROM STDIN (FORMAT csv)", input.name), lines)?;
        }
    }
    for statement in query.conclusion(&time(END)) {
        client.run(&statement, &[])?;
    }
    Ok(client.run("TABLE result", &[])?.remove(0).rows)
}
