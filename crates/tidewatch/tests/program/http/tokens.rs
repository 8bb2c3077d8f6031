//! Passwords, and the tokens that they are exchanged for.

use serde_json::json;

use super::Call;
use crate::support::Server;
use crate::websocket::{Socket, subscribe};

#[tokio::test]
async fn a_request_that_is_not_signed_in_is_refused_without_a_dialog() {
    let server = Server::in_memory();
    let call = Call::sql(&server, "SELECT 1");
    assert_eq!(call.clone().anonymous().send().await.headers()["www-authenticate"], "Bearer");
    assert_eq!(call.clone().basic("admin", "wrong").refusal().await, "401 28P01");
    assert_eq!(call.clone().basic("nobody", "wrong").refusal().await, "401 28P01");
    for header in ["Basic !", "Digest x", "Bearer tw_", "Bearer a.b.c"] {
        assert_eq!(call.clone().header("authorization", header).refusal().await, "401 28000");
    }
    assert_eq!(Call::post(&server, "/v1/token", json!({"code": ""})).refusal().await, "401 28000");
}

#[tokio::test]
async fn a_token_outlives_a_restart_and_suits_no_other_server() {
    let server = Server::start(&["serve"]);
    let grant = Call::post(&server, "/v1/token", "").ok().await;
    let token = grant["token"].as_str().unwrap();
    assert_eq!(grant["user"], "admin");
    assert!(grant["expires"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() > jiff::Timestamp::now());

    let server = server.restart();
    assert_eq!(Call::sql(&server, "SELECT current_user").bearer(token).ok().await["rows"], json!([["admin"]]));
    assert_eq!(Call::post(&server, "/v1/token", "").bearer(token).refusal().await, "401 28000");
    assert_eq!(Call::sql(&Server::start(&["serve"]), "SELECT 1").bearer(token).refusal().await, "401 28000");

    let (mut socket, auth) = (Socket::open(&server).await, json!({"type": "auth", "token": token}));
    assert_eq!(socket.ask(&auth).await["type"], "welcome");
    assert_eq!(socket.ask(subscribe("a", "SELECT 1")).await["rows"], json!([[1]]));
    assert_eq!(socket.ask(&auth).await["type"], "welcome");
    assert_eq!(socket.ask(json!({"type": "auth", "token": format!("{token}AAAA")})).await["code"], "28000");
    assert!(socket.next().await.is_null());
}
