//! Who a client is: by a password, by a token that a password was exchanged for, or by a JWT.
//!
//! Every protocol asks the one [`Gate`], and gets a [`Pass`]. What a pass may do is the engine's affair.

pub mod jwt;
mod passwords;
mod tokens;

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use ring::rand::{SecureRandom, SystemRandom};
use tidewatch_engine::{Database, Identity};
use tidewatch_types::{Error, Result, SqlState};

use self::jwt::Jwts;
use self::passwords::Passwords;
pub use self::passwords::wrong_password;
pub use self::tokens::Grant;
use self::tokens::Tokens;

/// Timers cannot be set for any time at all, and no connection lasts this long.
const FAR_OFF: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub struct Gate {
    database: Database,
    pub passwords: Passwords,
    pub tokens: Tokens,
    jwts: Jwts,
}

/// What a client has proved.
#[derive(Clone)]
pub struct Pass {
    pub identity: Identity,
    /// Tells apart those who share a role by JWTs. Empty for others.
    pub subject: String,
    /// When its token runs out. A password does not.
    pub expires: Option<Instant>,
}

impl Gate {
    /// Tokens outlive a restart if it has the same `secret` and `password`, which is the administrator's.
    pub fn new(database: Database, password: &str, secret: &str, jwts: Jwts) -> Self {
        let passwords = Passwords::new(database.clone(), password, secret);
        Self { database, passwords, tokens: Tokens::new(secret), jwts }
    }

    pub async fn by_password(&self, user: &str, password: &str) -> Result<Pass> {
        self.passwords.check(user, password).await?;
        Ok(Pass { identity: self.database.identity(user, None)?, subject: String::new(), expires: None })
    }

    pub fn by_token(&self, token: &str) -> Result<Pass> {
        let (identity, subject, expires) = if token.starts_with(tokens::PREFIX) {
            let Grant { user, expires, .. } = self.tokens.check(token, &self.passwords)?;
            (self.database.identity(&user, None), String::new(), expires)
        } else {
            let claims = self.jwts.check(token)?;
            let identity = self.database.identity(&claims.role, Some(claims.json.get()));
            // Many applications have a role of their own named "admin", and their tokens must not open the server's files.
            if identity.as_ref().is_ok_and(|identity| self.database.is_administrator(identity)) {
                return Err(refusal("a JWT cannot name a superuser")
                    .with_hint("Name a role that has been granted what it needs, or sign in with a password."));
            }
            (identity, claims.subject, claims.expires)
        };
        Ok(Pass { expires: Some(deadline(expires)?), identity: identity?, subject })
    }
}

impl Pass {
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|at| at <= Instant::now())
    }

    /// Returns when it [has expired](Self::has_expired).
    pub async fn expiry(&self) {
        match self.expires {
            Some(at) => tokio::time::sleep_until(at.into()).await,
            None => std::future::pending().await,
        }
    }
}

/// Tokens go by the real time, even where the database's clock is stopped.
fn deadline(expires: Timestamp) -> Result<Instant> {
    let left = Duration::try_from(expires.duration_since(Timestamp::now())).map_err(|_| expired())?;
    Ok(Instant::now() + left.min(FAR_OFF))
}

pub fn refusal(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message)
}

pub fn expired() -> Error {
    refusal("the token has expired").with_hint("Sign in again with a new one.")
}

/// A new secret that needs no quoting in a URL or a shell.
pub fn invent() -> String {
    URL_SAFE_NO_PAD.encode(random::<18>())
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system supplies random bytes");
    bytes
}
