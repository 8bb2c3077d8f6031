//! What the text of a literal or a name stands for.

use std::borrow::Cow;

use tidewatch_types::{Error, Result, SqlState, Type};

use super::lexer::continuation;

/// The bytes of a name that count.
pub const NAME_LENGTH: usize = 63;

/// All that a shape says of a literal: enough to know its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Int4,
    /// 2147483648.
    Int4IfNegated,
    Int8,
    /// 9223372036854775808.
    Int8IfNegated,
    Decimal,
    String,
}

impl Class {
    pub(super) fn of_integer(magnitude: u64) -> Self {
        match magnitude {
            ..0x8000_0000 => Self::Int4,
            0x8000_0000 => Self::Int4IfNegated,
            0x8000_0001..0x8000_0000_0000_0000 => Self::Int8,
            0x8000_0000_0000_0000 => Self::Int8IfNegated,
            _ => Self::Decimal,
        }
    }

    /// A string has no type until its use gives it one.
    pub fn ty(self, negated: bool) -> Option<Type> {
        match (self, negated) {
            (Self::Int4, _) | (Self::Int4IfNegated, true) => Some(Type::Int4),
            (Self::Int4IfNegated | Self::Int8, _) | (Self::Int8IfNegated, true) => Some(Type::Int8),
            (Self::Int8IfNegated | Self::Decimal, _) => Some(Type::Numeric),
            (Self::String, _) => None,
        }
    }
}

/// The name that a word or a quoted name stands for.
pub fn name_value(token: &str) -> Cow<'_, str> {
    let name: Cow<'_, str> = match token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) if quoted.contains('"') => quoted.replace("\"\"", "\"").into(),
        Some(quoted) => quoted.into(),
        None if token.bytes().any(|byte| byte.is_ascii_uppercase()) => token.to_ascii_lowercase().into(),
        None => token.into(),
    };
    if name.len() > NAME_LENGTH { clip(&name, NAME_LENGTH).to_owned().into() } else { name }
}

/// The whole characters within the first `length` bytes.
pub fn clip(text: &str, length: usize) -> &str {
    &text[..text.floor_char_boundary(length)]
}

/// The text that a string token stands for.
pub fn string_value(token: &str) -> Result<Cow<'_, str>> {
    if let Some(rest) = token.strip_prefix('$') {
        let delimiter = rest.find('$').map_or(0, |tag| tag + 2);
        return Ok(token[delimiter..token.len() - delimiter].into());
    }
    let backslashes = !token.starts_with('\'');
    let body = &token[1 + usize::from(backslashes)..token.len() - 1];
    if body.bytes().any(|byte| byte == b'\'' || (backslashes && byte == b'\\')) {
        unescape(&token.as_bytes()[1 + usize::from(backslashes)..], backslashes).map(Cow::Owned)
    } else {
        Ok(body.into())
    }
}

/// Reads a string from after its opening quote to its end.
fn unescape(mut rest: &[u8], backslashes: bool) -> Result<String> {
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'\'' if rest.first() == Some(&b'\'') => {
                bytes.push(b'\'');
                rest = &rest[1..];
            }
            b'\'' => rest = continuation(rest).map_or(&[], |gap| &rest[gap + 1..]),
            b'\\' if backslashes => escape(&mut rest, &mut bytes)?,
            _ => bytes.push(byte),
        }
    }
    let invalid = |byte: u8| {
        let message = format!("invalid byte sequence for encoding \"UTF8\": 0x{byte:02x}");
        Error::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message)
    };
    if bytes.contains(&0) {
        return Err(invalid(0));
    }
    String::from_utf8(bytes).map_err(|error| invalid(error.as_bytes()[error.utf8_error().valid_up_to()]))
}

/// Reads what follows a backslash.
fn escape(rest: &mut &[u8], bytes: &mut Vec<u8>) -> Result<()> {
    match **rest {
        [b'0'..=b'7', ..] => bytes.push(digits(rest, 8, 3).0 as u8),
        [b'x', digit, ..] if digit.is_ascii_hexdigit() => {
            *rest = &rest[1..];
            bytes.push(digits(rest, 16, 2).0 as u8);
        }
        [b'u' | b'U', ..] => bytes.extend(unicode_escape(rest)?.encode_utf8(&mut [0; 4]).bytes()),
        [letter, ..] => {
            *rest = &rest[1..];
            let control = b"bfnrt".iter().position(|&known| known == letter);
            bytes.push(control.map_or(letter, |index| b"\x08\x0c\n\r\t"[index]));
        }
        [] => {}
    }
    Ok(())
}

fn unicode_escape(rest: &mut &[u8]) -> Result<char> {
    let mut code = code_point(rest)?;
    if (0xd800..0xdc00).contains(&code) && matches!(rest, [b'\\', b'u' | b'U', ..]) {
        *rest = &rest[1..];
        if let low @ 0xdc00..0xe000 = code_point(rest)? {
            code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
        }
    }
    let character = char::from_u32(code).filter(|&character| character != '\0');
    character.ok_or_else(|| Error::new(SqlState::SYNTAX_ERROR, "invalid Unicode escape value"))
}

fn code_point(rest: &mut &[u8]) -> Result<u32> {
    let length = if rest[0] == b'u' { 4 } else { 8 };
    *rest = &rest[1..];
    match digits(rest, 16, length) {
        (code, count) if count == length => Ok(code),
        _ => Err(Error::new(SqlState::INVALID_ESCAPE_SEQUENCE, "invalid Unicode escape")
            .with_hint("Unicode escapes must be \\uXXXX or \\UXXXXXXXX.")),
    }
}

/// Takes up to `most` digits, and returns their value and their number.
fn digits(rest: &mut &[u8], radix: u32, most: usize) -> (u32, usize) {
    let digits = rest.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, count) = digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
    *rest = &rest[count..];
    (value, count)
}
