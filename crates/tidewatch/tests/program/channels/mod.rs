//! Messages, from a notification to what a receiver gets.

mod files;
mod mail;
mod templates;
mod webhooks;

use futures_util::StreamExt;
use tokio_postgres::Client;

use crate::soon;
use crate::support::{Server, rows};

/// A server with a stopped clock, and the subscriber `ann`.
struct Desk {
    server: Server,
    client: Client,
}

impl Desk {
    async fn open() -> Self {
        Self::on(Server::start(&["serve", "--memory", "--clock", "2026-03-07T14:05:00Z"])).await
    }

    async fn on(server: Server) -> Self {
        let desk = Self { client: server.connect().await, server };
        desk.run(
            "INSERT INTO tidewatch.subscribers (id, locale, time_zone) VALUES ('ann', 'en-US', 'America/New_York')",
        )
        .await;
        desk
    }

    async fn run(&self, sql: &str) -> Vec<String> {
        rows(&self.client, sql).await
    }

    async fn device(&self, name: &str, channel: &str, address: &str) {
        let insert = "INSERT INTO tidewatch.devices (subscriber, name, channel, address) VALUES ('ann', $1, $2, $3)";
        self.client.execute(insert, &[&name, &channel, &address]).await.unwrap();
    }

    /// Waits until `count` messages meet a condition.
    async fn until(&self, count: usize, condition: &str) {
        let query = format!("SELECT 1 FROM tidewatch.deliveries WHERE {condition} HAVING count(*) >= {count}");
        let follower = self.server.connect().await;
        let changes = follower.query_raw(&format!("SUBSCRIBE {query}"), [0; 0]).await.unwrap();
        let mut operations = std::pin::pin!(changes.map(|change| change.unwrap().get::<_, String>("_op")));
        soon(async { while !matches!(operations.next().await.unwrap().as_str(), "snapshot" | "insert") {} }).await;
    }

    /// Each message's status and error, by device, once `count` have been tried.
    async fn outcomes(&self, count: usize) -> Vec<String> {
        self.until(count, "attempts > 0").await;
        self.run("SELECT status, error FROM tidewatch.deliveries ORDER BY device, id").await
    }

    /// The lines of a file in the server's folder.
    fn lines(&self, name: &str) -> Vec<serde_json::Value> {
        let text = std::fs::read_to_string(self.server.folder().join(name)).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[track_caller]
fn assert_outcomes(outcomes: &[String], expected: &[(&str, &str)]) {
    let fits =
        |(outcome, (status, error)): (&String, &(&str, &str))| outcome.starts_with(status) && outcome.contains(error);
    assert!(outcomes.len() == expected.len() && outcomes.iter().zip(expected).all(fits), "{outcomes:#?}");
}
