//! The basic features through each interface, on data of several shapes, while two live queries stand.

mod connectors;
mod readers;
mod side;
mod table;
mod upkeep;
mod writers;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use self::connectors::Sink;
use self::readers::WayOut;
use self::side::Side;
use self::table::{Shape, Table};
use self::writers::{WayIn, Writer};
use crate::digest::Digest;
use crate::follower::{Follower, Interface};
use crate::report::{Measure, Report};
use crate::servers::{Postgres, Servers, Tidewatch};
use crate::settings::Settings;
use crate::sql;
use crate::subscriber::{LiveQuery, Subscriber};
use crate::timing::{time_of, timed};

const ALL: &str = "SELECT * FROM items";
const UPDATE: &str = "UPDATE items SET qty = coalesce(qty, 0) + 1";
const DELETE: &str = "DELETE FROM items";
const STANDING: [&str; 2] = [
    "SELECT id, qty FROM items WHERE qty BETWEEN 500 AND 504",
    "SELECT kind, count(*), sum(qty) FROM items GROUP BY kind",
];
/// At the largest scale, the whole table still goes in one request.
const LIMITS: [&str; 2] = ["--max-request-size=1GB", "--max-publish-size=1GB"];
/// How long commits of one row go on.
const PERIOD: Duration = Duration::from_secs(1);

/// How rows are dealt into commits.
#[derive(Clone, Copy)]
enum Commits {
    Tiny,
    Huge,
}

/// So many rows in so long.
type Pace = (usize, Duration);

/// A table of one shape on both servers.
struct Trial<'a> {
    servers: &'a Servers,
    table: &'a Table,
    shape: Shape,
    standing: Subscriber,
    report: &'a mut Report,
}

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    for shape in [Shape::Plain, Shape::Skewed, Shape::Long, Shape::Wide, Shape::Sparse] {
        let table = Table::new(shape, settings);
        eprintln!("  {}: {} rows", shape.name(), table.rows.len());
        let servers = Servers::beside(Tidewatch::durable(settings, &LIMITS.map(String::from)).await?, settings).await?;
        servers.ours.client.batch_execute(&table.definition()).await?;
        servers.with_peer(async |peer| Ok(peer.client.batch_execute(&table.definition()).await?)).await?;
        let mut standing = Subscriber::connect(&servers.ours).await?;
        standing.start(STANDING.map(|query| LiveQuery::new(query.into(), 0, 1))).await?;

        let mut trial = Trial { servers: &servers, table: &table, shape, standing, report };
        if shape == Shape::Plain { trial.every_way().await } else { trial.main_ways().await }?;
    }
    upkeep::run(settings, report).await
}

impl Trial<'_> {
    async fn every_way(&mut self) -> Result<()> {
        use WayIn::*;
        for way in [Simple, Extended, Copy, HttpSql, Publish, Load, File, Folder] {
            self.insert(way, Commits::Tiny).await?;
            self.insert(way, Commits::Huge).await?;
        }
        self.insert(Service, Commits::Huge).await?;
        for way in [WayOut::Select, WayOut::Copy, WayOut::Http] {
            self.read(way).await?;
        }
        for statement in [UPDATE, DELETE] {
            self.change(statement, Commits::Tiny).await?;
            self.change(statement, Commits::Huge).await?;
        }
        self.follow(&[Interface::Postgres, Interface::WebSocket, Interface::Events, Interface::Watch]).await?;
        let servers = self.servers;
        if let Some(peer) = &servers.peer {
            self.sink(peer).await.context("a PostgreSQL sink")?;
        }
        Ok(())
    }

    async fn main_ways(&mut self) -> Result<()> {
        self.insert(WayIn::Copy, Commits::Huge).await?;
        self.read(WayOut::Select).await?;
        self.change(DELETE, Commits::Huge).await?;
        self.follow(&[Interface::WebSocket]).await
    }

    /// Leaves the rows in the table.
    async fn insert(&mut self, way: WayIn, commits: Commits) -> Result<()> {
        let table = self.table;
        self.race(&commits.describe(way.name()), way.has_peer(), async |side| {
            let mut writer = Writer::open(way, side, table).await?;
            let (rows, time) = match commits {
                Commits::Tiny => one_by_one(table.rows.len(), async |_| writer.write(1).await).await?,
                Commits::Huge => (table.rows.len(), writer.write(table.rows.len()).await?),
            };
            let time = time + time_of(side.flush()).await?;
            writer.close().await.map(|()| (rows, time))
        })
        .await
    }

    async fn read(&mut self, way: WayOut) -> Result<()> {
        let due = self.table.digest(self.table.rows.len());
        self.race(way.name(), way != WayOut::Http, async |side| {
            side.settle().await?;
            let (digest, time) = way.read(side).await?;
            digest.must_be(due).map(|()| (due.rows, time))
        })
        .await
    }

    /// Runs an `UPDATE` or a `DELETE` by key on up to half of the rows, or on all that there are.
    async fn change(&mut self, statement: &str, commits: Commits) -> Result<()> {
        let (verb, most) = (statement.split(' ').next().unwrap_or_default(), self.table.rows.len() / 2);
        self.race(&commits.describe(verb), true, async |side| {
            let client = side.client();
            let tally = if statement == DELETE { "count(*)" } else { "coalesce(sum(qty), 0)" };
            let tally = async || sql::number(client, &format!("SELECT {tally} FROM items")).await;
            let run = async |sql: String| time_of(async { Ok(client.batch_execute(&sql).await?) }).await;
            let (before, held) = (tally().await?, sql::number(client, "SELECT count(*) FROM items").await?);
            side.settle().await?;
            let (rows, time) = match commits {
                Commits::Tiny => one_by_one(most, async |id| run(format!("{statement} WHERE id = {id}")).await).await?,
                Commits::Huge => (held, run(statement.into()).await?),
            };
            let time = time + time_of(side.flush()).await?;
            let changed = tally().await?.abs_diff(before);
            ensure!(changed == rows, "{changed} rows changed where {rows} were due");
            Ok((rows, time))
        })
        .await
    }

    /// This comes after the writes, since the server goes on following a query for minutes after its subscribers have gone.
    async fn follow(&mut self, interfaces: &[Interface]) -> Result<()> {
        let (server, table) = (&self.servers.ours, self.table);
        sql::copy(&server.client, "items", &table::csv(&table.rows)).await?;
        for &interface in interfaces {
            let name = |what: &str| format!("{}, {what}", interface.name());
            server.process.settle().await?;
            let start = timed(Follower::start(server, interface, "items"));
            let ((mut follower, snapshot), time) = start.await.with_context(|| name("snapshot"))?;
            let due = Side::Ours(server).digest().await?;
            snapshot.digest(&table.names)?.must_be(due).with_context(|| name("snapshot"))?;
            self.add(&name("snapshot"), (due.rows, time), None);

            let mut update = async |filter: String| {
                let update = format!("{UPDATE} {filter}");
                let written = async { Ok(server.client.batch_execute(&update).await?) };
                let ((), (changes, time)) = tokio::try_join!(written, timed(follower.receive()))?;
                let due = Digest::of_query(&server.client, &format!("{ALL} {filter}")).await?;
                changes.digest(&table.names)?.must_be(due).with_context(|| name(&update)).map(|()| time)
            };
            if self.shape == Shape::Plain {
                let pace = one_by_one(due.rows, async |id| update(format!("WHERE id = {id}")).await).await?;
                self.add(&Commits::Tiny.describe(&name("updates")), pace, None);
            }
            let time = update(String::new()).await?;
            self.add(&Commits::Huge.describe(&name("updates")), (due.rows, time), None);
            self.check_standing().await?;
        }
        Ok(())
    }

    /// Needs the table to be full here, and empty there.
    async fn sink(&mut self, peer: &Postgres) -> Result<()> {
        let (server, rows) = (&self.servers.ours, self.table.rows.len());
        let check = async || Side::Peer(peer).digest().await?.must_be(Side::Ours(server).digest().await?);
        peer.tidy().await?;
        let (mut sink, time) = timed(Sink::start(&server.client, peer)).await?;
        check().await?;
        self.add("a PostgreSQL sink, contents", (rows, time), None);

        let mut update = async |filter: String| time_of(sink.pass_on(&format!("{UPDATE} {filter}"))).await;
        let tiny = one_by_one(rows, async |id| update(format!("WHERE id = {id}")).await).await?;
        let huge = (rows, update(String::new()).await?);
        self.add(&Commits::Tiny.describe("a PostgreSQL sink, updates"), tiny, None);
        self.add(&Commits::Huge.describe("a PostgreSQL sink, updates"), huge, None);
        check().await
    }

    /// Gives the same work to each server that can do it.
    async fn race(&mut self, name: &str, has_peer: bool, work: impl AsyncFn(Side<'_>) -> Result<Pace>) -> Result<()> {
        let servers = self.servers;
        let both = async {
            let ours = work(Side::Ours(&servers.ours)).await?;
            self.check_standing().await?;
            let peer =
                if has_peer { servers.with_peer(async |peer| work(Side::Peer(peer)).await).await? } else { None };
            anyhow::Ok((ours, peer))
        };
        let (ours, peer) = both.await.with_context(|| name.to_owned())?;
        self.add(name, ours, peer);
        Ok(())
    }

    async fn check_standing(&mut self) -> Result<()> {
        self.standing.catch_up().await?;
        self.standing.check_sample(&self.servers.ours.client).await
    }

    fn add(&mut self, name: &str, ours: Pace, peer: Option<Pace>) {
        let rate = |(rows, time): Pace| rows as f64 / time.as_secs_f64();
        self.report.add(Measure::rate(format!("{}: {name}", self.shape.name()), rate(ours), peer.map(rate)));
    }
}

impl Commits {
    fn describe(self, way: &str) -> String {
        match self {
            Self::Tiny => format!("{way}, a row at a time"),
            Self::Huge => format!("{way}, all at once"),
        }
    }
}

/// Does timed work on one row after another, for [`PERIOD`] or until it has done the `most`.
async fn one_by_one(most: usize, mut work: impl AsyncFnMut(usize) -> Result<Duration>) -> Result<Pace> {
    let (start, mut rows, mut time) = (Instant::now(), 0, Duration::ZERO);
    while rows < most && start.elapsed() < PERIOD {
        time += work(rows).await?;
        rows += 1;
    }
    Ok((rows, time))
}
