//! What piles up while something is stuck. None of it is lost, and `/healthz` says so.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{Trial, eventually, refusal, refusal_in};
use crate::http::Call;
use crate::http::publish::publish;
use crate::sources::until;
use crate::support::rows;

impl Trial {
    async fn causes(&self) -> Value {
        Call::get(&self.server, "/healthz").anonymous().answer().await.1["causes"].clone()
    }
}

#[tokio::test]
async fn a_failed_rules_full_backlog_turns_writers_away_until_it_is_mended() {
    let trial = Trial::with("--max-rule-backlog 1kB").await;
    let define = "CREATE STREAM doubled AS SELECT STREAM 2 * n AS n FROM s; INSERT INTO t VALUES (2);
        CREATE RULE keep ON doubled DO (INSERT INTO t SELECT n FROM doubled)";
    rows(&trial.other, define).await;
    rows(&trial.other, "INSERT INTO s SELECT generate_series(1, 1000)").await;
    assert_eq!(refusal(trial.other.batch_execute("INSERT INTO s VALUES (-1)").await), "53400 --max-rule-backlog");
    assert_eq!(publish(&trial.server, "s", "text/csv", "n\n-2").refusal().await, "429 53400");
    assert_eq!(trial.causes().await, json!(["rule keep: failed"]));
    trial.others_go_on().await;

    // A source keeps its place, and tries again.
    std::fs::write(trial.server.folder().join("s.csv"), "n\n1001\n").unwrap();
    rows(&trial.other, "CREATE SOURCE more INTO s WITH (type = 'file', path = 's.csv', format = 'csv')").await;
    until(&trial.server, "tidewatch.sources", "error LIKE '%--max-rule-backlog%'").await;
    rows(&trial.other, "DELETE FROM t; ALTER RULE keep RETRY").await;
    until(&trial.server, "t", "n = 2002").await;
    assert_eq!(rows(&trial.other, "SELECT count(*), min(n), (SELECT count(*) FROM s) FROM t").await, ["1001|2|1001"]);
}

#[tokio::test]
async fn notifications_past_the_pending_limit_wait_in_their_stream() {
    let trial = Trial::with("--max-pending-messages 2 --clock 2026-03-07T09:00:00Z").await;
    let define = "CREATE CHANNEL out WITH (type = 'file', path = 'out.jsonl');
        INSERT INTO tidewatch.subscribers (id) VALUES ('ann');
        INSERT INTO tidewatch.devices (subscriber, name, channel, address) VALUES ('ann', 'home', 'out', 'x');
        CREATE NOTIFICATION later (n int) WITH (digest = '1 hour', digest_by = 'n'); CREATE NOTIFICATION urgent (n int)";
    rows(&trial.other, define).await;
    for n in 1..=7 {
        rows(&trial.other, &format!("INSERT INTO later (subscriber, n) VALUES ('ann', {n}); FLUSH")).await;
    }
    assert_eq!(rows(&trial.other, "SELECT count(*) FROM tidewatch.deliveries").await, ["2"]);
    assert_eq!(trial.causes().await, json!(["notification later: too many pending messages"]));
    let sent = async |count| {
        let counted = "(SELECT count(*) FROM tidewatch.deliveries WHERE status = 'sent') it";
        until(&trial.server, counted, &format!("count = {count}")).await;
    };
    rows(&trial.other, "INSERT INTO urgent (subscriber, n) VALUES ('ann', 0)").await;
    sent(1).await;

    rows(&trial.other, "ADVANCE CLOCK TO '2026-03-07T10:00:00Z'").await;
    sent(8).await;
    assert_eq!(std::fs::read_to_string(trial.server.folder().join("out.jsonl")).unwrap().lines().count(), 8);
    assert_eq!(trial.causes().await, Value::Null);
}

#[tokio::test]
async fn a_new_idempotency_key_waits_for_room_and_an_old_one_is_still_known() {
    let trial = Trial::with("--max-idempotency-keys 2 --clock 2026-03-07T09:00:00Z").await;
    let post = || publish(&trial.server, "s", "text/csv", "n\n1");
    for key in ["a", "b", "a"] {
        post().header("idempotency-key", key).ok().await;
    }
    let third = post().header("idempotency-key", "c");
    assert_eq!(refusal_in(&third.clone().answer().await.1), "53400 --max-idempotency-keys");
    assert_eq!(trial.causes().await, json!(["idempotency keys: full"]));
    post().ok().await;

    rows(&trial.other, "ADVANCE CLOCK TO '2026-03-08T10:00:00Z'").await;
    assert_eq!(trial.causes().await, Value::Null);
    third.ok().await;
    assert_eq!(rows(&trial.other, "SELECT count(*) FROM s").await, ["4"]);
}

#[tokio::test]
async fn a_sink_that_holds_back_retention_is_named() {
    let (trial, mute) = (Trial::with("--clock 2026-03-07T09:00:00Z").await, TcpListener::bind("127.0.0.1:0").unwrap());
    let define = format!(
        "CREATE STREAM kept (n int) WITH (retention = '1 hour');
         CREATE SINK out FROM kept WITH (type = 'kafka', brokers = '{}', topic = 't', timeout = '5 minutes')",
        mute.local_addr().unwrap()
    );
    rows(&trial.other, &define).await;
    rows(&trial.other, "INSERT INTO kept VALUES (1)").await;
    assert_eq!(trial.causes().await, Value::Null);
    rows(&trial.other, "ADVANCE CLOCK TO '2026-03-07T11:00:00Z'; INSERT INTO kept VALUES (2)").await;
    assert_eq!(trial.causes().await, json!(["sink out: holds back retention"]));
    assert_eq!(rows(&trial.other, "SELECT n FROM kept; DROP SINK out").await, ["1", "2"]);
    eventually(async || trial.causes().await.is_null().then_some(())).await;
}
