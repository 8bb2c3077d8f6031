//! Sources at work on real files, in a database of their own.

mod folder;
mod formats;
mod rotation;
mod statements;

use std::fs::{self, File};
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempDir;
use tidewatch_engine::{Database, Event, Options, Zone, format};

use crate::Running;

const PATIENCE: Duration = Duration::from_secs(60);

struct Rig {
    database: Database,
    sources: Option<Running>,
    folder: TempDir,
}

impl Rig {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let database = Self::open(&folder).await;
        Self { sources: Some(crate::start(&database).unwrap()), database, folder }
    }

    async fn open(folder: &TempDir) -> Database {
        let options = Options { data: Some(folder.path().join("data")), clock: Some(0), ..Options::default() };
        Database::open(options).await.unwrap()
    }

    /// Closes the database, lets `meanwhile` act, and opens it again.
    async fn restart(&mut self, meanwhile: impl FnOnce(&Self)) {
        self.sources.take().unwrap().stop().await;
        self.database.close().await;
        meanwhile(self);
        self.database = Self::open(&self.folder).await;
        self.sources = Some(crate::start(&self.database).unwrap());
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        File::options().create(true).append(true).open(self.path(name)).unwrap().write_all(bytes.as_ref()).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// Defines the source `src` of the relation `t`.
    async fn source(&self, pattern: &str, options: &str) {
        let path = self.path(pattern);
        self.ask(&format!(
            "CREATE OR REPLACE SOURCE src INTO t WITH (type = 'file', path = '{}', {options})",
            path.display()
        ))
        .await;
    }

    /// The rows as `a|b, c|d`, without the folder's name.
    async fn ask(&self, sql: &str) -> String {
        let outcome = self.database.execute(sql, &[]).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        let rows = outcome.rows.iter().map(|row| {
            let values = outcome.columns.iter().zip(row.values()).map(|(column, value)| match value.is_null() {
                true => "NULL".into(),
                false => format::to_text(column.ty, &value, &Zone::utc()),
            });
            values.collect::<Vec<_>>().join("|")
        });
        rows.collect::<Vec<_>>().join(", ").replace(&format!("{}/", self.folder.path().display()), "")
    }

    /// Waits until a query has a row.
    async fn until_any(&self, sql: &str) {
        let mut feed = self.database.subscribe(sql, &[]).await.unwrap();
        while self.ask(sql).await.is_empty() {
            let Ok(event) = tokio::time::timeout(PATIENCE, feed.next()).await else {
                panic!("{sql} never had a row: {}", self.ask("SELECT * FROM tidewatch.sources").await);
            };
            assert!(matches!(event, Event::Snapshot { .. } | Event::Commit { .. }));
        }
    }

    /// Waits until the source's row in `tidewatch.sources` meets a condition.
    async fn until(&self, condition: &str) {
        self.until_any(&format!("SELECT 1 FROM tidewatch.sources WHERE {condition}")).await;
    }
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A line for each number.
fn lines(numbers: RangeInclusive<u32>) -> String {
    numbers.map(|number| format!("{number}\n")).collect()
}
