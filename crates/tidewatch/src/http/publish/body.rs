//! From a whole body to a publication's records.

use std::io::Read;

use tidewatch_connect::read::{Chunk, Fault, Whole};
use tidewatch_engine::publish::Publication;
use tidewatch_engine::sources::Reading;
use tidewatch_types::Result;

use crate::terminal::shortened;

/// How many characters of a bad record are shown.
const EXCERPT: usize = 200;

pub fn read(body: &[u8], reading: &Reading, is_document: bool, publication: &mut Publication) -> Result<()> {
    // A reader takes an object that spans lines as whole within an array.
    let is_bare = is_document && reading.records.is_none() && body.trim_ascii_start().starts_with(b"{");
    let [opening, closing] = if is_bare { ["[", "]"] } else { ["", ""] }.map(str::as_bytes);
    let mut whole = Whole::open(reading, &publication.destinations(), opening.chain(body).chain(closing))?;
    whole.try_for_each(|chunk| add(&chunk?, publication))
}

fn add(chunk: &Chunk, publication: &mut Publication) -> Result<()> {
    let Some(Fault { line, record, error }) = chunk.faults.first() else {
        return publication.add(&chunk.records, |row| chunk.line(row));
    };
    let excerpt = shortened(record.trim(), EXCERPT);
    let column = error.context.as_ref().map_or(String::new(), |column| format!(", {column}"));
    Err(error.clone().with_context(format!("line {line}{column}: {excerpt}")))
}
