//! `GET /healthz`.
//!
//! An error's text may quote a row, a path or an address. So anyone is told what is unwell, and only an administrator why.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use serde::Serialize;
use utoipa::ToSchema;

use super::problem::Answer;
use super::request::Credentials;
use crate::server::Server;

#[derive(Serialize, ToSchema)]
pub struct Health {
    /// `ok` or `unwell`.
    status: &'static str,
    /// What has failed or piled up. An administrator also gets each one's error.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    causes: Vec<String>,
    /// The channels, sources and sinks that are paused, as they are after a restore. That is no failure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    paused: Vec<String>,
}

/// Check the server's health
#[utoipa::path(get, path = "/healthz", operation_id = "health", security((), ("basic" = []), ("bearer" = [])), responses(
    (status = OK, description = "All is well", body = Health),
    (status = SERVICE_UNAVAILABLE, description = "Writes have stopped, or something has failed or piled up", body = Health),
))]
pub async fn check(State(server): State<Arc<Server>>, headers: HeaderMap) -> Answer<(StatusCode, Json<Health>)> {
    let is_administrator = headers.contains_key(AUTHORIZATION)
        && server.database.is_administrator(&Credentials::of(&headers)?.prove(&server).await?.identity);
    let tell = |(what, why)| format!("{what}: {}", if is_administrator { why } else { "failed".to_owned() });
    let causes: Vec<_> = troubles(&server).map(tell).chain(server.database.backlogs()).collect();
    let (code, status) =
        if causes.is_empty() { (StatusCode::OK, "ok") } else { (StatusCode::SERVICE_UNAVAILABLE, "unwell") };
    let paused = server.database.paused().iter().map(|it| format!("{} {}", it.kind, it.name)).collect();
    Ok((code, Json(Health { status, causes, paused })))
}

/// What is unwell, and why.
pub fn troubles(server: &Server) -> impl Iterator<Item = (String, String)> {
    let database = &server.database;
    let stopped = database.health().err().map(|cause| ("writes".into(), cause.message.clone()));
    let each = |kind, failed: Vec<(String, String)>| {
        failed.into_iter().map(move |(name, why)| (format!("{kind} {name}"), why))
    };
    let full = database.check_room().err().map(|cause| ("memory".into(), cause.message.clone()));
    stopped
        .into_iter()
        .chain(full)
        .chain(each("source", database.failing_sources()))
        .chain(each("sink", database.failing_sinks()))
        .chain(each("worker", database.absent_workers()))
        .chain(each("rule", database.failed_rules()))
}
