//! `tidewatch backup`: copies a running server to a file.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use futures_util::{SinkExt, StreamExt};
use indicatif::HumanBytes;
use pgwire::error::ErrorInfo;
use pgwire::messages::response::ErrorResponse;
use pgwire::messages::simplequery::Query;
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Request};
use pgwire::tokio::client::PgWireClient;

use super::connection_lost;
use crate::failure::{Failure, Outcome};
use crate::signals::StopSignals;
use crate::terminal::printable;

#[derive(clap::Args)]
pub struct Options {
    /// The backup to write. A file that is there is replaced, once the new one is whole
    file: PathBuf,
    #[command(flatten)]
    server: super::Options,
}

pub async fn run(Options { file, server }: Options) -> Outcome {
    let failed = |cause| Failure::file("write", &file, cause);
    if file.metadata().is_ok_and(|it| !it.is_file()) {
        return Err(Failure::new(format_args!("{} is not a regular file", file.display()))
            .with_hint("Name a file. To write to a pipe, run: tidewatch sql -c 'BACKUP TO STDOUT'"));
    }
    let client = server.target()?.connect().await?;
    let mut signals = StopSignals::new()?;
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Only its owner can read it, and it is removed when it is dropped.
    let draft = tempfile::Builder::new().prefix(".tidewatch-backup-").tempfile_in(folder).map_err(failed)?;
    tokio::select! {
        outcome = receive(client, draft.as_file(), failed) => outcome?,
        _ = signals.wait() => return Err(Failure::new("stopped before the backup was whole")),
    }
    draft.as_file().sync_all().map_err(failed)?;
    let commit = tidewatch_engine::backup::verify(&file, BufReader::new(draft.reopen().map_err(failed)?))?;
    let size = draft.persist(&file).map_err(|it| it.error).and_then(|it| it.metadata()).map_err(failed)?.len();
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)?;
    // The backup stands even if nobody reads this.
    writeln!(io::stdout(), "Backed up commit {commit} to {} ({}).", file.display(), HumanBytes(size)).ok();
    Ok(())
}

async fn receive(mut client: PgWireClient, file: &File, failed: impl Fn(io::Error) -> Failure) -> Outcome {
    client.send(Request::Query(Query::new("BACKUP TO STDOUT".into()))).await.map_err(|_| connection_lost())?;
    let mut out = BufWriter::new(file);
    loop {
        match client.next().await {
            Some(Ok(Reply::CopyData(piece))) => out.write_all(&piece.data).map_err(&failed)?,
            Some(Ok(Reply::ErrorResponse(error))) => return Err(ErrorInfo::from(error).into()),
            Some(Ok(Reply::NoticeResponse(notice))) => {
                eprintln!("warning: {}", printable(&ErrorInfo::from(ErrorResponse::new(notice.fields)).message));
            }
            Some(Ok(Reply::ReadyForQuery(_))) => return out.flush().map_err(failed),
            Some(Ok(_)) => {}
            _ => return Err(connection_lost()),
        }
    }
}
