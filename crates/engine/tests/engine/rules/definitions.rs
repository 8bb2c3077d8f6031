//! What may be a rule, and what may then be done to the things that it uses.

use super::{NOTES, STOCKS, commit_each, notes, open};

#[tokio::test]
async fn mistakes_are_refused_when_a_rule_is_made() {
    let (_database, mut client) = open(None, &[NOTES, "CREATE RULE notes ON s DO (DELETE FROM notes)"]).await;
    for (rule, code) in [
        ("notes ON s DO (DELETE FROM notes)", "42710"),
        ("r ON nothing DO (DELETE FROM notes)", "42P01"),
        ("r ON notes DO (DELETE FROM notes)", "42809"),
        ("r ON CHANGES(s) DO (DELETE FROM notes)", "42809"),
        ("r ON s DO (DELETE FROM s)", "42809"),
        ("r ON s DO ()", "42601"),
        ("r ON s DO (DELETE FROM notes DELETE FROM notes)", "42601"),
        ("r ON s DO (SELECT 1)", "0A000"),
        ("r ON s DO (DELETE FROM notes RETURNING id)", "0A000"),
        ("r ON s DO (DELETE FROM notes USING CHANGES(notes) c)", "0A000"),
        ("r ON s DO (DELETE FROM notes WHERE id = $1)", "42P02"),
        ("r ON s DO (DELETE FROM notes USING s WHERE _due < now())", "42703"),
        ("r ON s DO (DELETE FROM tidewatch.rules)", "42501"),
        ("r ON SCHEDULE notes (id) DO (DELETE FROM notes)", "42804"),
        ("r AS ON INSERT TO notes DO NOTHING", "0A000"),
    ] {
        assert_eq!(client.code(&format!("CREATE RULE {rule}")).await, code, "{rule}");
    }
    for sql in ["DROP RULE s", "ALTER RULE s RETRY", "EXPLAIN RULE s"] {
        assert_eq!(client.code(sql).await, "42704", "{sql}");
    }
}

#[tokio::test]
async fn cycles_are_refused_however_they_are_closed() {
    let objects = "
        CREATE STREAM derived AS SELECT STREAM n FROM s;
        CREATE WINDOW kept AS SELECT * FROM s KEEP 1 ROWS;
        CREATE TABLE children (id int REFERENCES notes ON DELETE CASCADE);
        CREATE TABLE others (id int);
        CREATE VIEW v AS SELECT id FROM others;
        CREATE RULE clears ON s DO (DELETE FROM notes);
        CREATE RULE publishes ON CHANGES(v) DO (INSERT INTO s VALUES (1));
        CREATE RULE also_publishes ON CHANGES(others) DO (INSERT INTO s VALUES (1))";
    let (_database, mut client) = open(None, &[NOTES, objects]).await;
    for trigger in ["s", "derived", "CHANGES(kept)", "CHANGES(notes)", "CHANGES(children)", "CHANGES(tidewatch.rules)"]
    {
        let rule = format!("CREATE RULE r ON {trigger} DO (INSERT INTO s VALUES (1))");
        assert_eq!(client.code(&rule).await, "42P17", "{trigger}");
    }
    assert_eq!(
        client.code("ALTER TABLE others ADD FOREIGN KEY (id) REFERENCES notes ON DELETE CASCADE").await,
        "42P17"
    );
    let error = client.error("CREATE OR REPLACE VIEW v AS SELECT id FROM notes").await;
    let steps = "rule publishes, stream s, rule clears, table notes, CHANGES(v), rule publishes";
    assert_eq!(error.detail, Some(format!("Each sets off the next: {steps}.")));
    // A table that is only joined to sets nothing off.
    client.ask("CREATE STREAM joined AS SELECT STREAM n FROM s JOIN notes ON id = n").await;
    client.ask("CREATE RULE r ON joined DO (DELETE FROM notes)").await;
}

#[tokio::test]
async fn a_rule_keeps_its_meaning_when_things_are_renamed_and_added() {
    let changes = [
        STOCKS,
        "ALTER TABLE highs RENAME TO peaks; ALTER TABLE peaks RENAME high TO peak; ALTER TABLE peaks ADD price int",
        "ALTER STREAM ticks RENAME TO trades; ALTER STREAM trades RENAME price TO amount",
        "ALTER TABLE watches ADD high int; ALTER TABLE watches DROP high; ALTER RULE crossed RENAME TO passed",
        "INSERT INTO watches VALUES ('ann', 'A', 5); INSERT INTO trades VALUES ('A', 6)",
        "INSERT INTO trades VALUES ('A', 7)",
    ];
    let (_database, mut client) = open(None, &changes).await;
    assert_eq!(client.ask("SELECT * FROM alerts, peaks").await, "ann|A|6.00|A|7.00|NULL");
    assert_eq!(client.ask("SELECT name, trigger FROM tidewatch.rules").await, "passed|trades");
    for sql in ["DROP STREAM trades", "DROP STREAM alerts", "DROP TABLE watches", "ALTER TABLE watches DROP target"] {
        assert_eq!(client.code(sql).await, "2BP01", "{sql}");
    }
    assert_eq!(client.code("ALTER TABLE peaks DROP CONSTRAINT highs_pkey").await, "2BP01");
    commit_each(&mut client, &["DROP TABLE peaks CASCADE", "INSERT INTO trades VALUES ('A', 8)"]).await;
    assert_eq!(client.ask("SELECT count(*) FROM tidewatch.rules").await, "0");
}

#[tokio::test]
async fn a_rule_keeps_its_time_zone_and_follows_a_replaced_function() {
    let rule = "
        SET TIME ZONE 'Asia/Tokyo';
        CREATE FUNCTION f() RETURNS int RETURN 1;
        CREATE RULE r ON s DO (INSERT INTO notes (note) SELECT now()::time || ' ' || f());
        SET TIME ZONE 'UTC'";
    let replace = "CREATE OR REPLACE FUNCTION f() RETURNS int RETURN 2";
    let (_database, mut client) = open(None, &[NOTES, rule, "INSERT INTO s VALUES (1)", replace]).await;
    client.ask("INSERT INTO s VALUES (1)").await;
    assert_eq!(notes(&mut client).await, "10:00:00 1, 10:00:00 2");
}

#[tokio::test]
async fn rewriting_a_table_is_no_change_to_its_rows() {
    let rules = "
        CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2);
        CREATE VIEW v AS SELECT id FROM t";
    let more = "
        CREATE RULE a ON CHANGES(t) AS c DO (INSERT INTO notes (note) SELECT 't ' || _op || id FROM c);
        CREATE RULE b ON CHANGES(v) AS c DO (INSERT INTO notes (note) SELECT 'v ' || _op || id FROM c)";
    let twice = "BEGIN; ALTER TABLE t ADD y int; ALTER TABLE t ADD z int; DELETE FROM t WHERE id = 1; COMMIT";
    let home = tempfile::tempdir().unwrap();
    let (database, mut client) = open(Some(home.path()), &[NOTES, rules, more, "ALTER TABLE t ADD x int", twice]).await;
    assert_eq!(notes(&mut client).await, "t delete1, v delete1");
    assert_eq!(client.code("INSERT INTO t VALUES (3); ALTER TABLE t ADD w int").await, "55006");
    database.close().await;
    let (_database, mut client) = open(Some(home.path()), &[]).await;
    assert_eq!(client.ask("TABLE t").await, "2|NULL|NULL|NULL");
}
