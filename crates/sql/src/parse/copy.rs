//! `COPY`, from after its first word, and the rules for its options.

use tidewatch_types::{Error, Result, SqlState};

use super::Parser;
use super::syntax::Syntax;
use crate::statement::{CopyEncoding, CopyFormat};

/// The options as they are written.
#[derive(Default)]
struct Given {
    format: Option<String>,
    delimiter: Option<String>,
    null: Option<String>,
    header: Option<String>,
    quote: Option<String>,
    escape: Option<String>,
    encoding: Option<String>,
}

impl Parser<'_> {
    pub(super) fn copy(&mut self) -> Result<Syntax> {
        if self.sees("(") {
            let read = self.parenthesized(Self::read)?;
            self.expect("TO")?;
            return Ok(Syntax::CopyTo(read, self.copy_format()?));
        }
        let (table, columns) = (self.qualified_name()?, self.optional_list(Self::name)?);
        if self.eat("FROM") {
            return Ok(Syntax::CopyFrom { table, columns, format: self.copy_format()? });
        }
        self.expect("TO")?;
        Ok(Syntax::CopyTable { table, columns, format: self.copy_format()? })
    }

    /// Reads what follows `FROM` or `TO`.
    fn copy_format(&mut self) -> Result<CopyFormat> {
        if self.sees("PROGRAM") || self.peek(0).ends_with(['\'', '$']) {
            let error = self.unsupported("COPY with a file or a program on the server");
            return Err(error.with_hint("Use STDIN or STDOUT, or psql's \\copy."));
        }
        self.eat_any(&["STDIN", "STDOUT"]).ok_or_else(|| self.unexpected())?;
        self.eat("WITH");
        let mut given = Given::default();
        if self.optional_list(|parser| parser.copy_option(&mut given, true))?.is_empty() {
            while !self.at_end() && !self.sees("WHERE") {
                self.copy_option(&mut given, false)?;
            }
        }
        self.refuse("COPY …", &["WHERE"])?;
        given.check()
    }

    /// One option, in a list in parentheses or in the older syntax without.
    fn copy_option(&mut self, given: &mut Given, listed: bool) -> Result<()> {
        self.refuse("COPY option", &["FORCE", "FORCE_QUOTE", "FORCE_NOT_NULL", "FORCE_NULL"])?;
        // It only spares PostgreSQL a later vacuum.
        if self.eat("FREEZE") {
            return if listed && !matches!(self.peek(0), "," | ")") { self.plain_value().map(drop) } else { Ok(()) };
        }
        let (at, mut name) = (self.offset(), self.label()?.value);
        let value = match name.as_str() {
            "binary" | "csv" if !listed => std::mem::replace(&mut name, "format".into()),
            "header" if !listed => "true".into(),
            "delimiter" | "null" | "quote" | "escape" | "encoding" if !listed => {
                self.eat("AS");
                self.plain_value()?
            }
            _ if !listed => return Err(self.source.syntax_error(at)),
            "header" if self.sees(",") || self.sees(")") => "true".into(),
            _ => self.plain_value()?,
        };
        let fault = |message| Err(self.source.place(Error::new(SqlState::SYNTAX_ERROR, message), at));
        let option = match name.as_str() {
            "format" => &mut given.format,
            "delimiter" => &mut given.delimiter,
            "null" => &mut given.null,
            "header" => &mut given.header,
            "quote" => &mut given.quote,
            "escape" => &mut given.escape,
            "encoding" => &mut given.encoding,
            _ => return fault(format!("option \"{name}\" not recognized")),
        };
        if option.replace(value).is_some() { fault("conflicting or redundant options".into()) } else { Ok(()) }
    }
}

impl Given {
    fn check(self) -> Result<CopyFormat> {
        let Self { format, delimiter, null, header, quote, escape, encoding } = self;
        if let Some(name) = encoding.filter(|name| !["utf8", "utf-8"].contains(&name.to_ascii_lowercase().as_str())) {
            return Err(Error::unsupported(format!("COPY in encoding \"{name}\"")));
        }
        let encoding = match format.as_deref() {
            None | Some("text") => CopyEncoding::Text,
            Some("csv") => CopyEncoding::Csv,
            Some("binary") => CopyEncoding::Binary,
            Some(other) => return Err(invalid(format!("COPY format \"{other}\" not recognized"))),
        };
        let header = match header.map(|value| value.to_ascii_lowercase()).as_deref() {
            None | Some("false" | "off" | "0") => false,
            Some("true" | "on" | "1") => true,
            Some("match") => return Err(Error::unsupported("COPY option HEADER MATCH")),
            Some(_) => return Err(Error::new(SqlState::SYNTAX_ERROR, "header requires a Boolean value or \"match\"")),
        };
        let textual = [
            ("DELIMITER", delimiter.is_some(), SqlState::SYNTAX_ERROR),
            ("NULL", null.is_some(), SqlState::SYNTAX_ERROR),
            ("HEADER", header, SqlState::FEATURE_NOT_SUPPORTED),
        ];
        if let Some((name, _, code)) = textual.iter().find(|option| option.1 && encoding == CopyEncoding::Binary) {
            return Err(Error::new(*code, format!("cannot specify {name} in BINARY mode")));
        }
        let csv = encoding == CopyEncoding::Csv;
        if !csv && (quote.is_some() || escape.is_some()) {
            let name = if quote.is_some() { "quote" } else { "escape" };
            return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, format!("COPY {name} available only in CSV mode")));
        }
        let quote = one_byte("quote", quote, b'"')?;
        let format = CopyFormat {
            encoding,
            delimiter: one_byte("delimiter", delimiter, if csv { b',' } else { b'\t' })?,
            null: null.unwrap_or_else(|| if csv { "" } else { "\\N" }.into()),
            header,
            quote,
            escape: one_byte("escape", escape, quote)?,
        };
        check_unambiguous(&format).map(|()| format)
    }
}

/// Refuses marks that could be mistaken for each other or for data.
fn check_unambiguous(&CopyFormat { encoding, delimiter, ref null, quote, .. }: &CopyFormat) -> Result<()> {
    let csv = encoding == CopyEncoding::Csv;
    let in_null = |mark: &str| {
        Error::new(SqlState::FEATURE_NOT_SUPPORTED, format!("{mark} must not appear in the NULL specification"))
    };
    Err(if matches!(delimiter, b'\r' | b'\n') {
        invalid("COPY delimiter cannot be newline or carriage return")
    } else if null.contains(['\r', '\n']) {
        invalid("COPY null representation cannot use newline or carriage return")
    } else if !csv && matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') {
        invalid(format!("COPY delimiter cannot be \"{}\"", char::from(delimiter)))
    } else if csv && delimiter == quote {
        invalid("COPY delimiter and quote must be different")
    } else if null.as_bytes().contains(&delimiter) {
        in_null("COPY delimiter")
    } else if csv && null.as_bytes().contains(&quote) {
        in_null("CSV quote character")
    } else {
        return Ok(());
    })
}

fn one_byte(name: &str, given: Option<String>, default: u8) -> Result<u8> {
    match given.as_deref().map(str::as_bytes) {
        None => Ok(default),
        Some(&[byte]) => Ok(byte),
        Some(_) => {
            Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, format!("COPY {name} must be a single one-byte character")))
        }
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}
