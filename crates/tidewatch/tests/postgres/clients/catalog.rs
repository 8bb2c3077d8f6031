//! `pg_catalog` and `information_schema`, read as SQL.

use super::{SCHEMA, server};
use crate::client::{Call, Client, Format};
use crate::scripts::compare;

#[test]
fn it_tells_what_postgres_tells() {
    compare(|pair| {
        pair.checks_positions = false;
        pair.agree("the schema", |client| client.run(SCHEMA, &[]).map(|_| Vec::new())).unwrap();
        pair.script(include_str!("../../clients/catalog.sql"));
        let sql =
            "SELECT 'pg_class'::regclass, '1 2'::int2vector, information_schema._pg_expandarray('{7,NULL}'::int2[])";
        for result_format in [Format::Text, Format::Binary] {
            pair.agree(sql, |client| client.call(Call { sql, result_format, ..<_>::default() })).unwrap();
        }
    });
}

#[test]
fn each_relation_can_be_read_and_none_changed_or_followed() {
    let server = server();
    let mut client = Client::of(&server);
    let names = "SELECT oid::regclass FROM pg_class WHERE relnamespace IN (11, 'information_schema'::regnamespace)";
    for name in client.rows(names).iter().map(|row| row[0].text()) {
        client.rows(&format!("SELECT * FROM {name}"));
        let mut refusal = |sql: String| client.run(&sql, &[]).expect_err(&sql);
        assert_eq!(refusal(format!("DELETE FROM {name}")).code, "42501");
        for live in ["SUBSCRIBE", "CREATE MATERIALIZED VIEW kept AS"] {
            let failure = refusal(format!("{live} SELECT 1 FROM {name}"));
            assert!(failure.code == "0A000" && failure.message.contains(name), "{failure:?}");
        }
    }
}

#[test]
fn what_would_go_stale_is_refused() {
    let server = server();
    let mut client = Client::of(&server);
    for sql in [
        "SUBSCRIBE SELECT current_setting('TimeZone')",
        "SUBSCRIBE SELECT 'orders'::regclass",
        "CREATE TABLE names (relation regclass)",
        "CREATE TABLE names AS SELECT 'orders'::regclass",
        "UPDATE traders SET desk = set_config('app.desk', 'fx', false)",
        "COPY (SELECT set_config('app.desk', 'fx', false)) TO STDOUT",
        "SELECT * FROM pg_stat_activity",
    ] {
        assert_eq!(client.run(sql, &[]).expect_err(sql).code, "0A000", "{sql}");
    }
}
