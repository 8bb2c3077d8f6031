//! From a body to a publication's records. A large one is read on several threads.

use std::io::Read;
use std::num::NonZero;
use std::sync::LazyLock;

use tidewatch_connect::read::{Chunk, Fault, Place, Reader, Whole};
use tidewatch_engine::publish::Publication;
use tidewatch_engine::sources::{Destination, Reading};
use tidewatch_types::Result;

/// How many characters of a bad record are shown.
const EXCERPT: usize = 200;
/// The least that is worth a thread.
const PIECE_BYTES: usize = 64 << 10;

static THREADS: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get).min(8));

/// What came of some whole lines of the body.
struct Piece {
    chunks: Vec<Chunk>,
    lines: u64,
}

pub fn read(body: &[u8], reading: &Reading, is_document: bool, publication: &mut Publication) -> Result<()> {
    if let Some(pieces) = read_pieces(body, reading, &publication.destinations()) {
        let mut before = 0;
        for Piece { chunks, lines } in pieces {
            chunks.iter().try_for_each(|chunk| publication.add(&chunk.records, |row| before + chunk.line(row)))?;
            before += lines;
        }
        return Ok(());
    }
    // A reader takes an object that spans lines as whole within an array.
    let is_bare = is_document && reading.records.is_none() && body.trim_ascii_start().starts_with(b"{");
    let [opening, closing] = if is_bare { ["[", "]"] } else { ["", ""] }.map(str::as_bytes);
    let mut whole = Whole::open(reading, &publication.destinations(), opening.chain(body).chain(closing))?;
    whole.try_for_each(|chunk| add(&chunk?, publication))
}

/// Guesses that records end with lines, and cuts the body there. None unless that is borne out and all are sound, so
/// whatever is amiss is left for a reading from the start to explain.
fn read_pieces(body: &[u8], reading: &Reading, columns: &[Destination]) -> Option<Vec<Piece>> {
    let count = THREADS.min(body.len() / PIECE_BYTES);
    if count < 2 || body.trim_ascii_start().starts_with(b"[") {
        return None;
    }
    let line_end = |from: usize| body[from..].iter().position(|&byte| byte == b'\n').map(|length| from + length + 1);
    let mut ends = (1..count).map(|piece| line_end(body.len() / count * piece)).collect::<Option<Vec<_>>>()?;
    ends.push(body.len());
    ends.dedup();
    std::thread::scope(|scope| {
        let start = |it: &[usize]| {
            let (start, end) = (it[0], it[1]);
            std::thread::Builder::new().spawn_scoped(scope, move || read_piece(body, start, end, reading, columns))
        };
        let others: Vec<_> = ends.windows(2).map(start).collect();
        let first = read_piece(body, 0, ends[0], reading, columns);
        [first].into_iter().chain(others.into_iter().map(|thread| thread.ok()?.join().ok()?)).collect()
    })
}

fn read_piece(body: &[u8], start: usize, end: usize, reading: &Reading, columns: &[Destination]) -> Option<Piece> {
    let mut input = &body[..end];
    let mut reader = Reader::open(reading, columns, &mut input).ok()??;
    if start > 0 {
        reader.resume(Place::default());
        input = &body[start..end];
    }
    let mut input = input.chain(if input.ends_with(b"\n") { &b""[..] } else { b"\n" });
    let (mut chunks, mut has_more) = (Vec::new(), true);
    while has_more {
        let chunk;
        (chunk, has_more) = reader.read(&mut input).ok().filter(|(chunk, _)| chunk.faults.is_empty())?;
        chunks.push(chunk);
    }
    (!reader.is_within_record()).then(|| Piece { chunks, lines: reader.place().lines })
}

fn add(chunk: &Chunk, publication: &mut Publication) -> Result<()> {
    let Some(Fault { line, record, error }) = chunk.faults.first() else {
        return publication.add(&chunk.records, |row| chunk.line(row));
    };
    let record = record.trim();
    let excerpt = record.char_indices().nth(EXCERPT).map_or(record.into(), |(at, _)| format!("{}…", &record[..at]));
    let column = error.context.as_ref().map_or(String::new(), |column| format!(", {column}"));
    Err(error.clone().with_context(format!("line {line}{column}: {excerpt}")))
}
