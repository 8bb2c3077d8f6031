//! How long a statement may run, and a transaction stand idle.

use std::time::Duration;

use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::copy::{CopyData, CopyDone};
use tokio::time::timeout;
use tokio_postgres::NoTls;

use super::{Trial, eventually, refusal, refusal_in};
use crate::http::Call;
use crate::raw::{Raw, bind, execute, parse, query, sync};
use crate::support::rows;
use crate::{code, soon};

const ENDLESS: &str = "SELECT count(*) FROM generate_series(1, 1000000000000)";
const TIMED_OUT: &str = "57014 --statement-timeout";

#[tokio::test]
async fn a_statement_runs_out_of_time_and_only_a_superuser_can_have_more() {
    let trial = Trial::with("--statement-timeout 2s").await;
    let ann = trial.connect("ann").await.unwrap();
    let show = "SHOW statement_timeout";
    let choices = format!(
        "SET statement_timeout = 0; {show}; SET statement_timeout = '1s'; {show}; RESET statement_timeout; {show}"
    );
    assert_eq!(rows(&trial.other, &choices).await, ["0", "1s", "2s"]);
    assert_eq!(rows(&ann, &choices).await, ["2s", "1s", "2s"]);

    rows(&ann, "SET statement_timeout = '1h'").await;
    let (write, mut raw) = (format!("INSERT INTO t {ENDLESS}"), Raw::connect(&trial.server).await);
    // The first rows come at once, and the client then asks for the rest.
    let slow = "SELECT n FROM generate_series(1, 1000000000000) n WHERE n * 2 < 3";
    raw.exchange([query("BEGIN")]).await;
    assert_eq!(
        raw.exchange([parse(slow), bind(&[]), execute(1), sync()]).await,
        "parsed, bound, 1, suspended, ready T"
    );
    let (write, read, rest) = tokio::join!(
        soon(ann.batch_execute(&write)),
        Call::sql(&trial.server, ENDLESS).answer(),
        raw.exchange([execute(0), sync()])
    );
    assert_eq!([refusal(write), refusal_in(&read.1), rest], [TIMED_OUT, TIMED_OUT, "57014, ready E"]);
    trial.others_go_on().await;
}

#[tokio::test]
async fn the_servers_timeout_spares_what_waits_on_others() {
    let trial = Trial::with("--statement-timeout 2s").await;
    let connect = async || Raw::connect(&trial.server).await;
    let (mut subscriber, mut fetcher, mut copier) = (connect().await, connect().await, connect().await);
    subscriber.send([query("SUBSCRIBE t")]).await;
    subscriber.until("columns").await;
    fetcher.exchange([query("SET statement_timeout = 0; RESET statement_timeout")]).await;
    fetcher.exchange([query("DECLARE c CURSOR FOR SUBSCRIBE t; FETCH ALL FROM c")]).await;
    fetcher.send([query("FETCH 1 FROM c")]).await;
    copier.send([query("COPY t FROM STDIN")]).await;
    copier.until("CopyIn").await;

    assert_eq!(refusal(soon(trial.other.batch_execute(ENDLESS)).await), TIMED_OUT);
    let data = [Request::CopyData(CopyData::new("1\tlate\n".into())), Request::CopyDone(CopyDone::new())];
    assert_eq!(copier.exchange(data).await, "COPY 1, ready I");
    assert!(fetcher.until("ready").await.ends_with("|insert||1|late, FETCH 1, ready I"));
    assert!(subscriber.next().await.contains("|ready|") && subscriber.next().await.ends_with("|insert||1|late"));
}

#[tokio::test]
async fn a_session_that_pins_old_rows_and_falls_silent_is_ended() {
    let trial = Trial::with("--idle-transaction-timeout 1s").await;
    let connect = async || Raw::connect(&trial.server).await;
    let (mut follower, mut patient, mut hasty) = (connect().await, connect().await, connect().await);
    follower.exchange([query("BEGIN; DECLARE c CURSOR FOR SUBSCRIBE t")]).await;
    patient.exchange([query("SET idle_in_transaction_session_timeout = 0; BEGIN; SELECT n FROM s")]).await;
    hasty.exchange([query("SET idle_in_transaction_session_timeout = 10; BEGIN")]).await;

    let (mut writer, mut piper, mut copier) = (connect().await, connect().await, connect().await);
    writer.exchange([query("BEGIN; INSERT INTO t VALUES (1)")]).await;
    piper.send([parse("INSERT INTO t VALUES (2)"), bind(&[]), execute(0), parse("SELECT 1")]).await;
    copier.send([query("COPY t FROM STDIN")]).await;
    for mut silent in [hasty, writer, piper, copier] {
        assert!(silent.until("closed").await.ends_with("25P03, closed"));
    }
    for mut spared in [follower, patient] {
        assert_eq!(spared.exchange([query("COMMIT")]).await, "COMMIT, ready I");
    }
    assert_eq!(rows(&trial.other, "SELECT count(*) FROM t").await, ["0"]);
}

#[tokio::test]
async fn so_is_one_that_stops_reading_a_result() {
    let trial = Trial::with("--idle-transaction-timeout 1s --max-connections 2").await;
    let mut raw = Raw::connect(&trial.server).await;
    raw.send([query("SELECT repeat('x', 1000) FROM generate_series(1, 1000000000)")]).await;
    eventually(async || trial.connect("ann").await.ok()).await;
}

#[tokio::test]
async fn a_runaway_write_makes_way_for_other_writers() {
    let trial = Trial::with("--statement-timeout 0").await;
    let ann = trial.connect("ann").await.unwrap();
    let (cancel, write) = (ann.cancel_token(), format!("INSERT INTO t {ENDLESS}"));
    let others = async {
        // A write that has to wait for a second shows that the runaway has the lock.
        while let Ok(done) = timeout(Duration::from_secs(1), trial.other.batch_execute("DELETE FROM others")).await {
            done.unwrap();
        }
        trial.others_go_on().await;
        cancel.cancel_query(NoTls).await.unwrap();
    };
    assert_eq!(code(soon(async { tokio::join!(ann.batch_execute(&write), others).0 }).await), "57014");
}

#[tokio::test]
async fn a_write_that_has_made_way_still_happens_once() {
    let trial = Trial::with("--statement-timeout 0").await;
    let client = trial.server.connect().await;
    rows(&client, "CREATE SEQUENCE tries").await;
    // Only its first try has no end.
    let write = "INSERT INTO t SELECT count(*)
        FROM generate_series(1, (SELECT CASE WHEN nextval('tries') = 1 THEN 1000000000000 ELSE 5 END)) RETURNING n";
    tokio::select! {
        returned = soon(rows(&client, write)) => assert_eq!(returned, ["5"]),
        _ = async { loop { trial.others_go_on().await } } => {}
    }
    assert_eq!(rows(&trial.other, "SELECT n FROM t").await, ["5"]);
}
