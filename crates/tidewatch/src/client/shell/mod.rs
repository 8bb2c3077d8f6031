//! `tidewatch sql`: runs statements that are typed, piped in, given with `-c` or kept in a file.

mod input;
mod link;
mod table;

use std::fs::File;
use std::io::{self, BufReader, IsTerminal};
use std::path::{Path, PathBuf};

use self::input::Input;
use self::link::Link;
use crate::failure::{Failure, Outcome};
use crate::script::Statement;

#[derive(clap::Args)]
pub struct Options {
    /// Run this SQL and exit
    #[arg(short, long, value_name = "SQL", conflicts_with = "file", allow_hyphen_values = true)]
    command: Option<String>,
    /// Apply this file in one transaction and exit
    #[arg(short, long)]
    file: Option<PathBuf>,
    #[command(flatten)]
    server: super::Options,
}

pub async fn run(mut options: Options) -> Outcome {
    options.server.pin();
    let mut link = connect(&options.server).await?;
    let stdin = || Input::reading(io::stdin().lock());
    match (options.command, options.file) {
        (Some(sql), _) => {
            link.survive_interrupts()?;
            let statement = Statement::whole(sql);
            link.run(&statement.text, &mut stdin()).await.map_err(|failure| failure.within(&statement, None))
        }
        (None, Some(path)) => apply(&mut link, &path).await,
        (None, None) if io::stdin().is_terminal() => converse(link, &options.server).await,
        (None, None) => run_script(&mut link, &mut stdin()).await,
    }
}

async fn connect(server: &super::Options) -> Outcome<Link> {
    Ok(Link::new(server.target()?.connect().await?))
}

/// Stops at the first error.
async fn run_script(link: &mut Link, input: &mut Input) -> Outcome {
    while let Some(statement) = input.next_statement("")? {
        link.run(&statement.text, input).await.map_err(|failure| failure.within(&statement, Some("stdin".as_ref())))?;
    }
    Ok(())
}

/// After an error the connection closes with its transaction open, which undoes it.
async fn apply(link: &mut Link, path: &Path) -> Outcome {
    let file = File::open(path).map_err(|cause| Failure::file("read", path, cause))?;
    let input = &mut Input::reading(BufReader::new(file));
    link.run("BEGIN", input).await?;
    while let Some(statement) = input.next_statement("")? {
        let place = |failure: Failure| failure.within(&statement, Some(path));
        statement.check_stays_in_transaction().map_err(place)?;
        link.run(&statement.text, input).await.map_err(place)?;
    }
    link.run("COMMIT", input).await
}

async fn converse(mut link: Link, server: &super::Options) -> Outcome {
    println!("Tidewatch {}. End a statement with a semicolon. Type help for help.", env!("CARGO_PKG_VERSION"));
    link.survive_interrupts()?;
    let (mut link, input) = (Some(link), &mut Input::typed()?);
    while let Some(statement) = input.next_statement(link.as_ref().map_or("tidewatch?> ", Link::prompt))? {
        if link.is_none() {
            link = reconnect(server).await?;
        }
        let Some(open) = &mut link else {
            input.drop_statements();
            continue;
        };
        let Err(failure) = open.run(&statement.text, input).await else { continue };
        eprintln!("error: {}", failure.within(&Statement::whole(statement.text), None));
        if open.is_broken() {
            // It may have taken effect, and those that were typed with it may count on its transaction.
            input.drop_statements();
            link = reconnect(server).await?;
        }
    }
    Ok(())
}

/// Says how it went. The server is looked for afresh, for a restart may change its port and password.
async fn reconnect(server: &super::Options) -> Outcome<Option<Link>> {
    match connect(server).await {
        Ok(mut link) => {
            eprintln!(
                "note: connected again, in a new session without the last one's transaction, settings or cursors"
            );
            link.survive_interrupts().map(|()| Some(link))
        }
        Err(failure) => {
            eprintln!("error: {failure}\nnote: not connected; the next statement will try again");
            Ok(None)
        }
    }
}
