//! Input that has an end, such as a finished file or the body of a request.

use std::io::{Cursor, Read};

use flate2::read::MultiGzDecoder;
use tidewatch_engine::sources::{Destination, Reading};
use tidewatch_types::Result;

use super::text::trim_line;
use super::{Chunk, OPENING_BYTES, Reader, fill, malformed};

pub(crate) const GZIP: [u8; 2] = [0x1f, 0x8b];

/// The chunks of all of some input. One that is cut short, or a document that cannot be read, ends in an error.
pub struct Whole<'a> {
    input: Box<dyn Read + 'a>,
    /// None if the input is blank.
    reader: Option<Reader>,
    stage: Stage,
}

enum Stage {
    Reading,
    Finishing,
    Done,
}

impl<'a> Whole<'a> {
    pub fn open(reading: &Reading, columns: &[Destination], mut input: impl Read + 'a) -> Result<Self> {
        let mut start = Vec::new();
        let is_blank = fill(&mut start, &mut input, OPENING_BYTES)? < OPENING_BYTES
            && str::from_utf8(&start).is_ok_and(|text| trim_line(text).trim_ascii().is_empty());
        // A header may lack its line break, and a reader would wait for that.
        let mut input = Box::new(Cursor::new(start).chain(input).chain(&b"\n"[..]));
        let reader = if is_blank { None } else { Reader::open(reading, columns, &mut input)? };
        if reader.is_none() && !is_blank {
            let hint = "Check the format, the quotes in the first row, and the option skip.";
            return Err(malformed("the input ends before its records begin").with_hint(hint));
        }
        Ok(Self { input, reader, stage: Stage::Reading })
    }

    /// As [`Reader::pass_over`].
    pub fn pass_over(&mut self, offset: u64) {
        self.reader.iter_mut().for_each(|reader| reader.pass_over(offset));
    }

    /// As [`Reader::fields`].
    pub fn fields(&self) -> &[(String, Option<usize>)] {
        self.reader.as_ref().map_or(&[], Reader::fields)
    }
}

impl Iterator for Whole<'_> {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        let reader = self.reader.as_mut()?;
        let read = match std::mem::replace(&mut self.stage, Stage::Done) {
            Stage::Reading => {
                let read = reader.read(&mut self.input);
                read.map(|(chunk, is_full)| (chunk, if is_full { Stage::Reading } else { Stage::Finishing }))
            }
            Stage::Finishing => {
                let chunk = reader.finish();
                let is_checked = reader.is_document;
                if is_checked { Ok(()) } else { reader.syntax.check_end(&reader.buffer) }.map(|()| (chunk, Stage::Done))
            }
            Stage::Done => return None,
        };
        Some(read.and_then(|(mut chunk, stage)| {
            if chunk.is_broken {
                return Err(chunk.faults.remove(0).error);
            }
            self.stage = stage;
            Ok(chunk)
        }))
    }
}

/// What some input holds, whether or not it is compressed with gzip.
pub fn unpacked<'a>(mut input: impl Read + 'a) -> Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    fill(&mut start, &mut input, GZIP.len())?;
    let (is_packed, input) = (start == GZIP, Cursor::new(start).chain(input));
    Ok(if is_packed { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) })
}
