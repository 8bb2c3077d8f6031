//! TLS, with libpq's meanings of `sslmode`.

use tidewatch_engine::sources::{PostgresServer, SslMode};
use tidewatch_net::tls::{checking, roots, system_roots};
use tidewatch_types::Result;
use tokio_rustls::TlsConnector;

use crate::tls::{certificates, finish};

/// The files are read each time, so that a renewed certificate is used from the next connection on.
pub fn connector(server: &PostgresServer) -> Result<TlsConnector> {
    let mode = server.ssl_mode;
    let (authorities, named) = match &server.root_certificates {
        _ if mode < SslMode::VerifyCa => (roots([]), Vec::new()),
        Some(path) => certificates(path).map(|named| (roots(named.clone()), named))?,
        None => (system_roots(), Vec::new()),
    };
    let builder = checking(move |shown| {
        // A server may show a certificate of `sslrootcert` itself, as one that signed its own does.
        if mode >= SslMode::VerifyCa && !shown.is_among(&named) {
            shown.check_issuer(&authorities)?;
        }
        if mode == SslMode::VerifyFull { shown.check_name() } else { Ok(()) }
    });
    finish(builder, server.identity.as_ref())
}
