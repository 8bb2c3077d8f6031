//! A table and the options of `COPY` on one line, such as `texts FORMAT csv, HEADER`, and then the data.

#![cfg_attr(fuzzing, no_main)]

use std::sync::LazyLock;

use tidewatch_engine::{Database, Options, Reply, Result, Row, Session, Then};
use tidewatch_fuzz::heading;
use tokio::runtime::{Builder, Runtime};

const TABLES: [(&str, &str); 3] = [
    ("single", "a text"),
    ("texts", "a text, b text, c varchar(5)"),
    ("typed", "a int, b numeric(6,2), c timestamptz, d bytea, e text[]"),
];

/// One at the start is dropped.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

static SERVER: LazyLock<(Runtime, Database)> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_time().build().unwrap();
    let database = runtime.block_on(Database::open(Options::default())).unwrap();
    for (name, columns) in TABLES {
        runtime.block_on(database.execute(&format!("CREATE TABLE {name} ({columns})"), &[])).unwrap();
    }
    (runtime, database)
});

tidewatch_fuzz::target!(check);

fn check(input: &[u8]) -> Option<()> {
    let ((runtime, database), (line, data)) = (&*SERVER, heading(input)?);
    let (table, options) = line.split_once(' ').filter(|(table, _)| TABLES.iter().any(|it| it.0 == *table))?;
    runtime.block_on(async {
        let (rows, written) = load(database, table, options, data).await.ok()?;
        // As in PostgreSQL, the text format cannot tell a value from a NULL that is spelled like it.
        let capitals = options.to_uppercase();
        if (capitals.contains("CSV") || !capitals.contains("NULL")) && !written.starts_with(BYTE_ORDER_MARK) {
            let again = load(database, table, options, &written).await;
            assert_eq!(again.map(|(rows, _)| rows), Ok(rows), "written as {}", written.escape_ascii());
        }
        Some(())
    })
}

/// The rows that the data makes, and those rows written out again. Nothing is committed.
async fn load(database: &Database, table: &str, options: &str, data: &[u8]) -> Result<(Vec<Row>, Vec<u8>)> {
    let (mut session, mut written) = (database.session(), Vec::new());
    session.execute("BEGIN", &[]).await?;
    if let Reply::CopyIn(mut copy) = run(&mut session, &format!("COPY {table} FROM STDIN ({options})")).await? {
        copy.write(data)?;
        session.finish_copy(copy).await?;
    }
    if let Reply::CopyOut(mut copy) = run(&mut session, &format!("COPY {table} TO STDOUT ({options})")).await? {
        while let Some(lines) = copy.next().await? {
            written.extend(lines.iter().flatten());
        }
    }
    Ok((session.execute(&format!("TABLE {table}"), &[]).await?.rows, written))
}

async fn run(session: &mut Session, sql: &str) -> Result<Reply> {
    let prepared = session.prepare(sql, &[])?;
    session.run(&prepared, Vec::new(), Then::Sync).await
}
