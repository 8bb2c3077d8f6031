//! Implicit transactions: the statements of one script, or those before one sync.

use tidewatch_engine::{Reply, Result, Then, Value};

use crate::client::{Client, start};

const COUNTER: &str = "CREATE TABLE counter (id int PRIMARY KEY, n int); INSERT INTO counter VALUES (1, 0)";
const ADD: &str = "UPDATE counter SET n = n + 1";

async fn run(client: &mut Client, sql: &str, then: Then) -> Result<Reply> {
    let prepared = client.0.prepare(sql, &[])?;
    client.0.run(&prepared, Vec::new(), then).await
}

#[tokio::test]
async fn a_script_is_all_or_none_up_to_each_commit() {
    let (_, mut client) = start(COUNTER).await;
    let mut script = client.0.script(&format!("{ADD}; COMMIT; {ADD}; SELECT 1 / (n - 2) FROM counter; {ADD}"));
    let mut said = Vec::new();
    while let Some(reply) = client.0.next_reply(&mut script).await {
        said.push(match reply {
            Ok(Reply::Done(tag)) => tag.to_string(),
            other => other.err().unwrap().code.to_string(),
        });
    }
    assert_eq!(said, ["UPDATE 1", "COMMIT", "UPDATE 1", "22012"]);
    assert_eq!(client.0.take_notices()[0].report.message, "there is no transaction in progress");
    assert_eq!(client.ask(&format!("{ADD}; BEGIN; {ADD}; ROLLBACK; SELECT n FROM counter")).await, "1");
}

#[tokio::test]
async fn a_pipeline_is_run_again_when_its_replies_still_hold() {
    let (database, mut client) = start(COUNTER).await;
    run(&mut client, "SELECT id FROM counter", Then::More).await.unwrap();
    run(&mut client, ADD, Then::More).await.unwrap();
    database.execute("UPDATE counter SET n = n + 10", &[]).await.unwrap();
    let Ok(Reply::Rows(mut rows)) = run(&mut client, &format!("{ADD} RETURNING n"), Then::Sync).await else { panic!() };
    assert_eq!(rows.next(1).await.unwrap().unwrap().columns[0].get(0), Value::Int(12));
    assert_eq!(client.ask("SELECT n FROM counter").await, "12");
}

#[tokio::test]
async fn a_pipeline_fails_when_a_reply_that_was_given_no_longer_holds() {
    for given in
        ["SELECT n FROM counter", "UPDATE counter SET n = n + 1 RETURNING n", "DELETE FROM counter WHERE n = 10"]
    {
        let (database, mut client) = start(COUNTER).await;
        run(&mut client, given, Then::More).await.unwrap();
        run(&mut client, ADD, Then::More).await.unwrap();
        database.execute("UPDATE counter SET n = n + 10", &[]).await.unwrap();
        assert_eq!(client.0.sync().await.unwrap_err().code.as_str(), "40001");
        assert_eq!(client.ask("SELECT n FROM counter").await, "10");
    }
}

#[tokio::test]
async fn an_error_of_the_callers_own_undoes_the_pipeline() {
    let (_, mut client) = start(COUNTER).await;
    run(&mut client, ADD, Then::More).await.unwrap();
    client.0.fail();
    client.0.sync().await.unwrap();
    assert_eq!(client.ask("SELECT n FROM counter").await, "0");
}
