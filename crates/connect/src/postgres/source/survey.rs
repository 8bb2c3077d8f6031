//! What a publication holds, by upstream's catalog. Logical replication tells nothing of most changes to that.

use serde::{Deserialize, Serialize};
use tidewatch_engine::sources::{Origin, Publication, Shape};
use tidewatch_types::format::{parse_text, quote_identifier, quote_literal};
use tidewatch_types::{Error, Field, Modifier, Result, SqlState, Type, Zone, row};

use crate::postgres::connection::{Connection, Purpose};
use crate::postgres::wire::malformed;

const OLDEST_VERSION: u32 = 150_000;
const MOST_DIGITS: i32 = 38;

#[derive(Deserialize)]
pub struct Survey {
    /// Its oid.
    pub publication: u32,
    has_all_changes: bool,
    /// Where upstream's log ends.
    pub end: u64,
    pub tables: Vec<Published>,
}

/// It is stored as it was when the table was last copied.
#[derive(Clone, Serialize, Deserialize)]
pub struct Published {
    pub oid: u32,
    pub origin: Origin,
    is_partitioned: bool,
    filter: Option<String>,
    pub columns: Vec<Attribute>,
    key: Vec<String>,
    /// Whether a column of its replica identity is not published.
    hides_identity: bool,
    /// It changes when rows may have come or gone unannounced: with a partition, or while the table was not published.
    lineage: String,
    /// If both have changed, `ALTER COLUMN … USING` may have rewritten the rows.
    file: u32,
    versions: String,
    /// It and its partitions.
    pub members: Vec<u32>,
    /// Estimates.
    pub rows: u64,
    pub bytes: u64,
    /// Whether a change has come that could not be followed.
    #[serde(default)]
    pub is_astray: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Attribute {
    pub name: String,
    number: i16,
    pub ty: u32,
    pub modifier: i32,
    /// What it or its elements are, beneath any domains.
    base: u32,
    base_modifier: i32,
    is_array: bool,
    /// An enum's, for one may be renamed.
    labels: Option<String>,
}

/// Opens a connection on which names mean only what they do in `pg_catalog`, to a server that can publish.
pub async fn connect(publication: &Publication, purpose: Purpose) -> Result<Connection> {
    let opened = Connection::open(&publication.server, purpose).await;
    let mut connection = opened.map_err(|error| match error.code {
        SqlState::INSUFFICIENT_PRIVILEGE if error.message.contains("replication") || error.message.contains("WAL") => {
            error.with_hint(format!("Run ALTER ROLE {} REPLICATION there.", quote_identifier(&publication.server.user)))
        }
        _ => error,
    })?;
    let version = connection.value("SET search_path = pg_catalog; SET jit = off; SHOW server_version_num").await?;
    if version.and_then(|version| version.parse::<u32>().ok()).ok_or_else(malformed)? < OLDEST_VERSION {
        return Err(Error::unsupported("a source in PostgreSQL 14 or earlier"));
    }
    match connection.value("SHOW wal_level").await?.ok_or_else(malformed)?.as_str() {
        "logical" => Ok(connection),
        level => Err(unready(format!("PostgreSQL has wal_level = {level}, and must have logical"))
            .with_hint("Run ALTER SYSTEM SET wal_level = logical there, and restart it.")),
    }
}

impl Survey {
    pub async fn take(connection: &mut Connection, publication: &Publication) -> Result<Self> {
        let name = quote_identifier(&publication.name);
        let sql = include_str!("survey.sql").replace("$1", &quote_literal(&publication.name));
        let Some(json) = connection.value(&sql).await? else {
            let message = format!("database \"{}\" has no publication {name}", publication.server.database);
            let hint = format!("Run CREATE PUBLICATION {name} FOR TABLE … there.");
            return Err(Error::new(SqlState::UNDEFINED_OBJECT, message).with_hint(hint));
        };
        let survey: Self = serde_json::from_str(&json).map_err(|_| malformed())?;
        if !survey.has_all_changes {
            let hint =
                format!("Run ALTER PUBLICATION {name} SET (publish = 'insert, update, delete, truncate') there.");
            return Err(unready(format!("publication {name} leaves out some kinds of change")).with_hint(hint));
        }
        if let Some(table) = survey.tables.iter().find(|table| table.hides_identity) {
            return Err(unready(format!("a column of the replica identity of {} is not published", table.origin))
                .with_hint("Publish the column, or give the table another replica identity."));
        }
        Ok(survey)
    }
}

impl Published {
    /// Whether the rows of the last copy, with the changes since, are still those of the table as it is `now`.
    pub fn holds_for(&self, now: &Self) -> bool {
        !self.is_astray
            && (self.oid, &self.origin, &self.columns, &self.key) == (now.oid, &now.origin, &now.columns, &now.key)
            && (&self.filter, &self.lineage) == (&now.filter, &now.lineage)
            && (self.file == now.file || self.versions == now.versions)
    }

    /// The query for its rows.
    pub fn select(&self) -> String {
        let columns: Vec<_> = self.columns.iter().map(|column| quote_identifier(&column.name)).collect();
        let (only, filter) = (if self.is_partitioned { "" } else { "ONLY " }, self.filter.as_deref().unwrap_or("true"));
        format!("SELECT {} FROM {only}{} WHERE {filter}", columns.join(", "), self.origin)
    }

    /// `before` is the same table, as it is here. Names count first, as they do for the application's own queries.
    pub fn shape(&self, before: Option<&Self>) -> Shape {
        let has = |table: &Self, column: &Attribute| table.columns.iter().any(|it| it.name == column.name);
        let renamed = |before: &Self| {
            let gone = before.columns.iter().filter(|old| !has(self, old));
            let successor = |old: &Attribute| {
                let new = self.columns.iter().find(|new| new.number == old.number && !has(before, new))?;
                Some((old.name.clone(), new.name.clone()))
            };
            gone.filter_map(successor).collect()
        };
        Shape {
            origin: self.origin.clone(),
            columns: self.columns.iter().map(Attribute::field).collect(),
            key: self.key.clone(),
            former: before.map(|before| before.origin.clone()).filter(|former| *former != self.origin),
            renamed: before.map(renamed).unwrap_or_default(),
        }
    }

    pub fn reader(&self) -> ValueReader {
        let fields = self.columns.iter().map(Attribute::field).collect();
        ValueReader { origin: self.origin.clone(), fields, zone: Zone::utc() }
    }
}

impl Attribute {
    /// A type that we lack is held as its text.
    fn field(&self) -> Field {
        let known = Type::from_oid(self.base).filter(|ty| !ty.is_catalog_only() && ty.element() == *ty);
        let element = known.unwrap_or(Type::Text);
        let modifier = match Modifier::from_typmod(element, self.base_modifier) {
            _ if element == Type::Interval => Modifier::None,
            Modifier::Digits { .. } if !self.has_plain_digits() => Modifier::None,
            modifier => modifier,
        };
        Field { name: self.name.clone(), ty: if self.is_array { element.array() } else { element }, modifier }
    }

    fn has_plain_digits(&self) -> bool {
        let digits = self.base_modifier - 4;
        let (precision, scale) = (digits >> 16, digits & 0xffff);
        precision <= MOST_DIGITS && scale <= precision
    }
}

/// Reads the text of a table's values.
pub struct ValueReader {
    origin: Origin,
    pub fields: Vec<Field>,
    zone: Zone,
}

impl ValueReader {
    pub fn pack(&self, column: usize, text: Option<&str>, out: &mut Vec<u8>) -> Result<()> {
        let field = self.fields.get(column).ok_or_else(malformed)?;
        let value = text.map(|text| parse_text(field.ty, text, &self.zone)).transpose().map_err(|error| {
            let context = format!("column {} of {}", quote_identifier(&field.name), self.origin);
            error.with_context(context).with_hint("Change the value there, or leave the column out of the publication.")
        })?;
        row::pack(&value.unwrap_or(tidewatch_types::Value::Null), out);
        Ok(())
    }
}

fn unready(message: String) -> Error {
    Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
}
