//! Every policy beside a plain model of it, under shuffled arrival, commit boundaries, deletes and restarts.

use std::cmp::Reverse;
use std::collections::HashMap;

use fastrand::Rng;

use crate::client::Client;
use crate::durability::open;

const LATENESS: i64 = 4;
const STREAM: &str = "CREATE STREAM s (at timestamptz, id int, k int, v int)
    WITH (rowtime = 'at', lateness = '4 seconds', retention = '0 seconds')";

/// Times are seconds since 1970, and ids rise in order of arrival.
#[derive(Clone, Copy)]
struct Event {
    at: i64,
    id: i64,
    k: Option<i64>,
    v: Option<i64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Count {
    All,
    Last,
    Rows(usize),
    Largest(usize),
    Smallest(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Time {
    Always,
    For(i64),
    Every(i64),
}

struct Model {
    count: Count,
    per: bool,
    time: Time,
    /// All that are in time, and that no delete has dropped.
    pool: Vec<Event>,
}

impl Model {
    fn all() -> Vec<Self> {
        use Count::*;
        let mut models = Vec::new();
        for count in [All, Last, Rows(3), Largest(3), Smallest(2)] {
            for (per, time) in [false, true]
                .into_iter()
                .flat_map(|per| [Time::Always, Time::For(9), Time::Every(7)].map(|time| (per, time)))
            {
                if count != All || !per && time != Time::Always {
                    models.push(Self { count, per, time, pool: Vec::new() });
                }
            }
        }
        models
    }

    fn policy(&self) -> String {
        let count = match self.count {
            Count::All => String::new(),
            Count::Last => "KEEP LAST".into(),
            Count::Rows(n) => format!("KEEP {n} ROWS"),
            Count::Largest(n) => format!("KEEP {n} LARGEST BY v"),
            Count::Smallest(n) => format!("KEEP {n} SMALLEST BY v"),
        };
        let per = if self.per { " PER k" } else { "" };
        match self.time {
            Time::Always => format!("{count}{per}"),
            Time::For(seconds) => format!("{count}{per} KEEP INTERVAL '{seconds}' SECOND"),
            Time::Every(seconds) => format!("KEEP EVERY INTERVAL '{seconds} seconds' {count}{per}"),
        }
    }

    fn partition(&self, event: &Event) -> Option<i64> {
        event.k.filter(|_| self.per)
    }

    fn advance(&mut self, events: &[Event], watermark: i64) {
        self.pool.extend(events);
        self.pool.retain(|event| match self.time {
            Time::Always => true,
            Time::For(seconds) => watermark < event.at + seconds,
            Time::Every(seconds) => watermark < (event.at / seconds + 1) * seconds,
        });
    }

    fn shown(&self) -> Vec<Event> {
        let (mut rows, mut seen) = (self.pool.clone(), HashMap::new());
        match self.count {
            Count::All | Count::Last | Count::Rows(_) => rows.sort_by_key(|row| Reverse((row.at, row.id))),
            Count::Largest(_) => rows.sort_by_key(|row| (Reverse(row.v), row.id)),
            Count::Smallest(_) => rows.sort_by_key(|row| (row.v.is_none(), row.v, row.id)),
        }
        let limit = match self.count {
            Count::All => usize::MAX,
            Count::Last => 1,
            Count::Rows(n) | Count::Largest(n) | Count::Smallest(n) => n,
        };
        rows.retain(|row| *seen.entry(self.partition(row)).and_modify(|place| *place += 1).or_insert(1) <= limit);
        rows.sort_by_key(|row| row.id);
        rows
    }

    fn delete(&mut self, remainder: i64) {
        let (gone, left): (Vec<_>, Vec<_>) = self.shown().into_iter().partition(|row| row.id % 4 == remainder);
        let touched: Vec<_> = gone.iter().map(|row| self.partition(row)).collect();
        let stays = |row: &&Event| !touched.contains(&self.partition(row)) || left.iter().any(|it| it.id == row.id);
        self.pool = self.pool.iter().filter(stays).copied().collect();
    }
}

fn insert(events: &[Event]) -> String {
    let number = |value: Option<i64>| value.map_or("NULL".into(), |value| value.to_string());
    let row = |Event { at, id, k, v }: &Event| format!("(to_timestamp({at}), {id}, {}, {})", number(*k), number(*v));
    format!("INSERT INTO s VALUES {};", events.iter().map(row).collect::<Vec<_>>().join(", "))
}

/// Each window is read as it is stored, and through a view that has only been told of its changes.
async fn check(client: &mut Client, models: &[Model], context: &str) {
    for (number, model) in models.iter().enumerate() {
        let expected = model.shown().iter().map(|row| row.id.to_string()).collect::<Vec<_>>().join(", ");
        for relation in ["w", "v"] {
            let found = client.ask(&format!("SELECT id FROM {relation}{number} ORDER BY id")).await;
            assert_eq!(found, expected, "{relation}{number}, {}, {context}", model.policy());
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_policy_keeps_what_its_model_does() {
    for seed in 0..3 {
        let (home, mut random, mut models) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed), Model::all());
        let (mut database, mut client) = open(home.path()).await.unwrap();
        let define = |(n, model): (_, &Model)| {
            let policy = model.policy();
            format!("; CREATE WINDOW w{n} AS SELECT id FROM s {policy}; CREATE MATERIALIZED VIEW v{n} AS TABLE w{n}")
        };
        client.ask(&(STREAM.to_owned() + &models.iter().enumerate().map(define).collect::<String>())).await;

        let (mut now, mut watermark, mut id) = (1000, 0, 0);
        for round in 0..60 {
            let mut script = String::new();
            if random.usize(..6) == 0 {
                let remainder = random.i64(0..4);
                script.extend((0..models.len()).map(|n| format!("DELETE FROM w{n} WHERE id % 4 = {remainder};")));
                models.iter_mut().for_each(|model| model.delete(remainder));
            }
            now += random.i64(0..3);
            let count = [0, 1, 3, 20][random.usize(..4)];
            let event = |_| {
                id += 1;
                let (k, v) = (Some(random.i64(0..4)), Some(random.i64(-1..7)));
                Event { at: now - random.i64(0..12), id, k: k.filter(|&k| k > 0), v: v.filter(|&v| v < 6) }
            };
            let events: Vec<_> = (0..count).map(event).collect();
            watermark = events.iter().map(|event| event.at - LATENESS).fold(watermark, i64::max);
            script.extend(events.chunks(8).map(insert));
            if script.is_empty() {
                watermark = watermark.max(now - random.i64(0..LATENESS));
                script = format!("ADVANCE STREAM s TO to_timestamp({watermark})");
            }
            client.ask(&script).await;
            models.iter_mut().for_each(|model| model.advance(&events, watermark));
            if random.usize(..12) == 0 {
                database.close().await;
                drop((database, client));
                (database, client) = open(home.path()).await.unwrap();
            }
            check(&mut client, &models, &format!("seed {seed}, round {round}")).await;
        }
    }
}
