//! `COPY … FROM STDIN`. Data is parsed and checked as it comes, and stored at the end, all or none.

use std::mem::{replace, take};
use std::sync::Arc;

use tidewatch_dataflow::Ahead;
use tidewatch_sql::statement::{CopyEncoding, CopyFrom};
use tidewatch_types::expr::Context;
use tidewatch_types::{Error, Result, SqlState, Zone};

use super::block::{Block, Parsed};
use super::records::Stop;
use super::{Front, Loaded, binary, text};
use crate::Then;
use crate::job::Caller;
use crate::work::perform;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const LONGEST_RECORD: usize = 1 << 30;
/// Enough to be worth handing to another thread, and little enough to stay in cache.
const BLOCK_BYTES: usize = 512 << 10;

/// Takes a `COPY`'s data, cut anywhere. Dropping it stores nothing.
pub struct CopyIn {
    loader: Box<Loader>,
    /// What followed the statement.
    pub(crate) then: Then,
}

struct Loader {
    context: Context,
    caller: Caller,
    stage: Stage,
    /// Data that is in no block yet.
    unread: Vec<u8>,
    /// The length at which a block is next cut from it. This doubles while no record ends, so that a long one is
    /// searched only a few times.
    limit: usize,
    /// Whether the next block starts with the line of column names.
    has_header: bool,
    /// Blocks whose rows are not yet in `loaded`, in order.
    queue: Ahead<Parsed>,
    /// How many lines came before those.
    line: u64,
    loaded: Loaded,
}

/// What is left of a `COPY` whose records are read by another.
pub(crate) struct Loading {
    pub loaded: Loaded,
    pub context: Context,
    pub caller: Caller,
}

#[derive(PartialEq)]
enum Stage {
    Start,
    Records,
    Ended,
    Failed(Error),
}

impl CopyIn {
    pub(crate) fn new(statement: Arc<CopyFrom>, context: Context, zone: Zone, caller: Caller, then: Then) -> Self {
        let loader = Loader {
            context,
            caller,
            stage: Stage::Start,
            unread: Vec::new(),
            limit: BLOCK_BYTES,
            has_header: statement.format.header,
            queue: Ahead::default(),
            line: 0,
            loaded: Loaded::new(statement, zone),
        };
        Self { loader: Box::new(loader), then }
    }

    pub fn is_binary(&self) -> bool {
        self.loader.is_binary()
    }

    /// The number of columns in the data.
    pub fn width(&self) -> usize {
        self.loader.loaded.statement.fields.len()
    }

    /// An error may be about data that was written earlier. It is about the first bad line, which its context names,
    /// with the column if one is to blame. After one, the `COPY` cannot succeed.
    pub fn write(&mut self, chunk: &[u8]) -> Result<()> {
        let loader = &mut *self.loader;
        let is_brief = loader.unread.len() + chunk.len() <= 2 * BLOCK_BYTES;
        perform(is_brief, || loader.write(chunk)).inspect_err(|error| loader.stage = Stage::Failed(error.clone()))
    }

    pub(crate) fn into_loading(self) -> Loading {
        let Loader { loaded, context, caller, .. } = *self.loader;
        Loading { loaded, context, caller }
    }

    pub(crate) fn finish(mut self) -> Result<Loaded> {
        perform(self.loader.unread.len() <= BLOCK_BYTES, || self.loader.finish())?;
        Ok(self.loader.loaded)
    }
}

impl Loader {
    fn is_binary(&self) -> bool {
        self.loaded.statement.format.encoding == CopyEncoding::Binary
    }

    fn write(&mut self, mut chunk: &[u8]) -> Result<()> {
        while self.wants(chunk)? {
            let (part, rest) = chunk.split_at(chunk.len().min(self.limit - self.unread.len()));
            self.unread.extend_from_slice(part);
            chunk = rest;
            if self.unread.len() == self.limit {
                self.cut()?;
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.wants(&[])?;
        self.skip_start(true)?;
        let bytes = take(&mut self.unread);
        let last = self.block(bytes);
        // The blocks before this one may be on other threads meanwhile.
        let parsed = last.parse();
        self.absorb_while(|_| true)?;
        self.absorb(parsed)
    }

    /// Whether there is anything to read in `data`. Text after the end marker is ignored.
    fn wants(&self, data: &[u8]) -> Result<bool> {
        self.caller.canceller.check()?;
        match &self.stage {
            Stage::Failed(error) => Err(error.clone()),
            Stage::Ended if self.is_binary() && !data.is_empty() => Err(self.at_next_line(binary::data_after_end())),
            stage => Ok(*stage != Stage::Ended && !data.is_empty()),
        }
    }

    /// Drops what comes before the first record, if that has all come.
    fn skip_start(&mut self, whole: bool) -> Result<()> {
        let length = match self.stage {
            Stage::Start if self.is_binary() => binary::header(&self.unread, whole),
            Stage::Start => Ok(Some(if self.unread.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 })),
            _ => Ok(None),
        };
        if let Some(length) = length.map_err(|error| self.at_next_line(error))? {
            self.unread.drain(..length);
            self.stage = Stage::Records;
        }
        Ok(())
    }

    /// Makes a block of the whole records that are unread.
    fn cut(&mut self) -> Result<()> {
        self.skip_start(false)?;
        let end = if self.stage == Stage::Start { 0 } else { self.end_of_records() };
        let left = self.unread.len() - end;
        self.limit = (2 * left).clamp(BLOCK_BYTES, LONGEST_RECORD + 1);
        if end > 0 {
            let mut bytes = replace(&mut self.unread, Vec::with_capacity(self.limit));
            self.unread.extend_from_slice(&bytes[end..]);
            bytes.truncate(end);
            let block = self.block(bytes);
            self.queue.push(move || Ok(block.parse()));
        }
        if left <= LONGEST_RECORD {
            return self.absorb_while(|queue| queue.is_full() || queue.is_next_done());
        }
        self.absorb_while(|_| true)?;
        let too_long = Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "COPY row is longer than 1 GB");
        if self.stage == Stage::Ended { Ok(()) } else { Err(self.at_next_line(too_long)) }
    }

    fn end_of_records(&self) -> usize {
        let (statement, mut end) = (&self.loaded.statement, 0);
        if let Some(end) = (!self.is_binary()).then(|| text::evident_end(&self.unread, &statement.format)).flatten() {
            return end;
        }
        loop {
            match Front::of(&self.unread[end..], false, statement) {
                Ok(Front::Record { taken, .. }) => end += taken,
                Ok(Front::Incomplete) => return end,
                // Parsing will come to the same place, and stop there.
                Ok(Front::End(_)) | Err(_) => return self.unread.len(),
            }
        }
    }

    fn block(&mut self, bytes: Vec<u8>) -> Block {
        let (statement, zone) = (self.loaded.statement.clone(), self.loaded.zone.clone());
        Block { statement, zone, bytes, has_header: take(&mut self.has_header) }
    }

    /// Takes in blocks, in order, for as long as `goes_on` says.
    fn absorb_while(&mut self, goes_on: impl Fn(&Ahead<Parsed>) -> bool) -> Result<()> {
        while goes_on(&self.queue)
            && let Some(parsed) = self.queue.pop()?
        {
            self.absorb(parsed)?;
        }
        Ok(())
    }

    fn absorb(&mut self, parsed: Parsed) -> Result<()> {
        if self.stage == Stage::Ended {
            let is_empty = parsed.lines == 0 && matches!(parsed.stop, Stop::EndOfBlock);
            return if is_empty || !self.is_binary() {
                Ok(())
            } else {
                Err(self.at_next_line(binary::data_after_end()))
            };
        }
        for (records, lines) in parsed.batches {
            self.loaded.add(&records, |row| self.line + lines[row], &self.context, &self.caller)?;
        }
        match parsed.stop {
            Stop::Fault(fault) => {
                return Err(self.loaded.place(fault.error, self.line + fault.line, &fault.within_line));
            }
            Stop::EndOfData => self.stage = Stage::Ended,
            Stop::Full | Stop::EndOfBlock => {}
        }
        self.line += parsed.lines;
        Ok(())
    }

    fn at_next_line(&self, error: Error) -> Error {
        self.loaded.place(error, self.line + 1, "")
    }
}
