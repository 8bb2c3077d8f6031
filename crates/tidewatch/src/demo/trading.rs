//! A trading desk. Quotes wander, orders arrive and fill, and the oldest are cleared away so that nothing grows.

use std::convert::Infallible;
use std::time::Duration;

use tidewatch_engine::{Database, Session};
use tidewatch_types::{Result, Value};

use super::{Suggestion, keep_stepping};

pub const SCHEMA: &str = include_str!("trading.sql");
pub const ABOUT: &str = "A trading desk is at work on the tables orders, quotes and fills.";
pub const SUGGESTIONS: [Suggestion; 4] = [
    Suggestion {
        purpose: "The newest orders beside their quotes, live",
        command: "watch",
        flag: "",
        sql: "SELECT * FROM blotter ORDER BY id DESC LIMIT 20",
    },
    Suggestion {
        purpose: "Who has traded most: a join and a sum, kept current",
        command: "watch",
        flag: "",
        sql: "SELECT * FROM turnover ORDER BY value DESC",
    },
    Suggestion {
        purpose: "Cancel Ann's orders, and see the blotter follow",
        command: "sql",
        flag: "-c ",
        sql: "UPDATE orders SET status = 'cancelled' WHERE trader = 'ann' AND filled < qty",
    },
    Suggestion {
        purpose: "The row changes that any PostgreSQL driver would get",
        command: "sql",
        flag: "-c ",
        sql: "SUBSCRIBE SELECT id, symbol, filled, status FROM orders WHERE trader = 'ann'",
    },
];

const TICK: Duration = Duration::from_millis(125);
const TICKS_PER_ORDER: i64 = 8;
const ORDERS_KEPT: i64 = 60;
/// Only this many of the newest orders are still being filled.
const ORDERS_WORKED: i64 = 20;
const TRADERS: [&str; 5] = ["ann", "bo", "cyrus", "dita", "emeka"];
/// Each symbol with its opening price in cents.
const SYMBOLS: [(&str, i64); 8] = [
    ("BUOY", 1840),
    ("COVE", 9215),
    ("EBB", 765),
    ("KELP", 4130),
    ("NEAP", 15620),
    ("REEF", 6375),
    ("SURF", 23410),
    ("WAKE", 2990),
];

const LIST: &str = "INSERT INTO quotes VALUES ($1, $2::int * 0.01, $2::int * 0.01 + 0.02, now())";
const MOVE: &str = "UPDATE quotes SET bid = bid + $2::int * 0.01, ask = ask + $2::int * 0.01, at = now()
    WHERE symbol = $1 AND bid + $2::int * 0.01 BETWEEN 1 AND 1000";
const PLACE: &str =
    "INSERT INTO orders (id, trader, symbol, side, qty) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO NOTHING";
const RECORD_FILL: &str = "INSERT INTO fills
    SELECT $2::bigint, o.id, 100, CASE o.side WHEN 'buy' THEN q.ask ELSE q.bid END, now()
    FROM orders o JOIN quotes q ON q.symbol = o.symbol WHERE o.id = $1 AND o.status IN ('new', 'partial')";
const COUNT_FILL: &str = "UPDATE orders
    SET filled = filled + 100, status = CASE WHEN filled + 100 < qty THEN 'partial' ELSE 'filled' END
    WHERE id = $1 AND status IN ('new', 'partial')";
const CLEAR: [&str; 2] = ["DELETE FROM fills WHERE order_id = $1", "DELETE FROM orders WHERE id = $1"];

pub struct Market {
    session: Session,
    random: fastrand::Rng,
    ticks: i64,
}

impl Market {
    /// Starts with a morning's trading done, so that there is something to see at once.
    pub async fn open(database: &Database) -> Result<Self> {
        let mut market = Self { session: database.session(), random: fastrand::Rng::with_seed(1), ticks: 0 };
        for (symbol, cents) in SYMBOLS {
            market.session.execute(LIST, &[symbol.into(), cents.into()]).await?;
        }
        while market.ticks < ORDERS_WORKED * TICKS_PER_ORDER {
            market.tick().await?;
        }
        Ok(market)
    }

    pub async fn trade(mut self) -> Infallible {
        let step = async || {
            let Err(error) = self.tick().await else { return Ok(()) };
            let _ = self.session.execute("ROLLBACK", &[]).await;
            Err(error)
        };
        keep_stepping(TICK, step).await
    }

    async fn tick(&mut self) -> Result<()> {
        let newest = self.ticks / TICKS_PER_ORDER + 1;
        let is_order_due = self.ticks % TICKS_PER_ORDER == 0;
        self.ticks += 1;
        if is_order_due {
            self.replace_oldest(newest).await?;
        }
        let quote = [self.symbol(), (self.random.i64(1..=5) * self.pick(&[-1, 1])).into()];
        let order = self.random.i64(newest - ORDERS_WORKED + 1..=newest);
        self.session.execute("BEGIN", &[]).await?;
        self.session.execute(MOVE, &quote).await?;
        self.session.execute(RECORD_FILL, &[order.into(), self.ticks.into()]).await?;
        self.session.execute(COUNT_FILL, &[order.into()]).await?;
        self.session.execute("COMMIT", &[]).await.map(drop)
    }

    /// These commit one by one, and so cannot be lost to a conflict.
    async fn replace_oldest(&mut self, id: i64) -> Result<()> {
        for clear in CLEAR {
            self.session.execute(clear, &[(id - ORDERS_KEPT).into()]).await?;
        }
        let (trader, side, qty) = (self.pick(&TRADERS), self.pick(&["buy", "sell"]), self.random.i64(2..=9) * 100);
        let order = [id.into(), trader.into(), self.symbol(), side.into(), qty.into()];
        self.session.execute(PLACE, &order).await.map(drop)
    }

    fn symbol(&mut self) -> Value<'static> {
        self.pick(&SYMBOLS).0.into()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }
}
