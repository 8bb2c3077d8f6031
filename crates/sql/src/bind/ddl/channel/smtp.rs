//! The parameters of an SMTP channel, and its URL.

use tidewatch_types::Result;

use super::{TIMEOUT, path};
use crate::bind::ddl::parameters::{Parameters, invalid, not_among};
use crate::bind::ddl::url::{host_and_port, is_loopback, percent_decoded, split};
use crate::catalog::{Secret, Smtp, Tls};

/// `smtp[s]://[user[:password]@]host[:port][?tls=mode]`.
struct Url {
    host: String,
    port: u16,
    tls: Option<Tls>,
    user: Option<String>,
    password: Option<String>,
}

pub fn smtp(parameters: &mut Parameters<'_>) -> Result<Smtp> {
    let url = parameters.require("url", |text| {
        let hint =
            "Write smtp://host:port or smtps://host:port, with any user:password@ percent-encoded before the host.";
        Url::parse(text).ok_or_else(|| invalid("invalid value for parameter \"url\"").with_hint(hint))
    })?;
    let sender = parameters.require("sender", sender)?;
    let user = once("username", url.user, parameters.take("username", |text| Ok(text.into()))?)?;
    let password = once("password", url.password, parameters.take("password", |text| Ok(text.into()))?)?;
    let login = match (user, password) {
        (Some(user), Some(password)) => Some((user, Secret::new(password))),
        (None, None) => None,
        _ => return Err(invalid("the channel needs both a username and a password, or neither")),
    };
    let modes = "'none', 'opportunistic' or 'required'";
    let tls = once("tls", url.tls, parameters.take("tls", |it| tls(it).ok_or_else(|| not_among("tls", it, modes)))?)?;
    // A password leaves the machine in the clear only if the channel says so.
    let is_local = is_loopback(&url.host);
    let tls = tls.unwrap_or(if login.is_some() && !is_local { Tls::Required } else { Tls::Opportunistic });
    let ca_file = parameters.take("ca_file", |text| path("ca_file", text))?;
    let timeout = parameters.period("timeout")?.unwrap_or(TIMEOUT);
    Ok(Smtp { host: url.host, port: url.port, tls, ca_file, login, sender, timeout })
}

fn once<T>(name: &str, in_url: Option<T>, given: Option<T>) -> Result<Option<T>> {
    if in_url.is_some() && given.is_some() {
        return Err(invalid(format!("parameter \"{name}\" is already given by the URL")));
    }
    Ok(in_url.or(given))
}

fn tls(mode: &str) -> Option<Tls> {
    match mode {
        "none" => Some(Tls::None),
        "opportunistic" => Some(Tls::Opportunistic),
        "required" => Some(Tls::Required),
        _ => None,
    }
}

fn sender(text: &str) -> Result<String> {
    let address = text.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')).map_or(text, |(_, address)| address);
    let is_word = |part: &str| !part.is_empty() && !part.contains([' ', '<', '>', '@', ',']);
    if text.contains(char::is_control) || !address.split_once('@').is_some_and(|it| is_word(it.0) && is_word(it.1)) {
        return Err(not_among("sender", text, "an address, or 'Name <address>'"));
    }
    Ok(text.into())
}

impl Url {
    fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        let (login, rest) = rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
        let (server, query) = split(rest, '?');
        let (tls, usual_port) = match (scheme, query) {
            ("smtps", None) => (Some(Tls::Implicit), 465),
            ("smtp", None) => (None, 25),
            ("smtp", Some(query)) => (Some(tls(query.strip_prefix("tls=")?)?), 25),
            _ => return None,
        };
        let (host, port) = host_and_port(server.strip_suffix('/').unwrap_or(server))?;
        let port = port.map_or(Some(usual_port), |port| port.parse().ok().filter(|&port| port > 0))?;
        let (user, password) = login.map(|login| split(login, ':')).unzip();
        let decoded = |part: Option<&str>| part.map_or(Some(None), |part| percent_decoded(part).map(Some));
        Some(Self { host: host.into(), port, tls, user: decoded(user)?, password: decoded(password.flatten())? })
    }
}
