//! The HTTP listener: the health check, and the WebSocket that carries live queries.

mod frames;
mod live;
mod names;
mod reply;
mod request;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use crate::server::{SIGN_IN_DEADLINE, Server};

/// How long a WebSocket stays quiet before it gets a heartbeat.
pub const HEARTBEAT: Duration = Duration::from_secs(5);
const MAX_HEAD: usize = 64 << 10;

pub fn routes(server: Arc<Server>) -> Router {
    Router::new().route("/healthz", get(health)).route("/v1/live", get(upgrade)).with_state(server)
}

pub async fn serve(stream: TcpStream, routes: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(SIGN_IN_DEADLINE).max_buf_size(MAX_HEAD);
    // An error here is one client's broken request or lost connection.
    let _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).with_upgrades().await;
}

async fn health(State(server): State<Arc<Server>>) -> Response {
    let stopped = server.database.health().err().map(|cause| cause.message.clone());
    let failing = server.database.failing_sources().into_iter().map(|(name, cause)| format!("source {name}: {cause}"));
    let failed = server.database.failed_rules().into_iter().map(|(name, cause)| format!("rule {name}: {cause}"));
    let causes: Vec<_> = stopped.into_iter().chain(failing).chain(failed).collect();
    let (status, body) = match causes.is_empty() {
        true => (StatusCode::OK, json!({"status": "ok"})),
        false => (StatusCode::SERVICE_UNAVAILABLE, json!({"status": "unwell", "causes": causes})),
    };
    (status, [(CONTENT_TYPE, "application/json")], format!("{body}\n")).into_response()
}

async fn upgrade(State(server): State<Arc<Server>>, request: Request) -> Response {
    if !origin_is_allowed(request.headers(), &server) {
        let advice = "This page's origin may not connect. Start the server with --allow-origin to name it.\n";
        return (StatusCode::FORBIDDEN, advice).into_response();
    }
    let Ok(response) = create_response_with_body(&request, Body::empty) else {
        return (StatusCode::BAD_REQUEST, "/v1/live is a WebSocket.\n").into_response();
    };
    let upgrading = hyper::upgrade::on(request);
    tokio::spawn(async move {
        if let Ok(stream) = upgrading.await {
            live::serve(stream, server).await;
        }
    });
    response
}

/// Only browsers send an origin, and they let any page open a WebSocket to anywhere.
fn origin_is_allowed(headers: &HeaderMap, server: &Server) -> bool {
    let Some(origin) = headers.get(ORIGIN) else { return true };
    let origin = origin.to_str().unwrap_or_default();
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    // Any site can point its own name at loopback, so there a name proves nothing.
    let host = host.filter(|host| !server.addresses.http.ip().is_loopback() || is_loopback(host.host()));
    server.allowed_origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin))
        || host.is_some_and(|host| origin.eq_ignore_ascii_case(&format!("http://{host}")))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
