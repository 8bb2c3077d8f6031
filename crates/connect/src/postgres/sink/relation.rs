//! Keeps a table equal to a relation. A row that is right already is never written, so its other columns stay.

use std::collections::BTreeMap;

use tidewatch_engine::Delta;
use tidewatch_engine::sinks::{Export, Parcel};
use tidewatch_types::{Error, Result, SqlState, row};

use super::next;
use super::target::Target;

/// Holds the contents until they are whole.
const STAGE: &str = "pg_temp.tidewatch_contents";
const STATEMENT_ROWS: usize = 2000;

struct Mirror {
    target: Target,
    key: Option<Vec<usize>>,
}

/// A row that is there, and what it becomes.
type Edit<'a> = (&'a [u8], Option<&'a [u8]>);

pub async fn mirror(target: Target, export: &mut Export) -> Result<()> {
    let mut mirror = Mirror { target, key: export.outline().key.clone() };
    let mut parcel = next(export, &mut mirror.target).await?;
    mirror.target.begin().await?;
    let (table, columns) = (&mirror.target.name, mirror.target.list(""));
    let stage = format!("CREATE TEMP TABLE {STAGE} ON COMMIT DROP AS SELECT {columns} FROM {table} WITH NO DATA");
    mirror.target.connection.execute(&stage).await?;
    while let Parcel::Contents { rows, more, .. } = &parcel {
        mirror.target.copy(Some(STAGE), rows.changes().filter_map(|change| change.new).map(row::values)).await?;
        if !more {
            break;
        }
        parcel = next(export, &mut mirror.target).await?;
    }
    let reconcile = mirror.reconcile();
    mirror.target.connection.execute(&reconcile).await?;
    loop {
        mirror.target.commit().await?;
        export.acknowledge();
        let Parcel::Changes(commits) = next(export, &mut mirror.target).await? else {
            unreachable!("changes follow the contents")
        };
        mirror.target.begin().await?;
        mirror.apply(&export.net(&commits)).await?;
    }
}

impl Mirror {
    /// The statements that make the table equal to the stage. Rows are compared as text, for that has an equality in every
    /// type, and in which NULL is like any other value.
    fn reconcile(&self) -> String {
        let (table, columns) = (&self.target.name, self.target.list(""));
        let whole = |alias: &str| format!("ROW({})::text", self.target.list(&format!("{alias}.")));
        let mut sql = format!("ANALYZE {STAGE};");
        if let Some(key) = self.key.as_ref().filter(|key| key.len() < self.target.columns.len()) {
            let of = |alias| self.join(key.iter().copied(), ", ", |name| format!("{alias}.{name}"));
            let same_key = format!("ROW({})::text = ROW({})::text", of("t"), of("s"));
            let assignments = self.join(self.others(), ", ", |name| format!("{name} = s.{name}"));
            sql += &format!(
                "DELETE FROM {table} t WHERE NOT EXISTS (SELECT FROM {STAGE} s WHERE {same_key});
                UPDATE {table} t SET {assignments} FROM {STAGE} s WHERE {same_key} AND {} <> {};",
                whole("t"),
                whole("s")
            );
        }
        // Each copy of a row has a number, and those that the other side lacks are surplus.
        let numbered = |from: &str| {
            let line = format!("{} COLLATE \"C\"", whole("r"));
            format!(
                "SELECT r.tableoid AS part, r.ctid AS place, {line} AS line, row_number() OVER (PARTITION BY {line}) AS n FROM {from} r"
            )
        };
        let surplus = |of: &str, over: &str| {
            format!(
                "(tableoid, ctid) IN (SELECT part, place FROM ({}) a \
                 WHERE NOT EXISTS (SELECT FROM ({}) b WHERE a.line = b.line AND a.n = b.n))",
                numbered(of),
                numbered(over)
            )
        };
        sql + &format!(
            "DELETE FROM {table} WHERE {};
            INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE SELECT {columns} FROM {STAGE} WHERE {}",
            surplus(table, STAGE),
            surplus(STAGE, table)
        )
    }

    async fn apply(&mut self, changes: &Delta) -> Result<()> {
        // The edits that one statement can make: deletes before updates, and by which columns of the key are NULL.
        let (mut groups, mut inserts) = (BTreeMap::<_, Vec<Edit<'_>>>::new(), Vec::new());
        let key = self.key.as_deref().unwrap_or_default();
        for change in changes.changes() {
            let keeps_key = |(old, new)| key.iter().all(|&at| row::cell(old, at) == row::cell(new, at));
            let is_update = self.key.is_some() && change.old.zip(change.new).is_some_and(keeps_key);
            if let Some(old) = change.old {
                let nulls: Vec<_> = key.iter().map(|&at| row::cell(old, at).is_null()).collect();
                groups.entry((is_update, nulls)).or_default().push((old, change.new.filter(|_| is_update)));
            }
            inserts.extend(change.new.filter(|_| !is_update));
        }
        for ((_, nulls), edits) in &groups {
            for edits in edits.chunks(STATEMENT_ROWS) {
                let statement =
                    self.key.as_ref().map_or_else(|| self.by_values(edits), |key| self.by_key(key, nulls, edits));
                let count = format!("WITH edited AS ({statement} RETURNING 1) SELECT count(*) FROM edited");
                if self.target.connection.value(&count).await? != Some(edits.len().to_string()) {
                    let message =
                        format!("something else has changed {}, so it is being made equal again", self.target.name);
                    return Err(Error::new(SqlState::SERIALIZATION_FAILURE, message));
                }
            }
        }
        self.target.copy(None, inserts.into_iter().map(row::values)).await
    }

    /// Only `=` and `IS NULL` can use the table's index.
    fn by_key(&self, key: &[usize], nulls: &[bool], edits: &[Edit<'_>]) -> String {
        let values = |&(old, new): &Edit<'_>| {
            let value = |(at, value)| match (&self.target.columns[at], key.contains(&at)) {
                (column, true) => self.target.constant(at, &value, &column.stored),
                (column, false) if new.is_some() => self.target.constant(at, &value, &column.plain),
                _ => "NULL".into(),
            };
            format!("({})", self.cells(new.unwrap_or(old)).map(value).collect::<Vec<_>>().join(", "))
        };
        let rows = format!(
            "(VALUES {}) v ({})",
            edits.iter().map(values).collect::<Vec<_>>().join(", "),
            self.target.list("")
        );
        let mut nulls = nulls.iter();
        let conditions = self.join(key.iter().copied(), "", |name| match nulls.next() {
            Some(true) => format!(" AND t.{name} IS NULL"),
            _ => format!(" AND t.{name} = v.{name}"),
        });
        let (table, assignments) =
            (&self.target.name, self.join(self.others(), ", ", |name| format!("{name} = v.{name}")));
        match edits[0].1 {
            Some(_) => format!("UPDATE {table} t SET {assignments} FROM {rows} WHERE true{conditions}"),
            None => format!("DELETE FROM {table} t USING {rows} WHERE true{conditions}"),
        }
    }

    /// Deletes a copy of a row for each edit. It reads the whole table.
    fn by_values(&self, edits: &[Edit<'_>]) -> String {
        let line = |(old, _): &Edit<'_>| {
            let values =
                self.cells(old).map(|(at, value)| self.target.constant(at, &value, &self.target.columns[at].stored));
            format!("(ROW({})::text)", values.collect::<Vec<_>>().join(", "))
        };
        let (table, lines) = (&self.target.name, edits.iter().map(line).collect::<Vec<_>>().join(", "));
        format!(
            "DELETE FROM {table} WHERE (tableoid, ctid) IN (SELECT part, place FROM (
               SELECT t.tableoid AS part, t.ctid AS place, v.copies, row_number() OVER (PARTITION BY v.line) AS n
               FROM {table} t JOIN (SELECT column1 AS line, count(*) AS copies FROM (VALUES {lines}) l GROUP BY 1) v
               ON ROW({})::text = v.line) found WHERE n <= copies)",
            self.target.list("t.")
        )
    }

    fn cells<'r>(&self, packed: &'r [u8]) -> impl Iterator<Item = (usize, tidewatch_types::Value<'r>)> + use<'r> {
        row::pick(packed, 0..self.target.columns.len()).map(row::Cell::value).enumerate()
    }

    /// The columns that are not in the key.
    fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.target.columns.len()).filter(|at| self.key.as_ref().is_none_or(|key| !key.contains(at)))
    }

    fn join(
        &self,
        columns: impl Iterator<Item = usize>,
        between: &str,
        mut write: impl FnMut(&str) -> String,
    ) -> String {
        columns.map(|at| write(&self.target.columns[at].name)).collect::<Vec<_>>().join(between)
    }
}
