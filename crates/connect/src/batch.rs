//! All of a file or a response, as one commit.

use std::io::Read;

use tidewatch_engine::sources::{Delivery, Part, Records, Source, Status};
use tidewatch_types::{Error, Result, SqlState};

use crate::link::Link;
use crate::read::{Chunk, Fault, MOST_FAULTS, Whole, too_many_faults, unpacked, unreadable};

pub struct Batch {
    /// Each with the number of the rows before it. Their records and faults have been taken out.
    chunks: Vec<(usize, Chunk)>,
    records: Records,
    faults: Vec<Fault>,
}

impl Batch {
    /// Reads the records that end after an offset. Input of which none can be read is an error, for it is likely to be
    /// something else altogether, such as a page that asks for a password.
    pub fn read(source: &Source, content: &[u8], offset: u64) -> Result<Self> {
        let mut whole = Whole::open(source.reading(), &source.destinations(), content)?;
        whole.pass_over(offset);
        let (mut chunks, mut parts, mut faults, mut rows) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for chunk in whole {
            let mut chunk = chunk?;
            faults.append(&mut chunk.faults);
            if faults.len() > MOST_FAULTS {
                return Err(too_many_faults(&faults[0]));
            }
            let records = parts.push_mut(std::mem::take(&mut chunk.records));
            chunks.push((rows, chunk));
            rows += records.values.rows;
        }
        match faults.first() {
            Some(Fault { line, error, .. }) if rows == 0 => {
                let column = error.context.as_ref().map(|context| format!(", {context}")).unwrap_or_default();
                Err(error.clone().with_context(format!("no record can be read: line {line}{column}")))
            }
            _ => Ok(Self { chunks, records: concat(&parts), faults }),
        }
    }

    /// `name` is where it came from.
    pub async fn deliver(self, link: &mut Link, name: &str, parts: Vec<Part>, status: Status) -> Result<()> {
        let Self { chunks, records, faults } = self;
        let reject = |fault: Fault| fault.rejection(name);
        let delivery = Delivery { records, rejections: faults.into_iter().map(reject).collect(), parts, status };
        let blame = |row, error| {
            let (before, chunk) = &chunks[chunks.partition_point(|(before, _)| *before <= row) - 1];
            reject(chunk.blame(row - before, error))
        };
        link.deliver(delivery, blame).await
    }
}

fn concat(parts: &[Records]) -> Records {
    let Some(first) = parts.first() else { return Records::default() };
    let (mut absent, mut before) = (vec![Vec::new(); first.absent.len()], 0);
    for part in parts {
        absent.iter_mut().zip(&part.absent).for_each(|(all, own)| all.extend(own.iter().map(|row| before + row)));
        before += part.values.rows as u32;
    }
    Records { values: tidewatch_types::Batch::concat(&Vec::from_iter(parts.iter().map(|part| &part.values))), absent }
}

/// What a file or a response holds, unpacked.
pub fn content(input: impl Read, max_size: usize) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    unpacked(input)?.take((max_size as u64).saturating_add(1)).read_to_end(&mut content).map_err(unreadable)?;
    if content.len() > max_size { Err(too_long(max_size)) } else { Ok(content) }
}

pub fn too_long(max_size: usize) -> Error {
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, format!("it holds more than {max_size} bytes"))
        .with_hint("Raise max_size.")
}
