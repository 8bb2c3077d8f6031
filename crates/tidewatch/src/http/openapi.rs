//! `GET /openapi.json`. Each route's handler describes itself, and this adds what they have in common.

use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get};
use utoipa::OpenApi as _;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};

use super::problem::Report;

#[derive(utoipa::OpenApi)]
#[openapi(info(title = "Tidewatch"), components(schemas(Report)), security(("basic" = []), ("bearer" = [])))]
struct Outline;

pub fn outline() -> OpenApi {
    let mut outline = Outline::openapi();
    let schemes = [("basic", HttpAuthScheme::Basic), ("bearer", HttpAuthScheme::Bearer)];
    let schemes = schemes.map(|(name, scheme)| (name, SecurityScheme::Http(Http::new(scheme))));
    outline.components.get_or_insert_default().add_security_schemes_from_iter(schemes);
    outline
}

pub fn serve<S: Clone + Send + Sync + 'static>(mut description: OpenApi) -> MethodRouter<S> {
    let error = ResponseBuilder::new()
        .description("An error")
        .content("application/json", Content::new(Some(Ref::from_schema_name("Report"))))
        .build();
    for operation in description.paths.paths.values_mut().flat_map(|path| [&mut path.get, &mut path.post]).flatten() {
        operation.responses.responses.insert("default".into(), error.clone().into());
    }
    let json = Bytes::from(description.to_pretty_json().expect("the description is JSON"));
    get(async move || ([(CONTENT_TYPE, "application/json")], json))
}
