//! The log, on standard error: one line for each event, as text or as JSON.
//!
//! An event's message is a constant, and all that varies is in its fields. Those hold no secret and no row, so an
//! error goes in as its code and [`for_log`](tidewatch_types::Error::for_log). One that a client caused has its address
//! as the field `client`, by which the [`damper`] tells one client's flood from the others' news.

mod damper;
mod text;

use std::io;
use std::panic::PanicHookInfo;
use std::sync::OnceLock;

use tracing::Level;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use self::damper::Damper;
pub use self::damper::report_left_out;
use crate::failure::Failure;

static FORMAT: OnceLock<Format> = OnceLock::new();

#[derive(Clone, Copy, clap::Args)]
#[group(skip)]
pub struct Options {
    /// How to write the log, on standard error
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t = Format::Text, help_heading = "Log")]
    log_format: Format,
    /// The least grave events to log
    #[arg(long, value_name = "LEVEL", value_enum, default_value_t = Least::Info, help_heading = "Log")]
    log_level: Least,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Least {
    Error,
    Warn,
    Info,
    Debug,
}

impl Options {
    /// Starts the process's log. It may be called only once.
    pub fn start(self) -> io::Result<()> {
        let level = match self.log_level {
            Least::Error => Level::ERROR,
            Least::Warn => Level::WARN,
            Least::Info => Level::INFO,
            Least::Debug => Level::DEBUG,
        };
        // Reporting that standard error is closed would panic, and a server is of use even if nobody reads its log.
        let lines = tracing_subscriber::fmt().with_writer(io::stderr).log_internal_errors(false);
        let (lines, damper) = (lines.with_target(false).with_max_level(level), Damper::start()?);
        match FORMAT.get_or_init(|| self.log_format) {
            Format::Text => lines.fmt_fields(text::Fields).finish().with(damper).init(),
            Format::Json => lines.json().flatten_event(true).finish().with(damper).init(),
        }
        std::panic::set_hook(Box::new(log_panic));
        Ok(())
    }
}

/// Says why the program is about to exit, in the form that its reader expects.
pub fn last_words(failure: &Failure) {
    if FORMAT.get() == Some(&Format::Json) {
        let (code, detail, hint) = (failure.code.as_deref(), failure.detail.as_deref(), failure.hint.as_deref());
        tracing::error!(code, cause = failure.message, detail, hint, "exiting");
    } else {
        eprintln!("error: {failure}");
    }
}

fn log_panic(panic: &PanicHookInfo<'_>) {
    // A message that was put together may quote a row.
    let may_quote = cfg!(debug_assertions) || tracing::enabled!(Level::DEBUG);
    let cause = panic.payload_as_str().filter(|_| may_quote || panic.payload().is::<&str>());
    let (thread, place) = (std::thread::current(), panic.location().map(ToString::to_string));
    tracing::error!(thread = thread.name(), place, cause, "a thread panicked");
}
