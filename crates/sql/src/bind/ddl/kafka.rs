//! The parameters that a Kafka source and a Kafka sink share.

use tidewatch_types::Result;
use tidewatch_types::time::SECOND;

use super::channel::path;
use super::parameters::{Parameters, invalid, not_among};
use super::url::{host_and_port, is_loopback};
use crate::catalog::Secret;
use crate::catalog::kafka::{Login, Mechanism, Tls, Topic};

const TIMEOUT: i64 = 10 * SECOND;
const PORT: u16 = 9092;
/// Kafka's own limit.
const LONGEST_NAME: usize = 249;

pub fn topic(parameters: &mut Parameters<'_>) -> Result<Topic> {
    let brokers = parameters.require("brokers", |list| {
        let brokers: Option<Vec<_>> = list.split(',').map(|it| broker(it.trim())).collect();
        // The value is not repeated, for someone may have written a URL with a password.
        let hint = "Write host:port for each, with commas between.";
        brokers.ok_or_else(|| invalid("invalid value for parameter \"brokers\"").with_hint(hint))
    })?;
    let (name, login) = (parameters.require("topic", name)?, login(parameters)?);

    // A password leaves the machine in the clear only if the statement says so.
    let tls = tls(parameters, login.is_some() && !brokers.iter().all(|(host, _)| is_loopback(host)))?;
    Ok(Topic { name, brokers, tls, login, timeout: parameters.period("timeout")?.unwrap_or(TIMEOUT) })
}

fn broker(text: &str) -> Option<(String, u16)> {
    let (host, port) = host_and_port(text)?;
    Some((host.into(), port.map_or(Some(PORT), |port| port.parse().ok().filter(|&port| port > 0))?))
}

fn name(text: &str) -> Result<String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if matches!(text, "" | "." | "..") || text.len() > LONGEST_NAME || !text.bytes().all(is_allowed) {
        return Err(not_among(
            "topic",
            text,
            "one name, of at most 249 letters, digits, dots, underscores and hyphens",
        ));
    }
    Ok(text.into())
}

fn login(parameters: &mut Parameters<'_>) -> Result<Option<Login>> {
    const MECHANISMS: &str = "'plain', 'scram-sha-256' or 'scram-sha-512'";
    let mechanism = parameters.take("sasl", |name| {
        let found = Mechanism::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| not_among("sasl", name, MECHANISMS))
    })?;
    let mut text = |name| {
        let empty = || invalid(format!("parameter \"{name}\" is empty"));
        parameters.take(name, |text| if text.is_empty() { Err(empty()) } else { Ok(text.to_owned()) })
    };
    match (mechanism, text("username")?, text("password")?.map(Secret::new)) {
        (Some(mechanism), Some(username), Some(password)) => Ok(Some(Login { mechanism, username, password })),
        (None, None, None) => Ok(None),
        _ => Err(invalid("the parameters \"sasl\", \"username\" and \"password\" go together")
            .with_hint(format!("Give all three, with {MECHANISMS} for sasl."))),
    }
}

fn tls(parameters: &mut Parameters<'_>, by_default: bool) -> Result<Option<Tls>> {
    let is_on = parameters.flag("tls")?;
    let mut file = |name| parameters.take(name, |text| path(name, text));
    let (ca_file, certificate, key) = (file("ca_file")?, file("cert_file")?, file("key_file")?);
    if certificate.is_some() != key.is_some() {
        return Err(invalid("the parameters \"cert_file\" and \"key_file\" go together"));
    }
    let has_files = ca_file.is_some() || certificate.is_some();
    if has_files && is_on == Some(false) {
        return Err(invalid("certificates are of no use with tls = false"));
    }
    Ok(is_on.unwrap_or(by_default || has_files).then(|| Tls { ca_file, identity: certificate.zip(key) }))
}
