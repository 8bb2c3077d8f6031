//! From a new socket to a client that has proved who it is, by SCRAM-SHA-256.

use std::collections::BTreeMap;

use pgwire::api::auth::sasl::scram::ScramServerAuth;
use pgwire::api::auth::sasl::{SCRAM_SHA_256_METHOD, SCRAM_SHA_256_PLUS_METHOD};
use pgwire::error::PgWireError;
use pgwire::messages::startup::{Authentication, NegotiateProtocolVersion, PasswordMessageFamily, Startup};
use pgwire::messages::{PgWireFrontendMessage as Request, SslNegotiationMetaMessage};
use tidewatch_engine::Identity;
use tidewatch_types::{Error, Result, SqlState};

use super::wire::{Step, Stop, Wire, violation};
use crate::door::Visitor;
use crate::server::{DATABASE, Server};
use crate::sign_in::{refusal, wrong_password};

/// Returns who the client is, and the settings that it asked for, in the order in which to apply them.
pub async fn sign_in(wire: &mut Wire, visitor: &Visitor, server: &Server) -> Step<(Identity, Vec<(String, String)>)> {
    let mut parameters = greet(wire, server).await?;
    if server.tls.is_some() && !wire.is_encrypted() {
        return Err(refusal("the server requires TLS").with_hint("Connect with sslmode=verify-full.").into());
    }
    let no_user = || refusal("no user name specified in startup packet");
    let user = parameters.get("user").ok_or_else(no_user)?;
    authenticate(wire, server, user).await?;
    let identity = server.database.identity(user, None)?;
    visitor.admit(&identity)?;
    wire.trust(server.limits.max_message_size);

    if let Some(name) = parameters.remove("database").filter(|name| !name.is_empty() && name != DATABASE) {
        let error = Error::new(SqlState::INVALID_CATALOG_NAME, format!("database \"{name}\" does not exist"));
        return Err(error.with_hint(format!("The server has one database, \"{DATABASE}\".")).into());
    }
    if parameters.remove("replication").is_some_and(|mode| !["false", "off", "no", "0"].contains(&mode.as_str())) {
        return Err(Error::unsupported("a replication connection").into());
    }
    let mut settings = parse_options(&parameters.remove("options").unwrap_or_default())?;
    settings.extend(parameters);
    Ok((identity, settings))
}

async fn greet(wire: &mut Wire, server: &Server) -> Step<BTreeMap<String, String>> {
    loop {
        match wire.receive().await? {
            Request::SslNegotiation(SslNegotiationMetaMessage::None) => wire.context.awaiting_frontend_ssl = false,
            Request::SslNegotiation(_) => wire.socket.output.push(b'N'),
            Request::CancelRequest(request) => {
                server.backends.cancel(&request);
                return Err(Stop::Gone);
            }
            Request::Startup(startup) => {
                wire.context.awaiting_frontend_startup = false;
                return Ok(settle_version(wire, startup));
            }
            _ => return Err(violation("expected a startup packet").into()),
        }
    }
}

/// Tells a client that asks for more that it gets version 3.0, with no extensions.
fn settle_version(wire: &mut Wire, startup: Startup) -> BTreeMap<String, String> {
    let (extensions, parameters): (BTreeMap<_, _>, _) =
        startup.parameters.into_iter().partition(|(name, _)| name.starts_with("_pq_."));
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        wire.send(NegotiateProtocolVersion::new(Startup::PROTOCOL_VERSION_3_0, extensions.into_keys().collect()));
    }
    parameters
}

async fn authenticate(wire: &mut Wire, server: &Server, user: &str) -> Step {
    let refuse = |cause| match cause {
        PgWireError::InvalidPassword(_) => wrong_password(user),
        cause => violation(cause),
    };
    let scram = server.tls.as_ref().map_or_else(ScramServerAuth::new, |tls| tls.scram.clone());
    let bound = scram.supports_channel_binding().then_some(SCRAM_SHA_256_PLUS_METHOD);
    let methods: Vec<_> = bound.into_iter().chain([SCRAM_SHA_256_METHOD]).map(String::from).collect();
    wire.send(Authentication::SASL(methods.clone()));
    let first = receive_proof(wire).await?.into_sasl_initial_response().map_err(refuse)?;
    if !methods.contains(&first.auth_method) {
        return Err(violation("client selected an invalid SASL authentication mechanism").into());
    }
    let secret = server.gate.passwords.verifier(user).into();
    let (challenge, exchange) =
        scram.on_client_first_message_with_secret(&first.data.unwrap_or_default(), secret).map_err(refuse)?;
    wire.send(Authentication::SASLContinue(challenge.into()));

    let last = receive_proof(wire).await?.into_sasl_response().map_err(refuse)?;
    wire.send(Authentication::SASLFinal(exchange.on_client_final_message(&last.data).map_err(refuse)?.into()));
    wire.send(Authentication::Ok);
    Ok(())
}

async fn receive_proof(wire: &mut Wire) -> Step<PasswordMessageFamily> {
    match wire.receive().await? {
        Request::PasswordMessageFamily(message) => Ok(message),
        Request::Terminate(_) => Err(Stop::Gone),
        _ => Err(violation("expected SASL response").into()),
    }
}

/// Reads `-c name=value` and `--name=value`.
fn parse_options(options: &str) -> Result<Vec<(String, String)>> {
    let mut words = split_words(options).into_iter();
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let setting = match word.strip_prefix("-c").or(word.strip_prefix("--")) {
            Some("") => words.next(),
            setting => setting.map(String::from),
        };
        let Some((name, value)) = setting.as_ref().and_then(|setting| setting.split_once('=')) else {
            let message = format!("invalid command-line argument for server process: {word}");
            return Err(Error::new(SqlState::SYNTAX_ERROR, message).with_hint("Write each option as -c name=value."));
        };
        settings.push((name.replace('-', "_"), value.into()));
    }
    Ok(settings)
}

/// Splits at white space. A backslash keeps the next character as it is.
fn split_words(text: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => word.extend(chars.next()),
            c if c.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            c => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_take_each_of_their_forms() {
        let settings = parse_options(r" -c a=1  -cb=x\ y\\ --time-zone=p=q").unwrap();
        let expected = [("a", "1"), ("b", r"x y\"), ("time_zone", "p=q")];
        assert_eq!(settings, expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
        for bad in ["-c", "-c a", "a=1", "-B 16"] {
            assert_eq!(parse_options(bad).unwrap_err().code, SqlState::SYNTAX_ERROR, "{bad}");
        }
    }
}
