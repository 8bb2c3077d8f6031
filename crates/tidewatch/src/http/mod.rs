//! The HTTP listener: a module for each route, and what they share.
//!
//! | shared module | its job |
//! |---|---|
//! | `connection` | from a socket to its requests |
//! | `origin` | which pages may call |
//! | `request` | who is calling, and the body that they sent |
//! | `options` | parameters, and how to subscribe |
//! | `json` | results and changes |
//! | `problem` | errors and their statuses |

mod connection;
mod console;
mod events;
mod health;
mod json;
mod live;
mod metrics;
mod openapi;
mod options;
mod origin;
mod problem;
mod publish;
mod request;
mod sql;
mod token;

use std::sync::Arc;
use std::time::Duration;

use axum::http::{Method, StatusCode, Uri};
use axum::routing::any;
use axum::{Router, middleware};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::connection::serve;
pub use self::metrics::Metrics;
use self::problem::{Problem, malformed};
use crate::server::Server;

/// How long a subscriber's connection stays quiet before it gets a heartbeat.
pub const HEARTBEAT: Duration = Duration::from_secs(5);

pub fn routes(server: &Arc<Server>) -> Router {
    let api = OpenApiRouter::with_openapi(openapi::outline())
        .routes(routes!(sql::run))
        .routes(routes!(token::grant))
        .routes(routes!(publish::publish, events::follow))
        .routes(routes!(events::subscribe))
        .routes(routes!(live::upgrade))
        .routes(routes!(metrics::report))
        .route_layer(middleware::from_fn_with_state(server.clone(), origin::guard))
        .routes(routes!(health::check))
        .route_layer(middleware::from_fn_with_state(server.clone(), metrics::count));
    let (router, description) = api.split_for_parts();
    router
        .route("/openapi.json", openapi::serve(description))
        .method_not_allowed_fallback(wrong_method)
        .route("/v1/{*rest}", any(no_route))
        .fallback(console::serve)
        .layer(origin::cors(server))
        .with_state(server.clone())
}

async fn no_route(uri: Uri) -> Problem {
    let error = malformed(format_args!("there is no route {}", uri.path()));
    Problem(StatusCode::NOT_FOUND, error.with_hint("/openapi.json describes those that there are."))
}

async fn wrong_method(method: Method, uri: Uri) -> Problem {
    Problem(StatusCode::METHOD_NOT_ALLOWED, malformed(format_args!("{} does not take {method}", uri.path())))
}
