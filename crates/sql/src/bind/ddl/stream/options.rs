//! A stream's options, and the ROWTIME and watermark that they come to.

use sqlparser::ast::Ident;
use tidewatch_types::{Error, Result, SqlState, Type, Value};

use crate::bind::Binder;
use crate::bind::ddl::parameters::invalid;
use crate::bind::query::exact_length;
use crate::bind::scope::ROWTIME;
use crate::catalog::{Column, Definition, Stream, Watermark};
use crate::parse::syntax::Setting;
use crate::template::OptionList;

const KNOWN: OptionList = &[
    ("rowtime", Type::Text),
    ("lateness", Type::Interval),
    ("idle", Type::Interval),
    ("retention", Type::Interval),
    ("since", Type::TimestampTz),
];

/// Lengths of time are in microseconds.
#[derive(Default)]
pub struct Options {
    pub rowtime: Option<String>,
    lateness: Option<i64>,
    idle: Option<i64>,
    retention: Option<i64>,
    pub since: Option<i64>,
}

impl Options {
    /// Those that a stream has.
    pub fn of(definition: &Definition, stream: &Stream) -> Self {
        let options = Self { retention: stream.retention, since: stream.since, ..Self::default() };
        let Watermark::Rows { lateness, idle } = stream.watermark else { return options };
        let rowtime = Some(definition.columns[stream.rowtime].field.name.clone());
        Self { rowtime, lateness: Some(lateness), idle, ..options }
    }

    pub fn set(mut self, binder: &mut Binder<'_>, settings: &[Setting]) -> Result<Self> {
        for (name, value) in binder.fixed_options(settings, KNOWN)? {
            self.put(name, Some(value))?;
        }
        Ok(self)
    }

    pub fn reset(mut self, binder: &Binder<'_>, names: &[Ident]) -> Result<Self> {
        for name in names {
            self.put(binder.known_option(name, KNOWN)?.0, None)?;
        }
        Ok(self)
    }

    fn put(&mut self, name: &str, value: Option<Value<'_>>) -> Result<()> {
        let what = format!("option \"{name}\"");
        let length = || value.as_ref().map(|value| exact_length(&what, value)).transpose();
        match name {
            _ if value == Some(Value::Null) => return Err(invalid(format!("{what} cannot be null"))),
            "rowtime" => self.rowtime = value.as_ref().and_then(Value::as_text).map(str::to_owned),
            "lateness" => self.lateness = length()?,
            "idle" => self.idle = length()?,
            "retention" => self.retention = length()?,
            _ => self.since = value.as_ref().and_then(Value::as_int),
        }
        Ok(())
    }

    /// Gives them to a stream with these columns. It keeps its ROWTIME and watermark unless they name a column.
    pub fn apply(&self, mut stream: Stream, columns: &mut [Column]) -> Result<Stream> {
        match (&self.rowtime, self.lateness) {
            (Some(name), Some(lateness)) => {
                stream.rowtime = time_column(columns, name)?;
                stream.watermark = Watermark::Rows { lateness, idle: self.idle };
            }
            (Some(_), None) => {
                let hint = "Say how far out of order rows may come, such as lateness = '5 seconds', or '0 seconds'.";
                return Err(invalid("option \"rowtime\" needs option \"lateness\"").with_hint(hint));
            }
            (None, Some(_)) => return Err(needs_rowtime("lateness")),
            (None, None) if self.idle.is_some() => return Err(needs_rowtime("idle")),
            (None, None) => {}
        }
        if self.since.is_some() && stream.query.is_none() {
            return Err(invalid("option \"since\" is only for a stream that has a query"));
        }
        check_rowtime_name(&stream, columns)?;
        columns.get_mut(stream.rowtime).into_iter().for_each(|column| column.not_null = true);
        Ok(Stream { retention: self.retention, since: self.since, ..stream })
    }
}

/// Checks that no other column has ROWTIME's name.
pub fn check_rowtime_name(stream: &Stream, columns: &[Column]) -> Result<()> {
    if columns.iter().enumerate().all(|(at, column)| column.field.name != ROWTIME || at == stream.rowtime) {
        return Ok(());
    }
    let error = Error::new(SqlState::INVALID_TABLE_DEFINITION, "column \"rowtime\" is not the stream's ROWTIME")
        .with_hint("Give the column another name, or make it the ROWTIME with the options rowtime and lateness.");
    let is_unordered = stream.query.is_some() && stream.watermark == Watermark::Clock;
    Err(if is_unordered { error.with_detail("No watermark of the query's streams bounds its values.") } else { error })
}

/// The name is taken as it stands, or else as it would be without quotes.
fn time_column(columns: &[Column], name: &str) -> Result<usize> {
    let find = |name: &str| columns.iter().position(|column| column.field.name == name);
    let Some(position) = find(name).or_else(|| find(&name.to_ascii_lowercase())) else {
        let message = format!("column \"{name}\" named in option \"rowtime\" does not exist");
        return Err(Error::new(SqlState::UNDEFINED_COLUMN, message));
    };
    match columns[position].field.ty {
        Type::Timestamp | Type::TimestampTz => Ok(position),
        other => {
            let message = format!("column \"{name}\" is of type {other} but ROWTIME must be a timestamp");
            Err(Error::new(SqlState::DATATYPE_MISMATCH, message))
        }
    }
}

fn needs_rowtime(option: &str) -> Error {
    invalid(format!("option \"{option}\" needs option \"rowtime\""))
        .with_hint("Name the column that has each row's time, such as rowtime = 'at'.")
}
