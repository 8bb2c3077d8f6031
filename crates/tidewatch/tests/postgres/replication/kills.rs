//! `pgbench` upstream, while either side is killed again and again. `TIDEWATCH_KILLS` says how often.

use std::time::Duration;

use super::{Pair, text};
use crate::support::{Process, setting};

/// Each of `pgbench`'s transactions adds the same amount to all four.
const BALANCES: &str =
    "SELECT (SELECT sum(abalance) FROM …pgbench_accounts), (SELECT sum(tbalance) FROM …pgbench_tellers),
    (SELECT sum(bbalance) FROM …pgbench_branches), (SELECT coalesce(sum(delta), 0) FROM …pgbench_history),
    (SELECT count(*) FROM …pgbench_accounts)";
const ACCOUNTS: &str = "10000";

/// The results that a live query of the balances has had, each checked as it comes.
#[derive(Default)]
struct Watcher {
    last: String,
    seen: usize,
}

impl Watcher {
    fn subscribe(pair: &mut Pair) {
        pair.here.rows(&format!("CLOSE ALL; DECLARE c CURSOR FOR SUBSCRIBE {}", BALANCES.replace('…', "app.")));
    }

    fn read(&mut self, pair: &mut Pair) {
        let rows = match pair.here.run("FETCH ALL FROM c WITH (timeout = '20 ms')", &[]) {
            Ok(mut replies) => replies.remove(0).rows,
            Err(failure) if failure.code == "55000" => return Self::subscribe(pair),
            Err(failure) => panic!("{failure:?}"),
        };
        for mut row in rows.into_iter().filter(|row| matches!(row[1].text(), "snapshot" | "update" | "insert")) {
            let row = row.split_off(3);
            let is_whole = row[4].text() == ACCOUNTS && row[1..4].iter().all(|sum| *sum == row[0]);
            self.last = text(vec![row]);
            assert!(is_whole || self.seen == 0 && self.last == "NULL|NULL|NULL|0|0", "the balances were {}", self.last);
            self.seen += usize::from(is_whole);
        }
    }

    fn read_more(&mut self, pair: &mut Pair, results: usize) {
        let wanted = self.seen + results;
        pair.until(|pair| {
            self.read(pair);
            (self.seen >= wanted).then_some(()).ok_or_else(|| pair.ask("SELECT * FROM tidewatch.sources"))
        });
    }
}

fn pgbench(pair: &Pair) -> Process {
    let options = ["--no-vacuum", "--client=3", "--rate=150", "--time=100000", "--define=scale=1"];
    let script = "\\set aid random(1, 10000)\n\\set tid random(1, 10)\n\\set delta random(-5000, 5000)\nBEGIN;
        UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
        UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
        UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = 1;
        INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (:tid, 1, :aid, :delta, now());\nEND;\n";
    pair.cluster.write("script", script);
    Process::spawn(
        pair.cluster.command("pgbench").args(options).args(["--file=data/script", &pair.cluster.url("admin")]),
    )
}

#[test]
fn a_live_query_never_sees_the_balances_disagree() {
    let seed = setting("TIDEWATCH_SEED", 1);
    println!("seed {seed}");
    let (mut random, mut pair, mut watcher) = (fastrand::Rng::with_seed(seed), Pair::new("SELECT"), Watcher::default());
    assert!(
        pair.cluster.command("pgbench").args(["--initialize", &pair.cluster.url("admin")]).status().unwrap().success()
    );
    pair.there
        .rows(&format!("DELETE FROM pgbench_accounts WHERE aid > {ACCOUNTS}; CREATE PUBLICATION p FOR ALL TABLES"));
    let mut load = pgbench(&pair);
    pair.here.rows(&format!(
        "{}; CREATE TABLE fired (times bigint); INSERT INTO fired VALUES (0);
        CREATE RULE count ON CHANGES(app.pgbench_history) AS c DO (UPDATE fired SET times = times + (SELECT count(*) FROM c))",
        pair.source("admin")
    ));
    pair = pair.restart();
    Watcher::subscribe(&mut pair);
    watcher.read_more(&mut pair, 1);
    let copied = pair.ask("SELECT count(*) - (SELECT times FROM fired) FROM app.pgbench_history");

    for round in 0..setting("TIDEWATCH_KILLS", 6) {
        if round % 3 == 2 {
            let table = random.choice(["accounts", "tellers", "history"]).unwrap();
            pair.there.rows(&format!("ALTER TABLE pgbench_{table} ADD c{round} float8 DEFAULT random()"));
        }
        // The kill falls at any moment, within a recovery or a copy too.
        std::thread::sleep(Duration::from_millis(random.u64(..400)));
        watcher.read(&mut pair);
        if round % 2 == 0 {
            pair = pair.restart();
            Watcher::subscribe(&mut pair);
        } else {
            pair.cluster.stop("immediate");
            pair.revive_cluster();
            load = pgbench(&pair);
        }
        watcher.read_more(&mut pair, random.choice([0, 100, 200]).unwrap());
    }
    watcher.read_more(&mut pair, 100);
    drop(load);
    pair.until_same("SELECT 0", "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'");
    pair.catch_up();
    for table in ["accounts", "tellers", "branches", "history"] {
        pair.until_copied(&format!("pgbench_{table}"));
    }
    let answer = pair.ask_there(&BALANCES.replace('…', ""));
    pair.until(|pair| {
        watcher.read(pair);
        (watcher.last == answer).then_some(()).ok_or(format!("{} is not {answer}", watcher.last))
    });
    assert_eq!(pair.ask("SELECT count(*) - (SELECT times FROM fired) FROM app.pgbench_history"), copied);
    println!("{} results", watcher.seen);
}
