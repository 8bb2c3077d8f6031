//! Signing in with a JWT.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_ED25519};
use ring::rand::SystemRandom;
use ring::{hmac, signature};
use serde_json::{Value, json};

use super::Call;
use super::events::{self, Events};
use crate::complaint;
use crate::support::{Server, rows, tidewatch};
use crate::websocket::{Socket, subscribe};

pub const SECRET: &str = "a secret that is only for these tests";

fn sign(header: Value, claims: &Value, signer: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let text = [&header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{text}.{}", URL_SAFE_NO_PAD.encode(signer(text.as_bytes())))
}

fn by_secret(secret: &str, claims: &Value) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    sign(json!({"alg": "HS256"}), claims, |text| hmac::sign(&key, text).as_ref().into())
}

fn in_seconds(seconds: i64) -> i64 {
    Timestamp::now().as_second() + seconds
}

pub fn token(role: &str, subject: &str) -> String {
    by_secret(SECRET, &json!({"role": role, "sub": subject, "exp": in_seconds(3600)}))
}

pub fn server(arguments: &[&str]) -> Server {
    Server::start_with(tempfile::tempdir().unwrap(), |it| {
        it.args(["serve", "--memory"]).args(arguments).env("TIDEWATCH_JWT_KEY", SECRET)
    })
}

async fn verdict(server: &Server, token: &str) -> String {
    let (_, answer) = Call::sql(server, "SELECT 'accepted'").bearer(token).answer().await;
    answer["message"].as_str().or(answer["rows"][0][0].as_str()).unwrap().into()
}

#[tokio::test]
async fn each_claim_that_limits_a_token_is_checked() {
    let server = server(&["--jwt-audience", "desk", "--jwt-issuer", "us"]);
    rows(&server.connect().await, "CREATE ROLE web").await;
    let good = json!({"role": "web", "exp": in_seconds(3600), "aud": ["other", "desk"], "iss": "us"});
    let cases = [
        ("exp", json!(1e18), "accepted"),
        ("exp", json!(in_seconds(-1)), "the token has expired"),
        ("exp", Value::Null, "the token's claim \"exp\" is missing or malformed"),
        ("nbf", json!(in_seconds(600)), "the token is not valid yet"),
        ("aud", json!("other"), "the token is for another audience"),
        ("aud", Value::Null, "the token's claim \"aud\" is missing or malformed"),
        ("iss", json!("them"), "the token is from another issuer"),
        ("role", json!(["admin"]), "the token has no claim \"role\" that is a string"),
        ("role", json!("admin"), "a JWT cannot name a superuser"),
        ("role", json!("nobody"), "role \"nobody\" does not exist"),
    ];
    for (name, value, expected) in cases {
        let mut claims = good.clone();
        claims[name] = value;
        assert_eq!(verdict(&server, &by_secret(SECRET, &claims)).await, expected, "{claims}");
    }
    assert!(verdict(&server, &by_secret("another", &good)).await.contains("not signed by"));
    assert_eq!(verdict(&server, &sign(json!({"alg": "none"}), &good, |_| Vec::new())).await, "the token is not valid");
    assert_eq!(verdict(&Server::in_memory(), &by_secret(SECRET, &good)).await, "the server takes no JWTs");
}

#[tokio::test]
async fn a_public_key_checks_its_own_algorithm_and_is_no_secret() {
    let (folder, random) = (tempfile::tempdir().unwrap(), SystemRandom::new());
    let [curve, edwards] = [&PKCS_ECDSA_P256_SHA256, &PKCS_ED25519].map(|kind| KeyPair::generate_for(kind).unwrap());
    let jwk =
        json!({"kty": "OKP", "crv": "Ed25519", "kid": "k1", "x": URL_SAFE_NO_PAD.encode(edwards.public_key_raw())});
    fs::write(folder.path().join("key.pem"), curve.public_key_pem()).unwrap();
    fs::write(folder.path().join("keys.json"), json!({"keys": [jwk]}).to_string()).unwrap();
    let server =
        Server::start_with(folder, |it| it.args(["serve", "--memory", "--jwt-key=key.pem", "--jwt-key=keys.json"]));
    rows(&server.connect().await, "CREATE ROLE web").await;

    let claims = json!({"role": "web", "exp": in_seconds(3600)});
    let scheme = &signature::ECDSA_P256_SHA256_FIXED_SIGNING;
    let ecdsa = signature::EcdsaKeyPair::from_pkcs8(scheme, curve.serialized_der(), &random).unwrap();
    let ed25519 = signature::Ed25519KeyPair::from_pkcs8_maybe_unchecked(edwards.serialized_der()).unwrap();
    let by_edwards = |id| sign(json!({"alg": "EdDSA", "kid": id}), &claims, |text| ed25519.sign(text).as_ref().into());
    let by_curve = sign(json!({"alg": "ES256"}), &claims, |text| ecdsa.sign(&random, text).unwrap().as_ref().into());
    for token in [by_curve, by_edwards("k1")] {
        assert_eq!(verdict(&server, &token).await, "accepted");
    }
    let unsigned = sign(json!({"alg": "ES256"}), &claims, |_| vec![1; 64]);
    for token in [by_edwards("k2"), unsigned, by_secret(curve.public_key_pem().trim_end(), &claims)] {
        assert!(verdict(&server, &token).await.contains("not signed by"));
    }
}

#[test]
fn a_key_that_is_unfit_stops_the_start_and_is_not_shown() {
    let folder = tempfile::tempdir().unwrap();
    let start = || {
        let mut command = tidewatch(folder.path());
        command.args(["serve", "--memory", "--sql", "127.0.0.1:0", "--http", "127.0.0.1:0"]);
        command
    };
    let private = KeyPair::generate().unwrap().serialize_pem();
    for (key, cause) in [("hunter2", "fewer than 32 bytes"), (&private, "PUBLIC KEY"), ("{\"keys\":[]}", "no JWK")] {
        let said = complaint(start().env("TIDEWATCH_JWT_KEY", key));
        assert!(said.contains(cause) && !said.contains(key), "{said}");
    }
    assert!(!complaint(start().args(["--jwt-key", SECRET])).contains(SECRET));
}

#[tokio::test]
async fn subscriptions_end_with_their_token_unless_it_is_renewed() {
    let server = server(&[]);
    let writer = server.connect().await;
    rows(&writer, crate::ORDERS).await;
    rows(&writer, "CREATE ROLE web; GRANT SELECT ON orders TO web").await;
    let (mut lapsing, mut renewing) = (Socket::open(&server).await, Socket::open(&server).await);
    let brief = by_secret(SECRET, &json!({"role": "web", "sub": "ann", "exp": in_seconds(6)}));
    let auth = |token: &str| json!({"type": "auth", "token": token});
    for socket in [&mut lapsing, &mut renewing] {
        assert_eq!(socket.ask(auth(&brief)).await["type"], "welcome");
        assert_eq!(socket.ask(subscribe("a", "TABLE orders")).await["type"], "snapshot");
    }
    assert_eq!(renewing.ask(auth(&token("web", "ann"))).await["type"], "welcome");
    let mut events = Events::open(Call::get(&server, &events::subscribe("TABLE orders")).bearer(&brief)).await;
    assert_eq!(events.next().await["type"], "snapshot");

    let ended = lapsing.next().await;
    assert_eq!((&ended["id"], &ended["code"]), (&json!("a"), &json!("28000")));
    assert_eq!((events.next().await["code"].clone(), events.next().await), (json!("28000"), Value::Null));
    rows(&writer, "DELETE FROM orders").await;
    assert_eq!(renewing.next().await["type"], "commit");
    assert_eq!(lapsing.ask(subscribe("a", "TABLE orders")).await["code"], "28000");
    assert_eq!(lapsing.ask(auth(&token("web", "ann"))).await["type"], "welcome");
    assert_eq!(lapsing.ask(subscribe("a", "TABLE orders")).await["rows"], json!([]));
}
