//! The HTTP API, and a client for it.

mod console;
pub mod events;
mod jwts;
pub mod publish;
mod rights;
mod sql;
mod tokens;

use std::net::SocketAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use crate::soon;
use crate::support::{PASSWORD, Server};

/// A request, signed in as the administrator unless it is told otherwise.
#[derive(Clone)]
pub struct Call(SocketAddr, Request<Full<Bytes>>);

impl Call {
    pub fn new(server: &Server, method: Method, path: &str, body: impl Into<Bytes>) -> Self {
        Self::at(server.http, method, path, body)
    }

    pub fn at(address: SocketAddr, method: Method, path: &str, body: impl Into<Bytes>) -> Self {
        let request = Request::builder().method(method).uri(path).header("host", address.to_string());
        Self(address, request.body(Full::new(body.into())).unwrap()).basic("admin", PASSWORD)
    }

    pub fn get(server: &Server, path: &str) -> Self {
        Self::new(server, Method::GET, path, "")
    }

    pub fn post(server: &Server, path: &str, body: impl ToString) -> Self {
        Self::new(server, Method::POST, path, body.to_string())
    }

    pub fn sql(server: &Server, sql: &str) -> Self {
        Self::post(server, "/v1/sql", json!({"sql": sql}))
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.1.headers_mut().insert(name, value.parse().unwrap());
        self
    }

    pub fn basic(self, user: &str, password: &str) -> Self {
        self.header("authorization", &format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))))
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn anonymous(mut self) -> Self {
        self.1.headers_mut().remove("authorization");
        self
    }

    pub async fn try_send(self) -> Result<Response<Incoming>, Box<dyn std::error::Error + Send + Sync>> {
        let stream = TokioIo::new(TcpStream::connect(self.0).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        Ok(soon(sender.send_request(self.1)).await?)
    }

    pub async fn send(self) -> Response<Incoming> {
        self.try_send().await.unwrap()
    }

    pub async fn answer(self) -> (u16, Value) {
        let response = self.send().await;
        (response.status().as_u16(), serde_json::from_str(&text(response).await).unwrap())
    }

    pub async fn ok(self) -> Value {
        let (status, body) = self.answer().await;
        assert_eq!(status, 200, "{body}");
        body
    }

    /// The status and the SQLSTATE, as in `404 42P01`.
    pub async fn refusal(self) -> String {
        let (status, body) = self.answer().await;
        format!("{status} {}", body["code"].as_str().unwrap_or_else(|| panic!("it should have failed: {body}")))
    }
}

pub async fn text(response: Response<Incoming>) -> String {
    String::from_utf8(soon(response.into_body().collect()).await.unwrap().to_bytes().into()).unwrap()
}

#[tokio::test]
async fn the_health_check_needs_no_password() {
    let server = Server::in_memory();
    assert_eq!(Call::get(&server, "/healthz").anonymous().ok().await, json!({"status": "ok"}));
}

#[tokio::test]
async fn a_wrong_route_or_method_gets_an_error_like_any_other() {
    let server = Server::in_memory();
    assert_eq!(Call::get(&server, "/v1/nothing").refusal().await, "404 08P01");
    assert_eq!(Call::get(&server, "/v1/sql?sql=SELECT+1").refusal().await, "405 08P01");
    assert_eq!(Call::get(&server, "/v1/live").refusal().await, "400 08P01");
}

#[tokio::test]
async fn another_sites_page_cannot_act_with_a_remembered_password() {
    let server = Server::start(&["serve", "--memory", "--allow-origin", "HTTPS://Desk.example:443/"]);
    let call = Call::sql(&server, "CREATE TABLE t (n int)");
    for (name, value) in [("origin", "https://other.example"), ("origin", "null"), ("sec-fetch-site", "cross-site")] {
        assert_eq!(call.clone().header(name, value).refusal().await, "403 42501");
    }
    let named = call.header("origin", "https://desk.example").header("sec-fetch-site", "cross-site");
    let (done, failed) = (named.clone().send().await, named.anonymous().send().await);
    assert_eq!([done.status(), failed.status()], [200, 401]);
    for response in [done, failed] {
        assert_eq!(response.headers()["access-control-allow-origin"], "https://desk.example");
        assert!(!response.headers().contains_key("access-control-allow-credentials"));
    }

    let preflight = async |origin| {
        let call = Call::new(&server, Method::OPTIONS, "/v1/sql", "").anonymous().header("origin", origin);
        call.header("access-control-request-method", "POST").send().await.headers().clone()
    };
    let allowed = preflight("https://desk.example").await;
    assert_eq!(allowed["access-control-allow-origin"], "https://desk.example");
    assert!(allowed["access-control-allow-headers"].to_str().unwrap().contains("authorization"));
    assert!(!preflight("https://other.example").await.contains_key("access-control-allow-origin"));
}

#[tokio::test]
async fn metrics_count_what_has_happened() {
    let server = Server::in_memory();
    Call::sql(&server, "CREATE STREAM \"a\"\"b\" (n int)").ok().await;
    publish::publish(&server, "%22a%22%22b%22", "text/csv", "n\n1\n2").ok().await;
    let _events = events::Events::open(Call::get(&server, &events::subscribe("SELECT 1"))).await;
    assert_eq!(Call::get(&server, "/metrics").anonymous().refusal().await, "401 28000");
    let report = text(Call::get(&server, "/metrics").send().await).await;
    let lines = [
        "tidewatch_troubles 0",
        "tidewatch_subscriptions 1",
        "tidewatch_http_published_rows_total 2",
        r#"tidewatch_connections{protocol="events"} 1"#,
        r#"tidewatch_stream_rows{stream="a\"b"} 2"#,
        r#"tidewatch_http_requests_total{route="/metrics",status="401"} 1"#,
    ];
    for line in lines {
        assert!(report.lines().any(|it| it == line), "{line} is not in\n{report}");
    }
}

#[tokio::test]
async fn the_description_names_every_route() {
    let server = Server::in_memory();
    let description = Call::get(&server, "/openapi.json").anonymous().ok().await;
    let paths = description["paths"].as_object().unwrap();
    let operations =
        paths.iter().flat_map(|(path, item)| item.as_object().unwrap().keys().map(move |it| format!("{it} {path}")));
    let expected = "get /healthz, get /metrics, get /v1/live, post /v1/sql, get /v1/streams/{name}, \
        post /v1/streams/{name}, get /v1/subscribe, post /v1/token";
    assert_eq!(Vec::from_iter(operations).join(", "), expected);
}
