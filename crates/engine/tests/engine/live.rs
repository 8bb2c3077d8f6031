//! Live queries, at one worker and at three.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use tidewatch_engine::{Database, Delta, Event, Feed, Options, SubscribeOptions, SubscriptionId, Value, row};

use crate::client::Client;

const ORDERS: &str = "
    CREATE TABLE orders (id int PRIMARY KEY, trader int, qty int);
    INSERT INTO orders VALUES (1, 1, 10), (2, 1, 20), (3, 2, 50)";

/// Runs a test on a database of each size, once `setup` has been run on it.
pub async fn on_each(setup: &str, test: impl AsyncFn(&Database, &mut Client)) {
    for workers in [1, 3] {
        let options = Options { workers, backlog_bytes: 64 << 10, ..Options::default() };
        let database = Database::open(options).await.unwrap();
        database.execute(setup, &[]).await.unwrap();
        println!("{workers} workers");
        test(&database, &mut Client(database.session())).await;
    }
}

fn numbers(packed: &[u8]) -> Vec<i64> {
    row::values(packed).map(|value| value.as_int().expect("the tests' values are integers")).collect()
}

/// An event in short, such as `commit 0: +[1, 2] [3, 4]>[3, 5]` for an insert and an update in subscription 0.
fn show(event: &Event) -> String {
    let delta = |delta: &Delta| -> String {
        let changes = delta.changes().map(|change| match (change.old.map(numbers), change.new.map(numbers)) {
            (Some(old), Some(new)) => format!(" {old:?}>{new:?}"),
            (Some(old), None) => format!(" -{old:?}"),
            (None, new) => format!(" +{:?}", new.unwrap()),
        });
        changes.collect()
    };
    match event {
        Event::Snapshot { subscription, rows, .. } => format!("snapshot {}:{}", subscription.0, delta(rows)),
        Event::Ready { subscription, .. } => format!("ready {}", subscription.0),
        Event::Ended { subscription, error } => format!("ended {}: {}", subscription.0, error.code.as_str()),
        Event::Commit { changes, .. } => {
            let changes: BTreeMap<_, _> = changes.iter().map(|(id, changes)| (id.0, delta(changes))).collect();
            changes.iter().fold("commit".to_owned(), |text, (id, changes)| format!("{text} {id}:{changes}"))
        }
    }
}

/// All that a feed has to tell of the commits so far.
async fn events(client: &mut Client, feed: &mut Feed) -> Vec<Event> {
    client.ask("FLUSH").await;
    std::iter::from_fn(|| feed.try_next()).collect()
}

pub async fn told(client: &mut Client, feed: &mut Feed) -> Vec<String> {
    events(client, feed).await.iter().map(show).collect()
}

/// Adds subscriptions to a feed, and reads their snapshots.
async fn follow(mut feed: Feed, queries: &[&str]) -> Feed {
    for sql in queries {
        feed.subscribe(sql, &[], SubscribeOptions::default()).await.unwrap();
        while matches!(feed.next().await, Event::Snapshot { more: true, .. }) {}
    }
    feed
}

pub async fn started(database: &Database, queries: &[&str]) -> Feed {
    follow(Feed::new(database, None), queries).await
}

/// A plain query's rows, sorted.
async fn answer(database: &Database, sql: &str) -> Vec<Vec<i64>> {
    let mut rows = Vec::from_iter(database.execute(sql, &[]).await.unwrap().rows.iter().map(|row| numbers(row)));
    rows.sort_unstable();
    rows
}

/// The result of a feed's one subscription, by key. It takes no change that does not fit what it holds.
#[derive(Default)]
struct Held {
    rows: HashMap<Vec<u8>, Vec<i64>>,
    is_whole: bool,
}

impl Held {
    fn apply(&mut self, event: &Event) {
        let delta = match event {
            Event::Snapshot { rows, more, .. } if !self.is_whole => {
                self.is_whole = !more;
                rows
            }
            Event::Commit { changes, .. } if self.is_whole => &changes[0].1,
            _ => panic!("out of place: {}", show(event)),
        };
        for change in delta.changes() {
            assert_eq!(self.rows.remove(change.key), change.old.map(numbers));
            self.rows.extend(change.new.map(|new| (change.key.to_vec(), numbers(new))));
        }
    }

    fn sorted(&self) -> Vec<Vec<i64>> {
        let mut rows: Vec<_> = self.rows.values().cloned().collect();
        rows.sort_unstable();
        rows
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_total_stands_still_while_money_moves() {
    async fn move_money(database: Database, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..100 {
            let (from, to, amount) = (random.u8(1..=8), random.u8(1..=8), random.u8(1..50));
            let transfer = format!(
                "BEGIN; UPDATE accounts SET balance = balance - {amount} WHERE id = {from};
                 UPDATE accounts SET balance = balance + {amount} WHERE id = {to}; COMMIT"
            );
            while let Err(error) = database.execute(&transfer, &[]).await {
                assert_eq!(error.code.as_str(), "40001");
            }
        }
    }
    let setup = "CREATE TABLE accounts (id int PRIMARY KEY, balance int);
        INSERT INTO accounts SELECT n, 100 FROM generate_series(1, 8) n";
    let totals = [
        "SELECT sum(balance) FROM accounts",
        "SELECT sum(part)::int FROM (SELECT sum(balance) AS part FROM accounts GROUP BY id % 3) parts",
        "SELECT sum(b.balance) FROM accounts a JOIN accounts b ON b.id = 9 - a.id AND a.balance IS NOT NULL",
    ];
    on_each(setup, async |database, client| {
        let writers: Vec<_> = (0..4).map(|seed| tokio::spawn(move_money(database.clone(), seed))).collect();
        let mut feeds = Vec::new();
        for sql in totals {
            feeds.push(database.subscribe(sql, &[]).await.unwrap());
        }
        for writer in writers {
            writer.await.unwrap();
        }
        // The snapshots must be from before this.
        client.ask("FLUSH").await;
        client.ask("UPDATE accounts SET balance = balance + 1").await;
        for feed in &mut feeds {
            assert_eq!(told(client, feed).await, ["snapshot 0: +[800]", "commit 0: [800]>[808]"]);
        }
    })
    .await;
}

/// The dataflow loads a binding of this size in slices, with commits between them.
#[tokio::test(flavor = "multi_thread")]
async fn a_large_result_that_starts_amid_writes_is_exact() {
    const ROWS: i64 = 100_000;
    /// Each item's shelf and kind, by its id.
    type Items = BTreeMap<i64, (i64, i64)>;

    async fn write(database: &Database, items: &mut Items, random: &mut fastrand::Rng) {
        let (id, shelf, kind) = (random.i64(0..ROWS + 9000), random.i64(0..4).min(1), random.i64(0..7));
        let (sql, values) = if random.u8(..4) == 0 {
            items.remove(&id);
            ("DELETE FROM items WHERE id = $1", &[id][..])
        } else {
            items.insert(id, (shelf, kind));
            let sql = "INSERT INTO items VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET shelf = $2, kind = $3";
            (sql, &[id, shelf, kind][..])
        };
        database.execute(sql, &values.iter().copied().map(Value::Int).collect::<Vec<_>>()).await.unwrap();
    }
    let setup = format!(
        "CREATE TABLE items (id int PRIMARY KEY, shelf int, kind int);
         CREATE TABLE kinds (kind int PRIMARY KEY, price int);
         INSERT INTO items SELECT n, 1, n % 7 FROM generate_series(1, {ROWS}) n;
         INSERT INTO kinds SELECT n, n * 10 FROM generate_series(0, 6) n"
    );
    on_each(&setup, async |database, client| {
        let mut items: Items = (1..=ROWS).map(|id| (id, (1, id % 7))).collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut watch = async |sql: &str| {
            let (mut feed, mut held) = (database.subscribe(sql, &[Some("1")]).await.unwrap(), Held::default());
            // Few enough that a reader who is busy with the snapshot is not too far behind.
            for _ in 0..300 {
                write(database, &mut items, &mut random).await;
                feed.try_next().inspect(|event| held.apply(event));
            }
            while !held.is_whole {
                held.apply(&feed.next().await);
            }
            write(database, &mut items, &mut random).await;
            events(client, &mut feed).await.iter().for_each(|event| held.apply(event));
            let shelved = items.iter().filter(|(_, (shelf, _))| *shelf == 1).map(|(&id, &(_, kind))| (id, kind));
            (held.sorted(), shelved.collect::<Vec<_>>())
        };

        let (held, shelved) = watch("SELECT count(*), sum(kind), max(id) FROM items WHERE shelf = $1").await;
        assert_eq!(held, [[shelved.len() as i64, shelved.iter().map(|item| item.1).sum(), shelved.last().unwrap().0]]);
        let (held, shelved) = watch("SELECT id, kind FROM items WHERE shelf = $1").await;
        assert!(held.into_iter().eq(shelved.into_iter().map(|(id, kind)| [id, kind])));
        let (held, shelved) = watch("SELECT id, price FROM items JOIN kinds USING (kind) WHERE shelf = $1").await;
        assert!(held.into_iter().eq(shelved.into_iter().map(|(id, kind)| [id, kind * 10])));
    })
    .await;
}

/// The groups of a binding that is loading are held back, and those of one that is live are not.
#[tokio::test(flavor = "multi_thread")]
async fn many_groups_that_start_amid_writes_are_exact_and_keep_no_other_waiting() {
    const SUMS: &str = "SELECT id % 20000, count(*), sum(qty) FROM items WHERE shelf = $1 GROUP BY 1";
    let setup = "CREATE TABLE items (id int PRIMARY KEY, shelf int, qty int);
        INSERT INTO items SELECT n, least(n, 1), 0 FROM generate_series(0, 70000) n";
    on_each(setup, async |database, client| {
        let small = &mut database.subscribe(SUMS, &[Some("0")]).await.unwrap();
        assert_eq!(told(client, small).await, ["snapshot 0: +[0, 1, 0]"]);
        let (mut large, mut held) = (database.subscribe(SUMS, &[Some("1")]).await.unwrap(), Held::default());
        let (mut random, mut writes) = (fastrand::Rng::with_seed(2), 0);
        while !held.is_whole || writes < 20 {
            let (id, gone) = (random.i64(1..70_000), random.i64(1..20_000));
            let write = format!(
                "UPDATE items SET qty = qty + 1 WHERE id IN (0, {id});
                 DELETE FROM items WHERE id IN ({gone}, {gone} + 20000, {gone} + 40000, {gone} + 60000)"
            );
            client.ask(&write).await;
            writes += 1;
            assert_eq!(told(client, small).await, [format!("commit 0: [0, 1, {}]>[0, 1, {writes}]", writes - 1)]);
            std::iter::from_fn(|| large.try_next()).for_each(|event| held.apply(&event));
        }
        assert_eq!(held.sorted(), answer(database, &SUMS.replace("$1", "1")).await);
    })
    .await;
}

/// Such a row goes from the match to the sink once.
#[tokio::test(flavor = "multi_thread")]
async fn a_row_that_many_subscriptions_have_reaches_each_and_fails_only_those() {
    let setup = "CREATE TABLE orders (id int PRIMARY KEY, symbol int, qty int);
        CREATE TABLE quotes (symbol int PRIMARY KEY, bid int);
        INSERT INTO orders SELECT n, n % 4, n * 7 FROM generate_series(0, 11) n;
        INSERT INTO quotes SELECT n, 1 FROM generate_series(0, 4) n";
    let query = |least| format!("SELECT id, qty / bid FROM orders JOIN quotes USING (symbol) WHERE qty >= {least}");
    on_each(setup, async |database, client| {
        let (mut random, mut watchers) = (fastrand::Rng::with_seed(3), Vec::new());
        for least in (0..100).map(|at| at * 37 % 100) {
            watchers.push((least, database.subscribe(&query(least), &[]).await.unwrap(), Held::default()));
        }
        for _ in 0..12 {
            let [id, symbol, qty, bid] = [0..12, 0..4, 0..100, 1..9].map(|range| random.i64(range));
            client.ask(&format!("UPDATE quotes SET bid = {bid} + symbol WHERE symbol NOT IN (4, {symbol})")).await;
            let both = format!(
                "UPDATE orders SET symbol = {symbol}, qty = {qty} WHERE id = {id};
                 UPDATE quotes SET bid = bid + 1 WHERE symbol = {symbol}"
            );
            client.ask(&both).await;
            for (least, feed, held) in &mut watchers {
                events(client, feed).await.iter().for_each(|event| held.apply(event));
                assert_eq!(held.sorted(), answer(database, &query(*least)).await, "{least}");
            }
        }
        client.ask("INSERT INTO orders VALUES (12, 4, 60)").await;
        client.ask("UPDATE quotes SET bid = 0 WHERE symbol = 4").await;
        for (least, feed, _) in &mut watchers {
            let expected = if *least <= 60 { &["commit 0: +[12, 60]", "ended 0: 22012"][..] } else { &[] };
            assert_eq!(told(client, feed).await, expected, "{least}");
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn changes_are_relative_to_the_result() {
    on_each(ORDERS, async |database, client| {
        let feed = &mut started(database, &["SELECT qty FROM orders WHERE trader = 1"]).await;
        for set in ["qty = 11", "qty = qty", "trader = 2", "qty = 12", "trader = 1"] {
            client.ask(&format!("UPDATE orders SET {set} WHERE id = 1")).await;
        }
        assert_eq!(told(client, feed).await, ["commit 0: [10]>[11]", "commit 0: -[11]", "commit 0: +[12]"]);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_event_holds_a_commit_for_all_of_a_feeds_subscriptions() {
    on_each(ORDERS, async |database, client| {
        let queries = ["SELECT qty FROM orders WHERE id = 3", "SELECT trader, sum(qty) FROM orders GROUP BY trader"];
        let feed = &mut started(database, &queries).await;
        client.ask("UPDATE orders SET qty = 51 WHERE id = 3").await;
        assert_eq!(told(client, feed).await, ["commit 0: [50]>[51] 1: [2, 50]>[2, 51]"]);
        feed.unsubscribe(SubscriptionId(0));
        client.ask("DELETE FROM orders WHERE id = 3").await;
        assert_eq!(told(client, feed).await, ["commit 1: -[2, 51]"]);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runtime_error_ends_only_the_results_that_it_is_part_of() {
    on_each(ORDERS, async |database, client| {
        for list in ["100 / qty", "sum(100 / qty)", "100 / min(qty)"] {
            let [failing, sound] = [1, 2].map(|trader| format!("SELECT {list} FROM orders WHERE trader = {trader}"));
            let feed = &mut started(database, &[&failing, &sound]).await;
            assert_eq!(client.ask("UPDATE orders SET qty = (id - 1) * 25 / 2").await, "UPDATE 3");
            assert_eq!(told(client, feed).await, ["ended 0: 22012", "commit 1: [2]>[4]"]);

            let late = &mut database.subscribe(&failing, &[]).await.unwrap();
            assert_eq!(told(client, late).await, ["ended 0: 22012"]);
            client.ask("DELETE FROM orders WHERE id = 2; UPDATE orders SET qty = 50").await;
            let mended = &mut database.subscribe(&failing, &[]).await.unwrap();
            assert_eq!(told(client, mended).await, ["snapshot 0: +[2]"]);
            client.ask("INSERT INTO orders VALUES (2, 1, 20)").await;
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_materialized_view_gives_its_error_until_the_row_goes() {
    on_each(ORDERS, async |_, client| {
        client.ask("CREATE MATERIALIZED VIEW shares AS SELECT id, 100 / qty AS share FROM orders").await;
        let read = "SELECT share FROM shares ORDER BY id";
        assert_eq!(client.ask(read).await, "10, 5, 2");
        assert_eq!(client.ask("INSERT INTO orders VALUES (4, 1, 0), (5, 1, 0)").await, "INSERT 0 2");
        assert_eq!(client.code(read).await, "22012");
        client.ask("DELETE FROM orders WHERE id IN (1, 4)").await;
        assert_eq!(client.code(read).await, "22012");
        client.ask("UPDATE orders SET qty = 1 WHERE id = 5").await;
        assert_eq!(client.ask(read).await, "5, 2, 100");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn conflation_gives_one_net_change_for_each_row() {
    const HOUR: Duration = Duration::from_secs(3600);
    on_each(ORDERS, async |database, client| {
        let feed = &mut follow(Feed::new(database, Some(HOUR)), &["SELECT id, qty FROM orders"]).await;
        for write in [
            "UPDATE orders SET qty = qty + 1",
            "UPDATE orders SET qty = qty + 1 WHERE id = 1",
            "UPDATE orders SET qty = 20 WHERE id = 2",
            "DELETE FROM orders WHERE id = 3",
            "INSERT INTO orders VALUES (4, 1, 1), (5, 1, 1)",
            "DELETE FROM orders WHERE id = 4",
        ] {
            client.ask(write).await;
        }
        assert_eq!(events(client, feed).await, []);
        // A new snapshot may not be ahead of the feed's other results, so it ends the interval early.
        feed.subscribe("SELECT 1", &[], SubscribeOptions::default()).await.unwrap();
        let event = feed.next().await;
        assert_eq!(show(&event), "commit 0: [1, 10]>[1, 12] -[3, 50] +[5, 1]");
        assert!(matches!(event, Event::Commit { commit, .. } if commit == database.last_commit()));
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn conflated_changes_come_once_in_an_interval() {
    const INTERVAL: Duration = Duration::from_millis(50);
    on_each(ORDERS, async |database, client| {
        let began = Instant::now();
        let feed = &mut follow(Feed::new(database, Some(INTERVAL)), &["SELECT count(*) FROM orders"]).await;
        for (id, change) in [(1, "commit 0: [3]>[2]"), (2, "commit 0: [2]>[1]")] {
            client.ask(&format!("DELETE FROM orders WHERE id = {id}")).await;
            assert_eq!(show(&feed.next().await), change);
            assert!(began.elapsed() >= INTERVAL * id);
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_subscription_can_do_without_its_snapshot() {
    on_each(ORDERS, async |database, client| {
        let feed = &mut database
            .subscribe("SUBSCRIBE (SELECT max(qty) FROM orders) WITH (snapshot = false)", &[])
            .await
            .unwrap();
        assert_eq!(feed.next().await, Event::Ready { subscription: SubscriptionId(0), commit: database.last_commit() });
        client.ask("DELETE FROM orders WHERE id = 3").await;
        assert_eq!(told(client, feed).await, ["commit 0: [50]>[20]"]);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_subscriber_resumes_after_a_commit_that_is_remembered() {
    on_each(ORDERS, async |database, client| {
        let resume = async |client: &mut Client, trader: u32, after: u64| {
            let sql = format!("SUBSCRIBE (SELECT sum(qty) FROM orders WHERE trader = {trader}) WITH (after = {after})");
            told(client, &mut database.subscribe(&sql, &[]).await.unwrap()).await
        };
        client.ask("UPDATE orders SET qty = 15 WHERE id = 1").await;
        drop(started(database, &["SELECT sum(qty) FROM orders WHERE trader = 1"]).await);
        let left = database.last_commit();
        for id in 1..=3 {
            client.ask(&format!("UPDATE orders SET qty = 1 WHERE id = {id}")).await;
        }
        assert_eq!(resume(client, 1, left).await, ["ready 0", "commit 0: [35]>[21]", "commit 0: [21]>[2]"]);
        assert_eq!(resume(client, 1, left + 1).await, ["ready 0", "commit 0: [21]>[2]"]);
        assert_eq!(resume(client, 1, left + 3).await, ["ready 0"]);
        // Before anyone followed it, in the future, and with constants that nobody has followed.
        for (trader, after) in [(1, left - 1), (1, left + 4), (2, left)] {
            assert_eq!(resume(client, trader, after).await, ["ended 0: 72000"]);
        }
        // More than a reader may lag by would only have it cut off again.
        for _ in 0..1000 {
            client.ask("UPDATE orders SET qty = qty + 1 WHERE id = 1").await;
        }
        assert_eq!(resume(client, 1, left).await, ["ended 0: 72000"]);
        assert_eq!(resume(client, 1, database.last_commit() - 10).await.len(), 11);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_reader_is_ended_but_one_commit_may_have_any_size() {
    on_each(ORDERS, async |database, client| {
        let (slow, keen) =
            (&mut started(database, &["SUBSCRIBE orders"]).await, &mut started(database, &["SUBSCRIBE orders"]).await);
        let sizes = |events: Vec<Event>| -> Vec<_> {
            let size = |event| match event {
                Event::Commit { changes, .. } => changes[0].1.changes().count(),
                other => panic!("{}", show(&other)),
            };
            events.into_iter().map(size).collect()
        };
        client.ask("INSERT INTO orders SELECT n, 1, 1 FROM generate_series(4, 20000) n").await;
        client.ask("DELETE FROM orders WHERE id = 1").await;
        assert_eq!(sizes(events(client, keen).await), [19_997, 1]);
        client.ask("DELETE FROM orders").await;
        assert_eq!(sizes(events(client, keen).await), [19_999]);
        assert_eq!(told(client, slow).await, ["ended 0: 53000"]);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_a_relation_ends_the_subscriptions_that_read_it() {
    on_each(ORDERS, async |database, client| {
        client
            .ask("CREATE VIEW plain AS SELECT id FROM orders; CREATE MATERIALIZED VIEW kept AS SELECT id FROM orders")
            .await;
        let queries = ["plain", "kept", "orders"].map(|name| format!("SELECT id FROM {name}"));
        let feed = &mut started(database, &queries.each_ref().map(String::as_str)).await;
        for statement in
            ["DROP VIEW plain", "DROP MATERIALIZED VIEW kept", "DELETE FROM orders WHERE id = 1", "DROP TABLE orders"]
        {
            client.ask(statement).await;
        }
        assert_eq!(told(client, feed).await, ["ended 0: 55000", "ended 1: 55000", "commit 2: -[1]", "ended 2: 55000"]);

        client.ask(ORDERS).await;
        let anew = &mut database.subscribe(&queries[2], &[]).await.unwrap();
        assert_eq!(told(client, anew).await, ["snapshot 0: +[1] +[2] +[3]"]);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn queries_that_differ_only_in_constants_share_a_template() {
    on_each(ORDERS, async |database, client| {
        let query = |trader, list| format!("SELECT id FROM orders WHERE trader = {trader} AND qty IN ({list})");
        let (first, second) = (query("1", "10"), query("2", "10, 20, 50"));
        let mut feed = started(database, &[&first, &first, &second]).await;
        feed.subscribe(&query("$1", "10"), &[Some("3")], SubscribeOptions::default()).await.unwrap();
        let census = "SELECT bindings, subscriptions, bytes > 0 FROM tidewatch.templates ORDER BY id";
        assert_eq!(client.ask(census).await, "3|4|t");

        let _other = started(database, &["SELECT id FROM orders WHERE qty > 1"]).await;
        drop(feed);
        assert_eq!(client.ask(census).await, "3|0|t, 1|1|t");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn explain_shows_what_is_shared_and_which_index_serves_it() {
    on_each(ORDERS, async |database, client| {
        let explain = "EXPLAIN SUBSCRIBE SELECT qty FROM orders WHERE trader = 1";
        let plan = client.ask(explain).await;
        assert!(plan.starts_with("New template: "), "{plan}");
        assert!(plan.contains("Match orders on trader = $1, using an automatic index (trader)"), "{plan}");
        assert_eq!(client.ask("SELECT count(*) FROM tidewatch.templates").await, "0");

        client.ask("CREATE INDEX by_trader ON orders (trader)").await;
        let _feed = started(database, &["SELECT qty FROM orders WHERE trader = 2"]).await;
        let (id, plan) = (client.ask("SELECT id FROM tidewatch.templates").await, client.ask(explain).await);
        assert!(plan.starts_with(&format!("Shares template {id}: ")), "{plan}");
        assert!(plan.contains("using index by_trader (trader)"), "{plan}");
    })
    .await;
}
