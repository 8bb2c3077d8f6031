//! `INSERT`, `UPDATE`, `DELETE` and the constraints on them. Messages are PostgreSQL's.

use crate::client::start;

const ITEMS: &str =
    "CREATE TABLE items (id int PRIMARY KEY, name text UNIQUE, qty int NOT NULL DEFAULT 1 CHECK (qty > 0));
    INSERT INTO items VALUES (1, 'a', 10), (2, 'b', 20)";

#[tokio::test]
async fn writes_count_and_return_their_rows() {
    let (_, mut client) = start(ITEMS).await;
    assert_eq!(client.ask("INSERT INTO items (id) SELECT * FROM generate_series(3, 5002)").await, "INSERT 0 5000");
    assert_eq!(client.ask("UPDATE items SET qty = qty + 1 WHERE id > 2").await, "UPDATE 5000");
    assert_eq!(client.ask("UPDATE items SET id = -id WHERE name = 'a' RETURNING id, qty * 2").await, "-1|20");
    assert_eq!(client.ask("DELETE FROM items WHERE id = 2 RETURNING *").await, "2|b|20");
    assert_eq!(client.ask("INSERT INTO items (id) SELECT id + 10000 FROM items").await, "INSERT 0 5001");
    assert_eq!(client.ask("SELECT count(*), sum(qty) FROM items").await, "10002|15011");
    assert_eq!(client.ask("TRUNCATE items; SELECT count(*) FROM items WHERE name = 'a'").await, "0");
}

#[tokio::test]
async fn a_broken_constraint_is_named_and_undoes_the_statement() {
    let (_, mut client) = start(ITEMS).await;
    for (sql, message, detail) in [
        (
            "INSERT INTO items VALUES (3, 'c', 1), (1, 'd', 1)",
            "duplicate key value violates unique constraint \"items_pkey\" (23505)",
            "Key (id)=(1) already exists.",
        ),
        (
            "UPDATE items SET name = 'z'",
            "duplicate key value violates unique constraint \"items_name_key\" (23505)",
            "Key (name)=(z) already exists.",
        ),
        (
            "INSERT INTO items VALUES (3, 'c', NULL)",
            "null value in column \"qty\" of relation \"items\" violates not-null constraint (23502)",
            "Failing row contains (3, c, null).",
        ),
        (
            "UPDATE items SET qty = 15 - qty",
            "new row for relation \"items\" violates check constraint \"items_qty_check\" (23514)",
            "Failing row contains (2, b, -5).",
        ),
        (
            "UPDATE items SET qty = 7; CREATE UNIQUE INDEX one_each ON items (qty)",
            "could not create unique index \"one_each\" (23505)",
            "Key (qty)=(7) is duplicated.",
        ),
    ] {
        let error = client.error(sql).await;
        assert_eq!((error.to_string().as_str(), error.detail.as_deref()), (message, Some(detail)));
        assert_eq!(client.ask("SELECT * FROM items ORDER BY id").await, "1|a|10, 2|b|20");
    }
}

#[tokio::test]
async fn uniqueness_goes_with_its_index() {
    let (_, mut client) = start("CREATE TABLE t (a int); CREATE INDEX ON t (a); CREATE UNIQUE INDEX u ON t (a)").await;
    assert_eq!(client.ask("INSERT INTO t VALUES (1), (NULL), (NULL)").await, "INSERT 0 3");
    assert_eq!(client.code("INSERT INTO t VALUES (1)").await, "23505");
    assert_eq!(client.ask("DROP INDEX u; INSERT INTO t VALUES (1); SELECT count(*) FROM t WHERE a = 1").await, "2");
}

#[tokio::test]
async fn on_conflict_skips_or_updates_each_row_once() {
    let (_, mut client) = start(ITEMS).await;
    let skip = "INSERT INTO items VALUES (1, 'x', 1), (3, 'b', 1), (4, 'd', 4), (4, 'e', 1) ON CONFLICT DO NOTHING";
    assert_eq!(client.ask(skip).await, "INSERT 0 1");
    let add = "ON CONFLICT (id) DO UPDATE SET qty = items.qty + excluded.qty WHERE items.qty < 20 RETURNING id, qty";
    assert_eq!(client.ask(&format!("INSERT INTO items (id) VALUES (1), (2), (5) {add}")).await, "1|11, 5|1");
    assert_eq!(client.code(&format!("INSERT INTO items (id) VALUES (1), (1) {add}")).await, "21000");
    assert_eq!(client.code(&format!("INSERT INTO items (id) VALUES (6), (6) {add}")).await, "21000");
    assert_eq!(client.code(&format!("INSERT INTO items (id, name) VALUES (7, 'a') {add}")).await, "23505");
}

#[tokio::test]
async fn a_table_with_no_key_holds_duplicates() {
    let (_, mut client) = start("CREATE TABLE t (a int); INSERT INTO t VALUES (1), (1), (2)").await;
    assert_eq!(client.ask("UPDATE t SET a = 3 WHERE a = 1; DELETE FROM t WHERE a = 2; TABLE t").await, "3, 3");
}

#[tokio::test]
async fn an_overlong_key_is_refused() {
    let (database, _) = start("CREATE TABLE t (k text PRIMARY KEY)").await;
    let error = database.execute("INSERT INTO t VALUES ($1)", &["k".repeat(70_000).into()]).await.unwrap_err();
    assert_eq!(error.code.as_str(), "54000");
}
