//! The parameters that name a PostgreSQL server. No message here repeats a value, which may be a password.

use std::collections::BTreeMap;

use tidewatch_types::{Error, Result};

use super::parameters::{Parameters, invalid};
use super::url::{host_and_port, is_loopback, percent_decoded, split};
use crate::catalog::Secret;
use crate::catalog::source::{PostgresServer, SslMode};

const PORT: u16 = 5432;
const KEYWORDS: [&str; 9] =
    ["host", "port", "dbname", "user", "password", "sslmode", "sslrootcert", "sslcert", "sslkey"];

/// Takes `url`, which is libpq's, and `password`.
pub fn server(parameters: &mut Parameters<'_>) -> Result<PostgresServer> {
    let mut server = parameters.require("url", |text| from_keywords(keywords(text).ok_or_else(malformed)?))?;
    let password = parameters.take("password", |text| match server.password {
        Some(_) => Err(invalid("parameter \"password\" is already given by the URL")),
        None => Ok(Secret::new(text)),
    })?;
    server.password = server.password.or(password);
    Ok(server)
}

fn malformed() -> Error {
    invalid("invalid value for parameter \"url\"")
        .with_hint("Write postgresql://user:password@host:port/database, with the password percent-encoded.")
}

fn keywords(url: &str) -> Option<BTreeMap<&str, String>> {
    let (rest, query) = split(url.strip_prefix("postgresql://").or(url.strip_prefix("postgres://"))?, '?');
    let (authority, database) = split(rest, '/');
    let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    let is_socket = address.is_empty() || address.starts_with('%');
    let (host, port) = if is_socket { split(address, ':') } else { host_and_port(address)? };
    let (user, password) = split(login, ':');

    let placed = KEYWORDS.into_iter().zip([Some(host), port, database, Some(user), password]);
    let placed = placed.filter_map(|(keyword, value)| Some((keyword, value.filter(|value| !value.is_empty())?)));
    let named = query.into_iter().flat_map(|query| query.split('&')).map(|pair| pair.split_once('='));
    let decoded = |(keyword, value)| Some((keyword, percent_decoded(value).filter(|it| !it.contains('\0'))?));
    placed.map(Some).chain(named).map(|pair| decoded(pair?)).collect()
}

fn from_keywords(mut given: BTreeMap<&str, String>) -> Result<PostgresServer> {
    if given.keys().any(|keyword| !KEYWORDS.contains(keyword)) {
        let hint = format!("After the ? it may have: {}.", KEYWORDS.join(", "));
        return Err(Error::unsupported("a keyword of the URL").with_hint(hint));
    }
    let mut take = |keyword: &str| given.remove(keyword);
    let (Some(host), Some(user)) = (take("host"), take("user")) else { return Err(malformed()) };
    let port = take("port").map_or(Some(PORT), |port| port.parse().ok().filter(|&it| it > 0)).ok_or_else(malformed)?;
    let roots = take("sslrootcert");
    let ssl_mode = match (take("sslmode").as_deref(), roots.as_deref()) {
        (Some("disable"), _) => SslMode::Disable,
        // With libpq's default, anyone on the way could pose as the server and ask for the password in plain text.
        (None, _) if !host.starts_with('/') && !is_loopback(&host) => SslMode::VerifyFull,
        (Some("verify-full"), _) | (None, Some("system")) => SslMode::VerifyFull,
        (Some("verify-ca"), _) | (Some("require") | None, Some(_)) => SslMode::VerifyCa,
        (Some("require"), None) => SslMode::Require,
        (Some("prefer" | "allow") | None, _) => SslMode::Prefer,
        _ => {
            let hint = "Use disable, prefer, require, verify-ca or verify-full.";
            return Err(invalid("invalid sslmode in the URL").with_hint(hint));
        }
    };
    let root_certificates = roots.filter(|roots| roots != "system");
    // Anyone can get a certificate from a public authority, for some name.
    if ssl_mode == SslMode::VerifyCa && root_certificates.is_none() {
        let hint = "Name the authority's file with sslrootcert, or use sslmode=verify-full.";
        return Err(invalid("the system's certificates serve only with sslmode=verify-full").with_hint(hint));
    }
    let identity = match (take("sslcert"), take("sslkey")) {
        (Some(certificate), Some(key)) => Some((certificate, key)),
        (None, None) => None,
        _ => return Err(invalid("the URL needs both sslcert and sslkey, or neither")),
    };
    let (database, password) = (take("dbname").unwrap_or_else(|| user.clone()), take("password").map(Secret::new));
    Ok(PostgresServer { host, port, database, user, password, ssl_mode, root_certificates, identity })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machine_is_verified_unless_the_url_says_otherwise() {
        for (rest, expected) in [
            ("db.example.com/shop", SslMode::VerifyFull),
            ("192.0.2.1/shop?sslrootcert=ca.pem", SslMode::VerifyFull),
            ("localhost/shop?host=db.example.com", SslMode::VerifyFull),
            ("db.example.com/shop?sslmode=prefer", SslMode::Prefer),
            ("localhost/shop", SslMode::Prefer),
            ("[::1]/shop", SslMode::Prefer),
            ("%2Frun/shop", SslMode::Prefer),
        ] {
            let server = from_keywords(keywords(&format!("postgresql://ann@{rest}")).unwrap()).unwrap();
            assert!(server.ssl_mode == expected, "{rest}");
        }
    }
}
