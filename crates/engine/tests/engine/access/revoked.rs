//! A right that is taken away ends whatever relied on it.

use tidewatch_engine::{Feed, SubscribeOptions};

use super::{DESK, token, user};
use crate::client::start;
use crate::live::{on_each, told};

#[tokio::test]
async fn a_subscription_ends_before_the_commit_that_takes_its_right() {
    let setup = "CREATE ROLE staff; CREATE ROLE web IN ROLE staff; CREATE ROLE maker; CREATE SCHEMA app;
        CREATE TABLE app.t (a int); CREATE STREAM app.s (a int); CREATE VIEW app.v AS TABLE app.t;
        CREATE WINDOW app.w AS TABLE app.s KEEP 5 ROWS; ALTER VIEW app.v OWNER TO maker; GRANT SELECT ON app.t TO maker";
    let grants = "GRANT staff TO web; GRANT USAGE ON SCHEMA app TO staff; GRANT SELECT ON ALL TABLES IN SCHEMA app TO staff, maker";
    let undo = "ALTER TABLE app.t DISABLE ROW LEVEL SECURITY; ALTER STREAM app.s DISABLE ROW LEVEL SECURITY";
    let writes = "INSERT INTO app.t VALUES (1); INSERT INTO app.s VALUES (1)";
    on_each(setup, async |database, admin| {
        for (query, change) in [
            ("app.t", "REVOKE SELECT ON app.t FROM staff"),
            ("app.t", "REVOKE staff FROM web"),
            ("app.t", "REVOKE USAGE ON SCHEMA app FROM staff"),
            ("app.t", "ALTER TABLE app.t ENABLE ROW LEVEL SECURITY"),
            ("app.v", "ALTER TABLE app.t ENABLE ROW LEVEL SECURITY"),
            ("app.v", "REVOKE SELECT ON app.t FROM maker"),
            ("app.w", "ALTER STREAM app.s ENABLE ROW LEVEL SECURITY"),
            ("SELECT STREAM * FROM app.s", "REVOKE SELECT ON app.s FROM staff"),
            ("SELECT STREAM * FROM CHANGES(app.t)", "REVOKE SELECT ON app.t FROM staff"),
            ("SELECT STREAM * FROM CHANGES(app.v)", "REVOKE SELECT ON app.t FROM maker"),
        ] {
            admin.ask(&format!("{undo}; {grants}")).await;
            let mut ann = user(database, "ann");
            ann.watch(query).await;
            admin.ask("CREATE ROLE other; GRANT SELECT ON app.t TO other; DROP OWNED BY other; DROP ROLE other").await;
            admin.ask(writes).await;
            assert!(ann.seen().await.contains("insert") || query == "app.w", "{query}");
            admin.ask(&format!("{change}; {writes}")).await;
            assert_eq!(ann.ending().await, "42501", "{query}: {change}");
        }
    })
    .await;
}

#[tokio::test]
async fn others_who_share_the_binding_go_on() {
    let (database, mut admin) = start("CREATE ROLE web; CREATE TABLE t (a int); GRANT SELECT ON t TO web").await;
    let mut ann = user(&database, "ann");
    assert_eq!([ann.watch("t").await, admin.watch("t").await], ["", ""]);
    admin.ask("DROP OWNED BY web; DROP ROLE web; INSERT INTO t VALUES (1)").await;
    assert_eq!((ann.ending().await, admin.seen().await), ("42501", "insert 1".into()));
}

#[tokio::test]
async fn a_changed_policy_ends_those_that_it_binds() {
    let (database, mut admin) = start(&format!("{DESK}; CREATE ROLE other")).await;
    let mut ann = user(&database, "ann");
    ann.watch("SELECT id FROM orders").await;
    admin
        .ask(DESK.lines().find(|line| line.contains("POLICY")).unwrap().replace("CREATE", "CREATE OR REPLACE").as_str())
        .await;
    admin.ask("CREATE POLICY theirs ON orders TO other USING (true); INSERT INTO orders VALUES (3, 'ann')").await;
    assert_eq!(ann.seen().await, "insert 3");
    admin.ask("CREATE POLICY more ON orders USING (id = 2)").await;
    assert_eq!(ann.ending().await, "42501");
}

#[tokio::test]
async fn nobody_resumes_through_a_time_when_they_had_no_right() {
    let (database, mut admin) = start("CREATE ROLE web; CREATE TABLE t (word text)").await;
    let mut ann = user(&database, "ann");
    admin.watch("t").await;
    let before = database.last_commit();
    for sql in ["INSERT INTO t VALUES ('secret')", "DELETE FROM t", "GRANT SELECT ON t TO web"] {
        admin.ask(sql).await;
    }
    let granted = database.last_commit();
    admin.ask("INSERT INTO t VALUES ('open'); GRANT INSERT ON t TO web").await;
    assert_eq!(ann.code(&format!("DECLARE d CURSOR FOR SUBSCRIBE t WITH (after = {before})")).await, "72000");
    assert_eq!(ann.watch(&format!("t WITH (after = {granted})")).await, "insert open");
}

#[tokio::test]
async fn a_replay_stops_when_its_right_goes() {
    let (database, mut admin) = start(&format!("{DESK}; INSERT INTO trades VALUES (1, 'ann')")).await;
    let mut ann = user(&database, "ann");
    ann.ask("DECLARE c CURSOR FOR SUBSCRIBE trades WITH (since = '-infinity')").await;
    admin.ask("REVOKE SELECT ON trades FROM web; INSERT INTO trades VALUES (2, 'ann')").await;
    assert_eq!(ann.ending().await, "42501");
}

#[tokio::test]
async fn a_transaction_cannot_commit_on_a_right_that_has_gone() {
    let (database, mut admin) = start(DESK).await;
    let mut ann = user(&database, "ann");
    ann.ask("PREPARE p AS DELETE FROM orders; BEGIN; INSERT INTO orders VALUES (3, 'ann')").await;
    admin.ask("REVOKE INSERT, DELETE ON orders FROM web").await;
    assert_eq!([ann.code("COMMIT").await, ann.code("EXECUTE p").await], ["42501"; 2]);
    assert_eq!(admin.ask("SELECT count(*) FROM orders").await, "2");
}

#[tokio::test]
async fn signing_in_again_keeps_what_means_the_same() {
    let teams = "CREATE TABLE teams (id int, name text); GRANT SELECT ON teams TO web";
    let (database, mut admin) = start(&format!("{DESK}; {teams}")).await;
    let with = |team| database.identity("web", Some(&format!(r#"{{"sub": "ann", "team": "{team}"}}"#))).unwrap();
    let mut feed = Feed::new(&database, None);
    feed.sign_in(&with("red"));
    for sql in ["SELECT id FROM orders", "SELECT id FROM teams WHERE name = jwt_claim('team')"] {
        feed.subscribe(sql, &[], SubscribeOptions::default()).await.unwrap();
    }
    assert_eq!(told(&mut admin, &mut feed).await, ["snapshot 0: +[1]", "snapshot 1:"]);
    feed.sign_in(&with("red"));
    assert!(told(&mut admin, &mut feed).await.is_empty());
    feed.sign_in(&with("blue"));
    assert_eq!(told(&mut admin, &mut feed).await, ["ended 1: 42501"]);
    feed.sign_in(&token(&database, "bob"));
    admin.ask("INSERT INTO orders VALUES (3, 'ann')").await;
    assert_eq!(told(&mut admin, &mut feed).await, ["ended 0: 42501"]);
}
