//! Notifications, templates and channels as objects, and the tables of subscribers and devices.

use tidewatch_engine::outbox::{Rate, Tls, Transport};

use super::Desk;

#[tokio::test(flavor = "multi_thread")]
async fn a_notification_is_a_stream_that_keeps_its_rows_when_replaced() {
    let mut desk = Desk::new("subject = 'a'", None).await;
    assert_eq!(desk.ask("INSERT INTO alert (subscriber, n) VALUES ('bob', 7) RETURNING id").await, "1");
    desk.ask("CREATE TEMPLATE FOR alert WITH (locale = 'fr_CA', channel = 'hook', body = 'b'); FLUSH").await;
    let before = desk.database.last_commit();
    desk.ask("CREATE OR REPLACE NOTIFICATION alert (n int) WITH (subject = 'a')").await;
    desk.ask("CREATE OR REPLACE CHANNEL hook WITH (type = 'webhook')").await;
    desk.ask("CREATE OR REPLACE TEMPLATE FOR alert WITH (locale = 'fr-ca', channel = 'hook', body = 'b')").await;
    assert_eq!(desk.database.last_commit(), before);

    desk.ask("CREATE OR REPLACE NOTIFICATION alert (n int) WITH (subject = 'new', digest = '1 hour')").await;
    assert_eq!(desk.ask("SELECT * FROM alert").await, "1|bob|NULL|NULL|NULL|7");
    assert_eq!(desk.take()[0].kind.settings.template.subject.as_deref(), Some("new"));
    let listed = "SELECT digest, templates[1] FROM tidewatch.notifications";
    assert_eq!(desk.ask(listed).await, "01:00:00|locale = 'fr-ca', channel = 'hook'");
    assert_eq!(desk.client.code("DROP CHANNEL hook").await, "2BP01");
    desk.ask("DROP CHANNEL hook CASCADE").await;
    assert_eq!(desk.ask(listed).await, "01:00:00|NULL");
    desk.ask("CREATE TEMPLATE FOR alert WITH (locale = 'de', body = '{%', formatter = 'xslt')").await;
    desk.ask("DROP TEMPLATE FOR alert WITH (locale = 'de'); DROP TEMPLATE IF EXISTS FOR alert WITH (locale = 'de')")
        .await;
    desk.ask("DROP NOTIFICATION alert; CREATE NOTIFICATION alert").await;
    assert_eq!(desk.ask("SELECT name, taken FROM tidewatch.notifications").await, "alert|0");
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_definitions_are_refused() {
    let mut desk = Desk::new("body = 'x'", None).await;
    desk.ask(
        "CREATE STREAM plain (n int); CREATE TABLE hook (); CREATE TEMPLATE FOR alert WITH (locale = 'fr', body = 'b')",
    )
    .await;
    let chain = format!("CREATE NOTIFICATION a WITH (body = '{{{{ 1{} ')", "+n".repeat(100_000));
    for (sql, code) in [
        ("CREATE NOTIFICATION a (n int) WITH (body = '{% if n %}')", "42601"),
        (&chain, "54000"),
        ("CREATE NOTIFICATION a (device text)", "42701"),
        ("CREATE NOTIFICATION a (n int PRIMARY KEY)", "0A000"),
        ("CREATE NOTIFICATION a (n int) WITH (rowtime = 'n')", "22023"),
        ("CREATE NOTIFICATION a (n int) WITH (digest = '0 s')", "22023"),
        ("CREATE NOTIFICATION a (n int) WITH (expires = '1 month')", "22023"),
        ("CREATE NOTIFICATION a (n int) WITH (throttle_by = 'n')", "22023"),
        ("CREATE NOTIFICATION a (n int) WITH (throttle = '1 h', throttle_by = 'm')", "42703"),
        ("CREATE OR REPLACE NOTIFICATION alert (n text)", "42P16"),
        ("CREATE OR REPLACE NOTIFICATION plain (n int)", "42809"),
        ("CREATE OR REPLACE STREAM alert (n int)", "42809"),
        ("DROP STREAM alert", "42809"),
        ("INSERT INTO alert (id) VALUES (1)", "428C9"),
        ("CREATE TEMPLATE FOR alert WITH (locale = 'FR', body = 'b')", "42710"),
        ("CREATE TEMPLATE FOR alert WITH (body = 'b')", "22023"),
        ("CREATE TEMPLATE FOR alert WITH (locale = 'de')", "22023"),
        ("CREATE TEMPLATE FOR alert WITH (channel = 'none', body = 'b')", "42704"),
        ("CREATE TEMPLATE FOR plain WITH (locale = 'de', body = 'b')", "42809"),
        ("DROP TEMPLATE FOR alert WITH (locale = 'de')", "42704"),
        ("CREATE CHANNEL c WITH (type = 'pigeon')", "22023"),
        ("CREATE CHANNEL c WITH (type = 'file')", "22023"),
        ("CREATE CHANNEL c WITH (type = 'file', path = 'f', secret = 'x')", "22023"),
        ("CREATE CHANNEL c WITH (type = 'webhook', rate = '0/second')", "22023"),
        ("CREATE CHANNEL c WITH (type = 'webhook', retry = '1 minute, soon')", "22007"),
        ("CREATE CHANNEL c WITH (type = 'smtp', url = 'smtp://mail.test', sender = 'nobody')", "22023"),
        ("ALTER CHANNEL hook RENAME TO other", "0A000"),
        ("CREATE CHANNEL hook WITH (type = 'webhook')", "42710"),
        ("DROP CHANNEL alert", "42704"),
        ("DELETE FROM tidewatch.deliveries", "42501"),
        ("DROP TABLE tidewatch.devices", "42501"),
    ] {
        assert_eq!(desk.client.code(sql).await, code, "{sql:.100}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_channels_secrets_are_never_shown() {
    let mut desk = Desk::new("body = 'x'", None).await;
    desk.ask(
        "CREATE CHANNEL mail WITH (type = 'smtp', url = 'smtp://me:hush%40@mail.test:587', sender = 'A <a@mail.test>',
           rate = '100 per minute', retry = '5 seconds')",
    )
    .await;
    let (_, mail) = desk.outbox.channels().pop().unwrap();
    let Transport::Smtp(smtp) = &mail.transport else { panic!("it is SMTP") };
    assert_eq!((smtp.tls, smtp.login.as_ref().unwrap().1.reveal()), (Tls::Required, "hush@"));
    assert_eq!(mail.rate, Some(Rate { messages: 100, period: 60_000_000 }));
    let listed = desk.ask("SELECT name, type, target, retry, rate FROM tidewatch.channels WHERE name = 'mail'").await;
    assert_eq!(listed, "mail|smtp|mail.test:587|{00:00:05}|100");
    let mut shown = format!("{mail:?}");
    for options in ["type = 'smtp', url = 'http://me:hush@mail.test'", "type = 'webhook', secret = 'whsec_hush!'"] {
        shown += &format!("{:?}", desk.client.error(&format!("CREATE CHANNEL c WITH ({options})")).await);
    }
    assert!(!shown.contains("hush"), "{shown}");
}

#[tokio::test(flavor = "multi_thread")]
async fn subscribers_and_devices_are_tables_like_any_other() {
    let home = tempfile::tempdir().unwrap();
    let mut desk = Desk::new("body = 'x'", Some(home.path())).await;
    desk.ask("CREATE TABLE watches (subscriber text REFERENCES tidewatch.subscribers ON DELETE CASCADE)").await;
    desk.ask("INSERT INTO watches VALUES ('ann'), ('bob')").await;
    let mut desk = desk.restart(home.path(), "09:00").await;
    for (sql, code) in [
        ("INSERT INTO tidewatch.subscribers (id) VALUES ('ann')", "23505"),
        ("INSERT INTO tidewatch.subscribers (id, time_zone) VALUES ('di', 'Mars/Olympus')", "22023"),
        ("INSERT INTO tidewatch.devices VALUES ('di', 'a', 'hook', 'x')", "23503"),
        ("INSERT INTO tidewatch.devices (subscriber, name) VALUES ('cy', 'a')", "23502"),
    ] {
        assert_eq!(desk.client.code(sql).await, code, "{sql}");
    }
    desk.ask("INSERT INTO tidewatch.subscribers (id) VALUES ('cy') ON CONFLICT (id) DO UPDATE SET locale = 'de'").await;
    desk.ask("DELETE FROM tidewatch.subscribers WHERE id = 'ann'").await;
    assert_eq!(desk.ask("TABLE tidewatch.subscribers").await, "bob|en-US|UTC|t, cy|de|UTC|t");
    assert_eq!(desk.ask("SELECT subscriber FROM tidewatch.devices UNION ALL TABLE watches").await, "bob, bob");
    desk.ask("TRUNCATE tidewatch.subscribers CASCADE").await;
    assert_eq!(desk.ask("TABLE tidewatch.devices").await, "");
}
