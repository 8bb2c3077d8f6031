//! TLS, with libpq's meanings of `sslmode`.

use std::sync::Arc;

use tidewatch_engine::sources::{PostgresServer, SslMode};
use tidewatch_types::Result;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{self, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::tls::{certificates, finish};

#[derive(Debug)]
struct Verifier {
    mode: SslMode,
    roots: RootCertStore,
    /// Those of `sslrootcert`. A server may show one of these itself, as one that signed its own does.
    named: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// The files are read each time, so that a renewed certificate is used from the next connection on.
pub fn connector(server: &PostgresServer) -> Result<TlsConnector> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but needs no C build system")]
    let (provider, mode) = (ring::default_provider(), server.ssl_mode);
    let (mut roots, mut named) = (RootCertStore::empty(), Vec::new());
    match &server.root_certificates {
        _ if mode < SslMode::VerifyCa => {}
        Some(path) => named = certificates(path)?,
        None => drop(roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)),
    }
    roots.add_parsable_certificates(named.iter().cloned());
    let verifier = Verifier { mode, roots, named, algorithms: provider.signature_verification_algorithms };

    let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let builder = builder.expect("ring has them").dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    finish(builder, server.identity.as_ref())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.mode >= SslMode::VerifyCa && !self.named.contains(shown) {
            let parsed = ParsedCertificate::try_from(shown)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, self.algorithms.all)?;
        }
        if self.mode == SslMode::VerifyFull {
            verify_server_name(&ParsedCertificate::try_from(shown)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
