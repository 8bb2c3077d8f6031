//! The `tidewatch` program: the server, with its two protocols, and the commands that talk to it.

mod client;
mod cluster;
mod compile;
mod demo;
mod door;
mod failure;
mod home;
mod http;
#[cfg(target_os = "linux")]
mod huge_pages;
mod log;
mod pg;
mod restore;
mod script;
mod serve;
mod server;
mod sign_in;
mod signals;
mod socket;
mod terminal;
mod tls;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use tokio::runtime::Builder;

use crate::failure::Outcome;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Statements are parsed and planned on the connections' threads, by recursion.
const STACK_BYTES: usize = 16 << 20;

/// A SQL server whose queries stay live
#[derive(Parser)]
#[command(name = "tidewatch", version)]
enum Command {
    /// Run the server
    Serve(Box<serve::Options>),
    /// Run a further process of a cluster, for a server that names it in --peers
    Worker(cluster::WorkerOptions),
    /// Run a server in memory, with an example application that never stops changing
    Demo(demo::Options),
    /// Run SQL: in a shell, from a file or from the command line
    Sql(client::shell::Options),
    /// Show a query's result as it changes: a live table on a terminal, JSON lines in a pipe
    Watch(client::watch::Options),
    /// Load CSV, JSON, XML or log files into a table or a stream
    Load(Box<client::load::Options>),
    /// Copy a running server to a file, as of one commit
    Backup(client::backup::Options),
    /// Make a data directory of a backup
    Restore(restore::Options),
    /// Print a Notification Services application as Tidewatch SQL
    Compile(compile::Options),
    /// Print a script with which a shell completes these commands
    Completions { shell: Shell },
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(options) => as_server(options.log, serve::run(*options)),
        Command::Worker(options) => as_server(options.log, cluster::work(options)),
        Command::Demo(options) => as_server(options.log, demo::run(options)),
        Command::Sql(options) => as_client(client::shell::run(options)),
        Command::Watch(options) => as_client(client::watch::run(options)),
        Command::Load(options) => as_client(client::load::run(*options)),
        Command::Backup(options) => as_client(client::backup::run(options)),
        Command::Restore(options) => restore::run(options),
        Command::Compile(options) => compile::run(options),
        Command::Completions { shell } => print_completions(shell),
    };
    outcome.inspect_err(log::last_words).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn print_completions(shell: Shell) -> Outcome {
    // The generator panics if its writer fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "tidewatch", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

fn as_server(log: log::Options, command: impl Future<Output = Outcome>) -> Outcome {
    log.start()?;
    #[cfg(target_os = "linux")]
    huge_pages::follow_load()?;
    let runtime =
        Builder::new_multi_thread().thread_name("socket").thread_stack_size(STACK_BYTES).enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A long query that is still computing has nobody left to answer.
    runtime.shutdown_background();
    log::report_left_out();
    outcome
}

fn as_client(command: impl Future<Output = Outcome>) -> Outcome {
    Builder::new_current_thread().enable_all().build()?.block_on(command)
}
