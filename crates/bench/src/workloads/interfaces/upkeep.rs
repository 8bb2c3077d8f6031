//! Starting a server that was killed, and building an index.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio_postgres::Client;

use super::Side;
use crate::market::{Data, Trader};
use crate::report::{Measure, Report};
use crate::servers::Servers;
use crate::settings::Settings;
use crate::sql;
use crate::timing::time_of;

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let (mut servers, data) = (Servers::start(settings).await?, Data::new(settings.scale));
    let rows = data.orders.len();
    eprintln!("  starting, and indexing {rows} rows");
    let (ours, peer) = restart(&mut servers, "SELECT 1", 1).await?;
    report.add(Measure::time("start-up, empty", ours, peer));

    let load = async |side: Side<'_>| data.load(side.client()).await.and(side.settle().await);
    load(Side::Ours(&servers.ours)).await?;
    servers.with_peer(async |peer| load(Side::Peer(peer)).await).await?;
    let last = format!("SELECT qty FROM orders WHERE id = {}", rows - 1);
    let (ours, peer) = restart(&mut servers, &last, data.orders[rows - 1].qty).await?;
    report.add(Measure::time(format!("start-up with {rows} rows"), ours, peer));

    let (trader, due) = (Trader(42), data.order_ids(|order| order.trader.0 == 42).len());
    let index = async |side: Side<'_>| {
        side.settle().await?;
        let time = time_of(async { Ok(side.client().batch_execute("CREATE INDEX ON orders (trader)").await?) }).await?;
        expect(side.client(), "SELECT count(*) FROM orders", rows).await?;
        expect(side.client(), &format!("SELECT count(*) FROM orders WHERE trader = '{trader}'"), due).await?;
        Ok(time)
    };
    let ours = index(Side::Ours(&servers.ours)).await?;
    let peer = servers.with_peer(async |peer| index(Side::Peer(peer)).await).await?;
    report.add(Measure::time("CREATE INDEX on their text", ours, peer));
    Ok(())
}

/// Kills each server, and times it from the start of its process until it has answered a query.
async fn restart(servers: &mut Servers, query: &str, due: usize) -> Result<(Duration, Option<Duration>)> {
    let Servers { ours, peer } = servers;
    ours.process.kill();
    let our_time = time_of(async {
        ours.restart().await?;
        expect(&ours.client, query, due).await
    });
    let our_time = our_time.await?;
    let Some(peer) = peer else { return Ok((our_time, None)) };
    peer.kill();
    let peer_time = time_of(async {
        peer.revive().await?;
        expect(&peer.client, query, due).await
    });
    Ok((our_time, Some(peer_time.await?)))
}

async fn expect(client: &Client, query: &str, due: usize) -> Result<()> {
    let found = sql::number(client, query).await?;
    ensure!(found == due, "{query} gave {found} where {due} was due");
    Ok(())
}
