//! A session that gives its answers as text.

use tidewatch_engine::{Database, Error, Options, Outcome, Reply, Result, Session, Zone, format};

pub struct Client(pub Session);

/// A database in memory on which `setup` has been run, and a client of it.
pub async fn start(setup: &str) -> (Database, Client) {
    let database = Database::open(Options::default()).await.unwrap();
    database.execute(setup, &[]).await.unwrap();
    let client = Client(database.session());
    (database, client)
}

impl Client {
    /// The last statement's rows as `a|b, c|d`, or its tag if it returns none.
    pub async fn ask(&mut self, sql: &str) -> String {
        let outcome = self.0.execute(sql, &[]).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        show(&outcome, self.0.zone())
    }

    pub async fn error(&mut self, sql: &str) -> Error {
        self.0.execute(sql, &[]).await.expect_err(sql)
    }

    pub async fn code(&mut self, sql: &str) -> &'static str {
        self.error(sql).await.code.as_str()
    }

    pub async fn reply(&mut self, sql: &str) -> Result<Reply> {
        let mut script = self.0.script(sql);
        self.0.next_reply(&mut script).await.unwrap()
    }
}

pub fn show(outcome: &Outcome, zone: &Zone) -> String {
    if outcome.columns.is_empty() {
        return outcome.tag.to_string();
    }
    let rows = outcome.rows.iter().map(|row| {
        let values = outcome.columns.iter().zip(row.values()).map(|(column, value)| {
            let mut text = if value.is_null() { b"NULL".to_vec() } else { Vec::new() };
            format::write_text(column.ty, &value, zone, &mut text);
            String::from_utf8(text).unwrap()
        });
        values.collect::<Vec<_>>().join("|")
    });
    rows.collect::<Vec<_>>().join(", ")
}
