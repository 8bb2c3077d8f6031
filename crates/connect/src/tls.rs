//! Certificates and keys in PEM files, for any connector.

use std::fmt::Display;
use std::sync::Arc;

use tidewatch_net::tls::Builder;
use tidewatch_types::{Error, Result, SqlState};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// `identity` is the files of a certificate to show, and of its key.
pub fn finish(builder: Builder, identity: Option<&(String, String)>) -> Result<TlsConnector> {
    let config = match identity {
        Some((certificate, path)) => {
            // The cause could quote a line of the key.
            let key =
                PrivateKeyDer::from_pem_file(path).map_err(|_| unusable(path, "no PEM key can be read from it"))?;
            builder.with_client_auth_cert(certificates(certificate)?, key).map_err(|cause| unusable(path, cause))?
        }
        None => builder.with_no_client_auth(),
    };
    Ok(Arc::new(config).into())
}

pub fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unusable(path, "it has no PEM certificate")),
        read => read.map_err(|cause| unusable(path, cause)),
    }
}

fn unusable(path: &str, cause: impl Display) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("could not use \"{path}\": {cause}"))
}
