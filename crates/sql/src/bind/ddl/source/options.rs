//! The parameters that say how a source's bytes become values.

use regex_automata::meta::Regex;
use sqlparser::ast::Ident;
use tidewatch_types::{Error, Result, SqlState, TimeFormat, Zone, xml};

use crate::bind::ddl::parameters::{Parameters, invalid, not_among};
use crate::catalog::source::{Csv, Format, Reading};

impl Reading {
    /// From the options that a source would be given. Times that name no zone are in `zone`.
    pub fn from_options<'a>(options: impl IntoIterator<Item = (&'a str, &'a str)>, zone: &Zone) -> Result<Self> {
        let written: Vec<_> = options.into_iter().map(|(name, value)| (Ident::new(name), value.into())).collect();
        let statement = crate::Source::default();
        let read = Parameters::new(&statement, "format", &written).and_then(|mut parameters| {
            parameters.reading(zone).and_then(|reading| parameters.finish().map(|()| reading))
        });
        read.map_err(|error| error.with_position(None))
    }
}

impl Parameters<'_> {
    pub fn reading(&mut self, zone: &Zone) -> Result<Reading> {
        const FORMATS: &str = "'csv', 'json', 'xml', 'combined', 'common' or 'regex'";
        let mut format = self.require("format", |name| match name {
            "csv" => Ok(Format::Csv(Csv::default())),
            "json" => Ok(Format::Json),
            "combined" => Ok(Format::Combined),
            "common" => Ok(Format::Common),
            "regex" => Ok(Format::Regex(String::new())),
            "xml" => Ok(Format::Xml),
            _ => Err(not_among("format", name, FORMATS)),
        })?;
        match &mut format {
            Format::Csv(csv) => *csv = self.csv()?,
            Format::Regex(pattern) => *pattern = self.require("pattern", |it| group_names(it).map(|_| it.into()))?,
            _ => {}
        }
        let time_format = match format {
            Format::Combined | Format::Common => None,
            _ => self.take("time_format", |text| TimeFormat::new(text).map(|_| text.into()))?,
        };
        let encoding = self.take("encoding", encoding)?.flatten();
        let records = if matches!(format, Format::Json | Format::Xml) { self.take("records", records)? } else { None };
        Ok(Reading { format, encoding, time_format, records, zone: zone.name().into() })
    }

    fn csv(&mut self) -> Result<Csv> {
        let delimiter = self.take("delimiter", |text| match *text.as_bytes() {
            [b'\\', b't'] => Ok(b'\t'),
            [mark] if !matches!(mark, b'"' | b'\r' | b'\n') => Ok(mark),
            _ => Err(not_among("delimiter", text, "one ASCII character that is no quote or line break")),
        })?;
        let skip = self.take("skip", |text| text.parse().map_err(|_| not_among("skip", text, "a number of lines")))?;
        let decimal = self.take("decimal", |text| match *text.as_bytes() {
            [mark @ (b'.' | b',')] => Ok(mark),
            _ => Err(not_among("decimal", text, "'.' or ','")),
        })?;
        let columns = self.take("columns", |text| Ok(text.split(',').map(|name| name.trim().into()).collect()))?;
        Ok(Csv {
            delimiter,
            columns,
            skip: skip.unwrap_or(0),
            null: self.take("null", |text| Ok(text.into()))?,
            decimal,
        })
    }
}

/// Steps are parted by slashes, or else by dots.
fn records(text: &str) -> Result<Vec<String>> {
    let steps = text.split(if text.contains('/') { '/' } else { '.' }).filter(|step| !step.is_empty());
    let steps: Vec<_> = steps.map(String::from).collect();
    if steps.len() > xml::MAX_DEPTH || text.contains(['[', '*']) {
        return Err(not_among("records", text, "the names that lead to the records, such as 'data/items'"));
    }
    Ok(steps)
}

/// Records are told apart before they are decoded, which is sound only where an ASCII byte always stands for itself.
fn encoding(label: &str) -> Result<Option<String>> {
    let spelled = label.to_ascii_lowercase().replace("win12", "windows-12");
    match encoding_rs::Encoding::for_label(spelled.as_bytes()) {
        Some(encoding) if encoding == encoding_rs::UTF_8 => Ok(None),
        Some(encoding) if encoding.is_single_byte() => Ok(Some(encoding.name().into())),
        Some(_) => Err(Error::unsupported(format!("the encoding \"{label}\"")).with_hint("Convert the file to UTF-8.")),
        None => Err(not_among("encoding", label, "a name such as 'utf-8' or 'windows-1252'")),
    }
}

/// Fails unless the pattern is sound and names some group.
pub fn group_names(pattern: &str) -> Result<Vec<String>> {
    let regex = Regex::new(pattern).map_err(|error| {
        // A syntax error draws the pattern, and gives its cause on the last line.
        let shown = error.syntax_error().map_or("it is too complex".into(), ToString::to_string);
        let cause = shown.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::new(SqlState::INVALID_REGULAR_EXPRESSION, format!("invalid regular expression: {cause}"))
    })?;
    let names: Vec<_> = regex.group_info().all_names().filter_map(|(.., name)| name.map(String::from)).collect();
    if names.is_empty() {
        return Err(invalid("the pattern has no named group").with_hint("Write (?<name>...) around each field."));
    }
    Ok(names)
}
