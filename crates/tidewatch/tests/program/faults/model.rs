//! The transactions that writers make, and what the relations of `schema.sql` must hold after any of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

/// The Unix time of second 0.
pub const EPOCH: i32 = 1_700_000_000;
const LATENESS: i32 = 5;
/// Enough to seal a block.
const PAD_BYTES: usize = 530_000;
const PAD_IS_WHOLE: &str = "pad = repeat('0123456789', octet_length(pad) / 10)";

#[derive(Clone)]
pub struct Transaction {
    pub writer: usize,
    /// Each writer counts from 1.
    pub n: usize,
    /// The accounts that 1 goes from and to.
    transfer: [usize; 2],
    events: Vec<Event>,
    replaces_scratch: bool,
}

#[derive(Clone, Copy)]
struct Event {
    second: i32,
    who: u8,
    amount: i32,
    pad: usize,
}

impl Transaction {
    /// Some of its events are so long before `now` that they are late.
    pub fn new(writer: usize, n: usize, now: i32, is_padded: bool, random: &mut Rng) -> Self {
        let event =
            |_| Event { second: now - random.i32(0..8), who: random.u8(..3), amount: random.i32(1..20), pad: 0 };
        let mut events = Vec::from_iter((0..1 + n % 3).map(event));
        events[0].pad = if is_padded { PAD_BYTES } else { 0 };
        let from = random.usize(..4);
        let transfer = [from, (from + random.usize(1..4)) % 4];
        Self { writer, n, transfer, events, replaces_scratch: random.u8(..24) == 0 }
    }

    pub fn sql(&self) -> String {
        let Self { writer, n, transfer: [from, to], .. } = self;
        let values = |&Event { second, who, amount, pad }| {
            let (time, tens) = (EPOCH + second, pad / 10);
            format!("({writer}, {n}, {second}, {who}, {amount}, to_timestamp({time}), repeat('0123456789', {tens}))")
        };
        let mut statements = vec![
            format!("INSERT INTO entries VALUES ({writer}, {n})"),
            format!("UPDATE accounts SET balance = balance - 1 WHERE id = {from}"),
            format!("INSERT INTO events VALUES {}", Vec::from_iter(self.events.iter().map(values)).join(", ")),
            format!("UPDATE accounts SET balance = balance + 1 WHERE id = {to}"),
        ];
        if self.replaces_scratch {
            statements.push(format!("DROP TABLE scratch; CREATE TABLE scratch AS SELECT {writer} AS writer, {n} AS n"));
        }
        statements.join("; ")
    }
}

/// An event, its transaction, and the watermark that it met.
struct Arrival<'a>(Event, &'a Transaction, i32);

/// Queries, and their rows in any order, after these commits and so many lines of the file.
pub fn expected(commits: &[Transaction], lines: usize) -> Vec<(String, Vec<String>)> {
    let (mut watermark, mut arrivals) = (i32::MIN / 2, Vec::new());
    for commit in commits {
        arrivals.extend(commit.events.iter().map(|&event| Arrival(event, commit, watermark)));
        watermark = commit.events.iter().map(|event| event.second - LATENESS).fold(watermark, i32::max);
    }
    let event = |Arrival(Event { second, who, amount, pad }, Transaction { writer, n, .. }, _): &Arrival| {
        format!("{writer} {n} {second} {who} {amount} {pad} true")
    };
    let echo = |Arrival(event, Transaction { writer, n, .. }, _): &Arrival| {
        (event.second >= watermark - 30).then(|| format!("{writer} {n} {} {} true", event.second, event.pad))
    };
    let scratch = commits.iter().rfind(|it| it.replaces_scratch).map_or((0, 0), |it| (it.writer, it.n));
    let (accounts, moves) = accounts(commits);
    let (latest, dearest) = windows(&arrivals, watermark);
    let triple = |number: usize| format!("{number} {}", (number.saturating_sub(2)..=number).sum::<usize>());
    let tables = [
        ("accounts", accounts),
        ("scratch", vec![format!("{} {}", scratch.0, scratch.1)]),
        ("moves", moves),
        ("periods", periods(&arrivals, watermark)),
        ("frames", frames(&arrivals, watermark)),
        ("latest", latest),
        ("dearest", dearest),
        ("triples", (1..lines).map(triple).collect()),
        ("totals", totals(commits)),
    ];
    let queries = [
        ("writer, n FROM entries".into(), commits.iter().map(|it| format!("{} {}", it.writer, it.n)).collect()),
        ("number FROM lines".into(), (1..=lines).map(|number| number.to_string()).collect()),
        ("cause FROM note".into(), notes(commits, lines).into_iter().collect()),
        (
            format!("writer, n, second, who, amount, octet_length(pad), {PAD_IS_WHOLE} FROM events"),
            arrivals.iter().map(event).collect(),
        ),
        (
            format!("writer, n, second, octet_length(pad), {PAD_IS_WHOLE} FROM echoes"),
            arrivals.iter().filter_map(echo).collect(),
        ),
    ];
    let tables = tables.map(|(name, rows)| (format!("TABLE {name}"), rows));
    queries.map(|(query, rows)| (format!("SELECT {query}"), rows)).into_iter().chain(tables).collect()
}

/// The subjects of all notifications.
pub fn notes(commits: &[Transaction], lines: usize) -> BTreeSet<String> {
    let entries = commits.iter().filter(|it| it.n % 4 == 0).map(|it| format!("entry {}/{}", it.writer, it.n));
    entries.chain((8..=lines).step_by(8).map(|number| format!("line {number}"))).collect()
}

fn accounts(commits: &[Transaction]) -> (Vec<String>, Vec<String>) {
    let mut balances = [0; 4];
    let mut moves = Vec::from_iter((0..4).map(|id| format!("insert {id} 0")));
    for (id, change) in commits.iter().flat_map(|commit| commit.transfer.into_iter().zip([-1, 1])) {
        moves.extend([format!("old {id} {}", balances[id]), format!("update {id} {}", balances[id] + change)]);
        balances[id] += change;
    }
    (balances.iter().enumerate().map(|(id, balance)| format!("{id} {balance}")).collect(), moves)
}

fn periods(arrivals: &[Arrival], watermark: i32) -> Vec<String> {
    let mut groups = BTreeMap::<_, (usize, i32, usize)>::new();
    for Arrival(event, _, met) in arrivals {
        if (met + 1..=watermark).contains(&(event.second / 10 * 10 + 10)) {
            let (count, sum, pad) = groups.entry((event.second / 10, event.who)).or_default();
            (*count, *sum, *pad) = (*count + 1, *sum + event.amount, event.pad.max(*pad));
        }
    }
    groups.iter().map(|((period, who), (count, sum, pad))| format!("{period} {who} {count} {sum} {pad}")).collect()
}

fn frames(arrivals: &[Arrival], watermark: i32) -> Vec<String> {
    let on_time = Vec::from_iter(arrivals.iter().filter(|it| (it.2..watermark).contains(&it.0.second)).map(|it| it.0));
    let frame = |&Event { second, who, amount, .. }| {
        let frame = on_time.iter().filter(|it| it.who == who && (second - 30..=second).contains(&it.second));
        format!("{second} {who} {amount} {}", frame.map(|it| it.amount).sum::<i32>())
    };
    on_time.iter().map(frame).collect()
}

fn windows(arrivals: &[Arrival], watermark: i32) -> (Vec<String>, Vec<String>) {
    let (mut latest, mut dearest) = (Vec::new(), Vec::new());
    let row = |event: &Event| format!("{} {} {}", event.who, event.second, event.amount);
    for who in 0..3 {
        let mut events = Vec::from_iter(arrivals.iter().map(|it| it.0).filter(|event| event.who == who));
        latest.extend(events.iter().max_by_key(|event| event.second).map(row));
        events.retain(|event| event.second + 20 > watermark);
        events.sort_by_key(|event| Reverse(event.amount));
        dearest.extend(events.iter().take(2).map(row));
    }
    (latest, dearest)
}

fn totals(commits: &[Transaction]) -> Vec<String> {
    let total = |who| {
        let sums =
            commits.iter().map(|it| it.events.iter().filter(|it| it.who == who).map(|it| it.amount).sum::<i32>());
        let sums = Vec::from_iter(sums.filter(|&sum| sum > 0));
        (!sums.is_empty()).then(|| format!("{who} {} {}", sums.len(), sums.iter().sum::<i32>()))
    };
    (0..3).filter_map(total).collect()
}
