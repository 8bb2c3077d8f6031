//! Tables that are streams on the server. In PostgreSQL they are tables with no key, whose expired rows are deleted.
//!
//! Each has one more column, `at`, which is its ROWTIME. Some rows are late, and some have expired when they come.

use fastrand::Rng;

use super::schema::{TABLES, Table};
use super::writes::values;

/// Short, so that a stream holds about as few rows as a table with a key.
const LATENESS_DAYS: i32 = 2;
const RETENTION_DAYS: i32 = 3;

#[derive(Default)]
pub struct Streams {
    tables: Vec<&'static Table>,
    /// Counts days from the start of the year 2000.
    today: i32,
}

impl Streams {
    /// Most of the tables. Not `traders`, for a long join of it is small only while its ids are unique.
    pub fn choose(random: &mut Rng) -> Self {
        Self { tables: TABLES.iter().filter(|table| table.name != "traders" && random.u8(..4) > 0).collect(), today: 0 }
    }

    pub fn has(&self, table: &Table) -> bool {
        self.tables.iter().any(|stream| stream.name == table.name)
    }

    /// The statements that make them in PostgreSQL, and those for the server.
    pub fn create(&self) -> (Vec<String>, Vec<String>) {
        let options = format!("rowtime = 'at', lateness = '{LATENESS_DAYS} days', retention = '{RETENTION_DAYS} days'");
        let create = |table: &&Table| {
            let named = format!("{} ({}, at timestamp)", table.name, table.column_list());
            (format!("CREATE TABLE {named}"), format!("CREATE STREAM {named} WITH ({options})"))
        };
        self.tables.iter().map(create).unzip()
    }

    pub fn insert(&mut self, random: &mut Rng, table: &Table) -> String {
        self.today += i32::from(random.u8(..3) == 0);
        let rows = (0..random.usize(1..=2)).map(|_| {
            let age = if random.u8(..4) == 0 { random.i32(0..2 * RETENTION_DAYS) } else { 0 };
            format!("({}, date '2000-01-01' + {})", values(random, table), self.today - age)
        });
        format!("INSERT INTO {} VALUES {}", table.name, rows.collect::<Vec<_>>().join(", "))
    }

    /// Statements that do in PostgreSQL what retention does at the end of a commit.
    pub fn expire(&self) -> impl Iterator<Item = String> {
        self.tables.iter().map(|Table { name, .. }| {
            let days = LATENESS_DAYS + RETENTION_DAYS;
            format!("DELETE FROM {name} WHERE at < (SELECT max(at) FROM {name}) - interval '{days} days'")
        })
    }
}
