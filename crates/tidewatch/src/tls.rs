//! The server's certificate, and connections that may be encrypted by it.

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pgwire::api::auth::sasl::scram::ScramServerAuth;
use tidewatch_net::tls::PROVIDER;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{ServerConfig, SignatureAlgorithm};
use tokio_util::either::Either;

use crate::failure::{Failure, Outcome};

/// The first byte of a TLS handshake.
const HANDSHAKE: u8 = 0x16;

pub type Stream = Either<TcpStream, Box<tokio_rustls::TlsStream<TcpStream>>>;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Encrypt both listeners with this PEM certificate, followed by any chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

pub struct Tls {
    pub sql: TlsAcceptor,
    pub http: TlsAcceptor,
    /// Binds a password's proof to the certificate, where that can be done.
    pub scram: ScramServerAuth,
    pub certificate: CertificateDer<'static>,
}

impl Options {
    pub fn load(&self) -> Outcome<Option<Tls>> {
        self.tls_cert.as_ref().zip(self.tls_key.as_ref()).map(|(chain, key)| Tls::load(chain, key)).transpose()
    }
}

impl Tls {
    fn load(chain_file: &Path, key_file: &Path) -> Outcome<Self> {
        let (pem, chain) = (read(chain_file)?, certificates(chain_file)?);
        // The parser's error may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(&read(key_file)?)
            .map_err(|_| Failure::new(format_args!("{} holds no unencrypted PEM private key", key_file.display())))?;
        let certificate = chain[0].clone();
        let pair = Arc::new(CertifiedKey::from_der(chain, key, &PROVIDER).map_err(|cause| {
            Failure::new(format_args!("{} cannot be used with {}: {cause}", key_file.display(), chain_file.display()))
        })?);
        let mut scram = ScramServerAuth::new();
        // Binding uses the hash of the certificate's signature. Ed25519 has none, and libpq would give up.
        if pair.key.algorithm() != SignatureAlgorithm::ED25519 {
            scram.configure_certificate(&pem).map_err(Failure::new)?;
        }
        let acceptor = |protocol: &str| {
            let builder = ServerConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
            let resolver = Arc::new(SingleCertAndKey::from(pair.clone()));
            let mut config = builder.map_err(Failure::new)?.with_no_client_auth().with_cert_resolver(resolver);
            config.alpn_protocols = vec![protocol.into()];
            Outcome::Ok(Arc::new(config).into())
        };
        Ok(Self { sql: acceptor("postgresql")?, http: acceptor("http/1.1")?, scram, certificate })
    }

    /// The name by which a browser will accept the server, if its address will not do.
    pub fn name_for(&self, address: IpAddr) -> Option<String> {
        let certificate = webpki::EndEntityCert::try_from(&self.certificate).ok()?;
        certificate.verify_is_valid_for_subject_name(&ServerName::from(address)).err()?;
        certificate.valid_dns_names().find(|name| !name.contains('*')).map(String::from)
    }
}

/// Waits for the client's first byte, and leaves it to be read.
pub async fn is_handshake(stream: &TcpStream) -> io::Result<bool> {
    let mut first = [0];
    stream.peek(&mut first).await.map(|_| first == [HANDSHAKE])
}

pub async fn accept(acceptor: &TlsAcceptor, stream: TcpStream) -> io::Result<Stream> {
    // Boxed, so that a connection without TLS does not hold room for the handshake.
    Box::pin(async { Ok(Stream::Right(Box::new(acceptor.accept(stream).await?.into()))) }).await
}

/// There is at least one.
pub fn certificates(path: &Path) -> Outcome<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>().ok();
    all.filter(|all| !all.is_empty())
        .ok_or_else(|| Failure::new(format_args!("{} holds no PEM certificate", path.display())))
}

fn read(path: &Path) -> Outcome<Vec<u8>> {
    std::fs::read(path).map_err(|cause| Failure::file("read", path, cause))
}
