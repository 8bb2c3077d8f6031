//! The console at `/`, and the client's module at `/tidewatch.js`: the files that `build.rs` made.

use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

/// Each file's path and bytes. There are none if the build had to leave the console out.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/console_files.rs"));

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const LEFT_OUT: &str = "Tidewatch is running, but this program was built without its console and /tidewatch.js.

To get them, install Node.js (20.19, or 22.12 or later) and npm, and build Tidewatch again with the environment
variable TIDEWATCH_CONSOLE=require. If something is still missing, that build stops and says what.
";

pub async fn serve(method: Method, uri: Uri) -> Response {
    let path = if uri.path() == "/" { "/index.html" } else { uri.path() };
    let (status, kind, body) = match FILES.iter().find(|(name, _)| *name == path) {
        Some((_, bytes)) => (StatusCode::OK, content_type(path), *bytes),
        None if path == "/index.html" => (StatusCode::OK, content_type(".txt"), LEFT_OUT.as_bytes()),
        None if path == "/tidewatch.js" => (StatusCode::NOT_FOUND, content_type(".txt"), LEFT_OUT.as_bytes()),
        None => return super::no_route(uri).await.into_response(),
    };
    if method != Method::GET && method != Method::HEAD {
        return super::wrong_method(method, uri).await.into_response();
    }
    // Vite names each file in /assets by its contents.
    let caching = if path.starts_with("/assets/") { "public, max-age=31536000, immutable" } else { "no-cache" };
    let headers = [
        (CONTENT_TYPE, kind),
        (CACHE_CONTROL, caching),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (X_FRAME_OPTIONS, "DENY"),
    ];
    (status, headers, body).into_response()
}

fn content_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("txt") => "text/plain; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    }
}
