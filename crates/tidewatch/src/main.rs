//! The `tidewatch` program: the server, with its two protocols, and the commands that talk to it.

mod client;
mod compile;
mod demo;
mod failure;
mod home;
mod http;
mod pg;
mod script;
mod serve;
mod server;
mod sign_in;
mod signals;
mod socket;
mod terminal;
mod tls;

use std::process::ExitCode;

use clap::Parser;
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
    Serve(serve::Options),
    /// Run a server in memory, with an example application that never stops changing
    Demo(demo::Options),
    /// Run SQL: in a shell, from a file or from the command line
    Sql(client::shell::Options),
    /// Show a query's result as it changes: a live table on a terminal, JSON lines in a pipe
    Watch(client::watch::Options),
    /// Load CSV, JSON, XML or log files into a table or a stream
    Load(Box<client::load::Options>),
    /// Print a Notification Services application as Tidewatch SQL
    Compile(compile::Options),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(options) => as_server(serve::run(options)),
        Command::Demo(options) => as_server(demo::run(options)),
        Command::Sql(options) => as_client(client::shell::run(options)),
        Command::Watch(options) => as_client(client::watch::run(options)),
        Command::Load(options) => as_client(client::load::run(*options)),
        Command::Compile(options) => compile::run(options),
    };
    outcome.inspect_err(|failure| eprintln!("error: {failure}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn as_server(command: impl Future<Output = Outcome>) -> Outcome {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    let runtime =
        Builder::new_multi_thread().thread_name("socket").thread_stack_size(STACK_BYTES).enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A long query that is still computing has nobody left to answer.
    runtime.shutdown_background();
    outcome
}

fn as_client(command: impl Future<Output = Outcome>) -> Outcome {
    Builder::new_current_thread().enable_all().build()?.block_on(command)
}
