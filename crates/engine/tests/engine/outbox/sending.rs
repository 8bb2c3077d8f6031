//! Taking messages, and reporting on them.

use tidewatch_engine::Event;
use tidewatch_engine::outbox::{Limits, Outcome};

use super::{Desk, show};

fn busy() -> Outcome {
    Outcome::Failed("busy".into())
}

#[tokio::test(flavor = "multi_thread")]
async fn failures_are_retried_on_the_channels_schedule() {
    let mut desk = Desk::new("body = 'x'", None).await;
    desk.notify("('bob', 1)").await;
    for (early, due) in [("09:00:59", "09:01"), ("09:10:59", "09:11"), ("10:10:59", "10:11")] {
        assert_eq!(desk.attempt(busy()).await, "bob/home:1");
        desk.advance(early).await;
        assert!(desk.take().is_empty());
        desk.advance(due).await;
    }
    desk.attempt(busy()).await;
    assert_eq!(desk.deliveries("status, attempts, error").await, "failed|4|busy");

    desk.ask("RETRY DELIVERIES WHERE status = 'failed'").await;
    desk.attempt(busy()).await;
    assert_eq!(desk.deliveries("status, attempts, due::time").await, "pending|5|10:12:00");
    desk.ask("RETRY DELIVERIES").await;
    desk.attempt(Outcome::Refused("no such user".into())).await;
    assert_eq!(desk.deliveries("status, attempts, error").await, "failed|6|no such user");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_that_was_not_reported_comes_again_under_its_id() {
    let home = tempfile::tempdir().unwrap();
    let mut desk = Desk::new("body = 'x'", Some(home.path())).await;
    desk.notify("('bob', 1), ('bob', 2)").await;
    let mut taken = desk.take();
    assert!(desk.take().is_empty());
    taken.remove(0).report(Outcome::Sent);
    desk.ask("FLUSH").await;

    let desk = desk.restart(home.path(), "09:00").await;
    let again: Vec<_> = desk.take().iter().map(|it| (it.id, show(it))).collect();
    assert_eq!(again, [(taken[0].id, "bob/home:2".into())]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_address_book_is_read_when_sending() {
    let mut desk = Desk::new("body = 'x'", None).await;
    desk.ask("UPDATE tidewatch.subscribers SET enabled = false WHERE id = 'bob'").await;
    desk.ask("INSERT INTO alert (subscriber, not_before, n) SELECT id, '2026-03-07 10:00', 1 FROM tidewatch.subscribers WHERE id < 'c'; FLUSH").await;
    desk.ask("UPDATE tidewatch.subscribers SET enabled = true").await;
    desk.ask("UPDATE tidewatch.devices SET enabled = name = 'home', address = 'new' WHERE subscriber = 'ann'").await;
    desk.advance("10:00").await;
    assert_eq!(desk.send().await, "bob/home:1");
    assert_eq!(desk.send().await, "ann/home:1");
    assert_eq!(desk.deliveries("status, address").await, "sent|new, undeliverable|new, sent|http://b.test/");
}

#[tokio::test(flavor = "multi_thread")]
async fn messages_whose_channel_or_notification_is_dropped_are_undeliverable() {
    for (dropped, cause) in [
        ("CHANNEL hook", "the device's channel does not exist"),
        ("NOTIFICATION alert", "the notification was dropped"),
    ] {
        let mut desk = Desk::new("body = 'x'", None).await;
        desk.notify("('bob', 1)").await;
        assert_eq!(desk.take().len(), 1);
        desk.ask(&format!("DROP {dropped}")).await;
        assert!(desk.take().is_empty());
        assert_eq!(desk.deliveries("status, error").await, format!("undeliverable|{cause}"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backlog_stands_in_front_of_no_other_address() {
    let mut desk = Desk::new("body = 'x'", None).await;
    desk.ask("INSERT INTO alert (subscriber, device, n) SELECT 'ann', 'home', n FROM generate_series(1, 1000) n").await;
    desk.notify("('ann', 0), ('bob', 0)").await;
    let limits = Limits { per_host: 4, per_address: 2 };
    let mut taken = desk.outbox.take("hook", 100, limits);
    taken.sort_by_key(|it| it.id);
    assert_eq!(taken.iter().map(show).collect::<Vec<_>>(), ["ann/home:1", "ann/home:2", "ann/work:0", "bob/home:0"]);
    assert!(desk.outbox.take("hook", 100, limits).is_empty());
    taken.remove(0).report(Outcome::Sent);
    assert!(desk.outbox.take("hook", 100, Limits { per_host: 2, ..limits }).is_empty());
    assert_eq!(desk.outbox.take("hook", 100, limits).iter().map(show).collect::<Vec<_>>(), ["ann/home:3"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sender_and_a_subscriber_hear_with_no_flush() {
    let database = tidewatch_engine::Database::open(Default::default()).await.unwrap();
    database.execute(super::SETUP, &[]).await.unwrap();
    database.execute("CREATE NOTIFICATION alert (n int) WITH (digest = '50 ms')", &[]).await.unwrap();
    let outbox = database.outbox().unwrap();
    assert_eq!(database.outbox().err().unwrap().code.as_str(), "55006");
    let mut feed = database.subscribe("SELECT id FROM tidewatch.deliveries WHERE status = 'sent'", &[]).await.unwrap();
    assert!(matches!(feed.next().await, Event::Snapshot { .. }));

    let mut watch = outbox.watch();
    let sql = "INSERT INTO alert (subscriber, not_before, n) VALUES ('bob', now() + interval '80 ms', 1)";
    database.execute(sql, &[]).await.unwrap();
    let message = loop {
        match outbox.take("hook", 1, super::ROOMY).pop() {
            Some(message) => break message,
            None => watch.changed(None).await,
        }
    };
    message.report(Outcome::Sent);
    assert!(matches!(feed.next().await, Event::Commit { .. }));
}

#[tokio::test(flavor = "multi_thread")]
async fn retries_that_race_with_the_outbox_lose_and_double_nothing() {
    let mut desk = Desk::new("body = 'x'", None).await;
    for _ in 0..30 {
        desk.ask("INSERT INTO alert (subscriber, n) SELECT 'bob', n FROM generate_series(1, 20) n").await;
        desk.take().into_iter().for_each(|message| message.report(busy()));
        desk.ask("RETRY DELIVERIES").await;
    }
    desk.ask("FLUSH; RETRY DELIVERIES").await;
    assert_eq!(desk.send().await.split(' ').count(), 600);
    assert_eq!(desk.ask("SELECT status, count(*) FROM tidewatch.deliveries GROUP BY 1").await, "sent|600");
}
