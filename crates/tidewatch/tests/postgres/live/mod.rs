//! A live result is the query's result: at every commit, each subscriber holds what PostgreSQL answers there.
//!
//! A round is a random [`Scenario`], played first on PostgreSQL and then on a server of one worker and one of three. Every
//! fourth is also played on a cluster of three processes, whose workers are killed and started again as it runs.
//! `TIDEWATCH_SEED` is the first round's seed, and `TIDEWATCH_ROUNDS` the number of rounds. A seed fixes all that the
//! clients do, but not how the server's threads interleave.

mod play;
mod reading;
mod scenario;

use fastrand::Rng;

use self::scenario::Scenario;
use crate::cluster::Cluster;
use crate::generate::policies;
use crate::generate::streams::Streams;
use crate::support::workers::Workers;
use crate::support::{Server, setting};

#[test]
fn subscribers_hold_the_answer_at_every_commit() {
    play_rounds(|_| Streams::default(), |_| Vec::new());
}

#[test]
fn subscribers_hold_just_the_rows_that_their_policies_allow() {
    play_rounds(|_| Streams::default(), policies::choose);
}

#[test]
fn subscribers_hold_the_answer_over_streams_whose_rows_expire() {
    play_rounds(Streams::choose, |_| Vec::new());
}

fn play_rounds(choose: fn(&mut Rng) -> Streams, policies: fn(&mut Rng) -> Vec<String>) {
    let (first, rounds) = (setting("TIDEWATCH_SEED", 1), setting("TIDEWATCH_ROUNDS", 4));
    let cluster = Cluster::start();
    let mut postgres = cluster.connect();
    postgres.rows(policies::READER);
    for seed in first..first + rounds {
        let scenario = Scenario::new(seed, choose, policies, &mut postgres);
        for workers in ["1", "3"] {
            println!("TIDEWATCH_SEED={seed}, {workers} workers");
            play::play(&scenario, &Server::start(&["serve", "--memory", "--workers", workers]), |_| {});
        }
        if seed % 4 != 1 {
            continue;
        }
        println!("TIDEWATCH_SEED={seed}, a cluster");
        let mut workers = Workers::start(2);
        let server = workers.serve(&["--memory", "--workers", &(1 + seed / 4 % 2).to_string()]);
        play::play(&scenario, &server, |random| workers.upset(random.usize(..2)));
        workers.check_logs(&server);
    }
}
