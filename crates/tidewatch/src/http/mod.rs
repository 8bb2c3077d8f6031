//! The HTTP listener: a module for each route, and what they share.
//!
//! | shared module | its job |
//! |---|---|
//! | `origin` | which pages may call |
//! | `request` | who is calling, and the body that they sent |
//! | `options` | parameters, and how to subscribe |
//! | `json` | results and changes |
//! | `problem` | errors and their statuses |

mod health;
mod json;
mod live;
mod openapi;
mod options;
mod origin;
mod problem;
mod request;
mod sql;
mod token;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{Method, StatusCode, Uri};
use axum::routing::any;
use axum::{Router, middleware};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::problem::{Problem, malformed};
use crate::server::{SIGN_IN_DEADLINE, Server};

/// How long a subscriber's connection stays quiet before it gets a heartbeat.
pub const HEARTBEAT: Duration = Duration::from_secs(5);
const MAX_HEAD: usize = 64 << 10;

pub fn routes(server: &Arc<Server>) -> Router {
    let api = OpenApiRouter::with_openapi(openapi::outline())
        .routes(routes!(sql::run))
        .routes(routes!(token::grant))
        .routes(routes!(live::upgrade))
        .route_layer(middleware::from_fn_with_state(server.clone(), origin::guard))
        .routes(routes!(health::check));
    let (router, description) = api.split_for_parts();
    router
        .route("/openapi.json", openapi::serve(description))
        .method_not_allowed_fallback(wrong_method)
        .route("/v1/{*rest}", any(no_route))
        .layer(origin::cors(server))
        .with_state(server.clone())
}

pub async fn serve(stream: TcpStream, server: Arc<Server>, routes: Router) {
    let (mut http, mut shift) = (http1::Builder::new(), server.shift());
    http.timer(TokioTimer::new()).header_read_timeout(SIGN_IN_DEADLINE).max_buf_size(MAX_HEAD);
    let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    let mut connection = pin!(connection.with_upgrades());
    // An error here is one client's broken request or lost connection.
    tokio::select! {
        _ = &mut connection => return,
        _ = shift.over() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

async fn no_route(uri: Uri) -> Problem {
    let error = malformed(format_args!("there is no route {}", uri.path()));
    Problem(StatusCode::NOT_FOUND, error.with_hint("/openapi.json describes those that there are."))
}

async fn wrong_method(method: Method, uri: Uri) -> Problem {
    Problem(StatusCode::METHOD_NOT_ALLOWED, malformed(format_args!("{} does not take {method}", uri.path())))
}
