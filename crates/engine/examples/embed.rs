//! Keeps each trader's exposure current inside one program, with no server.
//!
//! Run it with `cargo run -p tidewatch-engine --example embed`.

use tidewatch_engine::{Change, Database, Event, Field, Options, Result, Zone, format, row};

#[tokio::main]
async fn main() -> Result<()> {
    let database = Database::open(Options::default()).await?;
    database
        .execute("CREATE TABLE orders (id int PRIMARY KEY, trader text, qty int, price numeric(8, 2))", &[])
        .await?;
    database.execute("INSERT INTO orders VALUES (1, 'ann', 100, 9.50), (2, 'bob', 40, 20.00)", &[]).await?;

    let query = "SELECT trader, sum(qty * price) FROM orders WHERE qty >= $1 GROUP BY trader ORDER BY trader";
    let mut feed = database.subscribe(query, &[Some("10")]).await?;
    let mut writes = [
        "UPDATE orders SET qty = 60 WHERE id = 1",
        "INSERT INTO orders VALUES (3, 'cyd', 10, 1.25)",
        "DELETE FROM orders WHERE trader = 'bob'",
    ]
    .into_iter();
    loop {
        let deltas = match feed.next().await {
            Event::Snapshot { subscription, rows, .. } => vec![(subscription, rows)],
            Event::Commit { changes, .. } => changes,
            Event::Ready { .. } => Vec::new(),
            Event::Ended { error, .. } => return Err(error),
        };
        for (subscription, delta) in deltas {
            for Change { old, new, .. } in delta.changes() {
                let columns = feed.columns(subscription);
                println!("  {} -> {}", show(columns, old), show(columns, new));
            }
        }
        let Some(write) = writes.next() else { break };
        println!("{write}");
        database.execute(write, &[]).await?;
    }
    database.close().await;
    Ok(())
}

fn show(columns: &[Field], packed: Option<&[u8]>) -> String {
    let Some(packed) = packed else { return "nothing".into() };
    let values = columns.iter().zip(row::values(packed)).map(|(column, value)| {
        let mut text = Vec::new();
        format::write_text(column.ty, &value, &Zone::utc(), &mut text);
        String::from_utf8_lossy(&text).into_owned()
    });
    format!("({})", values.collect::<Vec<_>>().join(", "))
}
