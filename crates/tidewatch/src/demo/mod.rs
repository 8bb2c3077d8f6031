//! `tidewatch demo`: a server in memory, with an example application that feeds it.

mod trading;

use tidewatch_engine::Database;

use crate::failure::Outcome;
use crate::serve::{self, Access, Keeping, ListenOptions, Started};
use crate::terminal::shell_word;

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_enum, default_value_t = Example::Trading)]
    example: Example,
    #[command(flatten)]
    listen: ListenOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Example {
    /// An order blotter: orders, quotes and fills
    Trading,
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
    let Example::Trading = options.example;
    let listeners = options.listen.bind()?;
    let database = Database::open(Default::default()).await?;
    serve::apply(&database, trading::SCHEMA, "trading.sql".as_ref()).await?;
    let market = trading::Market::open(&database).await?;
    let started = Started::new(database, listeners, Keeping::Demo)?;
    tokio::select! {
        biased;
        stopped = started.run(|access| advice(trading::ABOUT, &trading::SUGGESTIONS, access)) => stopped,
        never = market.trade() => match never {},
    }
}

fn advice(about: &str, suggestions: &[Suggestion], access: &Access) -> String {
    let mut text = format!("\n{about}\nLeave this running, and try these in another terminal. Ctrl-C here stops it.\n");
    for Suggestion { purpose, command, flag, sql } in suggestions {
        text += &format!("\n  # {purpose}\n  {} {flag}{}\n", access.command(command), shell_word(sql));
    }
    text
}
