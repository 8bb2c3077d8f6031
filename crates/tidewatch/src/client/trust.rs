//! Whether a client command encrypts, and whom it believes. It never takes a certificate unchecked.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use crate::failure::{Failure, Outcome};
use crate::tls::{self, Stream};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
}

pub struct Trust {
    pub mode: SslMode,
    /// None if it does not encrypt.
    pub connector: Option<TlsConnector>,
}

impl Trust {
    /// For a server on this machine, which has left its certificate in its folder if it has one.
    pub fn local(certificate: Option<CertificateDer<'static>>) -> Outcome<Self> {
        match certificate {
            Some(certificate) => Self::new(SslMode::Require, vec![certificate], []),
            None => Ok(Self { mode: SslMode::Disable, connector: None }),
        }
    }

    /// Takes `sslmode` and `sslrootcert` out of a URL, and gives one that the PostgreSQL library can read.
    pub fn from_url(url: &str, host: &str) -> Outcome<(Self, String)> {
        let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let (mut mode, mut roots, mut others) = (None, None, Vec::new());
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", "disable")) => mode = Some(SslMode::Disable),
                Some(("sslmode", "prefer")) => mode = Some(SslMode::Prefer),
                Some(("sslmode", "require" | "verify-ca" | "verify-full")) => mode = Some(SslMode::Require),
                Some(("sslrootcert", path)) => roots = Some(percent_decode_str(path).decode_utf8_lossy()),
                _ => others.push(parameter),
            }
        }
        let mode = mode.unwrap_or(if is_local && roots.is_none() { SslMode::Prefer } else { SslMode::Require });
        let trust = match roots.filter(|path| path != "system") {
            _ if mode == SslMode::Disable => Self::local(None)?,
            Some(path) => {
                let given = tls::certificates(path.as_ref().as_ref())?;
                Self::new(mode, given.clone(), given)?
            }
            None => Self::new(mode, Vec::new(), rustls_native_certs::load_native_certs().certs)?,
        };
        others.push(trust.setting());
        Ok((trust, format!("{base}?{}", others.join("&"))))
    }

    /// For the PostgreSQL library, which otherwise prefers TLS if it has a connector.
    pub fn setting(&self) -> &'static str {
        if self.mode == SslMode::Require { "sslmode=require" } else { "sslmode=prefer" }
    }

    fn new(
        mode: SslMode,
        known: Vec<CertificateDer<'static>>,
        authorities: impl IntoIterator<Item = CertificateDer<'static>>,
    ) -> Outcome<Self> {
        let (provider, mut roots) = (tls::provider(), RootCertStore::empty());
        roots.add_parsable_certificates(authorities);
        let authorities = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build().ok();
        let verifier = Verifier { known, authorities, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(Failure::new)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        Ok(Self { mode, connector: Some(Arc::new(builder.with_no_client_auth()).into()) })
    }

    pub async fn encrypt(&self, host: &str, stream: TcpStream) -> io::Result<Stream> {
        let (name, connector) =
            (ServerName::try_from(host.to_owned()).map_err(io::Error::other)?, self.connector.as_ref());
        let connector = connector.ok_or(io::ErrorKind::Unsupported)?;
        Ok(Stream::Right(Box::new(connector.connect(name, stream).await?.into())))
    }
}

/// Accepts a certificate that it was given itself, under any name, or one that an authority has made for the host.
#[derive(Debug)]
struct Verifier {
    known: Vec<CertificateDer<'static>>,
    authorities: Option<Arc<WebPkiServerVerifier>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.authorities {
            _ if self.known.iter().any(|known| known == certificate) => Ok(ServerCertVerified::assertion()),
            Some(authorities) => authorities.verify_server_cert(certificate, chain, host, ocsp, now),
            None => Err(CertificateError::UnknownIssuer.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
