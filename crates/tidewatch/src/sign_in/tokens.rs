//! The server's own tokens, which stand for a password for some hours, and the one-time code in the console's link.
//!
//! A token is a signature, then its expiry and its user. The signature also covers the user's verifier, so nothing is
//! stored, and changing a password ends its tokens.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use ring::digest::SHA256_OUTPUT_LEN;
use ring::hmac;
use serde::Serialize;
use tidewatch_types::Result;
use utoipa::ToSchema;

use super::passwords::{Passwords, Verifier};
use super::{invent, refusal};
use crate::server::USER;

/// No JWT starts so.
pub(super) const PREFIX: &str = "tw_";
const LIFE: SignedDuration = SignedDuration::from_hours(12);

pub struct Tokens {
    key: hmac::Key,
    /// The signature of the code, until it is used.
    code: Mutex<Option<hmac::Tag>>,
}

/// A token, and what it stands for.
#[derive(Serialize, ToSchema)]
pub struct Grant {
    /// For `Authorization: Bearer`, and for the WebSocket's `auth`.
    pub token: String,
    pub user: String,
    #[serde(serialize_with = "as_text")]
    #[schema(value_type = String, format = DateTime)]
    pub expires: Timestamp,
}

impl Tokens {
    pub(super) fn new(secret: &str) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, format!("tokens {secret}").as_bytes()), code: None.into() }
    }

    pub fn grant(&self, user: &str, verifier: &Verifier) -> Grant {
        let second = Timestamp::now().as_second() + LIFE.as_secs();
        let content = [&second.to_be_bytes(), user.as_bytes()].concat();
        let signed = [hmac::sign(&self.key, &verifier.with(&content)).as_ref(), &content].concat();
        let expires = Timestamp::from_second(second).expect("the time is near");
        Grant { token: format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(signed)), user: user.into(), expires }
    }

    /// Whether the token has expired is left to the caller.
    pub(super) fn check(&self, token: &str, passwords: &Passwords) -> Result<Grant> {
        let read = || {
            let signed = URL_SAFE_NO_PAD.decode(token.strip_prefix(PREFIX)?).ok()?;
            let (signature, content) = signed.split_at_checked(SHA256_OUTPUT_LEN)?;
            let (second, user) = content.split_first_chunk()?;
            let (user, expires) = (str::from_utf8(user).ok()?, Timestamp::from_second(i64::from_be_bytes(*second)));
            hmac::verify(&self.key, &passwords.verifier(user).with(content), signature).ok()?;
            Some(Grant { token: token.into(), user: user.into(), expires: expires.ok()? })
        };
        read().ok_or_else(|| {
            refusal("the token is not valid").with_hint("Sign in again. A token ends when its password is changed.")
        })
    }

    /// Makes the code that can be exchanged, once, for a token of the administrator's.
    pub fn new_code(&self) -> String {
        let code = invent();
        *self.code.lock() = Some(hmac::sign(&self.key, code.as_bytes()));
        code
    }

    pub fn redeem(&self, code: &str, passwords: &Passwords) -> Result<Grant> {
        match self.code.lock().take_if(|tag| hmac::verify(&self.key, code.as_bytes(), tag.as_ref()).is_ok()) {
            Some(_) => Ok(self.grant(USER, &passwords.verifier(USER))),
            None => Err(refusal("the link has been used, or is from an earlier start of the server")
                .with_hint("Sign in with a password.")),
        }
    }
}

fn as_text<S: serde::Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(time)
}
