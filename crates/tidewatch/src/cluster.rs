//! `tidewatch worker`, and the flag with which a server names such processes.

use std::io::{self, Write};
use std::net::TcpListener;

use tidewatch_cluster::{Peers, Secret};

use crate::failure::{Failure, Outcome};
use crate::signals::StopSignals;

const SECRET: &str = "TIDEWATCH_CLUSTER_SECRET";

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Share live queries with these worker processes, as `host:port,host:port`; all need TIDEWATCH_CLUSTER_SECRET
    #[arg(long, value_name = "ADDRS", value_delimiter = ',', value_parser = parse_peer)]
    peers: Vec<String>,
}

#[derive(clap::Args)]
pub struct WorkerOptions {
    /// Where to listen for the server and the other workers; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7433")]
    listen: String,
    #[command(flatten)]
    pub log: crate::log::Options,
}

impl Options {
    pub fn peers(&self) -> Outcome<Option<Peers>> {
        let addresses = self.peers.clone();
        if let Some((_, twice)) = addresses.iter().enumerate().find(|(at, it)| addresses[..*at].contains(it)) {
            return Err(Failure::new(format_args!("--peers names {twice} twice")));
        }
        (!addresses.is_empty()).then(|| Ok(Peers { addresses, secret: secret()? })).transpose()
    }
}

/// A worker has nothing to save, so it stops at once.
pub async fn work(WorkerOptions { listen, .. }: WorkerOptions) -> Outcome {
    let (secret, mut signals) = (secret()?, StopSignals::new()?);
    let listener = TcpListener::bind(&listen).map_err(|cause| {
        Failure::new(format_args!("could not listen on {listen}: {cause}")).with_hint("Choose another with --listen.")
    })?;
    // A worker is of use even if nobody reads its output.
    let _ = writeln!(
        io::stdout(),
        "Tidewatch worker {} is listening on {}",
        env!("CARGO_PKG_VERSION"),
        listener.local_addr()?
    );
    std::thread::Builder::new().name("listener".into()).spawn(move || tidewatch_cluster::work(&listener, secret))?;
    let signal = signals.wait().await;
    tracing::info!(signal, "stopping");
    Ok(())
}

fn secret() -> Outcome<Secret> {
    std::env::var(SECRET).ok().and_then(|text| Secret::new(&text)).ok_or_else(|| {
        Failure::new(format_args!("a cluster needs {SECRET}, of at least {} characters", Secret::LEAST_LENGTH))
            .with_hint("Make one with `openssl rand -hex 32`, and give the same to the server and to every worker.")
    })
}

fn parse_peer(text: &str) -> Result<String, &'static str> {
    let is_whole =
        text.rsplit_once(':').is_some_and(|(host, port)| !host.trim().is_empty() && port.trim().parse::<u16>().is_ok());
    is_whole.then(|| text.trim().into()).ok_or("expected a host and a port, such as 10.0.0.2:7433")
}
