//! Documents: `json`, which is text that is parsed whenever it is used, and `jsonb`, which is parsed once.
//!
//! Both nest at most `MAX_DEPTH` deep, so the code here is free to recurse.

mod build;
mod contain;
mod convert;
mod edit;
mod jsonb;
mod number;
mod order;
mod parser;
mod text;
mod write;

use std::borrow::Cow;

pub(crate) use build::Builder;
pub(crate) use convert::{key_text, write_value};
pub(crate) use edit::Edit;
pub(crate) use jsonb::Jsonb;
pub(crate) use parser::validate;
pub(crate) use text::Json;

use crate::{Error, Result, SqlState};

const MAX_DEPTH: usize = u8::MAX as usize;

/// In the order in which `jsonb` sorts them. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Null = 0,
    String = 1,
    Number = 2,
    False = 3,
    True = 4,
    Array = 5,
    Object = 6,
}

impl Kind {
    pub fn is_scalar(self) -> bool {
        self < Self::Array
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::String => "string",
            Self::Number => "number",
            Self::False | Self::True => "boolean",
            Self::Array => "array",
            Self::Object => "object",
        }
    }
}

/// What both kinds of document can do, so that each function on them is written once.
pub(crate) trait Document<'a>: Copy {
    fn kind(self) -> Kind;

    /// The value as `->>` gives it: a string without its quotes, and `None` for null.
    fn to_text(self) -> Result<Option<Cow<'a, str>>>;

    /// An array's elements, or an object's values.
    fn values(self) -> Result<impl ExactSizeIterator<Item = Self>>;
    fn keys(self) -> Result<impl Iterator<Item = Cow<'a, str>>>;
}

/// Reads a step of a path as an index.
fn parse_index(step: &str) -> Option<i64> {
    step.trim_start_matches(crate::format::is_space).parse::<i32>().ok().map(i64::from)
}

/// The position that `index`, which counts back from the end if it is negative, means among
/// `count` elements, if it is one of theirs.
fn position(index: i64, count: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + count as i64 } else { index }).ok().filter(|&at| at < count)
}

fn check_depth(depth: usize) -> Result<()> {
    if depth <= MAX_DEPTH {
        return Ok(());
    }
    Err(Error::new(SqlState::STATEMENT_TOO_COMPLEX, "stack depth limit exceeded")
        .with_detail(format!("A JSON document may nest {MAX_DEPTH} deep.")))
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

pub(crate) fn into_text(written: Vec<u8>) -> Cow<'static, str> {
    String::from_utf8(written).expect("JSON is written as UTF-8").into()
}
