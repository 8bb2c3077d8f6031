//! Backups: all that a data directory would hold as of one commit, in one file that is written and read in one pass.
//!
//! Between its first and last [frames], a backup has these, each of which begins with an id, in a word:
//!
//! | kind | then holds |
//! |---|---|
//! | definition | its name and its value, as items |
//! | rows | some of a table's. The first item has the key's columns, a word each, and every other is a packed row |
//! | stream | its head, with its tail. Its blocks follow, in order |
//! | block | one of those |
//! | state | the snapshot of a standing query |
//!
//! An *item* is a length, in four bytes, and that many bytes.

mod frames;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use tidewatch_types::{Result, Row, TableId};

use self::frames::{END, Reader, START, Writer};
use crate::disk::{FORMAT, check_format, put_words, words};
use crate::stream::Reassembly;
use crate::{Disk, RowChange, Stream, Table, Writes};

const DEFINITION: u64 = 3;
const ROWS: u64 = 4;
const STREAM: u64 = 5;
const BLOCK: u64 = 6;
const STATE: u64 = 7;

/// A frame of rows ends once it is this large.
const ROWS_BYTES: usize = 1 << 20;
/// A restore holds about this much of the file in memory between syncs.
const SYNC_BYTES: usize = 8 << 20;

/// A database as of one commit. Its tables and streams are snapshots, so it costs little until they have changed much.
pub struct Image {
    pub commit: u64,
    pub definitions: Vec<(Vec<u8>, Vec<u8>)>,
    pub tables: Vec<(TableId, Arc<Table>)>,
    pub streams: Vec<(TableId, Arc<Stream>)>,
    pub states: Vec<(TableId, Vec<u8>)>,
}

impl Image {
    /// Gives `out` the bytes of a backup, and lets go of each part once that is written.
    pub fn write(self, out: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (mut frames, mut start) = (Writer::new(out)?, Vec::new());
        put_words([FORMAT.into(), self.commit], &mut start);
        frames.put(START, &start)?;
        for (name, value) in self.definitions {
            frames
                .put(DEFINITION, &contents(TableId(0), |out| [name, value].iter().for_each(|it| put_item(it, out))))?;
        }
        for (id, state) in self.states {
            frames.put(STATE, &contents(id, |out| out.extend(state)))?;
        }
        for (id, table) in self.tables {
            let key: Vec<_> = table.key_columns().iter().flat_map(|&column| (column as u64).to_le_bytes()).collect();
            let mut rows = table.rows().peekable();
            while rows.peek().is_some() {
                let mut out = contents(id, |out| put_item(&key, out));
                while let Some(row) = rows.next_if(|_| out.len() < ROWS_BYTES) {
                    put_item(row, &mut out);
                }
                frames.put(ROWS, &out)?;
            }
        }
        for (id, stream) in self.streams {
            frames.put(STREAM, &contents(id, |out| out.extend(stream.copy_head())))?;
            for block in stream.copy_blocks() {
                let block = block?;
                frames.put(BLOCK, &contents(id, |out| out.extend(block)))?;
            }
        }
        frames.put(END, &[])
    }
}

fn contents(id: TableId, fill: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    put_words([id.0.into()], &mut out);
    fill(&mut out);
    out
}

fn put_item(item: &[u8], out: &mut Vec<u8>) {
    out.extend((item.len() as u32).to_le_bytes());
    out.extend_from_slice(item);
}

fn item<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(*bytes.split_off(..4)?.first_chunk()?);
    bytes.split_off(..length as usize)
}

/// A backup that is being read.
pub struct Backup<R> {
    frames: Reader<R>,
    format: u64,
    commit: u64,
}

impl<R: Read> Backup<R> {
    /// `path` names it in errors.
    pub fn open(path: &Path, input: R) -> Result<Self> {
        let mut frames = Reader::new(path.into(), input)?;
        let start = frames.next()?.filter(|(kind, _)| *kind == START).and_then(|(_, start)| words(&mut &start[..]));
        let [format, commit] = start.ok_or_else(|| frames.damaged("It has no start."))?;
        Ok(Self { frames, format, commit })
    }

    /// The commit that it is as of.
    pub fn commit(&self) -> u64 {
        self.commit
    }

    /// Fails unless this program can restore it.
    pub fn check_format(&self) -> Result<()> {
        check_format(&format!("backup \"{}\"", self.frames.path.display()), self.format)
    }

    /// Reads the rest, and fails unless it is all as it was written.
    pub fn verify(mut self) -> Result<()> {
        while self.frames.next()?.is_some() {}
        Ok(())
    }

    /// Writes all that it holds to a new data directory, in commits that count from 1.
    pub fn copy_to(mut self, disk: &mut Disk) -> Result<()> {
        self.check_format()?;
        let mut stream = None;
        for commit in 1.. {
            let (mut writes, mut bytes) = (disk.writes(), 0);
            while bytes < SYNC_BYTES {
                let Some((kind, contents)) = self.frames.next()? else { return writes.sync(commit) };
                bytes += contents.len();
                let copied = copy(kind, &contents, &mut stream, &mut writes);
                copied.ok_or_else(|| self.frames.damaged("It has a part that cannot be read."))?;
            }
            writes.sync(commit)?;
        }
        Ok(())
    }
}

/// `stream` is the one whose blocks are coming.
fn copy(kind: u64, mut contents: &[u8], stream: &mut Option<Reassembly>, writes: &mut Writes<'_>) -> Option<()> {
    let [id] = words(&mut contents)?;
    let id = TableId(id.try_into().ok()?);
    match kind {
        DEFINITION => writes.define(item(&mut contents)?, Some(item(&mut contents)?)),
        ROWS => {
            let key = item(&mut contents)?.as_chunks().0.iter().map(|&column| u64::from_le_bytes(column) as usize);
            let table = Table::new(&Vec::from_iter(key));
            let rows = std::iter::from_fn(|| item(&mut contents)).map(Row::from_packed);
            writes.change_rows(id, &table, &Vec::from_iter(rows.map(RowChange::insert)));
        }
        STREAM => writes.append(id, &stream.insert(Reassembly::new(contents)?).so_far()),
        BLOCK => writes.append(id, &stream.as_mut()?.add_block(contents)?.so_far()),
        STATE => writes.save_state(id, contents),
        _ => return None,
    }
    Some(())
}
