//! A hundred thousand roles ask the same live query, and one policy gives each their own rows.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql;
use crate::timing::timed;

const ORDERS_EACH: usize = 10;
/// How many users' statements are sent at once.
const AT_ONCE: usize = 100;
const WRITES: usize = 20_000;
const SCHEMA: &str = "
    CREATE TABLE orders (id int PRIMARY KEY, trader text, qty int);
    CREATE ROLE traders;
    GRANT SELECT ON orders TO traders;
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON orders USING (trader = current_user)";

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let (server, count) = (Tidewatch::start(settings).await?, settings.count(100_000).max(2 * AT_ONCE));
    let fill = format!(
        "INSERT INTO orders SELECT n, 'u' || n % {count}, 0 FROM generate_series(0, {count} * {ORDERS_EACH} - 1) n"
    );
    server.client.batch_execute(&format!("{SCHEMA}; {fill}")).await?;
    let ((), time) = timed(for_each(&server, 0..count, |user| format!("CREATE ROLE u{user} IN ROLE traders;"))).await?;
    report.add(Measure::time(format!("creating {count} roles"), time, None));

    let declare = |user| {
        format!("SET ROLE u{user}; DECLARE c{user} CURSOR FOR SUBSCRIBE SELECT id, qty FROM orders; RESET ROLE;")
    };
    for_each(&server, 0..AT_ONCE, declare).await?;
    let with_few = write(&server, settings.count(WRITES)).await?;
    let (cpu, bytes) = (server.process.cpu()?, server.process.resident_bytes()?);
    for_each(&server, AT_ONCE..count, declare).await?;
    let added = count - AT_ONCE;
    report.add(Measure::time("server CPU to start a user's query", (server.process.cpu()? - cpu) / added as u32, None));
    report.add(Measure::bytes("resident memory for one", (server.process.resident_bytes()? - bytes) / added as f64));
    let with_all = write(&server, settings.count(WRITES)).await?;
    report.add(Measure::growth("write, server CPU: growth from 100 users", with_few, with_all).at_most(1.5, 1.1));

    let templates = sql::rows(&server.client, "SELECT bindings FROM tidewatch.templates").await?;
    ensure!(templates == [[Some(count.to_string())]], "the templates have {templates:?} bindings");
    let last = sql::rows(&server.client, &format!("FETCH {} FROM c{}", ORDERS_EACH + 1, count - 1)).await?;
    let ids = last.iter().filter_map(|row| row[3].as_ref()?.parse::<usize>().ok());
    ensure!(ids.filter(|id| id % count == count - 1).count() == ORDERS_EACH, "the last user sees {last:?}");
    Ok(())
}

async fn for_each(server: &Tidewatch, users: Range<usize>, statements: impl Fn(usize) -> String) -> Result<()> {
    for some in Vec::from_iter(users).chunks(AT_ONCE) {
        server.client.batch_execute(&String::from_iter(some.iter().map(|&user| statements(user)))).await?;
    }
    Ok(())
}

/// The server's CPU for a write to an order of one of the first users.
async fn write(server: &Tidewatch, writes: usize) -> Result<Duration> {
    let (update, before) =
        (server.client.prepare("UPDATE orders SET qty = qty + 1 WHERE id = $1").await?, server.process.cpu()?);
    for write in 0..writes {
        server.client.execute(&update, &[&((write % AT_ONCE) as i32)]).await?;
    }
    server.flush().await?;
    Ok((server.process.cpu()? - before) / writes as u32)
}
