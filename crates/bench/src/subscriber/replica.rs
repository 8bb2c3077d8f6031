//! A live query's result as a strict client holds it.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::sql::{self, Row};

#[derive(Deserialize)]
pub struct Change<'a> {
    pub id: &'a str,
    op: &'a str,
    row: &'a RawValue,
    old: Option<&'a RawValue>,
}

pub struct Replica {
    pub sql: String,
    rows: Vec<Row>,
}

impl Replica {
    pub fn new(sql: String) -> Self {
        Self { sql, rows: Vec::new() }
    }

    pub fn fill(&mut self, rows: &[&RawValue]) -> Result<()> {
        rows.iter().try_for_each(|row| self.add(row))
    }

    pub fn apply(&mut self, change: &Change) -> Result<()> {
        match (change.op, change.old) {
            ("insert", None) => self.add(change.row),
            ("delete", None) => self.remove(change.row),
            ("update", Some(old)) => self.remove(old).and_then(|()| self.add(change.row)),
            (op, _) => bail!("{}: a malformed change, with op {op:?}", self.sql),
        }
    }

    /// Fails unless it holds exactly these rows, in any order.
    pub fn compare(&self, mut missing: Vec<Row>) -> Result<()> {
        let extra: Vec<_> = self.rows.iter().filter(|row| take(&mut missing, row).is_none()).take(3).collect();
        ensure!(extra.is_empty(), "{}: the live result should not have {extra:?}", self.sql);
        ensure!(missing.is_empty(), "{}: the live result lacks {:?}", self.sql, &missing[..missing.len().min(3)]);
        Ok(())
    }

    pub fn add_row(&mut self, row: Row) {
        self.rows.push(row);
    }

    pub fn remove_row(&mut self, row: &[Option<String>]) -> Result<()> {
        take(&mut self.rows, row)
            .with_context(|| format!("{}: a change to {row:?}, which is not in the result", self.sql))
    }

    fn add(&mut self, row: &RawValue) -> Result<()> {
        parse(row).map(|row| self.add_row(row))
    }

    fn remove(&mut self, row: &RawValue) -> Result<()> {
        self.remove_row(&parse(row)?)
    }
}

fn take(rows: &mut Vec<Row>, row: &[Option<String>]) -> Option<()> {
    rows.swap_remove(rows.iter().position(|held| held == row)?);
    Some(())
}

fn parse(row: &RawValue) -> Result<Row> {
    Ok(serde_json::from_str::<Vec<Value>>(row.get())?.into_iter().map(sql::text_of).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_right_changes_and_rows_pass() {
        let mut replica = Replica::new("q".into());
        let mut apply = |json| replica.apply(&serde_json::from_str(json).unwrap()).is_ok();
        assert!(apply(r#"{"id":"a","op":"insert","row":[1,"2.50"]}"#));
        assert!(apply(r#"{"id":"a","op":"update","row":[1,null],"old":[1,"2.50"]}"#));
        assert!(!apply(r#"{"id":"a","op":"delete","row":[1,"2.50"]}"#));

        let holds = |copies| replica.compare(vec![vec![Some("1".into()), None]; copies]).is_ok();
        assert_eq!([0, 1, 2].map(holds), [false, true, false]);
    }
}
