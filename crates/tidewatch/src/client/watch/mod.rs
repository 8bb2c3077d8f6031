//! `tidewatch watch`: one live query, as a table on a terminal or as JSON lines in a pipe.

mod follow;
mod lines;
mod result;
mod screen;

use std::io::{self, IsTerminal};

use tokio::sync::mpsc;

use self::follow::Follower;
use crate::failure::Outcome;

#[derive(clap::Args)]
pub struct Options {
    /// A query, or a SUBSCRIBE
    sql: String,
    #[command(flatten)]
    server: super::Options,
    /// The server's HTTP address, when it is reached by another than its own, as through a tunnel
    #[arg(long, value_name = "ADDR", requires = "url")]
    http: Option<String>,
}

pub async fn run(mut options: Options) -> Outcome {
    options.server.pin();
    let sql = options.sql.clone();
    let (sender, events) = mpsc::channel(16);
    let show =
        async { if io::stdout().is_terminal() { screen::show(&sql, events).await } else { lines::show(events).await } };
    tokio::select! {
        biased;
        shown = show => shown,
        () = Follower::new(options, sender).run() => Ok(()),
    }
}
