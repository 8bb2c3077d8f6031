//! Finds a CSV file's header, and from that its delimiter: the one that parts the header into the most names of columns.

use std::borrow::Cow;
use std::collections::BTreeSet;

use tidewatch_engine::sources::Csv as Options;
use tidewatch_types::Result;

use super::cells::Marks;
use crate::read::rows::Rows;
use crate::read::text::Encoding;
use crate::read::{line_length, malformed};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many rows are searched for a better header than the first.
const TITLE_ROWS: usize = 20;

pub struct Header {
    pub marks: Marks,
    /// The third, if it has none, is called `column 3`.
    pub names: Vec<String>,
    /// For each field, the column that it goes to.
    pub columns: Vec<Option<usize>>,
    /// How many fields a record must have. Any after those have no name.
    pub named: usize,
    /// Whether a space follows each delimiter, and so is no part of a value.
    pub is_spaced: bool,
    /// As it is written.
    pub text: Vec<u8>,
    /// Where it lies in the input.
    start: usize,
    pub end: usize,
}

struct Search<'a> {
    input: &'a [u8],
    delimiters: &'a [u8],
    line_break: u8,
    encoding: Encoding,
    rows: &'a Rows,
}

impl Header {
    /// None if more input is needed.
    pub fn find(input: &[u8], options: &Options, encoding: Encoding, rows: &Rows) -> Result<Option<Self>> {
        let Some(line_break) = line_break(input) else { return Ok(None) };
        // Excel reads such a first line as the delimiter, so some programs write one.
        let stated = match *input {
            [b's', b'e', b'p', b'=', mark, b'\r' | b'\n', ..] if mark.is_ascii() && !b"\"\r\n".contains(&mark) => {
                Some(mark)
            }
            _ => None,
        };
        let (delimiter, skip) = (options.delimiter.or(stated), options.skip.max(stated.is_some().into()));
        let delimiters = if delimiter.is_some() { delimiter.as_slice() } else { &DELIMITERS };
        let search = Search { input, delimiters, line_break, encoding, rows };
        let start = (0..skip).try_fold(0, |at, _| Some(at + line_length(&input[at..], line_break)?));
        if let Some(names) = &options.columns {
            let header = start.and_then(|start| search.stand_in(start, names));
            return header.map(|header| header.check(rows).map(|()| header)).transpose();
        }
        let Some(header) = start.and_then(|start| search.row(start)) else { return Ok(None) };
        encoding.decode(&header.text).map_err(|error| error.with_context("the header"))?;
        search.check_is_no_title(&header).and_then(|()| header.check(rows)).map(|()| Some(header))
    }

    fn matches(&self) -> usize {
        self.columns.iter().flatten().count()
    }

    fn check(&self, rows: &Rows) -> Result<()> {
        if self.matches() == 0 && !rows.destinations().is_empty() {
            let hint = format!(
                "The first row must name some of: {}. Set delimiter or skip if the file needs them, or columns if it has no header.",
                rows.column_names()
            );
            return Err(malformed("the header names no column").with_hint(hint));
        }
        for (at, destination) in rows.destinations().iter().enumerate() {
            let name = &destination.field.name;
            match self.columns.iter().filter(|&&column| column == Some(at)).count() {
                0 if destination.is_required => {
                    return Err(malformed(format!(
                        "the header does not name the column \"{name}\", which needs a value"
                    )));
                }
                2.. => return Err(malformed(format!("the header names the column \"{name}\" twice"))),
                _ => {}
            }
        }
        Ok(())
    }
}

impl Search<'_> {
    /// The first row from `start` on that is not blank, taken as a header.
    fn row(&self, mut start: usize) -> Option<Header> {
        loop {
            let each = self.delimiters.iter().rev().map(|&delimiter| Marks { delimiter, line_break: self.line_break });
            let line = &self.input[start..][..line_length(&self.input[start..], self.line_break)?];
            if !each.clone().any(|marks| marks.is_blank(line)) {
                let readings = each.map(|marks| self.read(start, marks)).collect::<Option<Vec<_>>>()?;
                return readings.into_iter().max_by_key(|header| (header.matches(), header.named));
            }
            start += line.len();
        }
    }

    fn read(&self, start: usize, marks: Marks) -> Option<Header> {
        let end = start + marks.measure(&self.input[start..], false)?;
        let text = self.encoding.show(&self.input[start..end]);
        let names = marks.cells(&text).map(|cell| cell.map(|cell| cell.text(&text)));
        let names: Vec<_> = names.collect::<Result<_>>().unwrap_or_default();
        let named = names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
        let name = |(name, number): (&Cow<'_, str>, usize)| match name.trim() {
            "" => format!("column {number}"),
            name => name.into(),
        };
        let names: Vec<_> = names.iter().zip(1..).map(name).collect();
        Some(Header {
            marks,
            columns: names.iter().map(|name| self.rows.column_for(name)).collect(),
            named,
            is_spaced: names.len() > 1 && text.split(char::from(marks.delimiter)).skip(1).all(|it| it.starts_with(' ')),
            text: self.input[start..end].trim_ascii_end().into(),
            names,
            start,
            end,
        })
    }

    /// For input that has no header. Its delimiter is the one that gives the first row as many fields as there are names.
    fn stand_in(&self, start: usize, names: &[String]) -> Option<Header> {
        let first = self.row(start)?;
        let each = self.delimiters.iter().map(|&delimiter| Marks { delimiter, line_break: self.line_break });
        let marks = each.filter_map(|marks| self.read(first.start, marks)).find(|row| row.names.len() == names.len());
        let marks = marks.map_or(first.marks, |row| row.marks);
        Some(Header {
            marks,
            columns: names.iter().map(|name| self.rows.column_for(name)).collect(),
            named: names.len(),
            is_spaced: false,
            text: names.join(&char::from(marks.delimiter).to_string()).into(),
            names: names.into(),
            start,
            end: start,
        })
    }

    fn check_is_no_title(&self, header: &Header) -> Result<()> {
        // A value may happen to be the name of a column, so against a header that names any, a rival needs several.
        let distinct = |row: &Header| row.columns.iter().flatten().collect::<BTreeSet<_>>().len();
        let later = std::iter::successors(self.row(header.end), |row| self.row(row.end));
        let later: Vec<_> = later.take(TITLE_ROWS).collect();
        // With no columns to go by, a title is known by being much narrower than what follows.
        let widest = later.iter().map(|row| row.named).max().unwrap_or(0);
        let is_narrow = self.rows.destinations().is_empty()
            && 2 * header.named <= widest
            && later.last().is_some_and(|last| last.names.len() >= widest);
        let is_rival =
            |row: &&Header| if is_narrow { 2 * row.named > widest } else { distinct(row) > header.matches() };
        let Some(rival) = later.iter().find(is_rival) else { return Ok(()) };
        let line = memchr::memchr_iter(self.line_break, &self.input[..rival.start]).count() + 1;
        let otherwise = if is_narrow { ", or else set delimiter" } else { "" };
        let hint = format!("Set skip = {} to pass over the lines before it{otherwise}.", line - 1);
        Err(malformed(format!("the header seems to be on line {line}")).with_hint(hint))
    }
}

/// A line feed, unless lines end with a carriage return alone.
fn line_break(input: &[u8]) -> Option<u8> {
    let first = memchr::memchr2(b'\r', b'\n', input)?;
    input[first..].iter().find(|&&byte| byte != b'\r').map(|&next| if next == b'\n' { b'\n' } else { b'\r' })
}
