//! `GET /metrics`. What the listeners do is counted as it happens, and the rest is read from the system's relations.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tidewatch_engine::Database;
use tidewatch_types::{Error, Result, SqlState, Value};

use super::health::troubles;
use super::problem::Answer;
use crate::server::Server;
use crate::sign_in::Pass;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    pub connections: Family<[(&'static str, &'static str); 1], Gauge>,
    pub published_rows: Counter,
    requests: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        let (connections, published_rows, requests) = Default::default();
        let durations: fn() -> Histogram = || Histogram::new(exponential_buckets(0.0005, 4.0, 9));
        Self { connections, published_rows, requests, durations: Family::new_with_constructor(durations) }
    }
}

/// Metrics that one query gives. Its first columns are their labels, and each of the rest is one metric's value.
struct Reading {
    labels: &'static [&'static str],
    /// Each one's name and help. A name that ends in `_total` is a counter's.
    metrics: &'static [(&'static str, &'static str)],
    sql: &'static str,
}

const READINGS: &[Reading] = &[
    Reading {
        labels: &[],
        metrics: &[
            ("templates", "Plans that live queries share"),
            ("bindings", "Distinct sets of constants in those plans"),
            ("subscriptions", "Open subscriptions"),
            ("template_bytes", "Memory that live queries hold"),
        ],
        sql: "SELECT count(*), coalesce(sum(bindings), 0)::bigint, coalesce(sum(subscriptions), 0)::bigint,
            coalesce(sum(bytes), 0)::bigint FROM tidewatch.templates",
    },
    Reading {
        labels: &["stream"],
        metrics: &[
            ("stream_rows", "Rows that a stream retains"),
            ("stream_bytes", "The size of those rows"),
            ("stream_watermark_seconds", "A stream's watermark, as a Unix time"),
        ],
        sql: "SELECT name, rows, bytes, CASE WHEN isfinite(watermark) THEN extract(epoch FROM watermark)::bigint END
            FROM tidewatch.streams",
    },
    Reading {
        labels: &["source"],
        metrics: &[
            ("source_lag", "How much a source has yet to read, in its own unit"),
            ("source_rows_read_total", "Rows that a source has stored"),
            ("source_rows_rejected_total", "Records that a source could not store"),
        ],
        sql: "SELECT name, lag, rows_read, rows_rejected FROM tidewatch.sources",
    },
    Reading {
        labels: &["rule"],
        metrics: &[("rule_batches_waiting", "Batches that wait behind a rule's failure")],
        sql: "SELECT name, waiting FROM tidewatch.rules",
    },
    Reading {
        labels: &["status"],
        metrics: &[("deliveries", "Messages in the log of deliveries")],
        sql: "SELECT status, count(*) FROM tidewatch.deliveries GROUP BY status",
    },
];

impl Reading {
    async fn register(&self, database: &Database, registry: &mut Registry) -> Result<()> {
        let rows = database.execute(self.sql, &[]).await?.rows;
        for (at, &(name, help)) in self.metrics.iter().enumerate() {
            let samples = rows.iter().filter_map(|row| {
                let label = |(&name, value): (_, Value)| (name, value.as_text().unwrap_or_default().to_owned());
                let labels: Labels = self.labels.iter().zip(row.values()).map(label).collect();
                Some((labels, row.values().nth(self.labels.len() + at)?.as_int()?))
            });
            if let Some(name) = name.strip_suffix("_total") {
                let family = Family::<_, Counter>::default();
                samples.for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value as u64));
                registry.register(name, help, family);
            } else if self.labels.is_empty() {
                samples.for_each(|(_, value)| registry.register(name, help, ConstGauge::new(value)));
            } else {
                let family = Family::<_, Gauge>::default();
                samples.for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value));
                registry.register(name, help, family);
            }
        }
        Ok(())
    }
}

/// Read the server's figures
///
/// For Prometheus. Only an administrator may.
#[utoipa::path(get, path = "/metrics", operation_id = "metrics", responses(
    (status = OK, description = "The figures", content_type = "application/openmetrics-text", body = String),
))]
pub async fn report(State(server): State<Arc<Server>>, pass: Pass) -> Answer<Response> {
    let (database, metrics, mut registry) = (&server.database, &server.metrics, Registry::with_prefix("tidewatch"));
    if !database.is_administrator(&pass.identity) {
        return Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, "only an administrator may read the metrics").into());
    }
    let causes = troubles(&server).count() + database.backlogs().len();
    registry.register("troubles", "How many causes /healthz gives", ConstGauge::new(causes as i64));
    registry.register("last_commit", "The number of the last commit", ConstGauge::new(database.last_commit() as i64));
    registry.register("connections", "Open connections", metrics.connections.clone());
    registry.register("http_requests", "Requests that were answered", metrics.requests.clone());
    registry.register("http_request_seconds", "The time until an answer began", metrics.durations.clone());
    registry.register("http_published_rows", "Rows that were posted to streams", metrics.published_rows.clone());
    // Some relations are brought up to date by a commit, and the figures above matter most when none can be made.
    for reading in READINGS.iter().filter(|_| database.health().is_ok()) {
        reading.register(database, &mut registry).await?;
    }
    let mut text = String::new();
    encode(&mut text, &registry).expect("a string takes any text");
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text).into_response())
}

/// Labels hold nothing that a client chose, so there are few of them.
pub async fn count(State(server): State<Arc<Server>>, route: MatchedPath, request: Request, next: Next) -> Response {
    let began = Instant::now();
    let response = next.run(request).await;
    let mut labels = vec![("route", route.as_str().to_owned())];
    server.metrics.durations.get_or_create(&labels).observe(began.elapsed().as_secs_f64());
    labels.push(("status", response.status().as_str().into()));
    server.metrics.requests.get_or_create(&labels).inc();
    response
}
