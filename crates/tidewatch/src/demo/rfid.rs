//! A warehouse. Readers report the tags in their range each second, and now and then a tag falls silent for a while.

use std::convert::Infallible;
use std::time::Duration;

use tidewatch_engine::{Database, Session};
use tidewatch_types::Result;

use super::{Suggestion, keep_stepping};

pub const SCHEMA: &str = include_str!("rfid.sql");
pub const ABOUT: &str = "RFID readers feed the stream readings. The window tags has each tag's last reading, \
    and dock.tags mirrors those at the dock.";
pub const SUGGESTIONS: [Suggestion; 4] = [
    Suggestion {
        purpose: "Tags at the dock that have been silent for ten seconds, live",
        command: "watch",
        flag: "",
        sql: "SELECT tag, seen FROM dock.tags WHERE seen < now() - interval '10 seconds' ORDER BY seen",
    },
    Suggestion {
        purpose: "How many tags each reader saw last, and when",
        command: "watch",
        flag: "",
        sql: "SELECT reader, count(*) AS tags, max(seen) AS latest FROM tags GROUP BY reader ORDER BY reader",
    },
    Suggestion {
        purpose: "Make another mirror while all this runs, and query it once",
        command: "sql",
        flag: "-c ",
        sql: "CREATE OR REPLACE WINDOW at_gate AS SELECT * FROM tags WHERE reader = 'gate'; TABLE at_gate",
    },
    Suggestion {
        purpose: "Report a tag that never reports again, and see it go silent",
        command: "sql",
        flag: "-c ",
        sql: "INSERT INTO readings (tag, reader) VALUES ('mine', 'dock')",
    },
];

/// How many seconds of readings there are at the start, so that some tags are silent at once.
const HISTORY: i64 = 60;

/// The readings of the seconds from `$1` to `$2`, which is now. Each minute a tag is silent for 20 seconds, and then
/// turns up at the next reader.
const READ: &str = "INSERT INTO readings
    SELECT now() - ($2::bigint - s) * interval '1 second', 'pallet-' || lpad(n::text, 2, '0'),
      (ARRAY['dock', 'aisle', 'gate'])[1 + ((n + (s + n * 7) / 60) % 3)::int]
    FROM generate_series($1::bigint, $2::bigint) s, generate_series(1, 48) n
    WHERE (s + n * 7) % 60 < 40";

pub struct Warehouse {
    session: Session,
}

impl Warehouse {
    pub async fn open(database: &Database) -> Result<Self> {
        let mut session = database.session();
        session.execute(READ, &[0_i64.into(), HISTORY.into()]).await?;
        Ok(Self { session })
    }

    pub async fn read(mut self) -> Infallible {
        let mut second = HISTORY;
        let step = async || {
            second += 1;
            self.session.execute(READ, &[second.into(), second.into()]).await.map(drop)
        };
        keep_stepping(Duration::from_secs(1), step).await
    }
}
