//! `tidewatch load`: reads files as a source would, and sends their rows by binary `COPY` in one transaction.
//!
//! One thread reads a chunk while another encodes the last as a [`piece`], and the server takes in the one before.

mod input;
mod link;
mod piece;
mod report;
mod target;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};

use indicatif::ProgressBar;
use tidewatch_connect::read::Whole;
use tidewatch_types::Zone;
use tokio::sync::mpsc;

use self::input::{Input, ReadingOptions};
use self::link::Link;
use self::piece::Piece;
use self::report::{MOST_SHOWN, Report};
use self::target::Target;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub struct Options {
    /// The table or the stream
    relation: String,
    /// The files, which may be compressed with gzip; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Make the table, if it is not there, with a column for each field and types that lose no value
    #[arg(long)]
    create: bool,
    /// Load the rest when a record cannot be read or breaks a constraint
    #[arg(long)]
    skip_bad: bool,
    /// Write the records that were skipped to this file, as lines of JSON
    #[arg(long, value_name = "FILE", requires = "skip_bad")]
    rejects: Option<PathBuf>,
    /// Commit every two megabytes or so, rather than once at the end
    #[arg(long)]
    in_parts: bool,
    #[command(flatten)]
    server: super::Options,
    #[command(flatten)]
    reading: ReadingOptions,
}

/// What the reading thread has for the sending one. The number is that of the input.
enum Step {
    Piece(usize, JoinHandle<Piece>),
    /// With the input's fields and their columns.
    End(usize, Vec<(String, Option<usize>)>),
}

pub async fn run(options: Options) -> Outcome {
    let name = target::Name::parse(&options.relation)?;
    let mut link = Link::new(options.server.target()?.connect().await?);
    let zone = match &options.reading.zone {
        Some(zone) => Zone::named(zone)?,
        None => Zone::named(&link.rows("SHOW timezone").await?.concat().concat())?,
    };
    let inputs = options.files.iter().map(|path| Input::new(path, &options.reading, &zone));
    let mut inputs = inputs.collect::<Outcome<Vec<_>>>()?;
    let mut report = Report::new(&name, options.rejects.as_deref())?;

    let mut definition = None;
    if options.create && !Target::exists(&mut link, &name).await? {
        definition = Some(target::propose(&name, &mut inputs)?);
    }
    link.rows("BEGIN").await?;
    if let Some(definition) = &definition {
        link.rows(&definition.sql).await?;
    }
    let target = Arc::new(Target::find(&mut link, name).await?);
    let inputs = Arc::<[Input]>::from(inputs);
    report.begin(input::progress("loading", &inputs), definition);
    let steps = start_reading(inputs.clone(), target.clone(), report.progress.clone())?;
    // After an error the connection closes with its transaction open, which undoes it.
    let outcome = send(steps, &mut link, &options, (&inputs, &target), &mut report).await;
    report.end(outcome)
}

async fn send(
    mut steps: mpsc::Receiver<Outcome<Option<Step>>>,
    link: &mut Link,
    options: &Options,
    (inputs, target): (&[Input], &Target),
    report: &mut Report,
) -> Outcome {
    let died = || Failure::new("the input could not be read");
    while let Some(step) = steps.recv().await.ok_or_else(died)?? {
        let (input, mut piece) = match step {
            Step::Piece(at, piece) => (&inputs[at], piece.join().map_err(|_| died())?),
            Step::End(at, fields) => {
                report.note_fields(&inputs[at].name, &fields, target);
                continue;
            }
        };
        let mut faults = std::mem::take(&mut piece.chunk.faults);
        let most = if options.skip_bad { usize::MAX } else { MOST_SHOWN.saturating_sub(faults.len()) };
        let refused = link.store(&piece, most).await?;
        let stored = piece.rows() - refused.len();
        faults.extend(refused.into_iter().map(|(row, error)| piece.chunk.blame(row, error)));
        faults.sort_by_key(|fault| fault.line);
        report.reject(&input.name, &faults)?;
        if !faults.is_empty() && !options.skip_bad {
            let hint = "Mend the file or set the option that is named, or load the other records with --skip-bad.";
            return Err(Failure::new(format_args!("{} has records that cannot be loaded", input.name)).with_hint(hint));
        }
        report.add(stored);
        if options.in_parts && stored > 0 {
            commit(link, report).await?;
            report.reach(&input.name, piece.chunk.end);
            link.rows("BEGIN").await?;
        }
        report.warn(link.take_notices());
    }
    if report.has_only_faults() {
        return Err(Failure::new("no record can be loaded"));
    }
    commit(link, report).await
}

async fn commit(link: &mut Link, report: &mut Report) -> Outcome {
    report.before_commit()?;
    let outcome = link.rows("COMMIT").await.map(drop);
    report.warn(link.take_notices());
    report.after_commit(&outcome);
    outcome
}

/// The last step is None, so that a thread that has died cannot pass for one that has finished.
fn start_reading(
    inputs: Arc<[Input]>,
    target: Arc<Target>,
    progress: ProgressBar,
) -> Outcome<mpsc::Receiver<Outcome<Option<Step>>>> {
    let (sender, steps) = mpsc::channel(2);
    let read = move || {
        let give = |step| sender.blocking_send(Ok(Some(step))).map_err(|_| Failure::new("the load has stopped"));
        let outcome = inputs.iter().enumerate().try_for_each(|(at, input)| {
            let open = || Whole::open(&input.reading, &target.columns, input.open(&progress)?);
            let mut whole = open().map_err(|error| input.blame(error))?;
            for chunk in &mut whole {
                let (chunk, target) = (chunk.map_err(|error| input.blame(error))?, target.clone());
                give(Step::Piece(at, thread("encode").spawn(move || Piece::new(chunk, &target))?))?;
            }
            give(Step::End(at, whole.fields().into()))
        });
        sender.blocking_send(outcome.map(|()| None)).ok();
    };
    thread("read").spawn(read)?;
    Ok(steps)
}

fn thread(name: &str) -> Builder {
    Builder::new().name(name.into()).stack_size(crate::STACK_BYTES)
}
