//! A server with worker processes that come and go. The comparisons with PostgreSQL run on a cluster too.

mod links;

use std::collections::BTreeMap;
use std::time::Duration;

use tokio_postgres::Client;

use crate::http::Call;
use crate::support::rows;
use crate::support::workers::{Workers, serve_with_peers};
use crate::{code, soon};

const SCHEMA: &str = "CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance int);
    CREATE TABLE branches (id int PRIMARY KEY, region int);
    INSERT INTO accounts SELECT i, i % 50, 0 FROM generate_series(0, 1999) i;
    INSERT INTO branches SELECT i, i % 7 FROM generate_series(0, 49) i;
    CREATE STREAM payments (n int, at timestamptz) WITH (rowtime = 'at', lateness = '0 s');
    CREATE MATERIALIZED VIEW totals AS
        SELECT region, sum(balance) FROM accounts a JOIN branches b ON b.id = a.branch GROUP BY region";

/// Returns once just so many workers are part of the dataflow.
async fn await_workers(client: &Client, count: usize) {
    let sql = "SELECT count(*) - 1 FROM tidewatch.processes WHERE joined";
    soon(async {
        while rows(client, sql).await != [count.to_string()] {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

/// Each payment is a commit, a second after the last.
async fn pay(client: &Client, n: usize) {
    let sql = format!(
        "UPDATE accounts SET balance = balance + 1 WHERE id % 97 = {n} % 97;
        INSERT INTO payments VALUES ({n}, timestamptz '2024-01-01' + {n} * INTERVAL '1 s')"
    );
    client.batch_execute(&sql).await.unwrap();
}

/// All that a cursor has been sent, each row without its commit and `_changed`.
async fn drain(client: &Client, cursor: &str) -> Vec<(String, String)> {
    let (sql, mut all) = (format!("FLUSH; FETCH ALL FROM {cursor} WITH (timeout = '0 s')"), Vec::new());
    loop {
        let some = rows(client, &sql).await;
        if some.is_empty() {
            return all;
        }
        let parts = some.iter().map(|row| row.splitn(4, '|').collect::<Vec<_>>());
        all.extend(parts.filter(|it| !["ready", "commit"].contains(&it[1])).map(|it| (it[1].into(), it[3].into())));
    }
}

/// The result that changes add up to. None takes away a row that is not there.
fn replay(changes: Vec<(String, String)>) -> Vec<String> {
    let mut held = BTreeMap::<String, usize>::new();
    for (op, row) in changes {
        let copies = held.entry(row.clone()).or_default();
        *copies = if op == "old" || op == "delete" { copies.checked_sub(1).expect(&row) } else { *copies + 1 };
    }
    held.into_iter().flat_map(|(row, copies)| vec![row; copies]).collect()
}

async fn sorted(client: &Client, sql: &str) -> Vec<String> {
    let mut found = rows(client, sql).await;
    found.sort();
    found
}

#[tokio::test]
async fn subscribers_see_no_gap_as_workers_are_killed_frozen_and_brought_back() {
    let mut workers = Workers::start(2);
    let server = workers.serve(&["--workers", "2"]);
    let (writer, reader) = (server.connect().await, server.connect().await);
    reader.batch_execute(SCHEMA).await.unwrap();
    let live = (0..7).map(|region| {
        format!(
            "SELECT branch, sum(balance), count(DISTINCT balance) FROM accounts a JOIN branches b ON b.id = a.branch
            WHERE region = {region} GROUP BY branch"
        )
    });
    let streaming = (0..8).map(|least| {
        format!("SELECT STREAM min(n), count(*) FROM payments WHERE n >= {least} GROUP BY FLOOR(ROWTIME TO MINUTE)")
    });
    let queries = Vec::from_iter(live.chain(streaming).chain(["SELECT STREAM n FROM payments".into()]));
    for (at, query) in queries.iter().enumerate() {
        rows(&reader, &format!("DECLARE c{at} CURSOR FOR SUBSCRIBE ({query})")).await;
    }
    rows(&reader, "TABLE totals").await;

    let (paid, mut progress) = tokio::sync::watch::channel(0);
    let paying = async {
        for n in (0..).take_while(|_| !paid.is_closed()) {
            pay(&writer, n).await;
            paid.send_replace(n);
            // It keeps pace with the cluster, however busy the machine is.
            if n % 10 == 0 {
                rows(&writer, "FLUSH").await;
            }
        }
    };
    let upsetting = async {
        for (worker, deed, present) in [(0, "", 1), (1, "", 0), (0, "", 1), (1, "", 2), (0, "STOP", 1), (0, "CONT", 2)]
        {
            let later = *progress.borrow() + 40;
            soon(progress.wait_for(|&paid| paid >= later)).await.unwrap();
            match &workers.processes[worker] {
                Some(process) if !deed.is_empty() => process.send(deed),
                _ => workers.upset(worker),
            }
            await_workers(&reader, present).await;
            assert_eq!(Call::get(&server, "/healthz").answer().await.0, if present == 2 { 200 } else { 503 });
        }
        drop(progress);
    };
    tokio::join!(paying, upsetting);

    rows(&reader, "ADVANCE STREAM payments TO '2025-01-01'").await;
    for (at, query) in queries.iter().enumerate() {
        let wanted = sorted(&reader, &query.replace("STREAM", "")).await;
        assert!(wanted.len() > 3);
        assert_eq!(replay(drain(&reader, &format!("c{at}")).await), wanted, "{query}");
    }
    let totals = "SELECT region, sum(balance) FROM accounts a JOIN branches b ON b.id = a.branch GROUP BY region";
    assert_eq!(sorted(&reader, "TABLE totals").await, sorted(&reader, totals).await);
    assert_eq!(rows(&reader, "SELECT count(*) FROM tidewatch.processes WHERE bytes_sent > 10000").await, ["3"]);
    workers.check_logs(&server);
}

#[tokio::test]
async fn large_results_load_in_pages_while_their_rows_change() {
    let workers = Workers::start(2);
    let server = workers.serve(&["--memory"]);
    let (writer, reader) = (server.connect().await, server.connect().await);
    let schema = "CREATE TABLE big (id int PRIMARY KEY, part int, n int); CREATE STREAM log (part int, n int);
        INSERT INTO big SELECT i, i % 4, 0 FROM generate_series(1, 160000) i; INSERT INTO log SELECT part, id FROM big";
    reader.batch_execute(schema).await.unwrap();
    let of = |relation| (0..4).map(move |part| format!("SELECT count(*), sum(n) FROM {relation} WHERE part = {part}"));
    let queries = Vec::from_iter(of("big").chain(of("log")));
    let writing = async {
        for n in 1.. {
            let some = format!("SELECT (i * 7919 + {n}) % 160000 FROM generate_series(1, 20) i");
            rows(
                &writer,
                &format!("UPDATE big SET n = n + 1 WHERE id IN ({some}); INSERT INTO log VALUES ({n} % 4, 1); FLUSH"),
            )
            .await;
        }
    };
    let subscribing = async {
        for (at, query) in queries.iter().enumerate() {
            rows(&reader, &format!("DECLARE c{at} CURSOR FOR SUBSCRIBE ({query})")).await;
        }
    };
    tokio::select! { () = writing => {} () = soon(subscribing) => {} }
    rows(&writer, "FLUSH").await;
    for (at, query) in queries.iter().enumerate() {
        assert_eq!(replay(drain(&reader, &format!("c{at}")).await), rows(&reader, query).await, "{query}");
    }
    workers.check_logs(&server);
}

#[tokio::test]
async fn a_query_whose_state_cannot_be_built_again_is_told_so() {
    let mut workers = Workers::start(1);
    let server = workers.serve(&["--memory"]);
    let client = server.connect().await;
    client.batch_execute(SCHEMA).await.unwrap();
    let joined = "SELECT STREAM sum(region) FROM payments JOIN branches ON id = n GROUP BY FLOOR(ROWTIME TO MINUTE)";
    let changed = "SELECT STREAM count(*) FROM CHANGES(accounts) GROUP BY FLOOR(ROWTIME TO HOUR)";
    rows(&client, &format!("DECLARE joined CURSOR FOR SUBSCRIBE ({joined}); DECLARE changed CURSOR FOR {changed}"))
        .await;
    pay(&client, 3).await;
    drain(&client, "joined").await;
    workers.kill(0);
    await_workers(&client, 0).await;

    assert_eq!(code(soon(client.simple_query("FETCH ALL FROM changed")).await), "55000");
    let error = soon(client.simple_query("FETCH ALL FROM joined")).await.unwrap_err();
    let hint = error.as_db_error().unwrap().hint().unwrap();
    let after = hint.strip_prefix("Subscribe again with ").unwrap().trim_end_matches('.');
    for n in [5, 60] {
        pay(&client, n).await;
    }
    rows(&client, &format!("DECLARE again CURSOR FOR SUBSCRIBE ({joined}) WITH ({after})")).await;
    assert_eq!(replay(drain(&client, "again").await), ["8"]);
}

#[tokio::test]
async fn a_cluster_starts_again_at_another_size() {
    let workers = Workers::start(3);
    let mut server = serve_with_peers(tempfile::tempdir().unwrap(), &workers.addresses[..1], &[]);
    let query = "SELECT STREAM min(n), count(*) FROM payments GROUP BY FLOOR(ROWTIME TO MINUTE)";
    let (mut after, mut seen) = (String::new(), Vec::new());
    for (round, size) in [(0, 3), (1, 2), (2, 1)] {
        let client = server.connect().await;
        if round == 0 {
            client.batch_execute(&format!("{SCHEMA}; CREATE STREAM minutes AS {query}")).await.unwrap();
        }
        rows(&client, &format!("DECLARE c CURSOR FOR SUBSCRIBE ({query}) {after}")).await;
        for n in (round * 90..round * 90 + 90).step_by(10) {
            pay(&client, n).await;
        }
        let read = rows(&client, "FLUSH; FETCH ALL FROM c").await;
        after = format!("WITH (after = {})", read.last().unwrap().split('|').next().unwrap());
        seen.extend(read.iter().filter_map(|row| Some(row.split_once("|insert||")?.1.to_owned())));
        let folder = server.into_folder();
        server = serve_with_peers(folder, &workers.addresses[..size], &["--workers", &size.to_string()]);
    }
    assert_eq!(seen, ["0|6", "60|6", "120|6", "180|6"]);
    assert_eq!(rows(&server.connect().await, "TABLE minutes").await, seen);
    workers.check_logs(&server);
}
