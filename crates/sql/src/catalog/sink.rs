//! Sinks: which relation each sends, and where to. A password is kept as a [`Secret`](super::Secret).

use serde::{Deserialize, Serialize};
use tidewatch_types::format::quote_identifier;
use tidewatch_types::{Field, TableId};

use super::kafka::KafkaSink;
use super::source::PostgresServer;

/// It keeps its id when it is replaced, for its position is stored under that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sink {
    /// A table, a window, a view or a stream.
    pub relation: TableId,
    /// The columns that the parameter `key` names.
    pub key: Option<Vec<String>>,
    pub peer: Peer,
}

/// The far side of a sink.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Peer {
    Kafka(KafkaSink),
    Postgres(PostgresSink),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PostgresSink {
    pub server: PostgresServer,
    /// With none, the search path there decides.
    pub schema: Option<String>,
    pub table: String,
}

impl Peer {
    /// The value of the option `type`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Kafka(_) => "kafka",
            Self::Postgres(_) => "postgres",
        }
    }
}

impl PostgresSink {
    /// As SQL writes it.
    pub fn table_name(&self) -> String {
        self.schema.iter().chain([&self.table]).map(|part| quote_identifier(part)).collect::<Vec<_>>().join(".")
    }
}

/// What a sink's rows are like.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    pub columns: Vec<Field>,
    pub is_stream: bool,
    /// The positions of the columns that `key` names, or else of those that are the relation's identity, if it shows
    /// them all. They may be NULL, and a relation of one row has none at all. Only a stream's rows may share a key.
    pub key: Option<Vec<usize>>,
    /// Whether the key is the relation's own identity, so that nothing need check it.
    pub is_identity: bool,
    /// The `SUBSCRIBE` statement that follows the relation.
    pub subscription: String,
}
