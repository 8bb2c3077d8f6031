//! Which pages may call: the server's own, and those that `--allow-origin` names.
//!
//! A browser lets any page send a request anywhere, with any password that it remembers for that place. CORS only keeps
//! the answer from the page, so the request itself is refused here.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use axum::middleware::Next;
use axum::response::Response;
use tidewatch_types::{Error, SqlState};
use tower_http::cors::CorsLayer;

use super::problem::Answer;
use crate::server::Server;

const PREFLIGHT_LIFE: Duration = Duration::from_secs(2 * 60 * 60);

pub fn cors(server: &Server) -> CorsLayer {
    let ours = ["idempotency-key", "last-event-id"].map(HeaderName::from_static);
    CorsLayer::new()
        .allow_origin(server.allowed_origins.clone())
        .allow_methods([Method::GET, Method::POST])
        .allow_headers(Vec::from_iter([AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE].into_iter().chain(ours)))
        .expose_headers([HeaderName::from_static("idempotent-replayed")])
        .max_age(PREFLIGHT_LIFE)
}

pub async fn guard(State(server): State<Arc<Server>>, request: Request, next: Next) -> Answer<Response> {
    if !is_allowed(request.headers(), &server) {
        let error = Error::new(SqlState::INSUFFICIENT_PRIVILEGE, "pages from this origin may not connect");
        return Err(error.with_hint("Start the server with --allow-origin to name it.").into());
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

fn is_allowed(headers: &HeaderMap, server: &Server) -> bool {
    let Some(origin) = headers.get(ORIGIN) else {
        // Programs send neither header. Another site's image, frame or link sends this one alone.
        return headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin" || site == "none");
    };
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_own = |scheme: &str, host: &Authority| {
        origin.as_bytes().eq_ignore_ascii_case(format!("{scheme}://{host}").as_bytes())
    };
    // Any site can point its own name at loopback, so there a name proves nothing without a certificate.
    let is_proven = |host: &Authority| !server.addresses.http.ip().is_loopback() || is_loopback(host.host());
    server.allowed_origins.contains(origin)
        || host.is_some_and(|host| {
            is_own("https", &host) || server.tls.is_none() && is_own("http", &host) && is_proven(&host)
        })
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
