//! However often and whenever the server is killed, each notification is made once, and delivered under one id.
//!
//! `TIDEWATCH_SEED` is the first round's seed, and `TIDEWATCH_ROUNDS` the number of rounds.

use std::collections::BTreeSet;
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use tokio_postgres::{Client, Error};

use crate::receivers::{Answer, Mail, Receiver, Request, Security};
use crate::soon;
use crate::support::{Server, rows, setting};

const SCHEMA: &str = include_str!("notified_once.sql");
const START: &str = "2026-01-05T00:00:00Z";
const SECRET: &str = "whsec_b25seSBmb3IgdGVzdHM=";
const CAUSES: [&str; 4] = ["change", "event", "reminder", "time"];
const MINUTES: usize = 45;
const KILLS: usize = 9;

/// A message's id and subject.
type Message = (String, String);

#[tokio::test]
async fn each_notification_is_made_once_and_delivered_under_one_id() {
    let first = setting("TIDEWATCH_SEED", 1);
    for seed in first..first + setting("TIDEWATCH_ROUNDS", 1) {
        println!("TIDEWATCH_SEED={seed}");
        soon(round(&mut Rng::with_seed(seed))).await;
    }
}

async fn round(random: &mut Rng) {
    // Some of the early webhooks are turned away, so that retries are waiting when the server is killed.
    let requests = AtomicUsize::new(0);
    let hook = Receiver::http(move |_| match requests.fetch_add(1, Ordering::Relaxed) {
        count @ ..MINUTES if count % 5 == 0 => Answer::Status(503),
        _ => Answer::Status(204),
    });
    let mail = Receiver::smtp(Security::Plain);
    let server = Server::start(&["serve", "--clock", START]);
    rows(&server.connect().await, &(channels(&mail, &hook) + SCHEMA)).await;

    let server = live_through_kills(server, random).await;
    let client = server.connect().await;
    let numbered = |cause| (1..=MINUTES).map(move |n| format!("{cause} {n}"));
    let mut subjects = Vec::from_iter(CAUSES.into_iter().flat_map(numbered));
    assert_eq!(rows(&client, "SELECT cause || ' ' || n FROM note ORDER BY cause, n").await, subjects);
    assert_eq!(rows(&client, "SELECT count(DISTINCT id) FROM note").await, [subjects.len().to_string()]);

    subjects.extend((1..=MINUTES).step_by(3).map(|n| format!("digest {n} {} {}", n + 1, n + 2)));
    subjects.sort();
    send_all(&client).await;
    let lines = fs::read_to_string(server.folder().join("messages.jsonl")).unwrap();
    let lines = lines.lines().map(|line| from_json(&serde_json::from_str(line).unwrap()));
    check(&client, "log", lines.collect(), &subjects).await;
    check(&client, "hook", hook.received().iter().map(from_request).collect(), &subjects).await;
    check(&client, "mail", mail.received().iter().map(from_mail).collect(), &subjects).await;
}

fn channels(mail: &Receiver<Mail>, hook: &Receiver<Request>) -> String {
    let (mail, hook, retry) = (mail.url(), hook.url("/hook"), ["1 minute"; 10].join(", "));
    format!(
        "CREATE CHANNEL mail WITH (type = 'smtp', url = '{mail}', sender = 'alerts@example.com');
         CREATE CHANNEL hook WITH (type = 'webhook', secret = '{SECRET}', allow_private = true, retry = '{retry}');
         CREATE TABLE addresses (channel text, address text);
         INSERT INTO addresses VALUES ('mail', 'someone@example.com'), ('hook', '{hook}'), ('log', '');"
    )
}

/// Each kill comes a random moment after some minute has passed, while the load goes on.
async fn live_through_kills(mut server: Server, random: &mut Rng) -> Server {
    let mut kills = Vec::from_iter((0..KILLS).map(|_| random.usize(..=MINUTES)));
    kills.sort_unstable();
    let (mut client, mut passed) = (server.connect().await, 0);
    for kill in kills {
        let kill = kill.max(passed);
        pass(&client, passed, kill).await.unwrap();
        let moment = Duration::from_micros(random.u64(..1000) << random.u8(..7));
        _ = tokio::time::timeout(moment, pass(&client, kill, MINUTES)).await;
        server = server.restart();
        client = server.connect().await;
        passed = rows(&client, "SELECT rows FROM tidewatch.streams WHERE name = 'events'").await[0].parse().unwrap();
        assert!(passed >= kill, "an acknowledged event is lost");
    }
    pass(&client, passed, MINUTES).await.unwrap();
    server
}

/// In each minute the schedules fall due, and then an event of that number comes.
async fn pass(client: &Client, after: usize, last: usize) -> Result<(), Error> {
    for minute in after + 1..=last {
        client.batch_execute(&format!("ADVANCE CLOCK TO timestamptz '{START}' + INTERVAL '{minute} min'")).await?;
        client.batch_execute(&format!("INSERT INTO events VALUES ({minute})")).await?;
    }
    Ok(())
}

/// Lets the last digest close and the last retries come, and waits until no message is pending.
async fn send_all(client: &Client) {
    rows(client, "DROP RULE on_reminder; DROP RULE on_time").await;
    let pending = "SELECT id FROM tidewatch.deliveries WHERE status = 'pending'";
    loop {
        rows(client, "ADVANCE CLOCK TO now() + INTERVAL '1 min'").await;
        rows(client, "FLUSH").await;
        if rows(client, pending).await.is_empty() {
            return;
        }
    }
}

/// A message may have come many times, but each subject has just one id, which the server lists as sent.
async fn check(client: &Client, channel: &str, received: BTreeSet<Message>, subjects: &[String]) {
    let (ids, mut found): (Vec<_>, Vec<_>) = received.into_iter().unzip();
    found.sort();
    assert_eq!(found, subjects, "{channel}");
    let listed = format!("SELECT id::text, status FROM tidewatch.deliveries WHERE channel = '{channel}' ORDER BY 1");
    assert_eq!(rows(client, &listed).await, Vec::from_iter(ids.iter().map(|id| format!("{id}|sent"))), "{channel}");
}

fn from_json(json: &Value) -> Message {
    ["id", "subject"].map(|name| json[name].as_str().unwrap().into()).into()
}

fn from_request(request: &Request) -> Message {
    let message = from_json(&request.json());
    assert!(request.is_signed_with(SECRET) && request.header("webhook-id") == message.0);
    message
}

fn from_mail(mail: &Mail) -> Message {
    let parsed = mail.parsed();
    let (id, _domain) = parsed.message_id().unwrap().split_once('@').unwrap();
    (id.into(), parsed.subject().unwrap().into())
}
