//! Sources: where their records come from, and how those are written. A password or a token is kept as a
//! [`Secret`](super::Secret).

mod postgres;

use serde::{Deserialize, Serialize};
use tidewatch_types::TableId;

pub use self::postgres::*;

/// The fields of the format `combined`. Those of `common` are all but the last two.
pub const WEB_LOG_FIELDS: [&str; 10] =
    ["ip", "username", "at", "method", "uri", "protocol", "status", "bytes", "referrer", "agent"];

/// It keeps its id when it is replaced, for its position is stored under that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// A stream or a table, or the schema of a source that makes its own tables.
    pub target: TableId,
    pub connector: Connector,
    /// A source of a schema has none.
    pub reading: Option<Reading>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Connector {
    /// `path` is a glob. With `from_end`, what the files hold when the source is created is passed over.
    File {
        path: String,
        from_end: bool,
    },
    Kafka(super::kafka::KafkaSource),
    Postgres(Publication),
    Folder(Folder),
    Http(Poll),
}

/// A folder in which each file is one batch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folder {
    pub path: String,
    /// A pattern for their names. With none, they are those that have an ending of the format.
    pub files: Option<String>,
    /// How long a file must have been left alone, in microseconds.
    pub settle: i64,
    pub max_size: usize,
}

/// A request that is made again and again, whose every response is one batch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Poll {
    pub url: super::Secret,
    pub headers: Vec<(String, super::Secret)>,
    /// With one, the request is a POST.
    pub body: Option<super::Secret>,
    /// These two are in microseconds.
    pub every: i64,
    pub timeout: i64,
    pub max_size: usize,
    pub ca_file: Option<String>,
}

/// How bytes become values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub format: Format,
    /// The name of an encoding of one byte to a character. Otherwise text is UTF-8.
    pub encoding: Option<String>,
    /// As [`TimeFormat`](tidewatch_types::TimeFormat) takes it.
    pub time_format: Option<String>,
    /// The keys or the elements that lead to the records of a JSON or XML document.
    pub records: Option<Vec<String>>,
    /// For times that name no zone.
    pub zone: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Csv(Csv),
    Json,
    Combined,
    Common,
    /// A pattern whose named groups are the fields.
    Regex(String),
    Xml,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Csv {
    /// With none, the header shows which it is.
    pub delimiter: Option<u8>,
    /// How many lines come before the header.
    pub skip: u64,
    /// The names of the fields, where there is no header.
    pub columns: Option<Vec<String>>,
    /// What stands for NULL, besides nothing at all.
    pub null: Option<String>,
    /// The mark before a number's fraction.
    pub decimal: Option<u8>,
}

impl Connector {
    /// The value of the option `type`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::File { .. } => "file",
            Self::Kafka(_) => "kafka",
            Self::Postgres(_) => "postgres",
            Self::Folder(_) => "folder",
            Self::Http(_) => "http",
        }
    }
}

/// The position among `columns` of the one that a field goes to: that of its very name, or else the first whose name
/// is the same apart from case, spaces, underscores and hyphens.
pub fn column_for<'a>(field: &str, mut columns: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|&c| !c.is_whitespace() && !matches!(c, '_' | '-' | '\u{feff}'))
            .flat_map(char::to_lowercase)
    }
    let exact = columns.clone().position(|column| column == field);
    exact.or_else(|| letters(field).next().and_then(|_| columns.position(|column| letters(column).eq(letters(field)))))
}
