//! Finds the columns that would hold some input. Every value is looked at, and a type is chosen only if it loses none.

mod values;

use std::io::Read;

use tidewatch_engine::sources::{Destination, Format, Reading, column_for};
use tidewatch_types::{Error, Field, Result, SqlState, Type};

use self::values::{Judge, Verdict};
use super::{Whole, malformed};

const LONGEST_NAME: usize = 63;
const MOST_COLUMNS: usize = 1600;
/// How many characters of a value a remark quotes.
const QUOTED: usize = 40;

#[derive(Default)]
pub struct Survey {
    columns: Vec<Tally>,
    rows: u64,
}

/// A column for a field.
#[derive(Debug, PartialEq, Eq)]
pub struct Proposal {
    pub name: String,
    pub ty: Type,
    /// Why it does not have the type that it may seem to call for.
    pub remark: Option<String>,
}

/// What has been seen of one field.
#[derive(Default)]
struct Tally {
    name: String,
    /// Of the values that are not text: the type that holds them all, and how many there are.
    typed: Option<(Type, u64)>,
    /// Of the values that are plainly text: the first, and how many there are.
    plain: Option<(String, u64)>,
    /// Why the first value that only looks like a number or a time is not one.
    doubt: Option<String>,
    has_objects: bool,
}

impl Survey {
    /// Adds one input, which `open` gives from its start each time. Records that cannot be read are passed over.
    pub fn examine<R: Read>(&mut self, reading: &Reading, mut open: impl FnMut() -> Result<R>) -> Result<()> {
        let (judge, rows_before) = (Judge::new(reading)?, self.rows);
        let ty = if reading.format == Format::Json { Type::Json } else { Type::Text };
        // A field is read only if it has a column, so each pass that meets a new one is followed by another.
        loop {
            let destination = |tally: &Tally| Destination { field: Field::new(&tally.name, ty), is_required: false };
            let known: Vec<_> = self.columns.iter().map(destination).collect();
            let mut whole = Whole::open(reading, &known, open()?)?;
            self.rows = rows_before;
            while (!known.is_empty() || whole.fields().is_empty())
                && let Some(chunk) = whole.next()
            {
                let values = chunk?.records.values;
                self.rows += values.rows as u64;
                for (tally, column) in self.columns.iter_mut().zip(&values.columns) {
                    for value in (0..values.rows).map(|row| column.get(row)) {
                        value.as_text().into_iter().for_each(|text| tally.add(text, judge.verdict(text)));
                    }
                }
            }
            if known.is_empty() && matches!(&reading.format, Format::Csv(csv) if csv.columns.is_none()) {
                check_is_header(whole.fields(), &judge)?;
            }
            whole.fields().iter().try_for_each(|(name, _)| self.add_column(name))?;
            if self.columns.len() == known.len() {
                return Ok(());
            }
        }
    }

    fn add_column(&mut self, field: &str) -> Result<()> {
        if column_for(field, self.columns.iter().map(|tally| tally.name.as_str())).is_some() {
            return Ok(());
        }
        let name = column_name(field);
        let message = if name.is_empty() || name.len() > LONGEST_NAME || name.contains('\0') {
            format!("the field \"{}\" cannot be the name of a column, which has 1 to 63 bytes", excerpt(field))
        } else if self.columns.len() == MOST_COLUMNS {
            format!("there are more than {MOST_COLUMNS} fields")
        } else {
            self.columns.push(Tally { name, ..Tally::default() });
            return Ok(());
        };
        Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message).with_hint("Make the table first."))
    }

    pub fn finish(self) -> Vec<Proposal> {
        self.columns.into_iter().map(|tally| tally.propose(self.rows)).collect()
    }
}

impl Tally {
    fn add(&mut self, text: &str, verdict: Verdict) {
        match verdict {
            Verdict::Blank => {}
            Verdict::Text => self.plain.get_or_insert_with(|| (excerpt(text), 0)).1 += 1,
            Verdict::Doubtful(why) => _ = self.doubt.get_or_insert_with(|| format!("\"{}\" {why}", excerpt(text))),
            Verdict::Typed(ty) => {
                let (before, count) = self.typed.unwrap_or((ty, 0));
                let both = widest(before, ty);
                if both.is_none() {
                    self.doubt.get_or_insert_with(|| format!("it has values of both {before} and {ty}"));
                }
                self.typed = Some((both.unwrap_or(before), count + 1));
                self.has_objects |= ty == Type::Jsonb && text.contains('{') && text.contains('[');
            }
        }
    }

    fn propose(self, rows: u64) -> Proposal {
        let (ty, remark) = match (self.typed, self.plain, self.doubt) {
            (Some((Type::Jsonb, _)), ..) => {
                let advice = "holds a list, in the only record. Set records if that list is the records";
                (Type::Jsonb, (self.has_objects && rows == 1).then(|| advice.into()))
            }
            (Some((ty, _)), None, None) => (ty, None),
            (_, None, Some(doubt)) => (Type::Text, Some(format!("is text, for {doubt}"))),
            (Some((ty, typed)), Some((first, plain)), _) if typed > plain => {
                (Type::Text, Some(format!("is text, for \"{first}\" is no {ty}")))
            }
            _ => (Type::Text, None),
        };
        Proposal { name: self.name, ty, remark }
    }
}

/// The type that holds the values of two others.
fn widest(a: Type, b: Type) -> Option<Type> {
    match (a, b) {
        _ if a == b => Some(a),
        (Type::Jsonb, _) | (_, Type::Jsonb) => Some(Type::Jsonb),
        (Type::Int8, Type::Numeric) | (Type::Numeric, Type::Int8) => Some(Type::Numeric),
        (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => Some(Type::Timestamp),
        _ => None,
    }
}

/// Refuses a first row that holds values, which would otherwise be lost as names.
fn check_is_header(fields: &[(String, Option<usize>)], judge: &Judge) -> Result<()> {
    let Some((name, _)) = fields.iter().find(|(name, _)| judge.verdict(name) != Verdict::Text) else { return Ok(()) };
    let hint = "Set columns to name the fields, and also skip = 1 if that row is a header after all.";
    Err(malformed(format!("the first row seems to be no header, for it holds \"{}\"", excerpt(name))).with_hint(hint))
}

/// `Order ID` and `orderId` are `order_id`. Only case and separators change, so the field goes on finding its column.
fn column_name(field: &str) -> String {
    let (mut name, mut is_apart, mut follows_lower) = (String::new(), false, false);
    for c in field.chars() {
        if c.is_whitespace() || matches!(c, '_' | '-' | '\u{feff}') {
            is_apart = true;
            continue;
        }
        if !name.is_empty() && (is_apart || follows_lower && c.is_uppercase()) {
            name.push('_');
        }
        name.extend(c.to_lowercase());
        (is_apart, follows_lower) = (false, c.is_lowercase());
    }
    if name.is_empty() { field.into() } else { name }
}

fn excerpt(text: &str) -> String {
    let text = text.trim().trim_matches('"');
    text.char_indices().nth(QUOTED).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}
