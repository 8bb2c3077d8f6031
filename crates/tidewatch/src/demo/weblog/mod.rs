//! A web server's log: requests for each page and minute, and pages that are far busier than usual.

mod site;

use std::convert::Infallible;
use std::path::Path;

use tidewatch_engine::Database;
use tidewatch_engine::format::quote_literal;

use self::site::Site;
use super::Suggestion;
use crate::failure::{Failure, Outcome};
use crate::serve;

pub const ABOUT: &str = "A web server's log is being read into the stream page_requests.";

pub const SUGGESTIONS: [Suggestion; 4] = [
    Suggestion {
        purpose: "Requests for each page in each minute, newest first",
        command: "watch",
        flag: "",
        sql: "SELECT * FROM requests_per_minute ORDER BY minute DESC, requests DESC LIMIT 20",
    },
    Suggestion {
        purpose: "The pages that were last at three times their daily rate",
        command: "watch",
        flag: "",
        sql: "SELECT * FROM busy_pages ORDER BY at DESC, hourly_rate DESC LIMIT 5",
    },
    Suggestion {
        purpose: "A streaming query of your own: the requests that fail, as they come",
        command: "sql",
        flag: "-c ",
        sql: "SELECT STREAM at, ip, uri, status FROM page_requests WHERE status >= 400",
    },
    Suggestion {
        purpose: "How far the log has been read, and how many lines were rejected",
        command: "watch",
        flag: "",
        sql: "SELECT position, lag, rows_read, rows_rejected, error FROM tidewatch.sources",
    },
];

const COLUMNS: &str =
    "at timestamptz, ip text, method text, uri text, status int, bytes bigint, referrer text, agent text";
/// A real log has a request at the time that it began, and may fall silent.
const OF_REAL_LOG: &str = "lateness = '1 minute', idle = '5 seconds'";
const OF_MADE_UP_LOG: &str = "lateness = '1 second', retention = '2 days'";

/// The made-up site that writes the log, unless the log is the user's own.
pub struct Traffic(Option<Site>);

/// The source comes last, so that the queries see all of the log's past.
pub async fn open(database: &Database, file: Option<&Path>) -> Outcome<Traffic> {
    let (site, path, options) = match file {
        Some(file) => (None, pattern(file)?, OF_REAL_LOG),
        None => {
            let site = Site::open()?;
            let path = glob::Pattern::escape(&site.log().to_string_lossy()) + "*";
            (Some(site), path, OF_MADE_UP_LOG)
        }
    };
    let script = format!(
        "CREATE STREAM page_requests ({COLUMNS}) WITH (rowtime = 'at', {options});\n{}\n\
         CREATE SOURCE web INTO page_requests WITH (type = 'file', path = {}, format = 'combined')",
        include_str!("weblog.sql"),
        quote_literal(&path),
    );
    serve::apply(database, &script, "weblog.sql".as_ref()).await.map(|()| Traffic(site))
}

/// A source would wait for a file that is not there, but here that is more likely a slip of the hand.
fn pattern(file: &Path) -> Outcome<String> {
    let given = file.to_string_lossy();
    match file.metadata() {
        Ok(metadata) if metadata.is_file() => Ok(glob::Pattern::escape(&given)),
        Ok(_) => {
            Err(Failure::new(format_args!("{given} is not a file")).with_hint("Name a log, or a pattern in quotes."))
        }
        Err(_) if glob::glob(&given).is_ok_and(|mut paths| paths.next().is_some()) => Ok(given.into()),
        Err(cause) => Err(Failure::file("read", file, cause)),
    }
}

impl Traffic {
    pub async fn flow(self) -> Infallible {
        match self.0 {
            Some(site) => site.serve().await,
            None => std::future::pending().await,
        }
    }
}
