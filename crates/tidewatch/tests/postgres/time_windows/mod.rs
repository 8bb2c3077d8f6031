//! `TUMBLE`, `HOP`, `SESSION`, `FLOOR` and ROWTIME in plain and live queries, against the same written out in full.
//!
//! Each line of `cases.sql` has a query of ours and one of PostgreSQL's. Both servers have the tables `visits` and
//! `clicks`, but in ours the second is a stream. A case that names `#` is run on each of them.

use fastrand::Rng;

use crate::client::{Client, Row, sorted};
use crate::cluster::Cluster;
use crate::support::Server;

const COLUMNS: &str = "(id int, at timestamptz, local timestamp, who text)";
const ROUNDS: usize = 12;

/// In seconds: an hour before New York's clocks go forward, and the epoch to which windows are aligned.
const ORIGINS: [i64; 2] = [1_772_949_600, 0];

#[test]
fn windows_of_time_agree_with_postgres() {
    let mut cases = Vec::new();
    for line in include_str!("cases.sql").lines().filter(|line| !line.starts_with("--")) {
        let relations = if line.contains('#') { &["visits", "clicks"][..] } else { &["clicks"] };
        cases.extend(relations.iter().map(|relation| line.replace('#', relation)));
    }
    compare(cases, &ORIGINS);
}

/// A later row's target can be earlier, where a month is cut short or the clocks change. A frame's edges stay put then.
#[test]
fn frames_of_months_and_days_only_move_forward() {
    let frames = [
        "'1 month' PRECEDING AND CURRENT ROW",
        "CURRENT ROW AND '1 month' FOLLOWING",
        "'1 month 1 day' PRECEDING AND '1 month' PRECEDING",
        "'1 month' FOLLOWING AND UNBOUNDED FOLLOWING",
        "'1 day' PRECEDING AND '1 day' FOLLOWING",
        "UNBOUNDED PRECEDING AND '1 day' PRECEDING EXCLUDE TIES",
    ];
    let cases = ["at", "at DESC", "local NULLS FIRST", "local DESC NULLS LAST"].into_iter().flat_map(|order| {
        frames.map(|frame| {
            let calls =
                format!("count(*) OVER w, sum(id) OVER w, last_value({}) OVER w", order.split(' ').next().unwrap());
            let query = format!("SELECT id, {calls} FROM visits WINDOW w AS (ORDER BY {order} RANGE BETWEEN {frame})");
            format!("{query} ==> {query}")
        })
    });
    // Midnights at the ends of January, February and March, and three nights around the clocks' going back.
    let origins = ["01-30", "01-31", "02-28", "03-01", "03-30", "03-31", "10-31", "11-01", "11-02"];
    let second = |day| format!("2026-{day}T04:00Z").parse::<jiff::Timestamp>().unwrap().as_second();
    compare(cases.collect(), &origins.map(second));
}

/// Rows have times within two and a half hours of the `origins`.
fn compare(cases: Vec<String>, origins: &[i64]) {
    let (cluster, server) = (Cluster::start(), Server::start(&["serve", "--memory", "--workers", "2"]));
    let (mut postgres, mut ours) = (cluster.connect(), Client::of(&server));
    let setup = format!("SET TIME ZONE 'America/New_York'; CREATE TABLE visits {COLUMNS}");
    postgres.rows(&format!("{setup}; CREATE TABLE clicks {COLUMNS}"));
    ours.rows(&format!("{setup}; CREATE STREAM clicks {COLUMNS} WITH (rowtime = 'at', lateness = '1 minute')"));

    let mut cases = Vec::from_iter(cases.into_iter().map(|case| (case, Vec::new())));
    for (cursor, (case, _)) in cases.iter().enumerate() {
        ours.rows(&format!("DECLARE c{cursor} CURSOR FOR SUBSCRIBE {}", sides(case).0));
    }
    let mut random = Rng::with_seed(1);
    for round in 0..ROUNDS {
        let writes = writes(round, origins, &mut random);
        postgres.rows(&writes);
        ours.rows(&writes);
        ours.rows("FLUSH");
        for (cursor, (case, held)) in cases.iter_mut().enumerate() {
            let (query, written_out) = sides(case);
            let answer = sorted(postgres.rows(written_out));
            assert_eq!(sorted(ours.rows(query)), answer, "{query}");
            follow(&mut ours, cursor, held);
            assert_eq!(sorted(held.clone()), answer, "SUBSCRIBE {query}");
            assert!(round + 1 < ROUNDS || !answer.is_empty(), "{query} shows nothing");
        }
    }
}

fn sides(case: &str) -> (&str, &str) {
    case.split_once(" ==> ").expect("a case has two queries")
}

/// Times are whole tens of minutes, so that many are equal, or just on a window's edge.
fn writes(round: usize, origins: &[i64], random: &mut Rng) -> String {
    let mut row = |id| {
        let at = format!("to_timestamp({})", origins[random.usize(..origins.len())] + 600 * random.i64(-15..15));
        let local = match random.u8(..8) {
            0 => "NULL".to_owned(),
            1 => "'infinity'".to_owned(),
            _ => format!("{at} AT TIME ZONE 'UTC' + INTERVAL '{} min'", 10 * random.u8(..3)),
        };
        format!("({id}, {at}, {local}, {})", ["'ann'", "'bob'", "NULL"][random.usize(..3)])
    };
    let rows = Vec::from_iter((round * 8..round * 8 + 8).map(&mut row)).join(", ");
    let [moved, gone] = [(); 2].map(|()| random.usize(..7));
    format!(
        "INSERT INTO visits VALUES {rows}; INSERT INTO clicks VALUES {rows}; DELETE FROM visits WHERE id % 17 = {gone};
        UPDATE visits SET at = at + INTERVAL '20 min' WHERE id % 7 = {moved}"
    )
}

/// Applies all that a cursor has ready to the rows that it `held`.
fn follow(client: &mut Client, cursor: usize, held: &mut Vec<Row>) {
    loop {
        let changes = client.rows(&format!("FETCH ALL FROM c{cursor} WITH (timeout = '0 s')"));
        if changes.is_empty() {
            return;
        }
        for mut markers in changes {
            let row = markers.split_off(3);
            match markers[1].text() {
                "snapshot" | "insert" | "update" => held.push(row),
                "delete" | "old" => drop(held.swap_remove(held.iter().position(|it| *it == row).expect("it is held"))),
                _ => {}
            }
        }
    }
}
