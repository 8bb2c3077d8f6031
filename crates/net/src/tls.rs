//! What every TLS client starts from.

use std::fmt;
use std::sync::{Arc, LazyLock};

use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{WantsClientCert, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{self, CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore, SignatureScheme, WantsVerifier,
};

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but needs no C build system")]
pub static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| crypto::ring::default_provider().into());

/// The authorities that the system trusted when they were first needed.
pub static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(system_roots);

/// It has yet to be told whether the client has a certificate of its own.
pub type Builder = ConfigBuilder<ClientConfig, WantsClientCert>;

/// The authorities that the system trusts now. Reading them takes milliseconds.
pub fn system_roots() -> RootCertStore {
    roots(rustls_native_certs::load_native_certs().certs)
}

pub fn roots(authorities: impl IntoIterator<Item = CertificateDer<'static>>) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities);
    roots
}

/// For a client that accepts a certificate which one of some authorities has made for the host.
pub fn trusting(roots: RootCertStore) -> Builder {
    builder().with_root_certificates(roots)
}

/// For a client that accepts what `check` does. The server must still prove that it has the certificate's key.
pub fn checking(check: impl Fn(&Shown<'_>) -> Result<(), Error> + Send + Sync + 'static) -> Builder {
    builder().dangerous().with_custom_certificate_verifier(Arc::new(Verifier(check)))
}

fn builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions().expect("ring has them")
}

/// The certificate that a server has shown.
pub struct Shown<'a> {
    certificate: &'a CertificateDer<'a>,
    chain: &'a [CertificateDer<'a>],
    host: &'a ServerName<'a>,
    now: UnixTime,
}

impl Shown<'_> {
    pub fn is_among(&self, known: &[CertificateDer<'_>]) -> bool {
        known.iter().any(|known| known[..] == self.certificate[..])
    }

    /// Fails unless it is valid now, and leads to one of the authorities.
    pub fn check_issuer(&self, roots: &RootCertStore) -> Result<(), Error> {
        let (parsed, algorithms) =
            (ParsedCertificate::try_from(self.certificate)?, PROVIDER.signature_verification_algorithms.all);
        verify_server_cert_signed_by_trust_anchor(&parsed, roots, self.chain, self.now, algorithms)
    }

    /// Fails unless it names the host that was asked for.
    pub fn check_name(&self) -> Result<(), Error> {
        verify_server_name(&ParsedCertificate::try_from(self.certificate)?, self.host)
    }
}

struct Verifier<F>(F);

impl<F> fmt::Debug for Verifier<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Verifier")
    }
}

impl<F: Fn(&Shown<'_>) -> Result<(), Error> + Send + Sync> ServerCertVerifier for Verifier<F> {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.0(&Shown { certificate, chain, host, now }).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
