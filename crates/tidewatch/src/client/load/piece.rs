//! A chunk's rows in the binary format of `COPY`.

use std::ops::Range;

use bytes::Bytes;
use tidewatch_connect::read::Chunk;
use tidewatch_types::format::{quote_identifier, write_binary};

use super::target::Target;

pub struct Piece {
    /// Without its records.
    pub chunk: Chunk,
    data: Bytes,
    /// Where each row starts in the data, and where the last ends.
    starts: Vec<usize>,
    /// A column gets its default only if the statement leaves it out. So each run of rows that lack the same such columns
    /// has a statement of its own, which is here with the run's first row.
    runs: Vec<(usize, String)>,
}

impl Piece {
    pub fn new(mut chunk: Chunk, target: &Target) -> Self {
        let records = std::mem::take(&mut chunk.records);
        let defaulted =
            records.absent.iter().enumerate().filter(|&(at, rows)| target.has_default[at] && !rows.is_empty());
        let mut defaulted: Vec<_> = defaulted.map(|(at, rows)| (at, rows.iter().peekable())).collect();
        let mut data = Vec::with_capacity(records.values.size() + records.values.rows * (2 + 4 * target.columns.len()));
        let (mut starts, mut runs) = (vec![0], Vec::new());
        let (mut is_given, mut given) = (vec![true; target.columns.len()], Vec::new());
        for row in 0..records.values.rows {
            let mut is_first = row == 0;
            for (at, absent) in &mut defaulted {
                let is_there = absent.next_if_eq(&&(row as u32)).is_none();
                is_first |= std::mem::replace(&mut is_given[*at], is_there) != is_there;
            }
            if is_first {
                let columns = target.columns.iter().map(|column| &column.field).zip(&records.values.columns);
                given = columns.zip(&is_given).filter_map(|(column, is_given)| is_given.then_some(column)).collect();
                let names: Vec<_> = given.iter().map(|(field, _)| quote_identifier(&field.name)).collect();
                runs.push((row, format!("COPY {} ({}) FROM STDIN (FORMAT binary)", target.name, names.join(", "))));
            }
            data.extend((given.len() as u16).to_be_bytes());
            for (field, column) in &given {
                let (value, start) = (column.get(row), data.len() + 4);
                data.extend([0xff; 4]);
                if !value.is_null() {
                    write_binary(field.ty, &value, &mut data);
                    let length = (data.len() - start) as u32;
                    data[start - 4..start].copy_from_slice(&length.to_be_bytes());
                }
            }
            starts.push(data.len());
        }
        Self { chunk, data: data.into(), starts, runs }
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// The statements that store some of the rows, each with its data.
    pub fn statements(&self, rows: Range<usize>) -> impl Iterator<Item = (&str, Bytes)> {
        let first = self.runs.partition_point(|(start, _)| *start <= rows.start).saturating_sub(1);
        (first..self.runs.len()).map_while(move |at| {
            let end = self.runs.get(at + 1).map_or(rows.end, |(next, _)| rows.end.min(*next));
            let (start, sql) = &self.runs[at];
            (*start < end)
                .then(|| (sql.as_str(), self.data.slice(self.starts[rows.start.max(*start)]..self.starts[end])))
        })
    }
}
