//! Orders, joined to their quotes and summed by trader, kept current while their quantities change.

use std::mem::take;
use std::time::Instant;

use anyhow::Result;
use differential_dataflow::input::{Input as _, InputSession};
use differential_dataflow::operators::CountTotal;
use fastrand::Rng;
use tidewatch_bench::Data;
use tidewatch_bench::settings::scaled;
use tidewatch_engine::{Batch, Database, Options, Then, Type, Value};
use tidewatch_types::BatchBuilder;

use crate::embedded;
use crate::peer::{self, Time};
use crate::race::Turn;

const SCHEMA: &str = "
CREATE TABLE orders (id int PRIMARY KEY, trader int NOT NULL, symbol int NOT NULL, qty int NOT NULL);
CREATE TABLE quotes (symbol int PRIMARY KEY, bid int NOT NULL)";
const QUERY: &str =
    "SELECT o.trader, count(*), sum(o.qty * q.bid) FROM orders o JOIN quotes q USING (symbol) GROUP BY 1";
const UPDATE_ONE: &str = "UPDATE orders SET qty = $2 WHERE id = $1";
const UPDATE_MANY: &str =
    "UPDATE orders o SET qty = u.qty FROM unnest($1::int[], $2::int[]) u (id, qty) WHERE o.id = u.id";

/// The updates in a commit, and the number of commits at scale 1.
const PHASES: [(usize, usize); 3] = [(1, 50_000), (100, 2_000), (10_000, 50)];

/// Its symbol, and then its trader and quantity.
type Order = (i32, (i32, i32));

/// A commit, in the form of each side.
struct Commit {
    parameters: Vec<Value<'static>>,
    /// Each order before and after.
    orders: Vec<[Order; 2]>,
}

pub struct Input {
    orders: Vec<Order>,
    quotes: Vec<(i32, i32)>,
    tables: [(&'static str, Batch); 2],
    phases: Vec<Vec<Commit>>,
}

impl Input {
    pub fn new(scale: f64) -> Self {
        let data = Data::new(scale);
        let orders = data.orders.iter().map(|it| (it.symbol.0 as i32, (it.trader.0 as i32, it.qty as i32)));
        let orders = Vec::from_iter(orders);
        let quotes = Vec::from_iter((0..).zip(data.bids.iter().map(|bid| bid.0 as i32)));
        let tables = [
            ("quotes", batch(quotes.iter().map(|&(symbol, bid)| [symbol, bid]))),
            ("orders", batch((0..).zip(&orders).map(|(id, &(symbol, (trader, qty)))| [id, trader, symbol, qty]))),
        ];

        let (mut random, mut now) = (Rng::with_seed(12), orders.clone());
        let mut ids = Vec::from_iter(0..orders.len());
        random.shuffle(&mut ids);
        let mut ids = ids.into_iter().cycle();
        // No commit has an order twice, and quantities only rise, so every commit changes the result.
        let mut commit = |size: usize| {
            let ids = Vec::from_iter(ids.by_ref().take(size.min(now.len())));
            let raise = |&id: &usize| {
                let before = now[id];
                now[id].1.1 += random.i32(1..=100);
                [before, now[id]]
            };
            Commit::new(&ids, ids.iter().map(raise).collect())
        };
        let phases = PHASES.map(|(size, commits)| (0..scaled(commits, scale)).map(|_| commit(size)).collect()).into();
        Self { orders, quotes, tables, phases }
    }

    pub fn phases(&self) -> Vec<String> {
        let updates = self.phases.iter().map(|commits| format!("join: a commit of {}", commits[0].orders.len()));
        [format!("join: loading {} orders", self.orders.len())].into_iter().chain(updates).collect()
    }

    pub async fn ours(&self) -> Result<Turn<3>> {
        let database = Database::open(Options::default()).await?;
        database.execute(SCHEMA, &[]).await?;
        let start = Instant::now();
        for (table, rows) in &self.tables {
            embedded::publish(&database, table, rows).await?;
        }
        let mut output = embedded::Output::subscribe(&database, QUERY).await?;
        let mut phases = vec![(start.elapsed(), take(&mut output.changes))];

        let mut session = database.session();
        for commits in &self.phases {
            let update = session.prepare(if commits[0].orders.len() == 1 { UPDATE_ONE } else { UPDATE_MANY }, &[])?;
            let start = Instant::now();
            for commit in commits {
                session.run(&update, commit.parameters.clone(), Then::Sync).await?;
                output.receive().await?;
            }
            phases.push((start.elapsed() / commits.len() as u32, take(&mut output.changes)));
        }
        database.close().await;
        Ok(Turn { phases })
    }

    pub fn peer(&self) -> Turn<3> {
        let (mut worker, output) = (peer::worker(), peer::Output::default());
        let start = Instant::now();
        let (mut orders, mut quotes) = worker.dataflow::<Time, _, _>(|scope| {
            let (order_input, orders) = scope.new_collection::<Order, i64>();
            let (quote_input, quotes) = scope.new_collection::<(i32, i32), i64>();
            let worths = orders.join_map(quotes, |_, &(trader, qty), &bid| (trader, i64::from(qty) * i64::from(bid)));
            let sums = worths.explode(|(trader, worth)| [(trader, (1i64, worth))]).count_total_core::<i64>();
            output.attach(sums, |&(trader, (count, worth))| [trader.into(), count, worth]);
            (order_input, quote_input)
        });
        self.quotes.iter().for_each(|&quote| quotes.update(quote, 1));
        self.orders.iter().for_each(|&order| orders.update(order, 1));
        let mut conclude = |orders: &mut InputSession<Time, Order, i64>| {
            let next = orders.time() + 1;
            orders.advance_to(next);
            quotes.advance_to(next);
            orders.flush();
            quotes.flush();
            output.complete(&mut worker, next);
        };
        conclude(&mut orders);
        let mut phases = vec![(start.elapsed(), output.take())];

        for commits in &self.phases {
            let start = Instant::now();
            for commit in commits {
                for &[before, after] in &commit.orders {
                    orders.update(before, -1);
                    orders.update(after, 1);
                }
                conclude(&mut orders);
            }
            phases.push((start.elapsed() / commits.len() as u32, output.take()));
        }
        Turn { phases }
    }
}

impl Commit {
    fn new(ids: &[usize], orders: Vec<[Order; 2]>) -> Self {
        let ids = ids.iter().map(|&id| Value::Int(id as i64));
        let quantities = orders.iter().map(|&[_, (_, (_, qty))]| Value::from(qty));
        let parameters = match orders.len() {
            1 => ids.chain(quantities).collect(),
            _ => vec![Value::array(ids), Value::array(quantities)],
        };
        Self { parameters, orders }
    }
}

fn batch<const N: usize>(rows: impl Iterator<Item = [i32; N]>) -> Batch {
    let mut batch = BatchBuilder::new([Type::Int4; N], rows.size_hint().0);
    rows.for_each(|row| batch.push_values(row.map(Value::from)));
    batch.finish()
}
