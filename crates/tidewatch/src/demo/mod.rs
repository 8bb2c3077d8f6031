//! `tidewatch demo`: a server in memory, with an example application that feeds it.

mod alerts;
mod rfid;
mod trading;
mod weblog;

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use tidewatch_engine::Database;
use tidewatch_types::{Result, SqlState};
use tokio::time::MissedTickBehavior;

use crate::failure::{Failure, Outcome};
use crate::serve::{self, Access, Keeping, ListenOptions, Started};
use crate::terminal::shell_word;

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_enum, default_value_t = Example::Trading)]
    example: Example,
    /// For weblog: your own access log, in the combined or the common format, or a pattern of such files
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    #[command(flatten)]
    listen: ListenOptions,
    #[command(flatten)]
    pub log: crate::log::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Example {
    /// An order blotter: orders, quotes and fills
    Trading,
    /// A web server's log: requests per page and minute, and pages that surge
    Weblog,
    /// RFID tags that fall silent: a window and its mirror
    Rfid,
    /// Stock alerts: a watch list, a morning digest and a file of messages
    Alerts,
}

/// Something to try in another terminal.
struct Suggestion {
    purpose: &'static str,
    command: &'static str,
    /// What comes between the command and the SQL.
    flag: &'static str,
    sql: &'static str,
}

pub async fn run(options: Options) -> Outcome {
    if options.file.is_some() && !matches!(options.example, Example::Weblog) {
        return Err(
            Failure::new("only the weblog demo reads a file").with_hint("Use: tidewatch demo weblog --file PATH")
        );
    }
    let entrance = options.listen.bind()?;
    let database = Database::open(Default::default()).await?;
    let connectors = tidewatch_connect::start(&database)?;
    let start = || Started::new(database.clone(), connectors, entrance, Keeping::Demo);
    match options.example {
        Example::Trading => {
            serve::apply(&database, trading::SCHEMA, "trading.sql".as_ref()).await?;
            let market = trading::Market::open(&database).await?;
            show(start()?, trading::ABOUT, &trading::SUGGESTIONS, market.trade()).await
        }
        Example::Weblog => {
            let traffic = weblog::open(&database, options.file.as_deref()).await?;
            show(start()?, weblog::ABOUT, &weblog::SUGGESTIONS, traffic.flow()).await
        }
        Example::Rfid => {
            serve::apply(&database, rfid::SCHEMA, "rfid.sql".as_ref()).await?;
            let warehouse = rfid::Warehouse::open(&database).await?;
            show(start()?, rfid::ABOUT, &rfid::SUGGESTIONS, warehouse.read()).await
        }
        Example::Alerts => {
            let market = alerts::Market::open(&database).await?;
            show(start()?, &market.about(), &alerts::SUGGESTIONS, market.trade()).await
        }
    }
}

/// Serves an example, and runs what feeds it, until the server is stopped. The console opens on the first suggestion.
async fn show(
    started: Started,
    about: &str,
    suggestions: &[Suggestion],
    feed: impl Future<Output = Infallible>,
) -> Outcome {
    tokio::select! {
        biased;
        stopped = started.run(Some(suggestions[0].sql), |access| advice(about, suggestions, access)) => stopped,
        never = feed => match never {},
    }
}

/// Takes a step in each period. The relations are the user's to change too, so one that fails is let go.
async fn keep_stepping(period: Duration, mut step: impl AsyncFnMut() -> Result<()>) -> Infallible {
    let (mut clock, mut reported) = (tokio::time::interval(period), None);
    clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        clock.tick().await;
        let Err(error) = step().await else { continue };
        let is_expected = matches!(error.code, SqlState::SERIALIZATION_FAILURE | SqlState::ADMIN_SHUTDOWN);
        if !is_expected && reported.replace(error.code) != Some(error.code) {
            tracing::warn!(%error, "the demo could not take a step");
        }
    }
}

fn advice(about: &str, suggestions: &[Suggestion], access: &Access) -> String {
    let mut text = format!("\n{about}\nLeave this running, and try these in another terminal. Ctrl-C here stops it.\n");
    for Suggestion { purpose, command, flag, sql } in suggestions {
        text += &format!("\n  # {purpose}\n  {} {flag}{}\n", access.command(command), shell_word(sql));
    }
    text
}
