//! Compares results that are too large to keep as rows.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Result, ensure};
use serde_json::Value;
use tokio_postgres::Client;

use crate::sql;

/// Stands for rows in PostgreSQL's text form, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest {
    pub rows: usize,
    hash: u64,
}

impl Digest {
    pub async fn of_query(client: &Client, query: &str) -> Result<Self> {
        Self::of_copy(&sql::copy_out(client, query).await?)
    }

    pub fn of_copy(text: &[u8]) -> Result<Self> {
        let mut digest = Self::default();
        str::from_utf8(text)?.lines().for_each(|line| digest.add_copied(line.split('\t')));
        Ok(digest)
    }

    pub fn add(&mut self, cells: impl IntoIterator<Item = Option<impl AsRef<str>>>) {
        let mut hasher = DefaultHasher::new();
        cells.into_iter().for_each(|cell| cell.as_ref().map(AsRef::as_ref).hash(&mut hasher));
        *self = Self { rows: self.rows + 1, hash: self.hash.wrapping_add(hasher.finish()) };
    }

    /// Takes the fields of `COPY`'s text format. The workloads' values need no escapes.
    pub fn add_copied<'a>(&mut self, fields: impl Iterator<Item = &'a str>) {
        self.add(fields.map(|field| (field != "\\N").then_some(field)));
    }

    pub fn add_json(&mut self, values: impl IntoIterator<Item = Value>) {
        self.add(values.into_iter().map(sql::text_of));
    }

    pub fn must_be(self, due: Self) -> Result<()> {
        ensure!(self.rows == due.rows, "there are {} rows where {} are due", self.rows, due.rows);
        ensure!(self == due, "the {} rows are not those that are due", self.rows);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_same_rows_agree() {
        let mut digest = Digest::default();
        digest.add_json([json!(2), json!(null)]);
        digest.add_json([json!(1), json!("a")]);
        let agrees = |text: &str| digest.must_be(Digest::of_copy(text.as_bytes()).unwrap()).is_ok();
        let texts = ["1\ta\n2\t\\N\n", "1\ta\n2\t\n", "2\ta\n1\t\\N\n", "1\ta\n"];
        assert_eq!(texts.map(agrees), [true, false, false, false]);
    }
}
