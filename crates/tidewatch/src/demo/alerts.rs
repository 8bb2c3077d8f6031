//! Stock alerts. Prices wander, subscribers are told when one reaches their target, and now and then one sets another.

use std::convert::Infallible;
use std::time::Duration;

use tempfile::TempDir;
use tidewatch_engine::{Database, Result, Session};
use tidewatch_types::format::quote_literal;

use super::{Suggestion, keep_stepping};
use crate::failure::Outcome;
use crate::serve;

pub const SUGGESTIONS: [Suggestion; 4] = [
    Suggestion {
        purpose: "The latest alerts, live",
        command: "watch",
        flag: "",
        sql: "SELECT ROWTIME, subscriber, symbol, price FROM price_alert ORDER BY id DESC LIMIT 15",
    },
    Suggestion {
        purpose: "Ask to be told of a price, and then make that price come",
        command: "sql",
        flag: "-c ",
        sql: "INSERT INTO watches VALUES ('ann', 'MINE', 10); INSERT INTO ticks VALUES ('MINE', 10.25)",
    },
    Suggestion {
        purpose: "Have the morning digest every minute",
        command: "sql",
        flag: "-c ",
        sql: "UPDATE mornings SET schedule = 'DTSTART:20260101T000000Z RRULE:FREQ=MINUTELY'",
    },
    Suggestion {
        purpose: "What has become of the messages, live",
        command: "watch",
        flag: "",
        sql: "SELECT status, count(*) FROM tidewatch.deliveries GROUP BY status",
    },
];

const SUBSCRIBERS: &str = "
    INSERT INTO tidewatch.subscribers (id, time_zone)
      VALUES ('ann', 'America/New_York'), ('bo', 'Europe/Stockholm'), ('chen', 'Asia/Singapore');
    INSERT INTO tidewatch.devices (subscriber, name, channel, address)
      SELECT id, 'desk', 'outfile', id FROM tidewatch.subscribers;
    INSERT INTO mornings
      SELECT id, 'DTSTART;TZID=' || time_zone || ':20260105T080000 RRULE:FREQ=DAILY' FROM tidewatch.subscribers";

const OPENING: [(&str, f64); 5] = [("ALDR", 70.0), ("BRCH", 31.5), ("CEDR", 118.0), ("ELMS", 12.4), ("FIRS", 54.2)];

const TICK: &str = "INSERT INTO ticks VALUES ($1::text, $2::text::numeric)";

/// A subscriber's watch of a symbol moves to just above the day's high.
const RAISE: [&str; 2] = [
    "DELETE FROM watches WHERE subscriber = $1 AND symbol = $2",
    "INSERT INTO watches SELECT $1::text, symbol, high + 0.02 FROM highs WHERE symbol = $2",
];

pub struct Market {
    session: Session,
    prices: [(&'static str, f64); 5],
    /// It holds the channel's file.
    folder: TempDir,
}

impl Market {
    pub async fn open(database: &Database) -> Outcome<Self> {
        let market = Self { session: database.session(), prices: OPENING, folder: tempfile::tempdir()? };
        let channel = format!("CREATE CHANNEL outfile WITH (type = 'file', path = {})", quote_literal(&market.file()));
        let script = format!("{}{channel};{SUBSCRIBERS}", include_str!("alerts.sql"));
        serve::apply(database, &script, "alerts.sql".as_ref()).await?;
        Ok(market)
    }

    fn file(&self) -> String {
        self.folder.path().join("alerts.jsonl").to_string_lossy().into()
    }

    pub fn about(&self) -> String {
        format!(
            "Prices feed the stream ticks. A rule tells those in watches when the day's high reaches their target, \
             and another sends a digest each morning.\nThe messages go to a file: tail -F {}",
            self.file()
        )
    }

    pub async fn trade(mut self) -> Infallible {
        keep_stepping(Duration::from_millis(100), async || self.step().await).await
    }

    /// Prices drift upward, so that new highs keep coming.
    async fn step(&mut self) -> Result<()> {
        let (symbol, price) = &mut self.prices[fastrand::usize(..OPENING.len())];
        *price = (*price + (fastrand::f64() - 0.45) / 10.0).max(1.0);
        self.session.execute(TICK, &[(*symbol).into(), format!("{price:.2}").into()]).await?;
        if fastrand::u8(..5) == 0 {
            let watch = [["ann", "bo", "chen"][fastrand::usize(..3)].into(), (*symbol).into()];
            for statement in RAISE {
                self.session.execute(statement, &watch).await?;
            }
        }
        Ok(())
    }
}
