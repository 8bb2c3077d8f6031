//! How a stream is kept on disk. Its blocks are in files, and the rest is in entries of three kinds:
//!
//! | kind | one for | value |
//! |---|---|---|
//! | `b` | each block | its summary, then the place of its header in a file |
//! | `h` | the stream | where its tail starts, its horizon, what it has freed, and the layouts of its columns |
//! | `t` | each sync that added to the tail | those commits, as a run |
//!
//! A sync writes the difference between two snapshots. So a block that is sealed within one group of commits never
//! passes through the journal, and one that also expires within it is never written at all.

use std::io;
use std::sync::Arc;

use tidewatch_types::{Layout, Result};

use super::block::{Block, Moment, Summary};
use super::codec::{self, malformed};
use super::directory::Directory;
use super::tail::Tail;
use super::{Freed, Shape, Stream};
use crate::disk::{BLOCK, Cursor, Entries, Found, HEAD, Series, TAIL, put_words, words};

/// A file is freed only with its last block, so it is ended at about this share of its stream, within these sizes.
const FILE_SHARE: u64 = 8;
const FILE_BYTES: [u64; 2] = [4 << 20, 256 << 20];

/// What the disk has of a stream.
#[derive(Default)]
pub(crate) struct StoredStream {
    /// As it was last written. This keeps its files.
    written: Option<Arc<Stream>>,
    /// Blocks that have entries, but that start-up did not find in their files.
    missing: Vec<Arc<Block>>,
    head: Series<HEAD>,
    tail: Series<TAIL>,
    cursor: Cursor,
}

impl StoredStream {
    /// Writes a later state of the stream. Returns the earlier, which must be kept until this one is synced.
    pub fn write(&mut self, stream: Arc<Stream>, entries: &mut Entries<'_>) -> io::Result<Option<Arc<Stream>>> {
        let horizon = stream.horizon;
        let expired = self.written.iter().flat_map(|old| old.directory.search(|it| it.needed_until < horizon));
        for block in expired.chain(self.missing.drain(..)) {
            entries.replace(BLOCK, block.summary.number, block_entry(&block).as_deref(), None);
        }
        let old_tail = self.written.as_ref().map(|old| &old.tail.summary);
        let (number, mut marks) = old_tail.map_or((0, 0), |tail| (tail.number, tail.marks));
        if number != stream.tail.summary.number {
            for block in stream.directory.search(|it| it.number >= number) {
                self.write_block(&block, &stream, entries)?;
            }
            self.tail.clear(entries);
            marks = 0;
        }
        if let Some(run) = stream.tail.after(marks) {
            self.tail.push(&codec::encode(&run, stream.shape.layouts.len()), entries);
        }
        self.head.clear(entries);
        self.head.push(&head_entry(&stream), entries);
        Ok(self.written.replace(stream))
    }

    fn write_block(&mut self, block: &Block, stream: &Stream, entries: &mut Entries<'_>) -> io::Result<()> {
        let layouts = &stream.shape.layouts;
        let bytes = codec::encode(&block.read_whole(layouts).map_err(io::Error::other)?, layouts.len());
        self.cursor.end_file_at((stream.bytes() / FILE_SHARE).clamp(FILE_BYTES[0], FILE_BYTES[1]));
        block.move_to(entries.file(&mut self.cursor, &bytes, codec::header_length(layouts.len()))?);
        entries.replace(BLOCK, block.summary.number, None, block_entry(block).as_deref());
        Ok(())
    }

    pub fn has_missing_blocks(&self) -> bool {
        !self.missing.is_empty()
    }

    pub fn into_written(self) -> Option<Arc<Stream>> {
        self.written
    }
}

/// A stream whose entries are being read, in order of key.
#[derive(Default)]
pub(crate) struct LoadingStream {
    stored: StoredStream,
    directory: Directory,
    stream: Option<Stream>,
}

impl LoadingStream {
    pub fn add_block(&mut self, number: u64, entry: &[u8], files: &mut Found<'_>) -> Result<()> {
        let (block, is_whole) = read_block(number, entry, files).ok_or_else(malformed)?;
        match is_whole {
            true => self.directory.push(Arc::new(block)),
            false => self.stored.missing.push(Arc::new(block)),
        }
        Ok(())
    }

    pub fn add_head(&mut self, number: u64, entry: &[u8], hash: u64) -> Result<()> {
        self.stored.head.count(number, hash);
        self.stream = Some(read_head(entry, std::mem::take(&mut self.directory)).ok_or_else(malformed)?);
        Ok(())
    }

    pub fn add_to_tail(&mut self, number: u64, entry: &[u8], hash: u64) -> Result<()> {
        self.stored.tail.count(number, hash);
        let stream = self.stream.as_mut().ok_or_else(malformed)?;
        stream.tail.push(codec::decode_all(entry, &stream.shape.layouts)?, stream.shape.rowtime);
        Ok(())
    }

    pub fn finish(self) -> Result<(StoredStream, Arc<Stream>)> {
        let mut stream = self.stream.ok_or_else(malformed)?;
        self.stored.missing.iter().for_each(|block| stream.freed.add(&block.summary));
        let stream = Arc::new(stream);
        Ok((StoredStream { written: Some(stream.clone()), ..self.stored }, stream))
    }
}

/// There is none until the block is in a file.
fn block_entry(block: &Block) -> Option<Vec<u8>> {
    let Summary { first_row, rows, marks, bytes, least, greatest, before, last, last_with_rows, .. } = block.summary;
    let mut out = Vec::new();
    put_words([first_row, least, greatest].map(i64::cast_unsigned), &mut out);
    put_words([rows, marks, bytes].map(|count| count as u64), &mut out);
    [before, last, last_with_rows].into_iter().for_each(|moment| moment.put(&mut out));
    block.place()?.put(&mut out);
    Some(out)
}

fn read_block(number: u64, mut entry: &[u8], files: &mut Found<'_>) -> Option<(Block, bool)> {
    let entry = &mut entry;
    let [first_row, least, greatest] = words(entry)?.map(u64::cast_signed);
    let [rows, marks, bytes] = words(entry)?.map(|count| count as usize);
    let (before, last, last_with_rows) = (Moment::read(entry)?, Moment::read(entry)?, Moment::read(entry)?);
    let summary = Summary { number, first_row, rows, marks, bytes, least, greatest, before, last, last_with_rows };
    files.claim(entry).map(|(place, is_whole)| (Block::filed(summary, place), is_whole))
}

pub(super) fn head_entry(stream: &Stream) -> Vec<u8> {
    let Stream { shape, tail: Tail { summary: tail, .. }, horizon, latest, freed, .. } = stream;
    let mut out = Vec::with_capacity(128);
    put_words([tail.number, shape.rowtime as u64], &mut out);
    put_words([tail.first_row, *horizon, *latest, freed.greatest].map(i64::cast_unsigned), &mut out);
    [tail.before, freed.last].into_iter().for_each(|moment| moment.put(&mut out));
    out.extend(shape.layouts.iter().map(|&layout| layout as u8));
    out
}

pub(super) fn read_head(mut entry: &[u8], directory: Directory) -> Option<Stream> {
    let entry = &mut entry;
    let [number, rowtime] = words(entry)?;
    let [first_row, horizon, latest, greatest] = words(entry)?.map(u64::cast_signed);
    let (before, last) = (Moment::read(entry)?, Moment::read(entry)?);
    let layouts = entry.iter().map(|&at| Layout::ALL.get(usize::from(at)).copied()).collect::<Option<_>>()?;
    Some(Stream {
        shape: Arc::new(Shape { layouts, rowtime: rowtime as usize }),
        directory: Arc::new(directory),
        tail: Tail::new(Summary::empty(number, first_row, before)),
        horizon,
        latest,
        freed: Freed { last, greatest },
    })
}
