//! The webhook channel, against receivers of the test's own.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Desk, assert_outcomes};
use crate::receivers::{Answer, Identity, Receiver};
use crate::support::Server;

const SECRET: &str = "whsec_b25seSBmb3IgdGVzdHMsIG5vdCBhIHNlY3JldA==";
const NOTE: &str = "CREATE NOTIFICATION note (what text) WITH (body = '{{ what }}', headers = 'X-What: {{ what }}')";
const ONE: &str = "INSERT INTO note (subscriber, what) VALUES ('ann', E'é\\r\\nX-Other: 1')";

async fn with_hooks(options: &str) -> Desk {
    let desk = Desk::open().await;
    desk.run(&format!("CREATE CHANNEL hooks WITH (type = 'webhook', secret = '{SECRET}', {options}); {NOTE}")).await;
    desk
}

#[tokio::test]
async fn a_request_is_signed_and_keeps_its_id_when_retried() {
    let is_down = AtomicBool::new(true);
    let receiver =
        Receiver::http(move |_| Answer::Status(if is_down.swap(false, Ordering::SeqCst) { 503 } else { 200 }));
    let desk = with_hooks("allow_private = true").await;
    desk.device("app", "hooks", &format!("http://a:b%20c@{}/in?x=1#y", receiver.address)).await;
    desk.run(ONE).await;
    assert_eq!(desk.outcomes(1).await, ["pending|the receiver answered 503 Service Unavailable"]);
    desk.run("ADVANCE CLOCK TO '2026-03-07T14:06:00Z'").await;
    desk.until(1, "status = 'sent' AND attempts = 2").await;
    let id = desk.run("SELECT id FROM tidewatch.deliveries").await.remove(0);
    for request in receiver.wait_for(2).await {
        assert!(request.is_signed_with(SECRET) && !request.is_signed_with("whsec_b3RoZXI="));
        let headers = ["webhook-id", "content-type", "authorization", "x-what"].map(|name| request.header(name));
        assert_eq!(headers, [&id, "application/json", "Basic YTpiIGM=", "é  X-Other: 1"]);
        assert_eq!(request.path, "/in?x=1");
        assert_eq!([&request.json()["id"], &request.json()["data"]["what"]], [&id, "é\r\nX-Other: 1"]);
    }
    assert_eq!(receiver.connections(), 1);
}

#[tokio::test]
async fn only_2xx_is_success() {
    let receiver = Receiver::http(|request| match &request.path[1..] {
        "long" => Answer::Long(4 << 20),
        "moved" => Answer::Redirect,
        status => Answer::Status(status.parse().unwrap()),
    });
    let desk = with_hooks("allow_private = true").await;
    for path in ["204", "404", "410", "long", "moved"] {
        desk.device(path, "hooks", &receiver.url(&format!("/{path}"))).await;
    }
    desk.device("other", "hooks", &format!("ftp://{}", receiver.address)).await;
    desk.run(ONE).await;
    let expected = [
        ("sent", ""),
        ("pending", "404"),
        ("failed", "410"),
        ("sent", ""),
        ("pending", "307"),
        ("failed", "not an http"),
    ];
    assert_outcomes(&desk.outcomes(6).await, &expected);
    assert_eq!(receiver.received().len(), 5);
}

#[tokio::test]
async fn loopback_is_out_of_reach_unless_allowed() {
    let receiver = Receiver::http(|_| Answer::Status(204));
    let desk = with_hooks("allow_private = false").await;
    let hosts = ["127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]", "localhost"];
    for host in hosts {
        desk.device(host, "hooks", &format!("http://{host}:{}/", receiver.address.port())).await;
    }
    desk.run(ONE).await;
    assert_outcomes(&desk.outcomes(hosts.len()).await, &hosts.map(|_| ("failed", "not a public address")));
    assert_eq!(receiver.connections(), 0);
}

#[tokio::test]
async fn https_needs_a_trusted_certificate() {
    let [trusted, unknown] = ["127.0.0.1"; 2].map(Identity::of);
    let receivers = [&trusted, &unknown].map(Receiver::https);
    let desk = with_hooks(&format!("allow_private = true, ca_file = '{}'", trusted.ca_file())).await;
    for (name, receiver) in ["a", "b"].into_iter().zip(&receivers) {
        desk.device(name, "hooks", &format!("https://{}", receiver.address)).await;
    }
    desk.run(ONE).await;
    assert_outcomes(&desk.outcomes(2).await, &[("sent", ""), ("pending", "certificate")]);
}

#[tokio::test]
async fn a_receiver_that_does_not_answer_times_out() {
    let receiver = Receiver::http(|_| Answer::Never);
    let desk = with_hooks("allow_private = true, timeout = '100 ms'").await;
    desk.device("app", "hooks", &receiver.url("/")).await;
    desk.run(ONE).await;
    assert_outcomes(&desk.outcomes(1).await, &[("pending", "timed out")]);
}

#[tokio::test]
async fn receivers_that_hang_delay_no_other() {
    let hanging: Vec<_> = (0..40).map(|_| Receiver::http(|_| Answer::Never)).collect();
    let healthy = Receiver::http(|_| Answer::Status(204));
    let desk = with_hooks("allow_private = true, timeout = '10 minutes'").await;
    for (at, receiver) in hanging.iter().enumerate() {
        desk.device(&at.to_string(), "hooks", &receiver.url("/")).await;
    }
    desk.run("INSERT INTO note (subscriber) SELECT 'ann' FROM generate_series(1, 100)").await;
    hanging[39].wait_for(1).await;
    desk.device("healthy", "hooks", &healthy.url("/")).await;
    desk.run("INSERT INTO note (subscriber, device) SELECT 'ann', 'healthy' FROM generate_series(1, 500)").await;
    desk.until(500, "status = 'sent'").await;
    let ids: HashSet<_> = healthy.received().iter().map(|request| request.header("webhook-id").to_owned()).collect();
    assert_eq!((ids.len(), healthy.received().len()), (500, 500));
    assert!(hanging.iter().chain([&healthy]).all(|receiver| receiver.connections() <= 16));
}

#[tokio::test]
async fn a_clean_stop_sends_nothing_twice() {
    let receiver = Receiver::http(|_| Answer::Status(204));
    let mut desk = Desk::on(Server::start(&["serve"])).await;
    desk.run(&format!("CREATE CHANNEL hooks WITH (type = 'webhook', allow_private = true); {NOTE}")).await;
    desk.device("app", "hooks", &receiver.url("/")).await;
    desk.run("INSERT INTO note (subscriber) SELECT 'ann' FROM generate_series(1, 2000)").await;
    receiver.wait_for(100).await;
    assert!(desk.server.process.signal("TERM").success());
    let server = desk.server.restart();
    Desk { client: server.connect().await, server }.until(2000, "status = 'sent'").await;
    assert_eq!(receiver.received().len(), 2000);
}
