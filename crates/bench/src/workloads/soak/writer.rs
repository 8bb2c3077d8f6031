//! Steady writes that leave the tables at one size, and the check of all that followed from them.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{MissedTickBehavior, interval};
use tokio_postgres::Client;

use crate::servers::Tidewatch;
use crate::sql;
use crate::workloads::deliveries::Receiver;

/// These five are as in `application.sql`.
pub const SYMBOLS: u64 = 1000;
pub const TRADERS: u64 = 2000;
pub const QUANTITIES: u64 = 500;
const ORDERS: i64 = 20_000;
const WATCHED_ONE_IN: u64 = 200;

const TICK: Duration = Duration::from_millis(100);
const TRADES_A_TICK: u64 = 100;
const ORDERS_A_TICK: i64 = 10;
/// In ticks.
const SCRATCH_TABLE_EVERY: i64 = 200;

pub struct Writer {
    client: Mutex<Client>,
    trades: Cell<u64>,
    is_stopped: Cell<bool>,
}

impl Writer {
    pub async fn start(server: &Tidewatch, receiver: &Receiver) -> Result<Self> {
        let devices = format!(
            "INSERT INTO tidewatch.devices (subscriber, name, channel, address)
               SELECT subscriber, 'app', 'hooks', 'http://{}/' FROM watches",
            receiver.address
        );
        server.client.batch_execute(include_str!("application.sql")).await?;
        server.client.batch_execute(&devices).await?;
        let client = Mutex::new(sql::connect(&server.url).await?);
        Ok(Self { client, trades: Cell::new(0), is_stopped: Cell::new(false) })
    }

    /// How many have been published, which is the next one's `seq`.
    pub fn trades(&self) -> u64 {
        self.trades.get()
    }

    /// Nothing is written while its connection is held.
    pub async fn pause(&self) -> MutexGuard<'_, Client> {
        self.client.lock().await
    }

    pub fn stop(&self) {
        self.is_stopped.set(true);
    }

    pub async fn run(&self) -> Result<()> {
        let (mut ticks, mut random) = (interval(TICK), fastrand::Rng::with_seed(0));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Burst);
        for tick in (0..).take_while(|_| !self.is_stopped.get()) {
            ticks.tick().await;
            let client = self.pause().await;
            for statement in self.statements(tick, &mut random) {
                sql::rows(&client, &statement).await?;
            }
            self.trades.set(self.trades() + TRADES_A_TICK);
        }
        Ok(())
    }

    fn statements(&self, tick: i64, random: &mut fastrand::Rng) -> Vec<String> {
        let (trade, order) = (self.trades(), tick * ORDERS_A_TICK);
        let (changed, symbol) = (order - random.i64(1..ORDERS / 2), random.u64(..SYMBOLS));
        let mut statements = vec![
            format!(
                "INSERT INTO trades SELECT now(), n, 'S' || n % {SYMBOLS}, n * 13 % {QUANTITIES}, repeat(md5(n::text), 4)
                   FROM generate_series({trade}::bigint, {trade} + {TRADES_A_TICK} - 1) n"
            ),
            format!(
                "BEGIN;
                 INSERT INTO orders SELECT n, n % {TRADERS}, 'S' || n * 7 % {SYMBOLS}, n * 31 % {QUANTITIES}, now(), md5(n::text)
                   FROM generate_series({order}::bigint, {order} + {ORDERS_A_TICK} - 1) n;
                 DELETE FROM orders WHERE id < {order} + {ORDERS_A_TICK} - {ORDERS};
                 UPDATE orders SET qty = (qty + 101) % {QUANTITIES} WHERE id = {changed};
                 COMMIT"
            ),
            format!("UPDATE quotes SET bid = {} / 100.0 WHERE symbol = 'S{symbol}'", random.u32(1..100_000)),
        ];
        if tick % SCRATCH_TABLE_EVERY == 0 {
            statements.push(
                "DROP TABLE IF EXISTS scratch; CREATE TABLE scratch (id bigint PRIMARY KEY, note text);
                 INSERT INTO scratch SELECT id, note FROM orders ORDER BY id DESC LIMIT 1000"
                    .into(),
            );
        }
        statements
    }

    /// Returns how many messages were sent.
    pub async fn check(&self, server: &Tidewatch, receiver: &mut Receiver) -> Result<usize> {
        let trades = self.trades();
        server.client.batch_execute("ADVANCE STREAM trades TO now() + interval '2 seconds'; FLUSH").await?;
        let pairs = [
            ("SELECT n FROM totals", format!("SELECT {trades}")),
            ("SELECT count(*) FROM orders", format!("SELECT {ORDERS}")),
            (
                "SELECT seq FROM latest ORDER BY 1",
                format!("SELECT generate_series({trades} - {SYMBOLS}, {trades} - 1)"),
            ),
            (
                "SELECT * FROM exposure ORDER BY 1",
                "SELECT symbol, count(*), sum(qty) FROM orders GROUP BY 1 ORDER BY 1".into(),
            ),
        ];
        for (query, oracle) in pairs {
            let (found, due) = (sql::rows(&server.client, query).await?, sql::rows(&server.client, &oracle).await?);
            ensure!(found == due, "{query} does not give what {oracle} does");
        }
        let due = trades.div_ceil(WATCHED_ONE_IN) as usize;
        receiver.wait_for(due).await?;
        let received = receiver.tally.borrow().ids.len();
        ensure!(received == due, "{received} messages came where {due} were due");
        Ok(due)
    }
}
