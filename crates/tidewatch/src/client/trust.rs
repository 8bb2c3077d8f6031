//! Whether a client command encrypts, and whom it believes. It never takes a certificate unchecked.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use tidewatch_net::tls::{SYSTEM_ROOTS, checking, roots};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::RootCertStore;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};

use crate::failure::Outcome;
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
    pub fn local(certificate: Option<CertificateDer<'static>>) -> Self {
        match certificate {
            Some(certificate) => Self::new(SslMode::Require, vec![certificate], Some(roots([]))),
            None => Self { mode: SslMode::Disable, connector: None },
        }
    }

    /// Takes `sslmode` and `sslrootcert` out of a URL, and gives one that the PostgreSQL library can read.
    pub fn from_url(url: &str, host: &str) -> Outcome<(Self, String)> {
        let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let (mut mode, mut root_file, mut others) = (None, None, Vec::new());
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", "disable")) => mode = Some(SslMode::Disable),
                Some(("sslmode", "prefer")) => mode = Some(SslMode::Prefer),
                Some(("sslmode", "require" | "verify-ca" | "verify-full")) => mode = Some(SslMode::Require),
                Some(("sslrootcert", path)) => root_file = Some(percent_decode_str(path).decode_utf8_lossy()),
                _ => others.push(parameter),
            }
        }
        let mode = mode.unwrap_or(if is_local && root_file.is_none() { SslMode::Prefer } else { SslMode::Require });
        let trust = match root_file.filter(|path| path != "system") {
            _ if mode == SslMode::Disable => Self::local(None),
            Some(path) => {
                let given = tls::certificates(path.as_ref().as_ref())?;
                Self::new(mode, given.clone(), Some(roots(given)))
            }
            None => Self::new(mode, Vec::new(), None),
        };
        others.push(trust.setting());
        Ok((trust, format!("{base}?{}", others.join("&"))))
    }

    /// For the PostgreSQL library, which otherwise prefers TLS if it has a connector.
    pub fn setting(&self) -> &'static str {
        if self.mode == SslMode::Require { "sslmode=require" } else { "sslmode=prefer" }
    }

    /// Accepts a `known` certificate under any name, or one that an authority has made for the host. Unless others are given,
    /// those are the system's, which are read only if a server does encrypt.
    fn new(mode: SslMode, known: Vec<CertificateDer<'static>>, authorities: Option<RootCertStore>) -> Self {
        let builder = checking(move |shown| {
            if shown.is_among(&known) {
                return Ok(());
            }
            shown.check_issuer(authorities.as_ref().unwrap_or_else(|| &SYSTEM_ROOTS))?;
            shown.check_name()
        });
        Self { mode, connector: Some(Arc::new(builder.with_no_client_auth()).into()) }
    }

    pub async fn encrypt(&self, host: &str, stream: TcpStream) -> io::Result<Stream> {
        let (name, connector) =
            (ServerName::try_from(host.to_owned()).map_err(io::Error::other)?, self.connector.as_ref());
        let connector = connector.ok_or(io::ErrorKind::Unsupported)?;
        Ok(Stream::Right(Box::new(connector.connect(name, stream).await?.into())))
    }
}
