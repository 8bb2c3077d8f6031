//! Seeded rows for three streams, in a shuffled order of arrival and cut into transactions, which are called ticks.

use fastrand::Rng;

pub const STREAMS: [&str; 3] = ["clicks", "buys", "ships"];
pub const LATENESS: i64 = 6 * STEP;

/// Nearly all times are whole tens of minutes, so that many are equal or just on an edge. In microseconds.
const STEP: i64 = 600_000_000;
const ROWS: usize = 130;

/// Zones, each with a time at which its clocks change, in seconds: back, forward, at midnight, and by half an hour.
const CHANGES: [(&str, i64); 6] = [
    ("America/New_York", 1_730_613_600),
    ("America/New_York", 1_710_054_000),
    ("America/Sao_Paulo", 1_518_919_200),
    ("America/Havana", 1_730_610_000),
    ("Australia/Lord_Howe", 1_712_415_600),
    ("Europe/London", 1_711_846_800),
];

pub struct History {
    pub zone: &'static str,
    /// The first is tick 1. After the last, every result is final.
    pub ticks: Vec<Tick>,
    /// A time about halfway through.
    pub middle: String,
}

#[derive(Default)]
pub struct Tick {
    pub sql: String,
    /// The same for PostgreSQL, which also notes the watermarks.
    pub noted: String,
}

struct Event {
    stream: usize,
    at: i64,
    arrives: i64,
    values: String,
}

impl History {
    pub fn new(random: &mut Rng, has_late_rows: bool) -> Self {
        let (zone, change) = CHANGES[random.usize(..CHANGES.len())];
        let events = events(random, change * 1_000_000, has_late_rows);
        let middle = time(events[random.usize(ROWS / 4..3 * ROWS / 4)].at);
        let (mut ticks, mut watermarks, mut rest) = (Vec::new(), [0; STREAMS.len()], &events[..]);
        let mut unfinished = Vec::from_iter(0..STREAMS.len());
        random.shuffle(&mut unfinished);
        while !unfinished.is_empty() {
            let (mut tick, number) = (Tick::default(), ticks.len() + 1);
            let length = [0, 1, 1, 1, 2, 3, 5, 12][random.usize(..8)].min(rest.len());
            for Event { stream, at, values, .. } in rest.split_off(..length).unwrap() {
                let insert = format!("INSERT INTO {} VALUES ({values}, {number});", STREAMS[*stream]);
                tick.sql += &insert;
                tick.noted += &insert;
                watermarks[*stream] = watermarks[*stream].max(at - LATENESS);
            }
            if length == 0 {
                let stream = if rest.is_empty() { unfinished.pop().unwrap() } else { random.usize(..STREAMS.len()) };
                let next = rest.iter().filter(|event| event.stream == stream).map(|event| event.at).min();
                watermarks[stream] = watermarks[stream].max(next.unwrap_or(change * 1_000_000 + 20_000 * STEP));
                tick.sql += &format!("ADVANCE STREAM {} TO '{}';", STREAMS[stream], time(watermarks[stream]));
            }
            for (stream, watermark) in STREAMS.iter().zip(watermarks) {
                tick.noted += &format!("INSERT INTO marks VALUES ({number}, '{stream}', '{}');", time(watermark));
            }
            ticks.push(tick);
        }
        Self { zone, ticks, middle }
    }
}

/// In order of arrival. Each stream lags by a time of its own, and each row by up to the lateness besides.
fn events(random: &mut Rng, change: i64, has_late_rows: bool) -> Vec<Event> {
    let lags = STREAMS.map(|_| STEP * [0, 0, 5, 20][random.usize(..4)]);
    // A day's pause lets a frame or a bound of one day reach across the change of the clocks.
    let (mut now, pause) = (change - STEP * random.i64(10..40), random.usize(ROWS / 2..ROWS));
    let mut event = |id| {
        now +=
            STEP * if id == pause { random.i64(70..130) } else { [0, 0, 0, 0, 0, 1, 1, 1, 1, 3][random.usize(..10)] };
        let (stream, at) = ([0, 0, 0, 1, 1, 2][random.usize(..6)], now + [0, 0, 0, 0, 0, 0, 1, -1][random.usize(..8)]);
        let delay = if has_late_rows && random.u8(..5) == 0 { 5 * LATENESS } else { LATENESS };
        let [who, ms] =
            [4, 7].map(|end| if random.u8(..10) == 0 { "NULL".into() } else { random.u8(..end).to_string() });
        let values = format!("{id}, '{}', {who}, '{}', {ms}", time(at), ["a", "ab", "b"][random.usize(..3)]);
        Event { stream, at, arrives: at + lags[stream] + STEP * random.i64(0..=delay / STEP), values }
    };
    let mut events = Vec::from_iter((0..ROWS).map(&mut event));
    random.shuffle(&mut events);
    events.sort_by_key(|event| event.arrives);
    events
}

fn time(microseconds: i64) -> String {
    jiff::Timestamp::from_microsecond(microseconds).unwrap().to_string()
}
