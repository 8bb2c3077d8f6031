//! TLS on both listeners, as the client commands meet it.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::http::Call;
use crate::support::{Process, Server, connect, tidewatch};
use crate::{ORDERS, code, complaint, output};

/// Its folder has `cert.pem`, for `localhost` alone, and the `ca.pem` that signed it.
fn server() -> Server {
    let (folder, key) = (tempfile::tempdir().unwrap(), KeyPair::generate().unwrap());
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "an authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let certificate = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &authority).unwrap();
    for (name, pem) in [("ca.pem", authority.pem()), ("cert.pem", certificate.pem()), ("key.pem", key.serialize_pem())]
    {
        fs::write(folder.path().join(name), pem).unwrap();
    }
    Server::start_with(folder, |it| it.args(["serve", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]))
}

#[tokio::test]
async fn nothing_is_served_in_the_clear() {
    let server = server();
    assert_eq!(code(connect(&server.config()).await), "28000");
    assert_eq!(Call::get(&server, "/healthz").answer().await.1["message"], "invalid request: the server requires TLS");
    assert!(server.banner.contains(&format!("https://localhost:{}/", server.http.port())), "{}", server.banner);
}

#[test]
fn client_commands_check_the_certificate() {
    let server = server();
    let url = |host, query| format!("--url=postgresql://admin@{host}:{}/tidewatch{query}", server.sql.port());
    let command = |arguments: &[&str]| {
        let mut command = tidewatch(&server.folder());
        command.args(arguments);
        command
    };
    output(&mut command(&["sql", "-c", ORDERS]));
    let trusted =
        [url("localhost", "?sslmode=verify-full&sslrootcert=ca.pem"), url("127.0.0.1", "?sslrootcert=cert.pem")];
    for place in trusted.iter().map(String::as_str).chain(["--data=tidewatch-data"]) {
        assert!(output(&mut command(&["sql", place, "-c", "TABLE orders"])).contains("ann"));
        let mut watch = Process::spawn(&mut command(&["watch", place, "TABLE orders"]));
        assert!(watch.lines.next().unwrap().unwrap().contains("ann"), "{place}");
    }
    for place in [url("localhost", ""), url("localhost", "?sslmode=require"), url("127.0.0.1", "?sslrootcert=ca.pem")] {
        assert!(complaint(&mut command(&["sql", &place, "-c", "SELECT 1"])).contains("invalid peer certificate"));
    }

    let plain = Server::in_memory();
    let insisting = format!("--url={}?sslmode=require", plain.url());
    assert!(complaint(&mut command(&["sql", &insisting, "-c", "SELECT 1"])).contains("sslmode=disable"));

    fs::write(server.folder().join("other.pem"), KeyPair::generate().unwrap().serialize_pem()).unwrap();
    let mismatched = complaint(&mut command(&["serve", "--memory", "--tls-cert=cert.pem", "--tls-key=other.pem"]));
    assert!(mismatched.contains("other.pem cannot be used with cert.pem"), "{mismatched}");
}
