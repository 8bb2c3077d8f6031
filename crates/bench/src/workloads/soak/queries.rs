//! What subscribers ask: a dozen shapes, in some hundreds of templates, with constants that seldom come again.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::writer::{QUANTITIES, SYMBOLS, TRADERS};

pub struct Query {
    pub sql: String,
    /// A plain query that gives the rows that a subscriber should hold. There is none if they move with the clock.
    pub oracle: Option<String>,
    /// Where a stream is replayed from.
    pub since: Option<Timestamp>,
}

/// `trades` have been published so far.
pub fn random(random: &mut Rng, trades: u64) -> Query {
    let (trader, symbol, qty) = (random.u64(..TRADERS), random.u64(..SYMBOLS), random.u64(..QUANTITIES));
    let (limit, own) = (random.u32(1..60), format!("trader = {trader} AND qty >= {qty}"));
    let live = |sql: String| Query { oracle: Some(sql.clone()), sql, since: None };
    match random.u32(..14) {
        0 => live(format!("SELECT id, qty, note FROM orders WHERE {own}")),
        1 | 2 => live(format!("SELECT id, qty, bid FROM orders JOIN quotes USING (symbol) WHERE {own}")),
        3 => live(format!("SELECT symbol, count(*), sum(qty), max(qty) FROM orders WHERE {own} GROUP BY symbol")),
        4 => live(format!("SELECT id, qty FROM orders WHERE symbol = 'S{symbol}' ORDER BY qty, id LIMIT {limit}")),
        5 => live(format!("SELECT id, rank() OVER (ORDER BY qty) FROM orders WHERE {own} ORDER BY id LIMIT {limit}")),
        6 => live(format!(
            "SELECT o.id, l.seq FROM orders o LEFT JOIN latest l ON l.symbol = o.symbol AND l.qty > o.qty
             WHERE trader = {trader} AND o.qty < {qty} / 4"
        )),
        7 => live(format!(
            "SELECT DISTINCT trader FROM orders o WHERE symbol = 'S{symbol}'
             AND NOT EXISTS (SELECT FROM orders p WHERE p.trader = o.trader AND p.qty > {qty})"
        )),
        8 => live(format!("SELECT seq, qty FROM recent WHERE symbol = 'S{symbol}' AND qty <> {qty}")),
        9 => live(format!("SELECT * FROM exposure WHERE symbol IN ('S{symbol}', 'S{qty}')")),
        10 => live(format!("SELECT count(*), max(seq) FROM trades WHERE symbol = 'S{symbol}' AND qty <> {qty}")),
        11 => Query {
            sql: format!("SELECT id FROM orders WHERE {own} AND placed > now() - interval '1 minute'"),
            oracle: None,
            since: None,
        },
        12 => Query {
            sql: format!(
                "SELECT STREAM count(*) FROM trades WHERE symbol = 'S{symbol}' AND qty <> {qty}
                 GROUP BY FLOOR(ROWTIME TO SECOND)"
            ),
            oracle: None,
            since: None,
        },
        _ => Query {
            sql: format!("SELECT STREAM seq FROM trades WHERE symbol = 'S{symbol}' AND seq >= {trades}"),
            oracle: Some(format!(
                "SELECT n FROM generate_series({trades}::bigint, (SELECT max(seq) FROM latest)) n WHERE n % {SYMBOLS} = {symbol}"
            )),
            since: Some(Timestamp::now() - SignedDuration::from_secs(15)),
        },
    }
}
