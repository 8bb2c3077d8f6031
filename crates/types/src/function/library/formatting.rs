//! Values made into text by a format, and read back by one.

use std::borrow::Cow;

use super::text::with_text;
use crate::format::{parse_text, quote_identifier, quote_literal, to_text};
use crate::function::arguments::{
    Any, Date, Float, Float8, Int4, Int8, Interval, Numeric, Parsed, SessionZone, Text, Timestamp, TimestampTz, Typed,
    Variadic,
};
use crate::function::define;
use crate::function::results::{check_growth, check_length};
use crate::picture::{Moment, NumberPicture, TimePicture};
use crate::{Error, Function, Result, SqlState, Type, Zone};

pub(super) fn add(functions: &mut Vec<Function>) {
    add_pictures(functions);
    define! { functions;
        "format"(format: Text) -> Result<Text> = Formatter::run(format, Vec::new(), &Zone::utc());
        "format"(format: Text, args: Variadic<Any>, zone: SessionZone) -> Result<Text> =
            Formatter::run(format, args.collect(), &zone);
        "quote_ident"(name: Text) -> Result<Text> = within_limit(quote_identifier(name));
        "quote_literal"(text: Text) -> Result<Text> = literal(text);
        "quote_literal"(value: Any, zone: SessionZone) -> Result<Text> = with_text(value, &zone, literal);
        "quote_nullable"(text: Option<Text>) -> Result<Text> = text.map_or(Ok("NULL".into()), literal);
        "quote_nullable"(value: Option<Any>, zone: SessionZone) -> Result<Text> =
            value.map_or(Ok("NULL".into()), |value| with_text(value, &zone, literal));
        "to_hex"(number: Int4) -> Text = format!("{:x}", number as i32).into();
        "to_hex"(number: Int8) -> Text = format!("{number:x}").into();
    }
}

fn add_pictures(functions: &mut Vec<Function>) {
    type OfTime = Parsed<TimePicture>;
    type OfNumber = Parsed<NumberPicture>;
    define! { functions;
        "to_char"(at: Timestamp, picture: OfTime) -> Result<Option<Text>> =
            Ok(picture.write(Moment::local(at))?.map(Cow::Owned));
        "to_char"(at: TimestampTz, picture: OfTime, zone: SessionZone) -> Result<Option<Text>> =
            Ok(picture.write(Moment::zoned(at, &zone))?.map(Cow::Owned));
        "to_char"(interval: Interval, picture: OfTime) -> Result<Option<Text>> =
            Ok(picture.write(Moment::interval(interval))?.map(Cow::Owned));
        "to_date"(text: Text, picture: OfTime) -> Result<Date> = picture.read_date(text);
        "to_timestamp"(text: Text, picture: OfTime, zone: SessionZone) -> Result<TimestampTz> =
            picture.read_timestamp(text, &zone);

        "to_char"(x: Int4, picture: OfNumber) -> Result<Text> = Ok(picture.write_exact(Type::Int4, x.into())?.into());
        "to_char"(x: Int8, picture: OfNumber) -> Result<Text> = Ok(picture.write_exact(Type::Int8, x.into())?.into());
        "to_char"(x: Numeric, picture: OfNumber) -> Result<Text> = Ok(picture.write_exact(Type::Numeric, x)?.into());
        "to_char"(x: Float<32>, picture: OfNumber) -> Result<Text> = Ok(picture.write_float(Type::Float4, x)?.into());
        "to_char"(x: Float8, picture: OfNumber) -> Result<Text> = Ok(picture.write_float(Type::Float8, x)?.into());
        "to_number"(text: Text, picture: OfNumber) -> Result<Option<Numeric>> = picture.read(text);
    }
}

fn within_limit(text: Cow<'_, str>) -> Result<Cow<'_, str>> {
    check_length(text.len()).map(|()| text)
}

fn literal(text: &str) -> Result<Cow<'static, str>> {
    within_limit(quote_literal(text).into())
}

/// Runs `format`, whose specifiers are `%[position$][-][width]type`. A width may be `*` or `*position$`.
struct Formatter<'a> {
    rest: &'a str,
    args: Vec<Typed<'a>>,
    /// How many arguments lie before the next.
    used: usize,
    zone: &'a Zone,
}

impl<'a> Formatter<'a> {
    fn run(format: &'a str, args: Vec<Typed<'a>>, zone: &'a Zone) -> Result<Cow<'static, str>> {
        let (mut formatter, mut out) = (Self { rest: format, args, used: 0, zone }, String::new());
        while let Some((before, after)) = formatter.rest.split_once('%') {
            out += before;
            formatter.rest = after;
            if formatter.take('%') { out.push('%') } else { formatter.specifier(&mut out)? }
        }
        within_limit((out + formatter.rest).into())
    }

    fn specifier(&mut self, out: &mut String) -> Result<()> {
        let position = self.position()?;
        let mut is_left = false;
        while self.take('-') {
            is_left = true;
        }
        let (width, width_position) = if self.take('*') { (0, Some(self.position()?)) } else { (self.number()?, None) };
        let kind = self.kind()?;
        let width = width_position.map_or(Ok(width), |position| self.width(position))?;
        let text = match (kind, self.argument(position)?) {
            ('I', Some(name)) => quote_identifier(&name).into_owned(),
            ('I', None) => {
                let message = "null values cannot be formatted as an SQL identifier";
                return Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
            }
            ('L', text) => text.map_or("NULL".into(), |text| quote_literal(&text)),
            (_, text) => text.unwrap_or_default(),
        };
        let padding = (Type::Int4.checked_int(Some(width.abs()))? as usize).saturating_sub(text.chars().count());
        check_growth(out.len(), out.len() + text.len() + padding)?;
        let padding = " ".repeat(padding);
        out.extend(if is_left || width < 0 { [text, padding] } else { [padding, text] });
        Ok(())
    }

    fn take(&mut self, wanted: char) -> bool {
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    /// 0 if there are no digits.
    fn number(&mut self) -> Result<i64> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        if digits.is_empty() { Ok(0) } else { Type::Int4.checked_int(digits.parse().ok()) }
    }

    /// `n$`, if that is next.
    fn position(&mut self) -> Result<Option<usize>> {
        let before = self.rest;
        let number = self.number()?;
        if self.rest.len() == before.len() || !self.take('$') {
            self.rest = before;
            return Ok(None);
        }
        if number == 0 {
            return Err(invalid("format specifies argument 0, but arguments are numbered from 1".into()));
        }
        Ok(Some(number as usize))
    }

    fn kind(&mut self) -> Result<char> {
        ['s', 'I', 'L'].into_iter().find(|&kind| self.take(kind)).ok_or_else(|| {
            invalid(match self.rest.chars().next() {
                Some(other) => format!("unrecognized format() type specifier \"{other}\""),
                None => "unterminated format() type specifier".into(),
            })
            .with_hint("For a single \"%\" use \"%%\".")
        })
    }

    /// The text of the argument at a position, or else of the next.
    fn argument(&mut self, position: Option<usize>) -> Result<Option<String>> {
        self.used = position.unwrap_or(self.used + 1);
        let arg = self.args.get(self.used - 1).ok_or_else(|| invalid("too few arguments for format()".into()))?;
        Ok((!arg.value.is_null()).then(|| to_text(arg.ty, &arg.value, self.zone)))
    }

    fn width(&mut self, position: Option<usize>) -> Result<i64> {
        let Some(text) = self.argument(position)? else { return Ok(0) };
        Ok(parse_text(Type::Int4, &text, self.zone)?.as_int().unwrap_or_default())
    }
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}
