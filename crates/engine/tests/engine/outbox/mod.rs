//! Notifications, from the statements that define them to the reports on their messages.

mod definitions;
mod sending;
mod timing;

use std::path::Path;

use tidewatch_engine::outbox::{Limits, Message, Outbox, Outcome};
use tidewatch_engine::{Database, Options, Type, Zone, format};

use crate::client::Client;

const SETUP: &str = "
    CREATE CHANNEL hook WITH (type = 'webhook');
    INSERT INTO tidewatch.subscribers (id, locale, time_zone) VALUES ('ann', 'fr', 'Europe/Paris');
    INSERT INTO tidewatch.subscribers (id) VALUES ('bob'), ('cy');
    INSERT INTO tidewatch.devices VALUES
      ('ann', 'home', 'hook', 'http://a.test/home'), ('ann', 'work', 'hook', 'http://a.test/work'),
      ('bob', 'home', 'hook', 'http://b.test/')";
const ROOMY: Limits = Limits { per_host: usize::MAX, per_address: usize::MAX };

/// A database whose clock is stopped on 7 March 2026, with its outbox.
struct Desk {
    database: Database,
    client: Client,
    outbox: Outbox,
}

impl Desk {
    /// At nine o'clock, with the notification `alert (n int)`.
    async fn new(options: &str, data: Option<&Path>) -> Self {
        let mut desk = Self::open(data, "09:00").await;
        desk.ask(SETUP).await;
        desk.ask(&format!("CREATE NOTIFICATION alert (n int) WITH ({options})")).await;
        desk
    }

    async fn open(data: Option<&Path>, time: &str) -> Self {
        let clock =
            format::parse_text(Type::TimestampTz, &format!("2026-03-07 {time}"), &Zone::utc()).unwrap().as_int();
        let database =
            Database::open(Options { data: data.map(Into::into), clock, ..Options::default() }).await.unwrap();
        Self { client: Client(database.session()), outbox: database.outbox().unwrap(), database }
    }

    async fn restart(self, data: &Path, time: &str) -> Self {
        self.database.close().await;
        let mut desk = Self::open(Some(data), time).await;
        desk.ask("FLUSH").await;
        desk
    }

    async fn ask(&mut self, sql: &str) -> String {
        self.client.ask(sql).await
    }

    async fn notify(&mut self, rows: &str) {
        self.ask(&format!("INSERT INTO alert (subscriber, n) VALUES {rows}; FLUSH")).await;
    }

    async fn advance(&mut self, time: &str) {
        self.ask(&format!("ADVANCE CLOCK TO '2026-03-07 {time}'")).await;
    }

    async fn deliveries(&mut self, columns: &str) -> String {
        self.ask(&format!("FLUSH; SELECT {columns} FROM tidewatch.deliveries ORDER BY id")).await
    }

    /// All that is due, in order of id.
    fn take(&self) -> Vec<Message> {
        let mut messages = self.outbox.take("hook", usize::MAX, ROOMY);
        messages.sort_by_key(|message| message.id);
        messages
    }

    /// Gives all that is due one outcome, and shows each message as `subscriber/device:n+n`.
    async fn attempt(&mut self, outcome: Outcome) -> String {
        let messages = self.take();
        let shown: Vec<_> = messages.iter().map(show).collect();
        messages.into_iter().for_each(|message| message.report(outcome.clone()));
        self.ask("FLUSH").await;
        shown.join(" ")
    }

    async fn send(&mut self) -> String {
        self.attempt(Outcome::Sent).await
    }
}

fn show(message: &Message) -> String {
    let numbers = message.notifications.iter().map(|row| row.values().nth(5).unwrap().as_int().unwrap().to_string());
    format!("{}/{}:{}", message.subscriber, message.device, numbers.collect::<Vec<_>>().join("+"))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_notification_is_a_message_for_each_device() {
    let mut desk = Desk::new("subject = '{{ n }}'", None).await;
    desk.notify("('ann', 1), ('bob', 2)").await;
    desk.ask("INSERT INTO alert (subscriber, device, locale, n) VALUES ('ann', 'work', 'de', 3)").await;
    assert_eq!(
        desk.deliveries("type, notifications, device, locale, status").await,
        "alert|{1}|home|fr|pending, alert|{1}|work|fr|pending, alert|{2}|home|en-US|pending, alert|{3}|work|de|pending"
    );
    let first = desk.take().remove(0);
    assert_eq!(
        (&*first.address, first.zone.name(), &*first.kind.name),
        ("http://a.test/home", "Europe/Paris", "alert")
    );
    assert_eq!(first.notifications[0].values().last().unwrap().as_int(), Some(desk.outbox.now()));
    drop(first);
    assert_eq!(desk.send().await, "ann/home:1 ann/work:1 bob/home:2 ann/work:3");
    assert_eq!(desk.send().await, "");
    assert_eq!(desk.ask("SELECT DISTINCT status, attempts FROM tidewatch.deliveries").await, "sent|1");
    assert_eq!(desk.ask("SELECT name, taken, sent FROM tidewatch.notifications").await, "alert|3|4");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_be_delivered_says_why_and_can_be_retried() {
    let mut desk = Desk::new("body = 'x'", None).await;
    desk.ask("UPDATE tidewatch.devices SET channel = 'gone' WHERE name = 'work'").await;
    desk.ask("UPDATE tidewatch.devices SET enabled = false WHERE subscriber = 'bob'").await;
    desk.ask(
        "INSERT INTO alert (subscriber, device, n) VALUES
           (NULL, NULL, 1), ('di', NULL, 2), ('cy', NULL, 3), ('ann', 'car', 4), ('ann', 'work', 5), ('bob', NULL, 6)",
    )
    .await;
    assert_eq!(
        desk.deliveries("error").await,
        "the notification names no subscriber, the subscriber is unknown, the subscriber has no devices, \
         the device is unknown, the device's channel does not exist, the device is disabled"
    );
    assert_eq!(desk.ask("SELECT DISTINCT status FROM tidewatch.deliveries").await, "undeliverable");

    desk.ask("INSERT INTO tidewatch.devices VALUES ('cy', 'a', 'hook', 'x'), ('cy', 'b', 'hook', 'y')").await;
    desk.ask("UPDATE tidewatch.devices SET channel = 'hook'").await;
    assert_eq!(desk.ask("RETRY DELIVERIES WHERE subscriber <> 'di'").await, "UPDATE 4");
    assert_eq!(desk.send().await, "", "each is addressed again first");
    assert_eq!(desk.send().await, "cy/a:3 ann/work:5 cy/b:3");
    assert_eq!(desk.ask("SELECT count(*) FROM tidewatch.deliveries WHERE status = 'undeliverable'").await, "4");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_is_counted_and_the_table_stays_bounded() {
    let mut desk = Desk::new("retention = '1 hour'", None).await;
    desk.ask("INSERT INTO alert (subscriber, n) SELECT CASE n WHEN 149000 THEN 'bob' END, n FROM generate_series(1, 150001) n").await;
    // Rows that it has yet to take outlast their retention.
    desk.advance("12:00").await;
    assert_eq!(desk.ask("SELECT taken, undeliverable FROM tidewatch.notifications").await, "150001|150000");
    assert_eq!(desk.ask("SELECT count(*) FROM tidewatch.deliveries").await, "100001");
    assert_eq!(desk.send().await, "bob/home:149000");
    desk.advance("12:01").await;
    assert_eq!(desk.ask("SELECT count(*) FROM alert").await, "0");
}

#[tokio::test(flavor = "multi_thread")]
async fn each_message_is_made_once_across_restarts() {
    let home = tempfile::tempdir().unwrap();
    let mut desk = Desk::new("body = 'x'", Some(home.path())).await;
    for round in 0..4 {
        let numbers = format!("generate_series({round} * 6000 + 1, {round} * 6000 + 6000) n");
        desk.ask(&format!("INSERT INTO alert (subscriber, n) SELECT 'ann', n FROM {numbers}")).await;
        desk.database.close().await;
        desk = Desk::open(Some(home.path()), "09:00").await;
    }
    let counts = "FLUSH; SELECT count(*), count(DISTINCT notifications::text || device) FROM tidewatch.deliveries";
    assert_eq!(desk.ask(counts).await, "48000|48000");
}
