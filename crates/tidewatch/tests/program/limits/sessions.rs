//! What one session may send and hold.

use bytes::Bytes;
use futures_util::SinkExt;
use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::copy::CopyData;
use pgwire::messages::extendedquery::Bind;

use super::{Trial, refusal, refusal_in};
use crate::http::Call;
use crate::http::publish::publish;
use crate::raw::{Raw, bind, execute, parse, query, sync};
use crate::support::{rows, tidewatch};
use crate::websocket::subscribe;
use crate::{code, complaint, output, soon};

const TOO_LARGE: &str = "54000 --max-transaction-size";

#[tokio::test]
async fn a_statement_that_is_too_long_or_too_deep_is_refused_however_it_comes() {
    let trial = Trial::with("--max-statement-size 20kB").await;
    let (ann, (mut socket, _)) = (trial.connect("ann").await.unwrap(), trial.socket("ann").await);
    let (long, expected) = (format!("SELECT '{}'", "x".repeat(21_000)), "54000 --max-statement-size");
    assert_eq!(refusal(ann.batch_execute(&long).await), expected);
    assert_eq!(refusal(ann.batch_execute(&"SELECT 1;".repeat(3000)).await), expected);
    assert_eq!(refusal(ann.prepare(&long).await), expected);
    assert_eq!(refusal_in(&socket.ask(subscribe(1, &long)).await), expected);
    assert_eq!(refusal_in(&Call::sql(&trial.server, &long).answer().await.1), expected);
    assert_eq!(code(ann.batch_execute(&format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000))).await), "54001");

    // A parameter is no part of the text.
    ann.execute("INSERT INTO t VALUES (1, $1)", &[&long]).await.unwrap();
    assert_eq!(socket.ask(subscribe(1, "SELECT n FROM t")).await["rows"][0][0], 1);
    trial.others_go_on().await;
}

#[tokio::test]
async fn a_short_statement_that_would_take_gigabytes_to_parse_is_refused() {
    let trial = Trial::with("--max-statement-size 5MB").await;
    let sql = format!("INSERT INTO s VALUES {}(1)", "(1),".repeat(1_000_000));
    assert_eq!(code(trial.other.batch_execute(&sql).await), "54001");
    trial.others_go_on().await;
}

#[tokio::test]
async fn cursors_and_prepared_statements_are_counted_in_each_session() {
    let trial = Trial::with("--max-cursors 1 --max-prepared-statements 1").await;
    let ann = trial.connect("ann").await.unwrap();
    rows(&ann, "DECLARE a CURSOR FOR SUBSCRIBE t; PREPARE a AS SELECT 1").await;
    assert_eq!(refusal(ann.batch_execute("DECLARE b CURSOR FOR SUBSCRIBE t").await), "53400 --max-cursors");
    assert_eq!(refusal(ann.batch_execute("PREPARE b AS SELECT 1").await), "53400 --max-prepared-statements");
    let again = "CLOSE a; DEALLOCATE a; DECLARE b CURSOR FOR SUBSCRIBE t; PREPARE b AS SELECT 2; EXECUTE b";
    assert_eq!(rows(&ann, again).await, ["2"]);

    let _held = ann.prepare("SELECT 1").await.unwrap();
    assert_eq!(refusal(ann.prepare("SELECT 2").await), "53400 --max-prepared-statements");
    let portal = |name: &str| Request::Bind(Bind::new(Some(name.into()), None, Vec::new(), Vec::new(), Vec::new()));
    let requests = [parse("SELECT 1"), bind(&[]), portal("a"), bind(&[]), portal("b"), sync()];
    let replies = Raw::connect(&trial.server).await.exchange(requests).await;
    assert_eq!(replies, "parsed, bound, bound, bound, 53400, ready I");
    trial.others_go_on().await;
}

#[tokio::test]
async fn a_write_with_no_end_is_stopped_and_leaves_nothing() {
    let trial = Trial::with("--max-transaction-size 1MB").await;
    let client = trial.server.connect().await;
    for start in ["INSERT INTO t", "INSERT INTO s", "CREATE TABLE u AS"] {
        let sql = format!("{start} SELECT n FROM generate_series(1, 2000000000) n");
        assert_eq!(refusal(soon(client.batch_execute(&sql)).await), TOO_LARGE, "{start}");
    }

    let mut raw = Raw::connect(&trial.server).await;
    raw.send([query("COPY s FROM STDIN")]).await;
    // The error comes though the data has not ended.
    raw.send((0..12).map(|_| Request::CopyData(CopyData::new("1\n".repeat(1 << 19).into())))).await;
    assert!(raw.until("ready").await.ends_with("54000, ready I"));
    let body = format!("n\n{}", "1\n".repeat(200_000));
    assert_eq!(refusal_in(&publish(&trial.server, "s", "text/csv", body).answer().await.1), TOO_LARGE);

    let mut pipeline = vec![parse("SELECT n FROM t")];
    pipeline.extend((0..3000).flat_map(|_| [bind(&[]), execute(0)]).chain([sync()]));
    assert!(raw.exchange(pipeline).await.ends_with("54000, ready I"));

    assert_eq!(rows(&client, "SELECT (SELECT count(*) FROM t), count(*) FROM s").await, ["0|0"]);
    trial.others_go_on().await;
}

#[tokio::test]
async fn a_transactions_statements_add_up_but_for_those_that_are_rolled_back() {
    let trial = Trial::with("--max-transaction-size 1MB").await;
    let ann = trial.connect("ann").await.unwrap();
    let insert = |first: i32| format!("INSERT INTO t SELECT generate_series({first}, {first} + 5999)");
    rows(&ann, &format!("BEGIN; SAVEPOINT a; {}; ROLLBACK TO a; {}; SAVEPOINT b", insert(0), insert(0))).await;
    assert_eq!(refusal(ann.batch_execute(&insert(6000)).await), TOO_LARGE);
    rows(&ann, "ROLLBACK TO b").await;

    let mut copy = std::pin::pin!(ann.copy_in("COPY t (n) FROM STDIN").await.unwrap());
    copy.send(Bytes::from(String::from_iter((6000..12_000).map(|n| format!("{n}\n"))))).await.unwrap();
    assert_eq!(refusal(copy.finish().await), TOO_LARGE);
    rows(&ann, &format!("ROLLBACK TO b; COMMIT; {}", insert(6000))).await;
    assert_eq!(refusal(ann.batch_execute("UPDATE t SET note = 'all'").await), TOO_LARGE);
    assert_eq!(rows(&ann, "SELECT count(*), count(note) FROM t").await, ["12000|0"]);
}

#[tokio::test]
async fn a_load_that_is_too_large_goes_in_parts_as_its_hint_says() {
    let trial = Trial::with("--max-transaction-size 1MB").await;
    std::fs::write(trial.server.folder().join("s.csv"), format!("n\n{}", "1\n".repeat(200_000))).unwrap();
    let mut load = tidewatch(&trial.server.folder());
    load.args(["load", "s", "s.csv", "--url", &trial.server.url()]);
    assert!(complaint(&mut load).contains("--in-parts"));
    output(load.arg("--in-parts"));
    assert_eq!(rows(&trial.other, "SELECT count(*) FROM s").await, ["200000"]);
}
