//! `POST /v1/token`.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use serde::Deserialize;
use tidewatch_engine::Size;
use utoipa::ToSchema;

use super::options::object;
use super::problem::Answer;
use super::request::{Credentials, Upload};
use crate::server::Server;
use crate::sign_in::{Grant, refusal};

const MAX_BODY: Size = Size(1 << 10);

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Exchange {
    /// The one-time code in the console link that start-up prints. It stands in for Basic authentication.
    code: Option<String>,
}

/// Exchange a password for a token
///
/// The token lasts for 12 hours, or until the password is changed.
#[utoipa::path(post, path = "/v1/token", operation_id = "token", security(("basic" = []), ()),
    request_body = Option<Exchange>, responses((status = OK, description = "The token", body = Grant)))]
pub async fn grant(State(server): State<Arc<Server>>, headers: HeaderMap, body: Body) -> Answer<Json<Grant>> {
    let (body, gate) = (Upload::new(&headers, body, MAX_BODY, None)?.whole(&server).await?, &server.gate);
    let exchange = if body.is_empty() { Exchange::default() } else { object(&body)? };
    if let Some(code) = exchange.code {
        return Ok(Json(gate.tokens.redeem(&code, &gate.passwords)?));
    }
    match Credentials::of(&headers)? {
        Credentials::Basic { user, password } => {
            Ok(Json(gate.tokens.grant(&user, &gate.passwords.check(&user, &password).await?)))
        }
        // Else a stolen token would never expire.
        Credentials::Bearer(_) => Err(refusal("a token is given only for a password").into()),
    }
}
