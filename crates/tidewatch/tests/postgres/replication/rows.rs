//! Rows of every type, and every kind of change to them.

use super::Pair;
use crate::client::Client;
use crate::cluster::Cluster;
use crate::support::Server;

/// Text that PostgreSQL cannot compress, and so keeps out of line.
const LONG: &str = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)";

#[test]
fn values_are_the_same_by_copy_and_by_stream() {
    let insert = |id| {
        format!(
            r#"INSERT INTO "Every Type" VALUES ({id}, true, -32768, 9223372036854775807, 0.1, 1e-300, 12.50, 1.000, 120,
              E'tab\t\\ ''é''\n', 'abc', 'a', 'b ', 'x', '\x00ff', '0044-03-15 BC', '24:00', 'infinity',
              '2026-03-08 02:30:00.123-05', '-1 year 2 days -00:00:01.5', gen_random_uuid(), '{{"b": 1,  "a": 2}}',
              '{{"b": [1.0], "a": null}}', '{{1,NULL}}', '{{"a,b",""}}', 'sad', '{{glad,sad}}', 7.5, '{{1.5}}',
              '10.0.0.0/8', '[1,5)', '(1,"a b")', '{{(1,1),(0,0);(2,2),(1,1)}}', 'pg_class');
            INSERT INTO "Every Type" (id) VALUES ({id} + 1)"#
        )
    };
    let mut pair = Pair::new(&format!(
        r#"CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE two AS (n int, t text);
        CREATE DOMAIN price AS numeric(6,2); CREATE DOMAIN positive AS price CHECK (VALUE > 0);
        CREATE TABLE "Every Type" (id int PRIMARY KEY, a bool, b smallint, c bigint, d real, e float8, f numeric(12,2),
          g numeric, h numeric(50,-1), i text, j varchar(5), k char(3), l bpchar, m "char", n bytea, o date, p time,
          q timestamp, r timestamptz(3), s interval day to second, t uuid, u json, v jsonb, w int[], x varchar(9)[],
          y mood, z mood[], "select" positive, "a""b" positive[], net cidr, span int4range, pair two, boxes box[],
          class regclass);
        {}; CREATE PUBLICATION p FOR ALL TABLES;
        ALTER ROLE admin SET DateStyle = 'SQL, DMY'; ALTER ROLE admin SET IntervalStyle = 'sql_standard';
        ALTER ROLE admin SET extra_float_digits = -5; ALTER ROLE admin SET TimeZone = 'Asia/Kolkata'"#,
        insert(1)
    ))
    .follow();
    pair.there.rows(&insert(3));
    pair.catch_up();
    pair.assert_same(r#""Every Type""#);
    assert_eq!(pair.ask("SELECT rows_read FROM tidewatch.sources"), "4");

    let types = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'app.\"Every Type\"'::regclass \
                 AND attname IN ('h', 'j', 'y', 'z', 'select', 'a\"b', 'net') ORDER BY attnum";
    assert_eq!(pair.ask(types), "numeric, character varying(5), text, text[], numeric(6,2), numeric(6,2)[], text");
}

#[test]
fn every_replica_identity_is_followed_with_no_second_copy() {
    let tables = ["keyed", "whole", "whole_keyed", "indexed", "deferred"];
    let mut pair = Pair::new(
        "CREATE TABLE keyed (a int, b int, n numeric, doc json, long text, PRIMARY KEY (b, a) INCLUDE (n));
        CREATE TABLE whole (LIKE keyed); ALTER TABLE whole REPLICA IDENTITY FULL;
        CREATE TABLE whole_keyed (LIKE keyed INCLUDING ALL); ALTER TABLE whole_keyed REPLICA IDENTITY FULL;
        CREATE TABLE indexed (LIKE keyed, PRIMARY KEY (a), CONSTRAINT by_b UNIQUE (b));
        ALTER TABLE indexed REPLICA IDENTITY USING INDEX by_b;
        CREATE TABLE deferred (LIKE keyed, PRIMARY KEY (a) DEFERRABLE); ALTER TABLE deferred REPLICA IDENTITY FULL;
        CREATE TABLE log (line text); ALTER TABLE log REPLICA IDENTITY NOTHING;
        CREATE PUBLICATION p FOR ALL TABLES",
    )
    .follow();
    let steps = [
        (format!("INSERT INTO … SELECT n, 10 * n, 1.0, '{{}}', {LONG} FROM generate_series(1, 3) n"), 3),
        ("UPDATE … SET n = NULL WHERE a = 1".into(), 1),
        ("UPDATE … SET a = 9 WHERE a = 1".into(), 1),
        ("UPDATE … SET b = 99, doc = '[]' WHERE a = 2".into(), 1),
        ("UPDATE … SET long = long || 'x' WHERE a = 3; DELETE FROM … WHERE a = 9".into(), 2),
        ("INSERT INTO … VALUES (5, 5); UPDATE … SET a = 6 WHERE a = 5; DELETE FROM … WHERE a = 6".into(), 3),
        ("BEGIN; DELETE FROM …; ROLLBACK".into(), 0),
        ("INSERT INTO … VALUES (7, 7); TRUNCATE …; INSERT INTO … VALUES (1, 2), (2, 1)".into(), 4),
    ];
    for (step, _) in &steps {
        tables.iter().for_each(|table| drop(pair.there.rows(&step.replace('…', table))));
        pair.catch_up();
        tables.iter().for_each(|table| pair.assert_same(table));
    }
    pair.there.rows(
        "UPDATE deferred SET a = 3 - a; INSERT INTO log VALUES ('a'), ('a');
        INSERT INTO whole (a, b, n) VALUES (4, 4, 1.0), (4, 4, 1.00), (4, 4, 1.00); DELETE FROM whole WHERE ctid = '(0,5)'",
    );
    pair.catch_up();
    ["deferred", "log", "whole"].iter().for_each(|table| pair.assert_same(table));
    let edits = tables.len() * steps.iter().map(|(_, edits)| edits).sum::<usize>() + 8;
    assert_eq!(pair.ask("SELECT rows_read FROM tidewatch.sources"), edits.to_string());
}

#[test]
fn the_statement_makes_the_tables_and_their_first_copy_fires_no_rule() {
    let mut pair = Pair::new(
        "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 10), (2, 20); CREATE PUBLICATION p FOR TABLE t",
    );
    // A slot is not made until the transactions that are open have ended.
    let mut open = pair.cluster.connect();
    open.rows("BEGIN; INSERT INTO t VALUES (3, 30)");
    let source = pair.source("admin");
    pair.here.rows(&format!(
        "{source}; CREATE INDEX ON app.t (v); CREATE MATERIALIZED VIEW total AS SELECT sum(v) FROM app.t;
        CREATE TABLE totals (sum bigint);
        CREATE RULE totalled ON CHANGES(total) AS c DO (INSERT INTO totals SELECT sum FROM c WHERE _op = 'update')"
    ));
    pair.listen("t");
    pair.until_same("SELECT position LIKE 'copying: waiting%' AND lag > 0 FROM tidewatch.sources", "SELECT true");
    pair = pair.restart();
    open.rows("COMMIT");
    pair.catch_up();
    assert_eq!(pair.ask("SELECT * FROM total"), "60");

    for step in
        ["INSERT INTO t VALUES (4, 40)", "UPDATE t SET v = v + 1 WHERE id > 2", "UPDATE t SET id = 5 WHERE id = 1"]
    {
        pair.there.rows(step);
    }
    pair.catch_up();
    assert_eq!(pair.heard(), "insert 4, update 3, update 4, delete 1, insert 5");
    assert_eq!(pair.ask("SELECT * FROM totals"), "100, 102");

    // Applying the file again changes nothing.
    pair.here.rows(&source);
    pair.there.rows("DELETE FROM t WHERE id = 5");
    pair.catch_up();
    assert_eq!(pair.ask("SELECT type, target, rows_read, lag FROM tidewatch.sources"), "postgres|app|8|0");
    assert_eq!(pair.ask_there("SELECT count(*) FROM pg_replication_slots"), "1");
}

#[test]
fn only_its_source_changes_a_replica_and_takes_it_and_the_slot_along() {
    let mut pair = Pair::new("CREATE TABLE t (id int PRIMARY KEY, v int); CREATE PUBLICATION p FOR TABLE t").follow();
    let writes = [
        "INSERT INTO app.t VALUES (1)",
        "UPDATE app.t SET v = 1",
        "DELETE FROM app.t",
        "COPY app.t FROM STDIN",
        "TRUNCATE app.t",
        "ALTER TABLE app.t ADD w int",
        "ALTER TABLE app.t RENAME TO u",
        "DROP TABLE app.t",
        "CREATE UNIQUE INDEX ON app.t (v)",
        "CREATE TABLE child (id int REFERENCES app.t)",
        "CREATE SOURCE f INTO app.t WITH (type = 'file', path = 'none', format = 'csv')",
    ];
    writes.iter().for_each(|sql| assert_eq!(pair.refusal(sql).code, "42809", "{sql}"));
    assert_eq!(pair.refusal(&pair.source("admin").replace("SCHEMA app", "SCHEMA other")).code, "42P17");

    pair.here.rows("CREATE VIEW v AS SELECT * FROM app.t");
    assert_eq!(pair.refusal("DROP SOURCE app").code, "2BP01");
    pair.here.rows("DROP SOURCE app CASCADE");
    assert_eq!(pair.refusal("SELECT * FROM app.t").code, "42P01");
    pair.until_same("SELECT 0", "SELECT count(*) FROM pg_replication_slots");

    // The slot goes once upstream is back.
    pair = pair.follow();
    pair.cluster.stop("fast");
    pair.here.rows("DROP SCHEMA app CASCADE");
    assert_eq!(pair.ask("SELECT count(*) FROM tidewatch.sources"), "0");
    pair.revive_cluster();
    pair.until_same("SELECT 0", "SELECT count(*) FROM pg_replication_slots");
}

#[test]
fn the_slot_advances_while_the_published_tables_are_idle() {
    let mut pair = Pair::new("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t").follow();
    pair.there.rows("CREATE TABLE other AS SELECT generate_series(1, 1000)");
    let end = pair.ask_there("SELECT pg_current_wal_flush_lsn()");
    pair.until_same("SELECT true", &format!("SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots"));
}

#[test]
fn a_server_with_no_data_directory_leaves_no_slot_behind() {
    let schema = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR TABLE t";
    let mut pair = Pair::of(Cluster::start_logical(), Server::in_memory(), schema).follow();
    pair.there.rows("INSERT INTO t VALUES (2); ALTER TABLE t ADD v int DEFAULT 5");
    pair.until_copied("t");

    pair.server = Server::in_memory();
    pair.here = Client::of(&pair.server);
    pair.until_same("SELECT 0", "SELECT count(*) FROM pg_replication_slots");
}
