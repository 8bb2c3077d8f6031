//! A certificate made for one test.

use std::io::Write;
use std::sync::Arc;

use tempfile::NamedTempFile;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

/// A self-signed certificate and its key.
pub struct Identity {
    pub(super) acceptor: TlsAcceptor,
    certificate: NamedTempFile,
}

impl Identity {
    pub fn of(host: &str) -> Self {
        let made = rcgen::generate_simple_self_signed([host.into()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let chain = vec![made.cert.der().clone()];
        #[allow(deprecated, reason = "ring is the only provider that is built")]
        let config = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key.into()).unwrap();
        let mut certificate = NamedTempFile::new().unwrap();
        certificate.write_all(made.cert.pem().as_bytes()).unwrap();
        Self { acceptor: Arc::new(config).into(), certificate }
    }

    /// For a channel's option of that name.
    pub fn ca_file(&self) -> &str {
        self.certificate.path().to_str().unwrap()
    }
}
