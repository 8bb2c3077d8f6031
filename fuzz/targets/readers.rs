//! A source's options on one line, such as `format=csv&skip=1`, and then what it reads: a web log, CSV, JSON or XML.

#![cfg_attr(fuzzing, no_main)]

use std::io::Read;

use tidewatch_connect::read::{Chunk, Messages, Reader, Survey, Whole};
use tidewatch_engine::sources::{Destination, Reading};
use tidewatch_fuzz::{ZONE, heading, text};
use tidewatch_types::{Error, Field, Row, Type};

const COLUMNS: [(&str, Type); 9] = [
    ("id", Type::Int4),
    ("uri", Type::Text),
    ("at", Type::TimestampTz),
    ("status", Type::Int2),
    ("agent", Type::Text),
    ("price", Type::Numeric),
    ("day", Type::Date),
    ("doc", Type::Jsonb),
    ("tags", Type::Array(&Type::Text)),
];

/// A row, or the record that made none.
type Outcome = (u64, Result<Row, (String, Error)>);

tidewatch_fuzz::target!(check);

fn check(input: &[u8]) -> Option<()> {
    let (options, data) = heading(input)?;
    let reading = Reading::from_options(options.split('&').filter_map(|it| it.split_once('=')), &ZONE).ok()?;
    let repeated = text(data);
    let data = repeated.as_ref().map_or(data, String::as_bytes);
    let columns = COLUMNS.map(|(name, ty)| Destination { field: Field::new(name, ty), is_required: false });

    if let Ok(whole) = Whole::open(&reading, &columns, data) {
        whole.flatten().for_each(|chunk| _ = outcomes(&chunk));
    }
    let mut survey = Survey::default();
    _ = survey.examine(&reading, || Ok(data)).map(|()| survey.finish());
    if let Ok(mut messages) = Messages::new(&reading, &columns) {
        let records = messages.elements(data).ok().flatten().unwrap_or(vec![data]);
        let added = records.into_iter().filter(|record| messages.add(record).is_ok()).count();
        assert_eq!(messages.take().values.rows, added);
    }

    // A document is taken as soon as it seems whole, so what follows it does depend on the cuts.
    if reading.records.is_none() && !options.contains("xml") {
        let in_pieces = |length| read(&reading, &columns, data, length);
        assert_eq!(in_pieces(data.len()), in_pieces(1 + data.len() / 7), "it matters where the input is cut");
    }
    Some(())
}

/// Reads the data as a file that grows by pieces of some length.
fn read(reading: &Reading, columns: &[Destination], data: &[u8], length: usize) -> Option<Vec<Outcome>> {
    let mut reader = Reader::open(reading, columns, &mut &data[..]).ok()??;
    reader.resume(reader.place());
    let (mut rest, mut all) = (&data[reader.place().offset as usize..], Vec::new());
    let mut has_more = true;
    while has_more {
        let (chunk, is_full) = reader.read(&mut rest.by_ref().take(length as u64)).ok()?;
        all.extend(outcomes(&chunk));
        has_more = is_full || !rest.is_empty();
    }
    all.extend(outcomes(&reader.finish()));
    assert_eq!(reader.place().offset, data.len() as u64);
    all.sort_by_key(|(line, outcome)| (*line, outcome.is_ok()));
    Some(all)
}

fn outcomes(chunk: &Chunk) -> Vec<Outcome> {
    let values = &chunk.records.values;
    let rows = (0..values.rows).map(|row| (chunk.blame(row, Error::unsupported("")).line, Ok(values.row(row))));
    let faults = chunk.faults.iter().map(|fault| (fault.line, Err((fault.record.clone(), fault.error.clone()))));
    assert!(chunk.faults.iter().all(|fault| !fault.record.contains('\0')), "a rejected record cannot be stored");
    rows.chain(faults).collect()
}
