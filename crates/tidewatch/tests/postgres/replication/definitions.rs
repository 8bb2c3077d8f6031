//! Tables and publications that change upstream.

use super::Pair;

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, v varchar(5)); INSERT INTO t VALUES (1, 'a'), (2, 'b');
    CREATE PUBLICATION p FOR TABLE t";

#[test]
fn added_columns_have_upstreams_values_and_are_no_change_to_the_rows() {
    let mut pair = Pair::new(TABLE).follow();
    pair.listen("t");
    pair.here.rows("CREATE INDEX by_v ON app.t (v); CREATE MATERIALIZED VIEW vs AS SELECT v FROM app.t");
    let steps = [
        "ALTER TABLE t ADD plain int, ADD fixed text NOT NULL DEFAULT 'x'",
        "INSERT INTO t VALUES (3, 'c'); ALTER TABLE t ADD r float8 DEFAULT random(), ADD n serial;
         ALTER TABLE t ALTER r DROP DEFAULT; UPDATE t SET v = 'B' WHERE id = 2; DELETE FROM t WHERE id = 1",
        "ALTER TABLE t ALTER v TYPE varchar(50); INSERT INTO t (id, v) VALUES (4, 'longer than five')",
    ];
    for step in steps {
        pair.there.rows(step);
        pair.until_copied("t");
    }
    assert_eq!(pair.heard(), "delete 1, update 2, insert 3, insert 4");
    pair = pair.restart();
    pair.until_same("SELECT * FROM vs", "SELECT v FROM t");
    assert_eq!(pair.ask("SELECT indexname FROM pg_indexes WHERE schemaname = 'app' ORDER BY 1"), "by_v, t_pkey");
}

#[test]
fn grants_and_policies_outlast_changes_to_a_table() {
    let mut pair = Pair::new(TABLE).follow();
    pair.here.rows(
        "CREATE ROLE ann; GRANT USAGE ON SCHEMA app TO ann; GRANT SELECT ON app.t TO ann;
        ALTER TABLE app.t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON app.t USING (v = 'a'); SET ROLE ann",
    );
    assert_eq!(pair.refusal(&pair.source("admin").replace("SOURCE app", "SOURCE other")).code, "42501");
    pair.there.rows("ALTER TABLE t ADD n int DEFAULT 3; ALTER TABLE t RENAME v TO w; ALTER TABLE t RENAME TO u");
    pair.until_same("SELECT * FROM app.u", "SELECT * FROM u WHERE w = 'a'");

    pair.there.rows("ALTER TABLE u DROP w");
    pair.until_unwell("policy own");
    assert_eq!(pair.ask("SELECT * FROM app.u"), "1|a|3");
}

#[test]
fn other_changes_to_a_table_are_followed() {
    let mut pair = Pair::new(&format!("CREATE TYPE mood AS ENUM ('sad'); {TABLE}")).follow();
    pair.here.rows("CREATE VIEW vs AS SELECT v FROM app.t");
    let steps = [
        "ALTER TABLE t ADD n int DEFAULT 3, ADD m mood DEFAULT 'sad'; ALTER TABLE t RENAME v TO w",
        "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
        "ALTER TABLE t ALTER n TYPE int USING n * id",
        "ALTER TABLE t DROP m; ALTER TABLE t ADD m mood",
        "ALTER TABLE t ALTER id TYPE bigint, DROP m; INSERT INTO t VALUES (5000000000, 'c', 1)",
        "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n), ALTER id DROP NOT NULL; UPDATE t SET id = NULL",
        "ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL; INSERT INTO t SELECT * FROM t",
        "ALTER TABLE t ADD r float8 DEFAULT random(); DELETE FROM t WHERE n = 1",
    ];
    for step in steps {
        pair.there.rows(step);
        pair.until_copied("t");
    }
    pair.there.rows("ALTER TABLE t RENAME TO u");
    pair.until_copied("u");

    // Another table takes its name, with the columns in another order.
    pair.there.rows(
        "CREATE TABLE new (r float8, n int PRIMARY KEY, w varchar(5), id bigint); INSERT INTO new VALUES (0.5, 1, 'x', 2);
        DROP TABLE u; ALTER TABLE new RENAME TO u; ALTER PUBLICATION p ADD TABLE u",
    );
    pair.until_same("SELECT r, n, w, id FROM app.u", "SELECT * FROM u");
    pair.there.rows("INSERT INTO u VALUES (1.5, 2, 'y', 3); UPDATE u SET n = 7, w = 'z' WHERE n = 1");
    pair.until_same("SELECT r, n, w, id FROM app.u", "SELECT * FROM u");
    assert_eq!(pair.ask("SELECT * FROM vs ORDER BY 1"), "y, z");
}

#[test]
fn tables_come_and_go_with_the_publication() {
    let mut pair = Pair::new(TABLE).follow();
    pair.there.rows(
        "CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 5 AS x; CREATE TABLE other.u AS SELECT 6 AS y;
        ALTER PUBLICATION p ADD TABLES IN SCHEMA other; INSERT INTO other.u VALUES (7)",
    );
    pair.until_same("SELECT * FROM app.other_t, app.u", "SELECT * FROM other.t, other.u");

    for step in [
        "ALTER PUBLICATION p DROP TABLE t; DELETE FROM t WHERE id = 1; ALTER PUBLICATION p ADD TABLE t",
        "DROP PUBLICATION p; INSERT INTO t VALUES (3); CREATE PUBLICATION p FOR TABLE t",
    ] {
        pair.there.rows(step);
        pair.until_copied("t");
    }
    assert_eq!(pair.ask("SELECT tablename FROM pg_tables WHERE schemaname = 'app'"), "t");
}

#[test]
fn a_change_that_a_view_is_in_the_way_of_stops_the_source_until_that_is_gone() {
    let mut pair = Pair::new(TABLE).follow();
    pair.here.rows("CREATE VIEW vs AS SELECT v FROM app.t");
    pair.there.rows("ALTER TABLE t DROP v; INSERT INTO t VALUES (3)");
    pair.until_unwell("cannot follow the definition of public.t");
    assert!(pair.ask("SELECT error FROM tidewatch.sources").contains("view vs depends on column v"));
    assert_eq!(pair.ask("SELECT * FROM app.t"), "1|a, 2|b");

    pair.here.rows("DROP VIEW vs");
    pair.catch_up();
    pair.assert_same("t");
}

#[test]
fn row_filters_and_column_lists_hold_for_the_copy_and_the_stream() {
    let mut pair = Pair::new(
        "CREATE TABLE t (id int PRIMARY KEY, v text, secret text, twice int GENERATED ALWAYS AS (2 * id) STORED);
        CREATE TABLE heir () INHERITS (t); INSERT INTO heir VALUES (100);
        INSERT INTO t SELECT n, string_agg(md5(m::text), ''), 's' FROM generate_series(1, 4) n, generate_series(1, 300) m GROUP BY n;
        CREATE PUBLICATION p FOR TABLE ONLY t (id, v) WHERE (id > 2)",
    )
    .follow();
    let steps = [
        ("INSERT INTO t VALUES (0, 'out'), (5, 'in'); UPDATE ONLY t SET id = -3 WHERE id = 3", "id, v", "id > 2"),
        ("UPDATE ONLY t SET id = 6 WHERE id = 1", "id, v", "id > 2"),
        ("ALTER PUBLICATION p SET TABLE ONLY t WHERE (id < 5)", "id, v, secret", "id < 5"),
    ];
    for (step, columns, filter) in steps {
        pair.there.rows(step);
        pair.until_same("SELECT * FROM app.t", &format!("SELECT {columns} FROM ONLY t WHERE {filter}"));
    }
}

#[test]
fn a_partitioned_table_is_one_table_or_its_partitions_as_the_publication_says() {
    let mut pair = Pair::new(
        "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
        CREATE TABLE high (v text, id int PRIMARY KEY); ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
        INSERT INTO t VALUES (1, 'a'), (2, 'b'), (11, 'c');
        CREATE PUBLICATION p FOR TABLE t WITH (publish_via_partition_root = true)",
    )
    .follow();
    pair.there.rows("UPDATE t SET id = 12 WHERE id = 1; UPDATE t SET v = 'C' WHERE id = 11");
    pair.catch_up();
    pair.assert_same("t");
    assert_eq!(pair.ask("SELECT rows_read FROM tidewatch.sources"), "6");

    let steps = [
        "TRUNCATE low",
        "CREATE TABLE top AS SELECT 25 AS id, text 'd' AS v; ALTER TABLE top ALTER id SET NOT NULL;
         ALTER TABLE t ATTACH PARTITION top FOR VALUES FROM (20) TO (30)",
        "ALTER TABLE t DETACH PARTITION high",
    ];
    for step in steps {
        pair.there.rows(step);
        pair.until_copied("t");
    }
    pair.there.rows("ALTER PUBLICATION p SET (publish_via_partition_root = false); INSERT INTO t VALUES (3, 'e')");
    ["low", "top"].iter().for_each(|table| pair.until_copied(table));
}
