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

pub async fn run(options: Options) -> Outcome {
    let mut link = Link::new(options.server.target()?.connect().await?);
    let stdin = || Input::reading(io::stdin().lock());
    match (options.command, options.file) {
        (Some(sql), _) => {
            link.survive_interrupts()?;
            let statement = Statement::whole(sql);
            link.run(&statement.text, &mut stdin()).await.map_err(|failure| failure.within(&statement, None))
        }
        (None, Some(path)) => apply(&mut link, &path).await,
        (None, None) if io::stdin().is_terminal() => converse(&mut link).await,
        (None, None) => run_script(&mut link, &mut stdin()).await,
    }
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

async fn converse(link: &mut Link) -> Outcome {
    println!("Tidewatch {}. End a statement with a semicolon. Type help for help.", env!("CARGO_PKG_VERSION"));
    link.survive_interrupts()?;
    let input = &mut Input::typed()?;
    while let Some(statement) = input.next_statement(link.prompt())? {
        match link.run(&statement.text, input).await {
            Ok(()) => {}
            Err(failure) if link.is_broken() => return Err(failure),
            Err(failure) => eprintln!("error: {}", failure.within(&Statement::whole(statement.text), None)),
        }
    }
    Ok(())
}
