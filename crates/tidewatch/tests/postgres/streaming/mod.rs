//! A streaming result is the table's result, in instalments: each row comes once, as soon as it is final.
//!
//! A round is a random [`History`] and every [`Case`]. It is played unbroken on one server, and held against
//! PostgreSQL. On a second, queries start at any tick, the server is killed, and they resume; they must get what the
//! first gave. One server has one worker, and the other three. A cluster, whose workers are killed and started again,
//! must give what the first gave too.
//!
//! `TIDEWATCH_SEED` is the first round's seed, and `TIDEWATCH_ROUNDS` the number of rounds. `TIDEWATCH_COMPOSITIONS` is
//! how many random queries each has, and `TIDEWATCH_CASES` keeps only the cases that contain some text.

mod cases;
mod history;
mod play;
mod refusals;

use std::collections::BTreeMap;
use std::fmt::Debug;

use fastrand::Rng;

use self::cases::{Case, plain};
use self::history::History;
use self::play::{Play, Timeline};
use crate::client::{Client, Failure, Row};
use crate::cluster::Cluster;
use crate::support::workers::Workers;
use crate::support::{Server, setting};

const TICKS_UNREAD: usize = 16;

#[test]
fn each_row_comes_once_as_soon_as_it_is_final() {
    play_rounds(Rows::OnTime);
}

#[test]
fn a_policy_leaves_each_row_its_time() {
    play_rounds(Rows::Confined);
}

#[test]
fn a_replay_treats_late_rows_as_they_were_treated() {
    play_rounds(Rows::Late);
}

#[test]
fn a_query_whose_rows_have_expired_is_refused_or_whole() {
    play_rounds(Rows::Expiring);
}

/// A subscription takes no step for a commit that has nothing for it, but that must not show.
#[test]
fn a_late_row_finds_no_partner_that_a_quiet_commit_let_go() {
    let server = Server::in_memory();
    let mut client = Client::of(&server);
    for sql in [
        "CREATE STREAM a (at timestamp) WITH (rowtime = 'at', lateness = '1 h')",
        "CREATE STREAM b (at timestamp) WITH (rowtime = 'at', lateness = '1 h')",
        "DECLARE c CURSOR FOR SELECT STREAM at FROM a JOIN b USING (at)",
        "INSERT INTO a VALUES ('2024-01-01'), ('2024-01-03')",
        "ADVANCE STREAM b TO '2024-01-02'",
        "INSERT INTO b VALUES ('2024-01-01'), ('2024-01-03')",
    ] {
        client.rows(sql);
    }
    let rows = client.rows("FETCH ALL FROM c");
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row[0].text())), ["2024-01-03 00:00:00"]);
}

#[derive(Clone, Copy, PartialEq)]
enum Rows {
    OnTime,
    Late,
    /// On time, but the second server keeps them only for a while.
    Expiring,
    /// On time, and read under policies. There is no second server.
    Confined,
}

struct Round {
    history: History,
    rows: Rows,
    cases: Vec<Case>,
}

/// The first fault of each query, so that one run shows all that are wrong.
struct Faults {
    found: BTreeMap<String, String>,
    /// The SQLSTATEs that are no fault.
    excused: &'static [&'static str],
}

fn play_rounds(rows: Rows) {
    let (first, rounds) = (setting("TIDEWATCH_SEED", 1), setting("TIDEWATCH_ROUNDS", 1));
    let cluster = Cluster::start();
    // A query that is refused for want of rows leaves no cursor or stream to read.
    let excused: &[_] = if rows == Rows::Expiring { &["72000", "34000", "42P01"] } else { &[] };
    let (mut postgres, mut faults) = (cluster.connect(), Faults { found: BTreeMap::new(), excused });
    for seed in first..first + rounds {
        let (mut random, before) = (Rng::with_seed(seed), faults.found.len());
        let history = History::new(&mut random, rows == Rows::Late);
        let round = Round { cases: Case::all(&mut random, &history, &mut postgres), history, rows };
        let [one, other] = if seed % 2 == 0 { ["1", "3"] } else { ["3", "1"] };
        let timelines = round.play_unbroken(one, &mut faults);
        if matches!(rows, Rows::OnTime | Rows::Late) {
            round.play_clustered(&timelines, &mut random, &mut faults);
        }
        if rows != Rows::Confined {
            round.play_broken(other, &timelines, &mut random, &mut faults);
        }
        println!("TIDEWATCH_SEED={seed}, {}: {} new faults", round.history.zone, faults.found.len() - before);
    }
    faults.found.iter().for_each(|(sql, fault)| println!("\n{sql}\n{fault}"));
    assert!(faults.found.is_empty());
}

impl Round {
    /// Gives what each case emitted.
    fn play_unbroken(&self, workers: &str, faults: &mut Faults) -> Vec<Timeline> {
        let (mut play, mut timelines) = (
            Play::new(&self.history, Server::start(&["serve", "--workers", workers]), false),
            vec![Vec::new(); self.cases.len()],
        );
        if self.rows == Rows::Confined {
            play.confine();
        }
        for (at, case) in self.cases.iter().enumerate() {
            faults.ok(case, "subscribing", play.subscribe(&format!("c{at}"), case, ""));
        }
        while play.tick() < self.history.ticks.len() {
            let read = play.tick();
            (read..self.history.ticks.len()).take(TICKS_UNREAD).for_each(|_| play.step());
            for (at, case) in self.cases.iter().enumerate() {
                let rows = faults.ok(case, "reading", play.read(&format!("c{at}"))).unwrap_or_default();
                assert!(rows.iter().all(|(tick, _)| *tick > read), "FLUSH did not wait for {}", case.literal);
                timelines[at].extend(rows);
            }
        }
        for (case, timeline) in self.cases.iter().zip(&timelines) {
            let answer = Vec::from_iter(case.answer.iter().map(|(_, row)| row.clone()));
            faults.compare(case, "without STREAM", play.select(&plain(&case.literal)), &answer);
            if self.rows == Rows::Late {
                continue;
            }
            faults.compare(case, "in the end", Ok(rows(timeline)), &answer);
            if let Some(due) =
                case.answer.iter().map(|(due, row)| Some(((*due)?, row.clone()))).collect::<Option<Vec<_>>>()
            {
                faults.compare(case, "by tick", Ok(timeline.clone()), &due);
            }
            if case.is_ordered() && rows(timeline) != answer {
                faults.add(case, "it is out of order".into());
            }
        }
        timelines
    }

    fn play_clustered(&self, timelines: &[Timeline], random: &mut Rng, faults: &mut Faults) {
        let (mut workers, ticks) = (Workers::start(2), self.history.ticks.len());
        let mut play = Play::new(&self.history, workers.serve(&[]), false);
        let upsets = [(); 4].map(|()| random.usize(1..ticks));
        while play.tick() < ticks {
            // Half start with a state that the server makes and hands over.
            for (at, case) in
                self.cases.iter().enumerate().filter(|(at, _)| play.tick() == at % 2 * ticks / 4).collect::<Vec<_>>()
            {
                faults.ok(case, "subscribing", play.subscribe(&format!("c{at}"), case, ""));
            }
            upsets.iter().filter(|&&tick| tick == play.tick()).for_each(|_| workers.upset(random.usize(..2)));
            play.step();
        }
        for (at, (case, timeline)) in self.cases.iter().zip(timelines).enumerate() {
            let (read, start) = (play.read(&format!("c{at}")), at % 2 * ticks / 4);
            // One that joins a table before it holds rows is ended, and told where to resume.
            let is_told =
                |failure: &Failure| failure.hint.as_ref().is_some_and(|hint| hint.contains("again with after"));
            if !read.as_ref().is_err_and(is_told) {
                faults.compare(case, "in a cluster", read, &between(timeline, start, ticks));
            }
        }
        workers.check_logs(&play.server);
    }

    fn play_broken(&self, workers: &str, timelines: &[Timeline], random: &mut Rng, faults: &mut Faults) {
        let (mut play, ticks) = (
            Play::new(&self.history, Server::start(&["serve", "--workers", workers]), self.rows == Rows::Expiring),
            self.history.ticks.len(),
        );
        let kill = random.usize(ticks / 2..ticks - 3);
        let starts = Vec::from_iter(self.cases.iter().map(|_| [kill, ticks].map(|end| random.usize(..end))));
        // Each definition costs time for all that there are, so a round derives a stream from only one case in five.
        let (chosen, chain) = (random.usize(..5), if self.rows == Rows::Late { 1 } else { 2 });
        let is_derived = |at: usize| at % 5 == chosen;
        let cases = || self.cases.iter().zip(timelines).enumerate();
        while play.tick() < ticks {
            if play.tick() == kill {
                for (at, (case, timeline)) in cases() {
                    let (start, read) = (starts[at][0], play.read(&format!("c{at}")));
                    faults.compare(
                        case,
                        &format!("from tick {start} to {kill}"),
                        read,
                        &between(timeline, start, kill),
                    );
                }
                play = play.restart();
            }
            for (at, (case, _)) in cases() {
                let [start, resumed] = starts[at];
                if play.tick() == start {
                    faults.ok(case, "subscribing", play.subscribe(&format!("c{at}"), case, ""));
                    if is_derived(at) {
                        faults.ok(case, "deriving", play.derive(&format!("d{at}"), case));
                    }
                } else if play.tick() == resumed.max(kill) {
                    let options = format!("WITH (after = {})", play.commits[resumed]);
                    faults.ok(case, "resuming", play.subscribe(&format!("c{at}"), case, &options));
                }
            }
            play.step();
        }
        for (at, (case, timeline)) in cases() {
            let [start, resumed] = starts[at];
            let read = play.read(&format!("c{at}"));
            faults.compare(case, &format!("after tick {resumed}"), read, &between(timeline, resumed, ticks));
            let stored = rows(&between(timeline, start, ticks));
            for name in [format!("d{at}"), format!("d{at}_sorted")].iter().take(chain).filter(|_| is_derived(at)) {
                faults.compare(
                    case,
                    &format!("{name} from tick {start}"),
                    play.select(&format!("TABLE {name}")),
                    &stored,
                );
            }
            if self.rows != Rows::Expiring {
                self.check_since(&mut play, case, timeline, faults);
            }
        }
    }

    fn check_since(&self, play: &mut Play<'_>, case: &Case, timeline: &Timeline, faults: &mut Faults) {
        let mut replay = |since: &str| {
            play.subscribe("replay", case, &format!("WITH (since = '{since}')"))?;
            play.client.rows("FLUSH");
            let read = play.read("replay");
            play.client.run("CLOSE replay", &[]).and(read)
        };
        faults.compare(case, "since -infinity", replay("-infinity"), timeline);
        if self.rows == Rows::OnTime {
            let (how, later) =
                (format!("since {}", self.history.middle), replay(&self.history.middle).map(|it| rows(&it)));
            match (&case.since_middle, later) {
                (None, Ok(later)) => faults.compare(case, &how, Ok(surplus(&later, &rows(timeline))), &[]),
                (answer, later) => faults.compare(case, &how, later, answer.as_deref().unwrap_or_default()),
            }
        }
    }
}

impl Faults {
    fn add(&mut self, case: &Case, fault: String) {
        self.found.entry(case.sql.clone()).or_insert(format!("{:?} {fault}", case.parameters));
    }

    fn ok<T>(&mut self, case: &Case, doing: &str, outcome: Result<T, Failure>) -> Option<T> {
        if let Some(failure) = outcome.as_ref().err().filter(|failure| !self.excused.contains(&&*failure.code)) {
            self.add(case, format!("{doing}: {failure:?}"));
        }
        outcome.ok()
    }

    fn compare<T: Clone + Debug + Ord>(
        &mut self,
        case: &Case,
        how: &str,
        found: Result<Vec<T>, Failure>,
        wanted: &[T],
    ) {
        let Some(found) = self.ok(case, how, found) else { return };
        let (extra, missing) = (surplus(&found, wanted), surplus(wanted, &found));
        if !extra.is_empty() || !missing.is_empty() {
            let [extra, missing] = [&extra, &missing].map(|rows| (rows.len(), &rows[..rows.len().min(4)]));
            self.add(case, format!("{how}:\n  extra   {extra:?}\n  missing {missing:?}"));
        }
    }
}

/// What is left of `these` when each of `those` has cancelled one that is equal to it.
fn surplus<T: Clone + Ord>(these: &[T], those: &[T]) -> Vec<T> {
    let mut counts = BTreeMap::<_, isize>::new();
    these.iter().for_each(|item| *counts.entry(item).or_default() += 1);
    those.iter().for_each(|item| *counts.entry(item).or_default() -= 1);
    counts.into_iter().flat_map(|(item, count)| (0..count).map(|_| item.clone())).collect()
}

fn rows(timeline: &Timeline) -> Vec<Row> {
    timeline.iter().map(|(_, row)| row.clone()).collect()
}

/// What came after one tick, and up to another.
fn between(timeline: &Timeline, after: usize, last: usize) -> Timeline {
    timeline.iter().filter(|(tick, _)| (after + 1..=last).contains(tick)).cloned().collect()
}
