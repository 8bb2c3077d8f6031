//! The files that are named, and how each is to be read.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tidewatch_connect::read::{format_of_file, unpacked};
use tidewatch_engine::sources::Reading;
use tidewatch_types::{Error, SqlState, Zone};

use crate::failure::{Failure, Outcome};
use crate::terminal::printable;

#[derive(clap::Args)]
#[command(next_help_heading = "How to read, as for a source")]
pub struct ReadingOptions {
    /// csv, json, xml, combined, common or regex [default: by the file's name]
    #[arg(long)]
    format: Option<String>,
    /// An encoding of one byte to a character, such as windows-1252 [default: utf-8]
    #[arg(long)]
    encoding: Option<String>,
    /// How times are written, such as 'DD/MM/YYYY HH24:MI', epoch or epoch_ms
    #[arg(long, value_name = "PICTURE", alias = "time_format")]
    time_format: Option<String>,
    /// The zone of times that name none [default: the server's]
    #[arg(long)]
    pub zone: Option<String>,
    /// JSON and XML: where the records are, such as data/items
    #[arg(long, value_name = "PATH")]
    records: Option<String>,
    /// CSV: what parts the fields [default: by the header]
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<String>,
    /// CSV: the number of lines before the header
    #[arg(long, value_name = "LINES")]
    skip: Option<String>,
    /// CSV: the names of the fields, parted by commas, if there is no header
    #[arg(long, value_name = "NAMES")]
    columns: Option<String>,
    /// CSV: text that means NULL, such as NA
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Option<String>,
    /// CSV: the mark before a fraction, a comma or a point
    #[arg(long, value_name = "MARK")]
    decimal: Option<String>,
    /// A regular expression whose named groups are the fields of a line
    #[arg(long, allow_hyphen_values = true)]
    pattern: Option<String>,
}

pub struct Input {
    /// For messages.
    pub name: String,
    pub reading: Reading,
    bytes: Bytes,
    /// None for a pipe, which can be read only once.
    length: Option<u64>,
}

enum Bytes {
    Stdin,
    Named(PathBuf),
    /// A copy of what a pipe gave, which has no name and so goes however the program ends.
    Kept(File),
}

impl Input {
    pub fn new(path: &Path, options: &ReadingOptions, zone: &Zone) -> Outcome<Self> {
        let (name, bytes, length) = if path == "-" {
            ("standard input".into(), Bytes::Stdin, None)
        } else {
            let metadata = path.metadata().map_err(|cause| Failure::file("read", path, cause))?;
            if metadata.is_dir() {
                return Err(Failure::file("read", path, io::ErrorKind::IsADirectory.into()));
            }
            let name = printable(&path.to_string_lossy()).into_owned();
            (name, Bytes::Named(path.into()), metadata.is_file().then_some(metadata.len()))
        };
        let implied = if options.pattern.is_some() { Some("regex") } else { format_of_file(&name) };
        let format = options.format.as_deref().or(implied).ok_or_else(|| {
            Failure::new(format_args!("the format of {name} is not known"))
                .with_hint("Set --format to csv, json, xml, combined, common or regex.")
        })?;
        let given = [
            ("encoding", &options.encoding),
            ("time_format", &options.time_format),
            ("records", &options.records),
            ("delimiter", &options.delimiter),
            ("skip", &options.skip),
            ("columns", &options.columns),
            ("null", &options.null),
            ("decimal", &options.decimal),
            ("pattern", &options.pattern),
        ];
        let given = given.into_iter().filter_map(|(option, value)| Some((option, value.as_deref()?)));
        Ok(Self { reading: Reading::from_options(given.chain([("format", format)]), zone)?, name, bytes, length })
    }

    /// Makes sure that it can be read more than once.
    pub fn keep(&mut self) -> Outcome {
        if self.length.is_none() {
            let mut copy = tempfile::tempfile()?;
            self.length = Some(io::copy(&mut self.file()?, &mut copy)?);
            self.bytes = Bytes::Kept(copy);
        }
        Ok(())
    }

    /// From its start, and unpacked.
    pub fn open(&self, progress: &ProgressBar) -> tidewatch_types::Result<Box<dyn Read>> {
        unpacked(progress.wrap_read(self.file().map_err(|cause| Error::new(SqlState::IO_ERROR, cause.to_string()))?))
    }

    fn file(&self) -> io::Result<File> {
        match &self.bytes {
            Bytes::Stdin => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            Bytes::Named(path) => File::open(path),
            Bytes::Kept(copy) => copy.try_clone().and_then(|mut copy| io::Seek::rewind(&mut copy).map(|()| copy)),
        }
    }

    /// For what is wrong with it as a whole.
    pub fn blame(&self, error: Error) -> Failure {
        let mut failure = Failure::from(error);
        (failure.message, failure.code) = (format!("{}: {}", self.name, failure.message), None);
        failure
    }
}

/// A bar for the bytes of some inputs. It is drawn only if standard error is a terminal, and goes when it is dropped.
pub fn progress(doing: &'static str, inputs: &[Input]) -> ProgressBar {
    let (bar, template) = match inputs.iter().map(|input| input.length).sum() {
        Some(length) => {
            (ProgressBar::new(length), "{prefix} {wide_bar} {percent:>3}% of {total_bytes}, {eta} left{msg}")
        }
        None => (ProgressBar::no_length(), "{prefix} {bytes}, {bytes_per_sec}{msg}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are sound");
    bar.with_style(style).with_prefix(doing).with_finish(ProgressFinish::AndClear)
}
