//! Options that are given as text. Each is taken by the part that understands it, and any that is left over is refused.

use sqlparser::ast::Ident;
use tidewatch_types::format::parse_text;
use tidewatch_types::{Error, Result, SqlState, Type, Value, Zone};

use crate::Source;
use crate::bind::query::exact_length;
use crate::parse::start;

pub struct Parameters<'a> {
    statement: &'a Source<'a>,
    /// What they are the parameters of.
    noun: &'static str,
    left: Vec<&'a (Ident, String)>,
    /// The names of those that could have been given.
    known: Vec<&'static str>,
}

impl<'a> Parameters<'a> {
    pub fn new(statement: &'a Source<'a>, noun: &'static str, written: &'a [(Ident, String)]) -> Result<Self> {
        let mut seen = std::collections::BTreeSet::new();
        if let Some((name, _)) = written.iter().find(|(name, _)| !seen.insert(&name.value)) {
            let error = invalid(format!("parameter \"{}\" specified more than once", name.value));
            return Err(statement.place(error, start(name.span)));
        }
        Ok(Self { statement, noun, left: written.iter().collect(), known: Vec::new() })
    }

    pub fn take<T>(&mut self, name: &'static str, read: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        self.known.push(name);
        let Some(at) = self.left.iter().position(|(given, _)| given.value == name) else { return Ok(None) };
        let (given, value) = self.left.remove(at);
        read(value).map(Some).map_err(|error| self.statement.place(error, start(given.span)))
    }

    pub fn require<T>(&mut self, name: &'static str, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        self.take(name, read)?.ok_or_else(|| invalid(format!("the {} needs the parameter \"{name}\"", self.noun)))
    }

    /// Takes `type`, and gives what goes with its value.
    pub fn require_type<T: Copy>(&mut self, types: &[(&str, T)]) -> Result<T> {
        self.require("type", |given| {
            let names = || types.iter().map(|(name, _)| format!("'{name}'")).collect::<Vec<_>>().join(", ");
            let found = types.iter().find(|(name, _)| *name == given);
            found.map(|(_, it)| *it).ok_or_else(|| not_among("type", given, &format!("one of {}", names())))
        })
    }

    pub fn flag(&mut self, name: &'static str) -> Result<Option<bool>> {
        self.take(name, |text| Ok(parse_text(Type::Bool, text, &Zone::utc())? == Value::Bool(true)))
    }

    /// Takes a length of time that is more than none, in microseconds.
    pub fn period(&mut self, name: &'static str) -> Result<Option<i64>> {
        self.take(name, |text| period(name, text))
    }

    /// Takes `start`, and gives whether what is there already is to be passed over.
    pub fn starts_at_end(&mut self) -> Result<bool> {
        let is_end = self.take("start", |place| match place {
            "beginning" | "end" => Ok(place == "end"),
            _ => Err(not_among("start", place, "'beginning' or 'end'")),
        })?;
        Ok(is_end == Some(true))
    }

    /// Takes a number of bytes.
    pub fn size(&mut self, name: &'static str) -> Result<Option<usize>> {
        self.take(name, |text| {
            parse_size(text).ok_or_else(|| not_among(name, text, "a size such as '512kB' or '64MB'"))
        })
    }

    pub fn finish(self) -> Result<()> {
        let Some((name, _)) = self.left.first() else { return Ok(()) };
        let error = invalid(format!("unrecognized parameter \"{}\"", name.value)).with_hint(format!(
            "This {} takes: {}.",
            self.noun,
            self.known.join(", ")
        ));
        Err(self.statement.place(error, start(name.span)))
    }
}

/// A length of time in microseconds, which may be none.
pub fn length(name: &str, text: &str) -> Result<i64> {
    exact_length(&format!("parameter \"{name}\""), &parse_text(Type::Interval, text, &Zone::utc())?)
}

pub fn period(name: &str, text: &str) -> Result<i64> {
    Some(length(name, text)?).filter(|&it| it > 0).ok_or_else(|| not_among(name, text, "a time that is above zero"))
}

/// Reads a number of bytes that is more than none, such as `512kB` or `64 MB`.
pub fn parse_size(text: &str) -> Option<usize> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        "t" | "tb" | "tib" => 40,
        _ => return None,
    };
    digits.parse::<usize>().ok()?.checked_mul(1usize.checked_shl(shift)?).filter(|size| *size > 0)
}

pub fn not_among(name: &str, value: &str, valid: &str) -> Error {
    invalid(format!("invalid value for parameter \"{name}\": \"{value}\"")).with_hint(format!("Use {valid}."))
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}
