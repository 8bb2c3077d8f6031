//! A hidden row never shows.

use tidewatch_engine::{Event, Feed, SubscribeOptions};

use super::{DESK, token, user};
use crate::client::start;
use crate::live::{on_each, told};

#[tokio::test]
async fn a_row_that_changes_hands_is_a_delete_for_one_and_an_insert_for_the_other() {
    let views = "CREATE VIEW shown AS SELECT id, trader AS who, qty FROM orders; GRANT SELECT ON shown TO web";
    on_each(&format!("{DESK}; {views}"), async |database, admin| {
        let (mut ann, mut bob) = (user(database, "ann"), user(database, "bob"));
        for query in ["SELECT id, qty FROM orders", "SELECT id, qty FROM shown"] {
            assert_eq!(
                (ann.watch(query).await, bob.watch(query).await),
                ("snapshot 1|10".into(), "snapshot 2|0".into())
            );
            admin.ask("UPDATE orders SET trader = 'ann', qty = 5 WHERE id = 2").await;
            assert_eq!((ann.seen().await, bob.seen().await), ("insert 2|5".into(), "delete 2|0".into()));
            admin.ask("UPDATE orders SET trader = 'bob', qty = 0 WHERE id = 2").await;
        }
        for relation in ["orders", "shown"] {
            let query = format!("SELECT STREAM _op, _changed, id, qty FROM CHANGES({relation})");
            assert_eq!([ann.watch(&query).await, bob.watch(&query).await], ["", ""]);
            admin.ask("UPDATE orders SET trader = 'ann', qty = 5 WHERE id = 2").await;
            admin.ask("UPDATE orders SET qty = 0 WHERE id = 2").await;
            assert_eq!(ann.seen().await, "insert insert|NULL|2|5, insert old|NULL|2|5, insert update|{qty}|2|0");
            assert_eq!(bob.seen().await, "insert delete|NULL|2|0");
            admin.ask("UPDATE orders SET trader = 'bob' WHERE id = 2").await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_key_or_a_position_spells_no_column_that_a_view_leaves_out() {
    let setup = "CREATE ROLE web; CREATE TABLE people (code text PRIMARY KEY, pay text, age int);
        INSERT INTO people VALUES ('secret 1', 'secret 2', 30); CREATE VIEW ages AS SELECT age FROM people ORDER BY age, pay;
        CREATE STREAM visits (code text, age int); INSERT INTO visits VALUES ('secret 3', 30);
        CREATE WINDOW last AS SELECT age FROM visits KEEP LAST PER code; GRANT SELECT ON ages, last TO web";
    let (database, mut admin) = start(setup).await;
    for (query, write) in
        [("TABLE ages", "UPDATE people SET age = 31"), ("TABLE last", "INSERT INTO visits VALUES ('secret 3', 31)")]
    {
        let mut feed = Feed::new(&database, None);
        feed.sign_in(&token(&database, "ann"));
        feed.subscribe(query, &[], SubscribeOptions::default()).await.unwrap();
        let Event::Snapshot { rows, .. } = feed.next().await else { panic!("{query} gave no snapshot") };
        let row = rows.changes().next().unwrap();
        assert!(!String::from_utf8_lossy(&[row.key, row.position].concat()).contains("secret"), "{query}");
        admin.ask(write).await;
        assert_eq!(told(&mut admin, &mut feed).await, ["commit 0: [30]>[31]"]);
    }
    assert_eq!(
        user(&database, "ann").ask("SELECT n_live_tup FROM pg_stat_user_tables WHERE relname = 'people'").await,
        "NULL"
    );
}

#[tokio::test]
async fn changes_that_no_policy_could_filter_are_refused() {
    let views =
        "CREATE VIEW totals AS SELECT trader, count(*) OVER () FROM orders; CREATE VIEW ids AS SELECT id FROM orders;
        GRANT SELECT ON totals, ids TO web";
    let (database, _) = start(&format!("{DESK}; {views}")).await;
    let mut ann = user(&database, "ann");
    assert_eq!(ann.watch("totals").await, "snapshot ann|1");
    for view in ["totals", "ids"] {
        assert_eq!(ann.code(&format!("DECLARE d CURSOR FOR SELECT STREAM * FROM CHANGES({view})")).await, "42501");
    }
}

/// Each query would fail on a hidden row, and quote it.
#[tokio::test]
async fn no_error_comes_of_a_hidden_row() {
    let policies = [
        "trader = jwt_claim('sub')",
        "trader = jwt_claim('sub') OR jwt_claim('boss') = 'yes'",
        "trader IN (SELECT name FROM members WHERE login = jwt_claim('sub'))",
        "(SELECT count(*) FROM members WHERE name = trader) > 0",
        "id + 0 IN (1, 3)",
    ];
    let queries = [
        "SELECT id FROM orders WHERE note::int > 0",
        "SELECT id FROM codes JOIN orders ON note::int = code",
        "SELECT id FROM codes LEFT JOIN orders ON note::int = code AND id > 0 WHERE code = 1",
        "SELECT max(id) FROM codes c JOIN (SELECT id, note::int AS n FROM orders) o ON n = code GROUP BY id",
        "SELECT id FROM orders WHERE note::int IN (SELECT code FROM codes)",
        "SELECT id FROM orders, generate_series(1, note::int)",
        "SELECT STREAM id FROM trades JOIN codes ON note::int = code",
    ];
    let others = "CREATE TABLE codes AS SELECT generate_series(1, 50) AS code;
        CREATE TABLE members AS SELECT 'ann' AS name, 'ann' AS login; GRANT SELECT ON codes, members TO web;
        INSERT INTO orders VALUES (4, NULL, 0, 'secret')";
    on_each(&format!("{DESK}; {others}"), async |database, admin| {
        let mut ann = user(database, "ann");
        for policy in policies {
            admin
                .ask(&format!(
                    "ALTER POLICY own ON orders USING ({policy}); ALTER POLICY own ON trades USING ({policy})"
                ))
                .await;
            for query in queries {
                let streams = query.contains("STREAM");
                assert!(streams || ann.ask(query).await == "1", "{policy}: {query}");
                assert_eq!(ann.watch(query).await, if streams { "" } else { "snapshot 1" }, "{policy}: {query}");
                admin
                    .ask(
                        "INSERT INTO orders VALUES (5, 'bob', 0, 'secret'), (6, NULL, 0, 'secret'), (3, 'ann', 1, '1')",
                    )
                    .await;
                admin.ask("INSERT INTO trades VALUES (5, 'bob', 'secret'), (6, NULL, 'secret'), (3, 'ann', '1')").await;
                assert_eq!(ann.seen().await, "insert 3", "{policy}: {query}");
                admin.ask("DELETE FROM orders WHERE id IN (3, 5, 6)").await;
            }
        }
        admin.ask("ALTER POLICY own ON orders USING (jwt_claim('sub') = 'bob')").await;
        assert_eq!(ann.watch(queries[1]).await, "");
    })
    .await;
}

#[tokio::test]
async fn a_broken_constraint_quotes_no_row_that_may_be_hidden() {
    let fills = "CREATE TABLE fills (id int REFERENCES orders ON UPDATE CASCADE CHECK (id < 9), word text);
        INSERT INTO fills VALUES (1, 'secret'); CREATE TABLE open (id int PRIMARY KEY); GRANT ALL ON open TO web";
    let (database, _) = start(&format!("{DESK}; {fills}")).await;
    let mut ann = user(&database, "ann");
    let error = ann.error("UPDATE orders SET id = 9").await;
    assert_eq!((error.code.as_str(), &error.detail), ("23514", &None));
    assert!(ann.error("INSERT INTO open VALUES (1), (1)").await.detail.is_some());
    let upsert =
        "INSERT INTO orders VALUES (2, 'ann') ON CONFLICT (id) DO UPDATE SET qty = 1 WHERE orders.note::int = 1";
    assert_eq!(ann.code(upsert).await, "42501");
}

#[tokio::test]
async fn a_stream_is_bound_when_it_is_written_read_and_replayed() {
    let (database, mut admin) = start(DESK).await;
    let mut ann = user(&database, "ann");
    let created = database.last_commit();
    admin.ask("INSERT INTO trades VALUES (1, 'bob'), (2, 'ann')").await;
    assert_eq!(ann.code("INSERT INTO trades VALUES (3, 'ann'), (4, 'bob')").await, "42501");
    ann.ask("INSERT INTO trades VALUES (5, 'ann')").await;
    assert_eq!(ann.ask("SELECT id FROM trades").await, "2, 5");
    for options in ["since = '-infinity'".into(), format!("after = {created}")] {
        let replayed = ann.watch(&format!("(SELECT STREAM id FROM trades) WITH ({options})")).await;
        assert_eq!(replayed, "insert 2, insert 5", "{options}");
    }
}

#[tokio::test]
async fn a_mirror_binds_its_reader_by_its_own_policy_and_its_masters() {
    let windows = "CREATE WINDOW last AS SELECT * FROM trades KEEP LAST PER id;
        CREATE WINDOW low AS SELECT * FROM last WHERE id < 9;
        CREATE POLICY own ON last USING (trader = jwt_claim('sub')); ALTER WINDOW last ENABLE ROW LEVEL SECURITY;
        CREATE POLICY odd ON low USING (id % 2 = 1); ALTER WINDOW low ENABLE ROW LEVEL SECURITY;
        GRANT SELECT ON low TO web";
    let (database, mut admin) = start(&format!("{DESK}; {windows}")).await;
    let (mut ann, mut watcher) = (user(&database, "ann"), user(&database, "ann"));
    watcher.watch("SELECT STREAM id FROM CHANGES(low)").await;
    admin.ask("INSERT INTO trades VALUES (1, 'ann'), (2, 'ann'), (3, 'bob'), (9, 'ann')").await;
    assert_eq!(watcher.seen().await, "insert 1");
    assert_eq!(ann.ask("SELECT id, ROWTIME IS NOT NULL FROM low").await, "1|t");
    assert_eq!([ann.code("TABLE last").await, ann.code("DELETE FROM low").await], ["42501"; 2]);
    admin.ask("GRANT DELETE ON low TO web").await;
    assert_eq!(ann.ask("DELETE FROM low RETURNING id").await, "1");
    assert_eq!(admin.ask("SELECT id FROM last").await, "2, 3, 9");
}

#[tokio::test]
async fn the_servers_own_relations_are_closed_until_they_have_a_policy() {
    let (database, mut admin) = start(DESK).await;
    let mut ann = user(&database, "ann");
    for name in admin.ask("SELECT tablename FROM pg_tables WHERE schemaname = 'tidewatch'").await.split(", ") {
        assert_eq!(ann.code(&format!("TABLE tidewatch.{name}")).await, "42501", "{name}");
    }
    assert_eq!(admin.code("GRANT SELECT ON tidewatch.late_rows TO web").await, "42501");
    for table in ["devices", "deliveries"] {
        admin
            .ask(&format!(
                "ALTER TABLE tidewatch.{table} ENABLE ROW LEVEL SECURITY; GRANT ALL ON tidewatch.{table} TO web"
            ))
            .await;
        admin.ask(&format!("CREATE POLICY own ON tidewatch.{table} USING (subscriber = jwt_claim('sub'))")).await;
    }
    admin.ask("INSERT INTO tidewatch.subscribers (id) VALUES ('ann'), ('bob'); INSERT INTO tidewatch.devices VALUES ('bob', 'b', 'm')").await;
    ann.ask("INSERT INTO tidewatch.devices VALUES ('ann', 'a', 'm')").await;
    assert_eq!(ann.ask("SELECT name FROM tidewatch.devices").await, "a");
    assert_eq!(ann.code("DELETE FROM tidewatch.deliveries").await, "42501");
}
