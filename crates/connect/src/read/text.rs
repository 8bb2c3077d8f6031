//! Bytes to text.

use std::borrow::Cow;
use std::fmt::Write;

use tidewatch_engine::sources::Reading;
use tidewatch_types::{Error, Result, SqlState, format};

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// How files begin that are not text, what they are, and what to do about it.
const SIGNATURES: [(&[u8], &str, &str); 7] = [
    (b"\xff\xfe", "in UTF-16", SAVE_AS_UTF8),
    (b"\xfe\xff", "in UTF-16", SAVE_AS_UTF8),
    (b"PK\x03\x04", "a workbook or a zip archive", SAVE_AS_CSV),
    (b"\xd0\xcf\x11\xe0", "a workbook", SAVE_AS_CSV),
    (b"BZh91AY", "compressed with bzip2", USE_GZIP),
    (b"\xfd7zXZ", "compressed with xz", USE_GZIP),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", USE_GZIP),
];
const SAVE_AS_UTF8: &str = "Save it as UTF-8.";
const SAVE_AS_CSV: &str = "Save it as CSV, or unpack it.";
const USE_GZIP: &str = "Unpack it, or compress it with gzip.";

/// UTF-8, or else an encoding that has one byte to a character.
#[derive(Clone, Copy, Default)]
pub struct Encoding(Option<&'static encoding_rs::Encoding>);

impl Encoding {
    /// The encoding of input that begins so, and the length of its byte-order mark, which overrules the options.
    pub fn of_input(start: &[u8], reading: &Reading) -> Result<(Self, usize)> {
        let is_wide = matches!(start, [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..]);
        let signed = SIGNATURES.iter().find(|(signature, ..)| start.starts_with(signature));
        if let Some((_, kind, hint)) = signed.or(is_wide.then_some(&SIGNATURES[0])) {
            return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, format!("the input is {kind}")).with_hint(*hint));
        }
        if start.starts_with(BYTE_ORDER_MARK.as_bytes()) {
            return Ok((Self(None), BYTE_ORDER_MARK.len()));
        }
        Ok((Self(reading.encoding.as_ref().and_then(|name| encoding_rs::Encoding::for_label(name.as_bytes()))), 0))
    }

    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        let Some(encoding) = self.0 else {
            let advise = |error: Error| match bytes.contains(&0) {
                true => error,
                false => error.with_hint("If the file is not in UTF-8, set encoding, such as to 'windows-1252'."),
            };
            return format::utf8(bytes).map(Cow::Borrowed).map_err(advise);
        };
        encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or_else(|| {
            let message = format!("invalid byte sequence for encoding \"{}\"", encoding.name());
            Error::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message)
        })
    }

    /// A record as text that can be stored, whatever its bytes.
    pub fn show(self, record: &[u8]) -> String {
        let text = self.decode(record).map(String::from).unwrap_or_else(|_| {
            record.utf8_chunks().fold(String::new(), |mut text, chunk| {
                text += chunk.valid();
                chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02X}"));
                text
            })
        });
        trim_line(&text).replace('\0', "\\x00")
    }
}

/// Without its line break, and without the byte-order mark that is left where files have been joined.
#[inline]
pub fn trim_line(line: &str) -> &str {
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_end_matches(['\n', '\r'])
}
