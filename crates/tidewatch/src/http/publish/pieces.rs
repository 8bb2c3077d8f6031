//! Reads a large body on other threads while the rest of it arrives.
//!
//! It guesses that records end with lines, and cuts the body there. Nothing comes of it unless that is borne out and all are
//! sound, so whatever is amiss is left for a reading from the start to explain.

use std::collections::VecDeque;
use std::io::Read;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use tidewatch_connect::read::{Place, Reader};
use tidewatch_engine::publish::Publication;
use tidewatch_engine::sources::{Destination, Reading, Records};
use tidewatch_types::Result;
use tokio::task::{JoinHandle, spawn_blocking};

/// The least that is worth handing to another thread.
const PIECE_BYTES: usize = 96 << 10;

/// Two for each core, so that none is idle while the next piece is cut.
static THREADS: LazyLock<usize> =
    LazyLock::new(|| 2 * std::thread::available_parallelism().map_or(1, NonZero::get).min(8));

#[derive(Default)]
pub struct Pieces {
    /// Known once the first piece has been cut.
    opening: Option<Arc<Opening>>,
    /// How much of the body is in pieces, and how much has been searched for the end of the next.
    cut: usize,
    searched: usize,
    /// Those that are being read, in order. Each gives its reader back.
    queue: VecDeque<JoinHandle<Option<(Piece, Reader)>>>,
    read: Vec<Piece>,
    has_failed: bool,
}

/// What it takes to make a reader.
struct Opening {
    reading: Reading,
    columns: Vec<Destination>,
    first_piece: Vec<u8>,
}

/// What came of some whole lines of the body.
pub struct Piece {
    /// With the line of the piece on which each record begins.
    records: Vec<(Records, Vec<u64>)>,
    lines: u64,
}

impl Pieces {
    /// Takes all that has come of the body so far. It waits if every thread is busy.
    pub async fn follow(&mut self, body: &[u8], reading: &Reading, columns: &[Destination]) {
        let from = std::mem::replace(&mut self.searched, body.len()).max(self.cut + PIECE_BYTES);
        let unsearched = body.get(from..).filter(|_| !self.has_failed).unwrap_or_default();
        let Some(end) = unsearched.iter().rposition(|&byte| byte == b'\n').map(|last| from + last + 1) else { return };
        if self.opening.is_none() {
            self.has_failed = body.trim_ascii_start().starts_with(b"[");
            let (reading, columns, first_piece) = (reading.clone(), columns.into(), body[..end].into());
            self.opening = Some(Arc::new(Opening { reading, columns, first_piece }));
        }
        self.start(&body[self.cut..end]).await;
    }

    /// Starts on what is left, once the body has ended.
    pub async fn end(&mut self, body: &[u8]) {
        if self.cut < body.len() {
            self.start(&body[self.cut..]).await;
        }
    }

    /// None if the body must be read from its start.
    pub async fn finish(mut self) -> Option<Vec<Piece>> {
        while self.take_oldest().await.is_some() {}
        (self.cut > 0 && !self.has_failed).then_some(self.read)
    }

    async fn start(&mut self, piece: &[u8]) {
        let reader = if self.queue.len() < *THREADS { None } else { self.take_oldest().await };
        let Some(opening) = self.opening.clone().filter(|_| !self.has_failed) else { return };
        let later_piece = (self.cut > 0).then(|| piece.to_vec());
        self.cut += piece.len();
        self.queue.push_back(spawn_blocking(move || opening.read(later_piece.as_deref(), reader)));
    }

    async fn take_oldest(&mut self) -> Option<Reader> {
        let outcome = self.queue.pop_front()?.await.ok().flatten();
        self.has_failed |= outcome.is_none();
        let (piece, reader) = outcome?;
        self.read.push(piece);
        Some(reader)
    }
}

impl Opening {
    /// Reads a later piece, or else the first.
    fn read(&self, later_piece: Option<&[u8]>, reader: Option<Reader>) -> Option<(Piece, Reader)> {
        let mut input = &self.first_piece[..];
        let mut reader = reader.or_else(|| Reader::open(&self.reading, &self.columns, &mut input).ok()?)?;
        if let Some(piece) = later_piece {
            reader.resume(Place::default());
            input = piece;
        }
        let mut input = input.chain(if input.last().is_none_or(|&last| last == b'\n') { &b""[..] } else { b"\n" });
        let (mut records, mut has_more) = (Vec::new(), true);
        while has_more {
            let chunk;
            (chunk, has_more) = reader.read(&mut input).ok().filter(|(chunk, _)| chunk.faults.is_empty())?;
            let lines = (0..chunk.records.values.rows).map(|row| chunk.line(row)).collect();
            records.push((chunk.records, lines));
        }
        (!reader.is_within_record()).then_some((Piece { records, lines: reader.place().lines }, reader))
    }
}

pub fn add(pieces: Vec<Piece>, publication: &mut Publication) -> Result<()> {
    let mut before = 0;
    for Piece { records, lines } in pieces {
        records.iter().try_for_each(|(records, lines)| publication.add(records, |row| before + lines[row]))?;
        before += lines;
    }
    Ok(())
}
