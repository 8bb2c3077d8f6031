//! The three ways of reading a subscription over the PostgreSQL protocol, and the ways in which one ends.

use std::pin::pin;

use futures_util::TryStreamExt;
use tokio_postgres::NoTls;

use crate::raw::{Raw, bind, execute, flush, parse, query};
use crate::support::{Server, rows};
use crate::{code, soon, with_orders};

const ANN: &str = "SUBSCRIBE SELECT id, qty FROM orders WHERE trader = 'ann'";
const CHANGE: &str = "UPDATE orders SET qty = 60 WHERE id = 1";

/// The rest of a change row, after its commit number.
fn change(row: &str) -> &str {
    row.split_once(['|', '\t']).map_or(row, |(_, rest)| rest)
}

async fn expect(raw: &mut Raw, replies: &[&str]) {
    for reply in replies {
        assert_eq!(change(&raw.next().await), *reply);
    }
}

#[tokio::test]
async fn rows_are_sent_as_they_come_until_cancelled() {
    let (server, writer) = with_orders().await;
    let mut raw = Raw::connect(&server).await;
    raw.send([query(ANN)]).await;
    expect(&mut raw, &["columns", "snapshot||1|100", "ready|||"]).await;
    rows(&writer, CHANGE).await;
    expect(&mut raw, &["old||1|100", "update|{qty}|1|60", "commit|||"]).await;

    raw.0.cancel().await.unwrap();
    assert_eq!(raw.until("ready").await, "57014, ready I");
    assert_eq!(raw.exchange([query("SELECT 1")]).await, "columns, 1, SELECT 1, ready I");
}

#[tokio::test]
async fn an_execute_waits_for_exactly_its_row_limit() {
    let (server, writer) = with_orders().await;
    let mut raw = Raw::connect(&server).await;
    raw.send([parse("SUBSCRIBE SELECT qty FROM orders WHERE id = $1"), bind(&[b"1"]), execute(3), flush()]).await;
    expect(&mut raw, &["parsed", "bound", "snapshot||100", "ready||"]).await;
    rows(&writer, CHANGE).await;
    expect(&mut raw, &["old||100", "suspended"]).await;
    raw.send([execute(2), flush()]).await;
    expect(&mut raw, &["update|{qty}|60", "commit||", "suspended"]).await;
}

#[tokio::test]
async fn copy_streams_a_subscription() {
    let (server, writer) = with_orders().await;
    let reader = server.connect().await;
    let mut lines = pin!(reader.copy_out(&format!("COPY ({ANN}) TO STDOUT")).await.unwrap());
    let mut next = async || change(str::from_utf8(&soon(lines.try_next()).await.unwrap().unwrap()).unwrap()).to_owned();
    assert_eq!([next().await, next().await], ["snapshot\t\\N\t1\t100\n", "ready\t\\N\t\\N\t\\N\n"]);
    rows(&writer, "DELETE FROM orders").await;
    assert_eq!(next().await, "delete\t\\N\t1\t100\n");
}

#[tokio::test]
async fn a_cancelled_fetch_loses_no_row() {
    let (server, writer) = with_orders().await;
    let reader = server.connect().await;
    rows(&reader, &format!("DECLARE c CURSOR FOR {ANN}; FLUSH")).await;
    assert_eq!(rows(&reader, "FETCH ALL FROM c").await.len(), 2);

    // A cancel that comes before the FETCH has begun is rightly ignored, so they are sent until one counts.
    let cancel = async {
        loop {
            reader.cancel_token().cancel_query(NoTls).await.unwrap();
            rows(&writer, "FLUSH").await;
        }
    };
    tokio::select! {
        fetched = soon(reader.simple_query("FETCH ALL FROM c")) => assert_eq!(code(fetched), "57014"),
        () = cancel => {}
    }
    rows(&writer, CHANGE).await;
    rows(&writer, "FLUSH").await;
    let fetched = loop {
        if let Ok(fetched) = reader.query("FETCH ALL FROM c", &[]).await {
            break fetched;
        }
    };
    assert_eq!(fetched.iter().map(|row| row.get("_op")).collect::<Vec<&str>>(), ["old", "update", "commit"]);
}

#[tokio::test]
async fn a_client_that_leaves_while_waiting_gives_up_its_subscription() {
    let (server, client) = with_orders().await;
    let count = async || {
        rows(&client, "FLUSH").await;
        rows(&client, "SELECT coalesce(sum(subscriptions), 0) FROM tidewatch.templates").await
    };
    let mut raw = Raw::connect(&server).await;
    raw.send([query(ANN)]).await;
    expect(&mut raw, &["columns", "snapshot||1|100", "ready|||"]).await;
    assert_eq!(count().await, ["1"]);
    drop(raw);
    soon(async { while count().await != ["0"] {} }).await;
}

#[tokio::test]
async fn a_slow_reader_is_ended_and_holds_up_nobody() {
    let server = Server::start(&["serve", "--memory", "--max-lag", "1MB"]);
    let writer = server.connect().await;
    rows(&writer, "CREATE TABLE notes (id int PRIMARY KEY, body text); INSERT INTO notes VALUES (1, '')").await;
    let (mut slow, mut quick) = (Raw::connect(&server).await, Raw::connect(&server).await);
    for reader in [&mut slow, &mut quick] {
        reader.send([query("SUBSCRIBE notes")]).await;
        expect(reader, &["columns", "snapshot||1|", "ready|||"]).await;
    }
    for round in 0..200 {
        let body = format!("{round:03}").repeat(40_000);
        writer.execute("UPDATE notes SET body = $1", &[&body]).await.unwrap();
        quick.next().await;
        expect(&mut quick, &[&format!("update|{{body}}|1|{body}"), "commit|||"]).await;
    }
    assert!(slow.until("ready").await.ends_with("53000, ready I"));
}
