//! The PostgreSQL protocol: signing in, both ways of running a statement, errors and COPY.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::pin::pin;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt};
use tokio_postgres::Client;
use tokio_postgres::error::ErrorPosition;

use crate::raw::{Raw, bind, describe_portal, execute, parse, query, sync};
use crate::support::{Server, connect, rows};
use crate::{code, with_orders};

#[tokio::test]
async fn only_the_right_user_password_and_database_get_in() {
    let server = Server::in_memory();
    assert_eq!(code(connect(server.config().password("wrong")).await), "28P01");
    assert_eq!(code(connect(server.config().user("nobody")).await), "28P01");
    assert_eq!(code(connect(server.config().dbname("other")).await), "3D000");
    assert_eq!(code(connect(server.config().options("-c no_such=1")).await), "42704");
}

#[tokio::test]
async fn start_up_parameters_and_options_become_settings() {
    let server = Server::in_memory();
    let client = connect(server.config().application_name("desk").options("-c TimeZone=Asia/Tokyo")).await.unwrap();
    assert_eq!(rows(&client, "SHOW application_name").await, ["desk"]);
    assert_eq!(rows(&client, "SELECT timestamptz '2026-01-01 00:00Z'").await, ["2026-01-01 09:00:00+09"]);
}

#[test]
fn a_huge_message_before_signing_in_is_refused_unread() {
    let server = Server::in_memory();
    let mut socket = TcpStream::connect(server.sql).unwrap();
    socket.write_all(&[0, 1, 0, 0, 0, 3, 0, 0]).unwrap();
    let mut reply = Vec::new();
    socket.read_to_end(&mut reply).unwrap();
    assert!(String::from_utf8_lossy(&reply).contains("C08P01"));
}

#[tokio::test]
async fn a_simple_query_reports_statements_notices_settings_and_status() {
    let (server, client) = with_orders().await;
    let mut raw = Raw::connect(&server).await;
    let cases = [
        ("", "empty, ready I"),
        ("SELECT 1, NULL; SELECT 'a'", "columns, 1|, SELECT 1, columns, a, SELECT 1, ready I"),
        ("DROP TABLE IF EXISTS nothing", "notice, DROP TABLE, ready I"),
        ("SET application_name = 'x'", "SET, application_name=x, ready I"),
        ("DELETE FROM orders; SELECT x; SELECT 1", "DELETE 2, 42703, ready I"),
        ("BEGIN", "BEGIN, ready T"),
        ("SELEC", "42601, ready E"),
        ("COMMIT", "ROLLBACK, ready I"),
    ];
    for (sql, replies) in cases {
        assert_eq!(raw.exchange([query(sql)]).await, replies);
    }
    assert_eq!(rows(&client, "SELECT count(*) FROM orders").await, ["2"]);
}

#[tokio::test]
async fn binary_values_go_there_and_back() {
    let server = Server::in_memory();
    let client = server.connect().await;
    let at = SystemTime::UNIX_EPOCH + Duration::from_micros(1_800_000_000_123_456);
    let sql = "SELECT $1::int2, $2::int8, $3::float8, $4::text, $5::bool, $6::timestamptz, $7::int4";
    let row = client.query_one(sql, &[&-7_i16, &i64::MAX, &0.1_f64, &"é", &true, &at, &None::<i32>]).await.unwrap();
    let values = (row.get(0), row.get(1), row.get(2), row.get(3), row.get(4), row.get(5), row.get(6));
    assert_eq!(values, (-7_i16, i64::MAX, 0.1_f64, "é", true, at, None::<i32>));
}

#[tokio::test]
async fn errors_carry_their_fields() {
    let (_server, client) = with_orders().await;
    let error = client.query("SELECT 'é', nope FROM orders", &[]).await.unwrap_err();
    assert_eq!(error.as_db_error().unwrap().position(), Some(&ErrorPosition::Original(13)));
    let error = client.execute("INSERT INTO orders VALUES (1)", &[]).await.unwrap_err();
    assert_eq!(error.as_db_error().unwrap().detail(), Some("Key (id)=(1) already exists."));
}

#[tokio::test]
async fn a_portal_gives_its_rows_in_instalments_until_its_transaction_ends() {
    let server = Server::in_memory();
    let mut raw = Raw::connect(&server).await;
    let series = parse("SELECT * FROM generate_series(1, $1::int)");
    let replies = raw.exchange([series, bind(&[b"3"]), execute(2), execute(2), execute(2), sync()]).await;
    assert_eq!(replies, "parsed, bound, 1, 2, suspended, 3, SELECT 1, SELECT 0, ready I");
    assert_eq!(raw.exchange([execute(0), sync()]).await, "34000, ready I");
}

#[tokio::test]
async fn a_declared_cursor_is_described_as_a_portal() {
    let server = Server::in_memory();
    let mut raw = Raw::connect(&server).await;
    raw.exchange([query("BEGIN; DECLARE c CURSOR FOR SELECT 1")]).await;
    assert_eq!(raw.exchange([describe_portal("c"), sync()]).await, "columns, ready T");
}

#[tokio::test]
async fn an_error_undoes_its_pipeline_and_skips_to_the_sync() {
    let (server, client) = with_orders().await;
    let mut raw = Raw::connect(&server).await;
    assert_eq!(raw.exchange([parse("INSERT INTO orders VALUES ($1)"), sync()]).await, "parsed, ready I");
    let bad: [(&[&[u8]], _); 4] =
        [(&[b"1"], "bound, 23505"), (&[b"x"], "22P02"), (&[b"\xff"], "22021"), (&[], "08P01")];
    for (parameters, error) in bad {
        let pipeline = [bind(&[b"3"]), execute(0), bind(parameters), execute(0), bind(&[b"4"]), execute(0), sync()];
        assert_eq!(raw.exchange(pipeline).await, format!("bound, INSERT 0 1, {error}, ready I"));
    }
    assert_eq!(rows(&client, "SELECT count(*) FROM orders").await, ["2"]);
}

#[tokio::test]
async fn a_client_may_write_a_long_pipeline_before_it_reads() {
    let server = Server::in_memory();
    let mut raw = Raw::connect(&server).await;
    let text = "x".repeat(100_000);
    raw.exchange([parse("SELECT $1::text"), sync()]).await;
    raw.send((0..300).flat_map(|_| [bind(&[text.as_bytes()]), execute(0), sync()])).await;
    for _ in 0..300 {
        assert_eq!(raw.until("ready").await, format!("bound, {text}, SELECT 1, ready I"));
    }
}

#[tokio::test]
async fn contended_updates_outside_a_transaction_never_conflict() {
    let (server, client) = with_orders().await;
    let add = async || {
        let client = server.connect().await;
        for _ in 0..50 {
            client.query_one("UPDATE orders SET qty = qty + 1 WHERE id = 1 RETURNING qty", &[]).await.unwrap();
        }
    };
    tokio::join!(add(), add(), add(), add());
    assert_eq!(rows(&client, "SELECT qty FROM orders WHERE id = 1").await, ["300"]);
}

async fn copy_in(client: &Client, chunks: &[&'static str]) -> Result<u64, tokio_postgres::Error> {
    let mut sink = pin!(client.copy_in::<_, Bytes>("COPY orders FROM STDIN").await?);
    for chunk in chunks {
        sink.send(Bytes::from(*chunk)).await?;
    }
    sink.finish().await
}

#[tokio::test]
async fn copy_goes_both_ways_and_a_bad_or_abandoned_one_stores_nothing() {
    let (_server, client) = with_orders().await;
    assert_eq!(copy_in(&client, &["3\tc", "y\t\\N\n"]).await.unwrap(), 1);

    let error = copy_in(&client, &["4\td\t1\n", "5\te\tmany\n", "6\tf\t1\n"]).await.unwrap_err();
    assert_eq!(error.as_db_error().unwrap().where_(), Some("COPY orders, line 2, column qty: \"many\""));
    let mut abandoned = Box::pin(client.copy_in("COPY orders FROM STDIN").await.unwrap());
    abandoned.send(Bytes::from("7\tg\t1\n")).await.unwrap();
    drop(abandoned);

    let lines = client.copy_out("COPY (SELECT * FROM orders ORDER BY id) TO STDOUT").await.unwrap();
    assert_eq!(lines.try_collect::<Vec<_>>().await.unwrap(), ["1\tann\t100\n", "2\tbob\t200\n", "3\tcy\t\\N\n"]);
}
