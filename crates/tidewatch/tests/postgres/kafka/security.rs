//! TLS and SASL. kcat signs in through the same front, which shows that the front speaks them as Kafka's clients expect.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use super::front::{Front, USER};
use super::{Mock, health, until};
use crate::support::{Server, rows};

/// Writes `name.pem` and `name.key`.
fn certify(folder: &Path, name: &str, host: &str) -> (CertificateDer<'static>, PrivateKeyDer<'static>) {
    let made = rcgen::generate_simple_self_signed([host.into()]).unwrap();
    fs::write(folder.join(format!("{name}.pem")), made.cert.pem()).unwrap();
    fs::write(folder.join(format!("{name}.key")), made.signing_key.serialize_pem()).unwrap();
    (made.cert.der().clone(), PrivatePkcs8KeyDer::from(made.signing_key.serialize_der()).into())
}

/// With the certificate `broker.pem`. If it `checks_clients`, it takes only `client.pem`.
#[allow(deprecated, reason = "ring is the only provider that is built")]
fn acceptor(folder: &Path, host: &str, checks_clients: bool) -> Option<TlsAcceptor> {
    let ((certificate, key), mut clients) = (certify(folder, "broker", host), RootCertStore::empty());
    clients.add(certify(folder, "client", "tidewatch").0).unwrap();
    let verifier = match checks_clients {
        true => WebPkiClientVerifier::builder(clients.into()).build().unwrap(),
        false => WebPkiClientVerifier::no_client_auth(),
    };
    let config = ServerConfig::builder().with_client_cert_verifier(verifier).with_single_cert(vec![certificate], key);
    Some(Arc::new(config.unwrap()).into())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_mechanism_signs_in_and_a_wrong_password_is_named() {
    let (mock, server) = (Mock::start(1), Server::in_memory());
    let front = Front::start(&mock, acceptor(&server.folder(), "127.0.0.1", false)).await;
    let client = server.connect().await;
    for mechanism in ["plain", "scram-sha-256", "scram-sha-512"] {
        front.rules().password = Some("the old one".into());
        let login = format!("ca_file = 'broker.pem', sasl = '{mechanism}', username = '{USER}', password = 'pässword'");
        let (from, to) = (front.kcat.options(mechanism), front.kcat.options(&format!("{mechanism}.out")));
        let define = format!(
            "CREATE STREAM s (n int); CREATE SOURCE a INTO s WITH ({from}, format = 'json', {login});
             CREATE SINK b FROM s WITH ({to}, {login})"
        );
        rows(&client, &define).await;
        for table in ["sources", "sinks"] {
            until(&client, table, &format!("error LIKE '%refused the password of user \"{USER}\"%'")).await;
            assert!(!format!("{:?}", rows(&client, &format!("TABLE tidewatch.{table}")).await).contains("pässword"));
        }
        let unwell = health(&server);
        assert!(["503", "source a", "sink b"].iter().all(|it| unwell.contains(it)), "{unwell}");

        front.rules().password = Some("pässword".into());
        let mut kcat = front.kcat.clone();
        kcat.settings = vec![
            "security.protocol=sasl_ssl".into(),
            format!("ssl.ca.location={}", server.folder().join("broker.pem").display()),
            "ssl.endpoint.identification.algorithm=none".into(),
            format!("sasl.mechanism={}", mechanism.to_uppercase()),
            format!("sasl.username={USER}"),
            "sasl.password=pässword".into(),
        ];
        kcat.produce(mechanism, &[], r#"{"n":7}"#);
        until(&client, "sinks", "rows_written = 1 AND error IS NULL").await;
        until(&client, "sources", "error IS NULL").await;
        assert_eq!(kcat.consume(&format!("{mechanism}.out"))[0].payload.as_deref(), Some(r#"{"n":7}"#));
        assert!(health(&server).starts_with("HTTP/1.1 200"));
        rows(&client, "DROP STREAM s CASCADE").await;
    }
    assert!(!fs::read_to_string(server.folder().join("log")).unwrap().contains("pässword"));
}

#[tokio::test(flavor = "multi_thread")]
async fn certificates_are_checked_both_ways() {
    let (mock, server) = (Mock::start(1), Server::in_memory());
    let client = server.connect().await;
    mock.kcat.produce("t", &[], r#"{"n":1}"#);
    rows(&client, "CREATE STREAM s (n int)").await;
    let expect = async |front: &Front, options: &str, condition: &str| {
        let define = format!("CREATE SOURCE a INTO s WITH ({}, format = 'json' {options})", front.kcat.options("t"));
        rows(&client, &format!("DROP SOURCE IF EXISTS a; {define}")).await;
        until(&client, "sources", condition).await;
    };
    let misnamed = Front::start(&mock, acceptor(&server.folder(), "other.example", false)).await;
    expect(&misnamed, ", ca_file = 'broker.pem'", "error LIKE '%TLS failed%not valid for name%'").await;

    let front = Front::start(&mock, acceptor(&server.folder(), "127.0.0.1", true)).await;
    for (options, condition) in [
        ("", "error LIKE '%set tls = true%'"),
        (", tls = true", "error LIKE '%TLS failed%invalid peer certificate%'"),
        (", ca_file = 'missing.pem'", "error LIKE '%could not use \"missing.pem\"%'"),
        (", ca_file = 'broker.pem'", "error IS NOT NULL AND rows_read = 0"),
        (", ca_file = 'broker.pem', cert_file = 'client.pem', key_file = 'client.key'", "rows_read = 1"),
    ] {
        expect(&front, options, condition).await;
    }
}
