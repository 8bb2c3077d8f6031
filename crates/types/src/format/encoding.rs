//! Bytes as text, for `encode` and `decode`, and text as bytes, for `convert_to` and `convert_from`.

use std::borrow::Cow;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use super::{bytea, utf8, without_nul};
use crate::function::arguments::FromText;
use crate::{Error, Result, SqlState};

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));
/// The bytes that make a line of 76 characters.
const BASE64_LINE: usize = 57;

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Hex,
    Base64,
    Escape,
}

impl FromText for Encoding {
    fn from_text(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "hex" => Ok(Self::Hex),
            "base64" => Ok(Self::Base64),
            "escape" => Ok(Self::Escape),
            _ => Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("unrecognized encoding: \"{name}\""))),
        }
    }
}

impl Encoding {
    pub fn encode(self, bytes: &[u8]) -> String {
        let mut text = String::with_capacity(2 * bytes.len());
        match self {
            Self::Hex => text.extend(bytea::hex(bytes).map(char::from)),
            Self::Base64 => bytes.chunks(BASE64_LINE).for_each(|line| {
                BASE64.encode_string(line, &mut text);
                text.extend((line.len() == BASE64_LINE).then_some('\n'));
            }),
            Self::Escape => bytes.iter().for_each(|&byte| match byte {
                b'\\' => text += "\\\\",
                1..0x80 => text.push(byte.into()),
                _ => text += &format!("\\{byte:03o}"),
            }),
        }
        text
    }

    pub fn decode(self, text: &str) -> Result<Vec<u8>> {
        match self {
            Self::Hex => bytea::parse_hex(text),
            Self::Escape => bytea::parse_escaped(text.as_bytes()),
            Self::Base64 => {
                let symbols = text.replace([' ', '\t', '\n', '\r'], "");
                if symbols.trim_end_matches('=').contains('=') {
                    return Err(Error::unsupported("base64 that goes on after its padding"));
                }
                BASE64.decode(symbols).map_err(|error| {
                    Error::new(SqlState::INVALID_PARAMETER_VALUE, "invalid base64 sequence")
                        .with_detail(error.to_string())
                })
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Charset {
    Utf8,
    Latin1,
}

impl FromText for Charset {
    fn from_text(name: &str) -> Result<Self> {
        match name.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_lowercase().as_str() {
            // `SQL_ASCII` means no conversion.
            "utf8" | "unicode" | "sqlascii" => Ok(Self::Utf8),
            "latin1" | "iso88591" => Ok(Self::Latin1),
            _ => Err(Error::unsupported(format!("the encoding \"{name}\""))),
        }
    }
}

impl Charset {
    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>> {
        let untranslatable = |c: char| {
            let message = format!("character \"{c}\" in encoding \"UTF8\" has no equivalent in encoding \"LATIN1\"");
            Error::new(SqlState::UNTRANSLATABLE_CHARACTER, message)
        };
        match self {
            Self::Utf8 => Ok(text.as_bytes().into()),
            Self::Latin1 => text.chars().map(|c| u8::try_from(c).map_err(|_| untranslatable(c))).collect(),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        match self {
            Self::Utf8 => utf8(bytes).map(Cow::Borrowed),
            Self::Latin1 => {
                let text: String = bytes.iter().copied().map(char::from).collect();
                without_nul(&text)?;
                Ok(text.into())
            }
        }
    }
}
