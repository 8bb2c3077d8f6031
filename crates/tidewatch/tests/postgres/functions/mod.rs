//! Calls every function, operator, cast and comparison on edge values, and requires PostgreSQL's answer.
//!
//! The calls are made from the registry itself, so nothing can be added without being compared. Each is tried on a
//! seeded sample of its arguments. `TIDEWATCH_EXHAUSTIVE=1` tries every combination, up to a limit for each call,
//! and `TIDEWATCH_ONLY=regexp,trim` keeps to the calls whose names have one of those in them.

mod calls;
mod known;
mod values;

use std::env;

use fastrand::Rng;

use crate::client::{Cell, Client, Outcome};
use crate::cluster::Cluster;
use crate::support::Server;
use calls::Call;
use values::Values;

const SEED: u64 = 1;
/// Daylight saving by an hour, and by half an hour.
const ZONES: [&str; 3] = ["America/New_York", "Australia/Lord_Howe", "UTC"];
/// How many cases are sent before their answers are read.
const CHUNK: usize = 50;
/// How many differences are shown for one call.
const SHOWN: usize = 4;

/// A value and its type's OID, or a SQLSTATE.
type Answer = Result<(Cell, u32), String>;

#[test]
fn functions_and_operators_give_the_same_answers() {
    compare(calls::functions(), [16, 1500]);
}

#[test]
fn casts_and_comparisons_give_the_same_answers() {
    compare(calls::casts().into_iter().chain(calls::comparisons()).collect(), [3, 100]);
}

/// `cases` has how many to try of each call: by default, and when exhaustive.
fn compare(calls: Vec<Call>, cases: [usize; 2]) {
    let (cluster, server) = (Cluster::start(), Server::in_memory());
    let mut pair = Pair { ours: Client::of(&server), postgres: cluster.connect() };
    let most = cases[usize::from(env::var_os("TIDEWATCH_EXHAUSTIVE").is_some())];
    let only = env::var("TIDEWATCH_ONLY").unwrap_or_default();
    let (values, mut count) = (Values::new(&mut Rng::with_seed(SEED)), 0);
    for call in calls.iter().filter(|call| only.split(',').any(|part| call.name.contains(part))) {
        let mut random = Rng::with_seed(SEED);
        let mut differences = Vec::new();
        for (cases, zone) in values.cases(call, most, &mut random).chunks(CHUNK).zip(ZONES.iter().cycle()) {
            pair.set_zone(zone);
            differences.extend(pair.differences(call, cases).into_iter().map(|each| format!("in {zone}: {each}")));
        }
        differences.sort_by_key(String::len);
        differences.iter().take(SHOWN).for_each(|difference| println!("{difference}"));
        count += differences.len();
    }
    assert_eq!(count, 0, "answers differ");
}

struct Pair {
    ours: Client,
    postgres: Client,
}

impl Pair {
    fn set_zone(&mut self, zone: &str) {
        for client in [&mut self.ours, &mut self.postgres] {
            client.rows(&format!("SET TIME ZONE '{zone}'"));
        }
    }

    /// Each case is a call's arguments, as SQL.
    fn differences(&mut self, call: &Call, cases: &[Vec<String>]) -> Vec<String> {
        let queries: Vec<_> = cases.iter().map(|args| format!("SELECT {}", call.sql(args))).collect();
        for client in [&mut self.ours, &mut self.postgres] {
            queries.iter().for_each(|query| client.send(query));
        }
        let (mut differences, mut answered) = (Vec::new(), Vec::new());
        for (args, query) in cases.iter().zip(queries) {
            let [ours, theirs] = [&mut self.ours, &mut self.postgres].map(|client| answers(client.receive()).remove(0));
            if ours != theirs && !known::is_excused(call, args, &ours, &theirs) {
                differences.push(format!("{query}\n  ours:       {ours:?}\n  PostgreSQL: {theirs:?}"));
            }
            answered.push((args, ours));
        }
        if !call.is_volatile {
            // One failure fails a whole query, so a few are tried, each in two rows.
            let (sound, failed): (Vec<_>, Vec<_>) = answered.iter().partition(|(_, answer)| answer.is_ok());
            let batches = failed.into_iter().take(3).map(|case| vec![case; 2]).chain([sound]);
            differences
                .extend(batches.filter(|batch| !batch.is_empty()).filter_map(|batch| self.on_columns(call, &batch)));
        }
        differences
    }

    /// Checks that columns give what constants gave.
    fn on_columns(&mut self, call: &Call, cases: &[&(&Vec<String>, Answer)]) -> Option<String> {
        let columns: Vec<_> = (0..call.types.len()).map(|at| format!("column{}", at + 2)).collect();
        let row = |(n, (args, _)): (usize, &&(&Vec<String>, _))| {
            format!("({n}{})", args.iter().flat_map(|arg| [", ", arg]).collect::<String>())
        };
        let rows: Vec<_> = cases.iter().enumerate().map(row).collect();
        let query = format!("SELECT {} FROM (VALUES {}) AS v ORDER BY column1", call.sql(&columns), rows.join(", "));
        let found = answers(self.ours.run(&query, &[]));
        let (found, (args, expected)) = found.iter().zip(cases).find(|(found, (_, expected))| *found != expected)?;
        Some(format!("{}\n  on columns:   {found:?}\n  on constants: {expected:?}", call.sql(args)))
    }
}

/// One for each row, or one failure.
fn answers(outcome: Outcome) -> Vec<Answer> {
    match outcome {
        Ok(replies) => replies[0].rows.iter().map(|row| Ok((row[0].clone(), replies[0].columns[0].1))).collect(),
        Err(failure) => vec![Err(failure.code)],
    }
}
