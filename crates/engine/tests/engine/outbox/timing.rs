//! Quiet hours, expiry, digests, throttles and retention.

use tidewatch_engine::outbox::Outcome;

use super::Desk;

#[tokio::test(flavor = "multi_thread")]
async fn a_message_waits_for_not_before_unless_it_expires_first() {
    let mut desk = Desk::new("expires = '1 hour'", None).await;
    desk.ask(
        "INSERT INTO alert (subscriber, not_before, n) VALUES
           ('bob', '2026-03-07 09:30', 1), ('bob', '2026-03-07 10:00', 2), ('bob', 'infinity', 3), ('bob', '-infinity', 4)",
    )
    .await;
    desk.advance("09:29:59").await;
    assert_eq!(desk.send().await, "bob/home:4");
    desk.advance("09:30").await;
    assert_eq!(desk.attempt(Outcome::Failed("busy".into())).await, "bob/home:1");
    desk.advance("10:00").await;
    assert_eq!(desk.send().await, "");
    assert_eq!(desk.deliveries("status, error").await, "expired|busy, expired|NULL, expired|NULL, sent|NULL");
    desk.ask("RETRY DELIVERIES WHERE attempts = 0").await;
    assert_eq!(desk.send().await, "bob/home:2 bob/home:3");

    desk.ask("ADVANCE CLOCK TO '2026-03-14 09:45'").await;
    assert_eq!(desk.deliveries("notifications").await, "{1}, {2}, {3}");
    desk.ask("ADVANCE CLOCK TO '2026-03-14 10:00'").await;
    assert_eq!(desk.ask("SELECT count(*) FROM tidewatch.delivery_contents").await, "0");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_digest_collects_from_its_first_notification() {
    let home = tempfile::tempdir().unwrap();
    let mut desk = Desk::new("digest = '10 minutes'", Some(home.path())).await;
    desk.notify("('bob', 1)").await;
    desk.advance("09:05").await;
    desk.notify("('bob', 2), ('ann', 3)").await;
    let mut desk = desk.restart(home.path(), "09:09:59").await;
    desk.notify("('bob', 4)").await;
    desk.ask("INSERT INTO alert (subscriber, not_before, n) VALUES ('bob', '2026-03-07 11:00', 5)").await;
    assert_eq!(desk.send().await, "");
    desk.advance("09:10").await;
    assert_eq!(desk.attempt(Outcome::Failed("busy".into())).await, "bob/home:1+2+4");
    desk.notify("('bob', 6)").await;
    desk.advance("09:15").await;
    assert_eq!(desk.send().await, "bob/home:1+2+4 ann/home:3 ann/work:3");
    desk.advance("10:00").await;
    desk.ask("INSERT INTO alert (subscriber, not_before, n) VALUES ('bob', '2026-03-07 11:00', 7)").await;
    assert_eq!(desk.send().await, "bob/home:6");
    desk.advance("11:00").await;
    assert_eq!(desk.send().await, "bob/home:5+7");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_digest_is_one_commits_however_large() {
    let mut desk = Desk::new("digest = 'batch'", None).await;
    desk.ask("INSERT INTO alert (subscriber, n) VALUES ('bob', 1), ('bob', 2)").await;
    desk.ask("INSERT INTO alert (subscriber, n) SELECT CASE n % 10000 WHEN 3 THEN 'bob' END, n FROM generate_series(3, 20003) n").await;
    desk.notify("('bob', 4)").await;
    assert_eq!(desk.send().await, "bob/home:1+2 bob/home:3+10003+20003 bob/home:4");
}

#[tokio::test(flavor = "multi_thread")]
async fn digests_are_parted_by_their_keys_and_when_full() {
    let mut desk = Desk::new("digest = '1 hour', digest_by = 'n'", None).await;
    desk.notify("('bob', 1), ('bob', 2)").await;
    desk.ask("INSERT INTO alert (subscriber, n) SELECT 'bob', 1 FROM generate_series(1, 10002)").await;
    assert_eq!(desk.deliveries("cardinality(notifications)").await, "10000, 1, 3");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_throttle_lets_through_the_first_for_each_device_and_key() {
    let home = tempfile::tempdir().unwrap();
    let mut desk = Desk::new("throttle = '1 hour', throttle_by = 'n'", Some(home.path())).await;
    desk.notify("('bob', 1), ('bob', 1), ('bob', 2), ('ann', 1)").await;
    assert_eq!(desk.send().await, "bob/home:1 bob/home:2 ann/home:1 ann/work:1");
    let mut desk = desk.restart(home.path(), "09:59:59").await;
    desk.notify("('bob', 1), ('bob', 3)").await;
    desk.advance("10:00").await;
    desk.notify("('bob', 1), ('bob', 3)").await;
    assert_eq!(desk.send().await, "bob/home:3 bob/home:1");
    assert_eq!(desk.ask("SELECT count(*) FROM tidewatch.deliveries WHERE status = 'throttled'").await, "3");
    desk.advance("11:00").await;
    assert_eq!(desk.ask("SELECT count(*) FROM tidewatch.throttles").await, "0");
}
