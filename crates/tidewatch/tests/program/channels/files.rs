//! The file channel, and what all channels share.

use serde_json::json;

use super::{Desk, assert_outcomes};

const NOTE: &str = "CREATE NOTIFICATION note (n int, price numeric(12,2))";

#[tokio::test]
async fn a_message_is_a_line_with_a_plain_subject_and_body() {
    let desk = Desk::open().await;
    std::fs::write(desk.server.folder().join("out"), "{\"id\":\"7\",\"ty").unwrap();
    desk.run(&format!("CREATE CHANNEL journal WITH (type = 'file', path = 'out'); {NOTE}")).await;
    desk.device("log", "journal", "-").await;
    desk.run("INSERT INTO note (subscriber, n, price) VALUES ('ann', NULL, 71.5)").await;
    assert_eq!(desk.outcomes(1).await, ["sent|"]);
    let id = desk.run("SELECT id FROM tidewatch.deliveries").await.remove(0);
    let expected = json!({"id": id, "type": "note", "subscriber": "ann", "device": "log", "subject": "note",
        "body": "n: \nprice: 71.50\n", "data": {"n": null, "price": "71.50"}});
    assert_eq!(desk.lines("out"), [expected]);
}

#[tokio::test]
async fn replacing_a_channel_takes_effect() {
    let desk = Desk::open().await;
    desk.run(&format!("CREATE CHANNEL journal WITH (type = 'file', path = 'missing/out'); {NOTE}")).await;
    desk.device("log", "journal", "-").await;
    desk.run("INSERT INTO note (subscriber, n) VALUES ('ann', 1)").await;
    assert_outcomes(&desk.outcomes(1).await, &[("pending", "could not write to missing/out")]);
    desk.run("CREATE OR REPLACE CHANNEL journal WITH (type = 'file', path = 'out')").await;
    desk.run("ADVANCE CLOCK TO '2026-03-07T14:06:00Z'").await;
    desk.run("INSERT INTO note (subscriber, n) SELECT 'ann', generate_series(2, 3000)").await;
    desk.until(3000, "status = 'sent'").await;
    assert_eq!(desk.lines("out").len(), 3000);
}

#[tokio::test]
async fn a_rate_follows_the_clock() {
    let desk = Desk::open().await;
    desk.run(&format!("CREATE CHANNEL journal WITH (type = 'file', path = 'out', rate = '3/minute'); {NOTE}")).await;
    desk.device("log", "journal", "-").await;
    desk.run("INSERT INTO note (subscriber, n) SELECT 'ann', generate_series(1, 10)").await;
    for (time, sent) in [("05:00", 3), ("05:59", 3), ("06:00", 6), ("30:00", 9), ("31:00", 10)] {
        desk.run(&format!("ADVANCE CLOCK TO '2026-03-07T14:{time}Z'")).await;
        desk.until(sent, "status = 'sent'").await;
        assert_eq!(desk.lines("out").len(), sent);
    }
}
