//! How long a small subscription's changes wait while another client starts a large one, and while that is dropped.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::sleep;

use crate::digest::Digest;
use crate::follower::{Follower, Interface};
use crate::market::Data;
use crate::probe::Probe;
use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql;
use crate::subscriber::Subscriber;
use crate::timing::{Samples, timed};

/// How long the probe goes on after a drop, whose memory may be freed in the background.
const AFTERMATH: Duration = Duration::from_secs(1);

/// None reads `px`, which the probe changes, so each has one right answer.
const QUERIES: [(&str, &str); 5] = [
    ("the whole table", "SELECT id, trader, symbol, qty, status FROM orders"),
    ("grouped", "SELECT trader, count(*) AS orders, sum(qty) AS qty FROM orders GROUP BY trader"),
    ("top 100", "SELECT id, qty FROM orders ORDER BY qty DESC, id LIMIT 100"),
    (
        "join and sum",
        "SELECT o.status, sum(o.qty * q.bid) AS worth FROM orders o JOIN quotes q USING (symbol) GROUP BY o.status",
    ),
    ("a new index", "SELECT id, qty FROM orders WHERE trader = 'trader000042'"),
];

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let (server, data) = (Tidewatch::start(settings).await?, Data::new(settings.scale));
    eprintln!("  loading {} orders", data.orders.len());
    data.load(&server.client).await?;
    let mut probe = Probe {
        writer: &sql::connect(&server.url).await?,
        update: "UPDATE orders SET px = px + 0.01 WHERE id = 0",
        subscriber: Subscriber::of(&server, "SELECT id, px FROM orders WHERE id = 0").await?,
        rest: Duration::from_millis(1),
    };
    server.process.settle().await?;
    let ((), alone) = probe.during(pause()).await?;
    report.add(Measure::time("with no newcomer: the longest delay", alone.percentile(100), None));

    for (name, query) in QUERIES {
        visit(&server, &mut probe, name, query, report).await.context(name)?;
    }
    probe.subscriber.check_sample(&server.client).await
}

async fn visit(server: &Tidewatch, probe: &mut Probe<'_>, name: &str, query: &str, report: &mut Report) -> Result<()> {
    // A query that nobody follows is kept for minutes, unless it reads a view that is dropped.
    server.client.batch_execute(&format!("CREATE VIEW newcomer AS {query}")).await?;
    server.process.settle().await?;
    let start = timed(Follower::start(server, Interface::WebSocket, "newcomer"));
    let (((follower, snapshot), time), starting) = probe.during(start).await?;

    let leave = async {
        drop(follower);
        server.client.batch_execute("DROP VIEW newcomer").await?;
        server.flush().await?;
        pause().await
    };
    let ((), dropping) = probe.during(leave).await?;
    snapshot.digest(&[])?.must_be(Digest::of_query(&server.client, query).await?)?;

    let longest = |when: &str, delays: Samples| {
        Measure::time(format!("{name}: the longest delay {when}"), delays.percentile(100), None).at_most(50e-3, 10e-3)
    };
    report.add(Measure::time(format!("{name}: its snapshot has come"), time, None));
    report.add(longest("until then", starting));
    report.add(longest("as it is dropped", dropping));
    Ok(())
}

async fn pause() -> Result<()> {
    sleep(AFTERMATH).await;
    Ok(())
}
