//! The events on disk, and loading them into streams.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Seek, Write};
use std::path::Path;
use std::pin::Pin;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::SinkExt;
use nexmark::event::Event;
use tempfile::TempDir;
use tokio::try_join;
use tokio_postgres::{Client, CopyInSink};

use super::events::{INPUTS, input_of, time, write_line};
use super::queries::Query;
use super::{COMMIT_EVENTS, START};

const CHUNK_BYTES: u64 = 256 << 10;

/// For each kind of event, a file such as `bids.csv`. Flink reads a CSV file on one thread, so a folder such as `bids`
/// has the same lines dealt in turn into two files.
pub struct Files {
    folder: TempDir,
    /// For each commit, in order: its place in [`INPUTS`], and how many bytes of that file it takes.
    commits: Vec<(usize, u64)>,
}

struct Writer {
    whole: BufWriter<File>,
    halves: Vec<BufWriter<File>>,
    lines: usize,
    committed: u64,
}

impl Files {
    pub fn write(events: impl Iterator<Item = Event>, with_halves: bool) -> Result<Self> {
        let folder = TempDir::with_prefix("tidewatch-bench-")?;
        let writers = INPUTS.iter().map(|input| Writer::new(&folder.path().join(input.name), with_halves));
        let mut writers = writers.collect::<Result<Vec<_>>>()?;
        let (mut events, mut commits, mut line) = (events.peekable(), Vec::new(), Vec::new());
        while events.peek().is_some() {
            for event in events.by_ref().take(COMMIT_EVENTS) {
                line.clear();
                write_line(&event, &mut line)?;
                writers[input_of(&event)].write(&line)?;
            }
            for (input, writer) in writers.iter_mut().enumerate() {
                commits.push((input, writer.commit()?));
            }
        }
        // Otherwise the kernel would write them out during some query.
        for file in writers.into_iter().flat_map(|writer| writer.halves.into_iter().chain([writer.whole])) {
            file.into_inner()?.sync_all()?;
        }
        Ok(Self { folder, commits })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Loads the files that a query reads. The connections take turns, so that one sends while the other commits, and the
    /// commits keep their order.
    pub async fn load(&self, query: &Query, clients: [&Client; 2]) -> Result<()> {
        let files = INPUTS.iter().map(|input| File::open(self.folder().join(input.name).with_extension("csv")));
        let files = files.collect::<Result<Vec<_>, _>>()?;
        let commits = self.commits.iter().filter(|(input, _)| query.reads(&INPUTS[*input]));
        let (mut sent, mut now) = (None, START);
        for (&(input, bytes), client) in commits.zip(clients.into_iter().cycle()) {
            if query.goes_by_clock() {
                // Rows expire only as the clock moves.
                now += 1;
                client.batch_execute(&format!("ADVANCE CLOCK TO '{}Z'", time(now))).await?;
            }
            sent = Some(try_join!(commit(sent), send(client, INPUTS[input].name, &files[input], bytes))?.1);
        }
        commit(sent).await
    }
}

type Copy = Pin<Box<CopyInSink<Bytes>>>;

async fn send(client: &Client, stream: &str, file: &File, bytes: u64) -> Result<Copy> {
    let mut copy = Box::pin(client.copy_in(&format!("COPY {stream} FROM STDIN WITH (FORMAT csv)")).await?);
    for start in (0..bytes).step_by(CHUNK_BYTES as usize) {
        let length = CHUNK_BYTES.min(bytes - start);
        let mut chunk = Vec::with_capacity(length as usize);
        file.take(length).read_to_end(&mut chunk)?;
        copy.feed(Bytes::from(chunk)).await?;
    }
    Ok(copy)
}

async fn commit(copy: Option<Copy>) -> Result<()> {
    if let Some(mut copy) = copy {
        copy.as_mut().finish().await.context("loading events")?;
    }
    Ok(())
}

impl Writer {
    fn new(path: &Path, with_halves: bool) -> Result<Self> {
        fs::create_dir(path)?;
        let names = ["even.csv", "odd.csv"].into_iter().filter(|_| with_halves);
        let halves = names.map(|name| File::create(path.join(name)).map(BufWriter::new)).collect::<Result<_, _>>()?;
        Ok(Self { whole: BufWriter::new(File::create(path.with_extension("csv"))?), halves, lines: 0, committed: 0 })
    }

    fn write(&mut self, line: &[u8]) -> Result<()> {
        if let Some(half) = self.halves.get_mut(self.lines % 2) {
            half.write_all(line)?;
        }
        self.lines += 1;
        Ok(self.whole.write_all(line)?)
    }

    /// The bytes written since the last call.
    fn commit(&mut self) -> Result<u64> {
        let end = self.whole.stream_position()?;
        Ok(end - std::mem::replace(&mut self.committed, end))
    }
}
