//! JSON Web Tokens, which an application or its identity provider signs.

mod keys;
mod signatures;

use std::path::PathBuf;

use jiff::Timestamp;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Validation, decode, decode_header};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tidewatch_types::{Error, Result};

use self::keys::Key;
use super::{expired, refusal};
use crate::failure::{Failure, Outcome};

const KEY_VARIABLE: &str = "TIDEWATCH_JWT_KEY";

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Accept JWTs by the key in this file: a secret, a PEM public key or a JWKS; may be repeated [env: TIDEWATCH_JWT_KEY, the key itself]
    #[arg(long, value_name = "FILE")]
    jwt_key: Vec<PathBuf>,
    /// Accept only JWTs whose aud claim has this; may be repeated
    #[arg(long, value_name = "NAME")]
    jwt_audience: Vec<String>,
    /// Accept only JWTs whose iss claim is this; may be repeated
    #[arg(long, value_name = "NAME")]
    jwt_issuer: Vec<String>,
}

pub struct Jwts {
    keys: Vec<(Key, Validation)>,
}

/// What a token that has been checked says.
pub struct Claims {
    /// All of them, as they were written.
    pub json: Box<RawValue>,
    pub role: String,
    /// Tells one holder from others of the same role, and stays the same when the token is renewed.
    pub subject: String,
    pub expires: Timestamp,
}

impl Options {
    pub fn load(&self) -> Outcome<Jwts> {
        let mut keys = Vec::new();
        let mut add = |source: &str, text: std::io::Result<String>| {
            // A secret that was given in place of a path must not be repeated.
            let hint = format!("--jwt-key names a file. To give the key itself, set {KEY_VARIABLE}.");
            let text =
                text.map_err(|cause| Failure::new(format_args!("could not read {source}: {cause}")).with_hint(hint))?;
            keys.extend(Key::all(&text).map_err(|cause| Failure::new(format_args!("{source} {cause}")))?);
            Outcome::Ok(())
        };
        self.jwt_key.iter().try_for_each(|path| add("the file of --jwt-key", std::fs::read_to_string(path)))?;
        if let Some(text) = std::env::var_os(KEY_VARIABLE) {
            add(KEY_VARIABLE, text.into_string().map_err(|_| std::io::ErrorKind::InvalidData.into()))?;
        }
        if keys.is_empty() && !(self.jwt_audience.is_empty() && self.jwt_issuer.is_empty()) {
            return Err(Failure::new("--jwt-audience and --jwt-issuer need a key").with_hint("Add --jwt-key FILE."));
        }
        signatures::install();
        Ok(Jwts { keys: keys.into_iter().map(|key| self.with_validation(key)).collect() })
    }

    fn with_validation(&self, key: Key) -> (Key, Validation) {
        let mut rules = Validation { algorithms: key.algorithms.clone(), validate_nbf: true, ..Validation::default() };
        if !self.jwt_audience.is_empty() {
            rules.set_audience(&self.jwt_audience);
            rules.required_spec_claims.insert("aud".into());
        }
        if !self.jwt_issuer.is_empty() {
            rules.set_issuer(&self.jwt_issuer);
            rules.required_spec_claims.insert("iss".into());
        }
        (key, rules)
    }
}

impl Jwts {
    pub(super) fn check(&self, token: &str) -> Result<Claims> {
        let header = decode_header(token).map_err(|cause| explain(cause.kind()))?;
        if self.keys.is_empty() {
            return Err(refusal("the server takes no JWTs").with_hint("Start it with --jwt-key."));
        }
        let fits = |key: &Key| {
            key.algorithms.contains(&header.alg) && key.id.as_ref().zip(header.kid.as_ref()).is_none_or(|(a, b)| a == b)
        };
        let mut tries =
            self.keys.iter().filter(|(key, _)| fits(key)).map(|(key, rules)| decode(token, &key.key, rules));
        let signed =
            tries.find(|tried| !tried.as_ref().is_err_and(|cause| *cause.kind() == ErrorKind::InvalidSignature));
        let token = signed.ok_or_else(|| refusal("the token is not signed by any of the server's keys"))?;
        Claims::read(token.map_err(|cause| explain(cause.kind()))?.claims)
    }
}

impl Claims {
    fn read(json: Box<RawValue>) -> Result<Self> {
        let mut claims: Map<String, Value> =
            serde_json::from_str(json.get()).map_err(|_| explain(&ErrorKind::InvalidToken))?;
        let role = claims.get("role").and_then(Value::as_str).map(String::from);
        let role = role.ok_or_else(|| refusal("the token has no claim \"role\" that is a string"))?;
        let milliseconds = claims.get("exp").and_then(Value::as_f64).unwrap_or_default() * 1000.0;
        let expires = Timestamp::from_millisecond(milliseconds as i64).unwrap_or(Timestamp::MAX);
        let has_subject = claims.contains_key("sub");
        claims.retain(|name, _| match name.as_str() {
            "sub" | "iss" => true,
            "exp" | "iat" | "nbf" | "jti" => false,
            _ => !has_subject,
        });
        claims.sort_keys();
        Ok(Self { json, role, subject: Value::Object(claims).to_string(), expires })
    }
}

fn explain(cause: &ErrorKind) -> Error {
    match cause {
        ErrorKind::ExpiredSignature => expired(),
        ErrorKind::ImmatureSignature => refusal("the token is not valid yet"),
        ErrorKind::MissingRequiredClaim(name) | ErrorKind::InvalidClaimFormat(name) => {
            refusal(format!("the token's claim \"{name}\" is missing or malformed"))
        }
        ErrorKind::InvalidAudience => {
            refusal("the token is for another audience").with_hint("The server's own is set with --jwt-audience.")
        }
        ErrorKind::InvalidIssuer => refusal("the token is from another issuer"),
        _ => refusal("the token is not valid"),
    }
}
