//! The table that a sink writes to.

use std::collections::HashMap;

use tidewatch_engine::sinks::{Outline, PostgresSink};
use tidewatch_types::format::{quote_identifier, quote_literal, to_text, write_text};
use tidewatch_types::{Error, Field, Result, SqlState, Type, Value, Zone};

use crate::postgres::connection::{Connection, Purpose};
use crate::postgres::wire::{Fields, malformed};

/// A commit must be on disk there before it counts as sent. A session that we have lost must not keep its locks. And
/// notices, such as a trigger's, are not read while rows are being sent.
const SETTINGS: &str =
    "SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off';
    SET LOCAL idle_in_transaction_session_timeout = '1 min'; SET LOCAL client_min_messages = error";
/// The first half of the key of a sink's advisory lock. The second is the table's oid.
const LOCK_CLASS: i32 = i32::from_be_bytes(*b"tide");

pub struct Target {
    pub connection: Connection,
    /// Quoted, as are the names of the table and the columns.
    pub schema: String,
    /// With its schema.
    pub name: String,
    /// Those of the sink's relation.
    pub columns: Vec<Column>,
    zone: Zone,
}

pub struct Column {
    pub name: String,
    ours: Type,
    /// Its type there. A cast to that rounds as storing a value does, but cuts text that storing would refuse.
    pub stored: String,
    /// The same with no limits.
    pub plain: String,
}

impl Target {
    /// The table is made if there is none.
    pub async fn open(sink: &PostgresSink, outline: &Outline) -> Result<Self> {
        let mut connection = Connection::open(&sink.server, Purpose::Sql).await?;
        let (written, literal) = (sink.table_name(), quote_literal(&sink.table_name()));
        if connection.value(&format!("SELECT to_regclass({literal})")).await?.is_none() {
            let created = connection.execute(&create(&written, outline)).await;
            created.map_err(|error| error.with_context(format!("creating table {written}")))?;
        }
        let sql = format!("SELECT relnamespace::regnamespace FROM pg_class WHERE oid = {literal}::regclass");
        let schema = connection.value(&sql).await?.ok_or_else(malformed)?;
        let name = format!("{schema}.{}", quote_identifier(&sink.table));

        let mut types = types(&mut connection, &literal).await?;
        let column = |field: &Field| {
            let column = quote_identifier(&field.name).into_owned();
            let Some([stored, plain]) = types.remove(&field.name) else {
                let hint = format!("Run ALTER TABLE {name} ADD {} there.", declared(field));
                return Err(Error::new(SqlState::UNDEFINED_COLUMN, format!("table {name} has no column {column}"))
                    .with_hint(hint));
            };
            Ok(Column { name: column, ours: field.ty, stored, plain })
        };
        let columns = outline.columns.iter().map(column).collect::<Result<_>>()?;
        Ok(Self { connection, schema, name, columns, zone: Zone::utc() })
    }

    pub async fn begin(&mut self) -> Result<()> {
        let lock =
            format!("SELECT pg_advisory_xact_lock({LOCK_CLASS}, {}::regclass::oid::int)", quote_literal(&self.name));
        self.connection.execute(&format!("BEGIN ISOLATION LEVEL READ COMMITTED; {SETTINGS}; {lock}")).await
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.connection.execute("COMMIT").await
    }

    /// The names of the columns, each after a prefix.
    pub fn list(&self, prefix: &str) -> String {
        self.columns.iter().map(|column| format!("{prefix}{}", column.name)).collect::<Vec<_>>().join(", ")
    }

    /// Adds rows to the table, or to another that has its columns.
    pub async fn copy<'v>(
        &mut self,
        other: Option<&str>,
        rows: impl Iterator<Item = impl Iterator<Item = Value<'v>>>,
    ) -> Result<()> {
        let (mut lines, mut text) = (Vec::new(), Vec::new());
        for row in rows {
            for (at, (column, value)) in self.columns.iter().zip(row).enumerate() {
                lines.extend((at > 0).then_some(b'\t'));
                text.clear();
                write_text(column.ours, &value, &self.zone, &mut text);
                if value.is_null() { lines.extend(b"\\N") } else { escape(&text, &mut lines) }
            }
            lines.push(b'\n');
        }
        if lines.is_empty() {
            return Ok(());
        }
        let sql = format!("COPY {} ({}) FROM STDIN", other.unwrap_or(&self.name), self.list(""));
        self.connection.copy_in(&sql, lines.into()).await
    }

    /// A column's value, as a constant of a type.
    pub fn constant(&self, column: usize, value: &Value<'_>, ty: &str) -> String {
        match value {
            Value::Null => format!("NULL::{ty}"),
            _ => format!("{}::{ty}", quote_literal(&to_text(self.columns[column].ours, value, &self.zone))),
        }
    }
}

/// A key may be NULL, so it is no primary key. With none, a table that is published needs the full identity.
fn create(name: &str, outline: &Outline) -> String {
    let key = outline.key.iter().flatten().filter(|_| !outline.is_stream);
    let key: Vec<_> = key.map(|&at| quote_identifier(&outline.columns[at].name)).collect();
    let unique = (!key.is_empty()).then(|| format!("UNIQUE ({})", key.join(", ")));
    let elements: Vec<_> = outline.columns.iter().map(declared).chain(unique).collect();
    format!("CREATE TABLE {name} ({}); ALTER TABLE {name} REPLICA IDENTITY FULL", elements.join(", "))
}

fn declared(field: &Field) -> String {
    // With no length, `character` would have one of 1.
    let ty = match field.modifier.describe(field.ty) {
        ty if ty == "character" || ty == "character[]" => ty.replace("character", "bpchar"),
        ty => ty,
    };
    format!("{} {ty}", quote_identifier(&field.name))
}

async fn types(connection: &mut Connection, table: &str) -> Result<HashMap<String, [String; 2]>> {
    let sql = format!(
        "SELECT attname, format_type(atttypid, atttypmod), format_type(coalesce(nullif(typbasetype, 0), atttypid), -1) \
         FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = {table}::regclass AND attnum > 0"
    );
    connection.ask(&sql).await?;
    let mut types = HashMap::new();
    while let Some(row) = connection.next_row().await? {
        let mut fields = Fields(&row.data);
        let mut text = || fields.value()?.map(String::from).ok_or_else(malformed);
        types.insert(text()?, [text()?, text()?]);
    }
    Ok(types)
}

fn escape(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        match byte {
            b'\\' => out.extend(b"\\\\"),
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            _ => out.push(byte),
        }
    }
}
