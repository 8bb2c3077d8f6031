//! Another PostgreSQL server, and the tables here that are replicas of its own.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidewatch_types::format::quote_identifier;
use tidewatch_types::{Field, TableId};

use crate::Catalog;
use crate::catalog::{Definition, Secret};

/// A database, and how to sign in to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PostgresServer {
    /// A name, an address with no brackets, or the folder of a socket.
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    pub password: Option<Secret>,
    pub ssl_mode: SslMode,
    /// A file of the PEM certificates to trust, in place of the usual ones.
    pub root_certificates: Option<String>,
    /// The PEM files of a client's certificate and its key.
    pub identity: Option<(String, String)>,
}

/// As in libpq. Each asks more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Publication {
    pub server: PostgresServer,
    pub name: String,
    /// The source's replication slot. It is partly random, so that no other source has it.
    pub slot: String,
}

impl Publication {
    /// A name for the slot of the source that has this name.
    pub fn new_slot(source: &str) -> String {
        let letters = source.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').take(32);
        let random = RandomState::new().hash_one(source);
        format!("tidewatch_{}_{random:016x}", letters.collect::<String>().to_ascii_lowercase())
    }
}

/// The name that a table has upstream.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    pub schema: String,
    pub name: String,
}

/// Marks a table that only its source may change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replica {
    pub source: TableId,
    pub origin: Origin,
}

/// What a replica must be like.
#[derive(Clone, Debug)]
pub struct Shape {
    pub origin: Origin,
    pub columns: Vec<Field>,
    /// The names of the primary key's columns, if there is one.
    pub key: Vec<String>,
    /// What the table was called, if it has been renamed. No other shape has that origin.
    pub former: Option<Origin>,
    /// The old and the new name of each column that has been renamed.
    pub renamed: Vec<(String, String)>,
}

impl PostgresServer {
    pub fn is_same_database(&self, other: &Self) -> bool {
        (&self.host, self.port, &self.database) == (&other.host, other.port, &other.database)
    }
}

/// As SQL writes it.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", quote_identifier(&self.schema), quote_identifier(&self.name))
    }
}

impl Definition {
    pub fn as_replica(&self) -> Option<&Replica> {
        self.as_table()?.replica.as_ref()
    }
}

impl Catalog {
    /// A source's tables.
    pub fn replicas(&self, source: TableId) -> impl Iterator<Item = (&Origin, &Arc<Definition>)> {
        self.dependents(source).filter_map(|table| Some((&table.as_replica()?.origin, table)))
    }
}
