//! Passwords, which are known only by their SCRAM verifiers.
//!
//! A user who cannot sign in gets a verifier that nothing matches, and whose salt is the same each time. So neither the
//! exchange nor the time that it takes tells an unknown user from a wrong password.

use std::collections::HashMap;
use std::num::NonZero;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::RwLock;
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramSecret, gen_salted_password};
use ring::{digest, hmac};
use tidewatch_engine::Database;
use tidewatch_types::{Error, Result, SqlState};
use tokio::sync::Semaphore;

use super::random;
use crate::server::USER;

const SALT_BYTES: usize = 16;

pub struct Passwords {
    database: Database,
    administrator: Verifier,
    salts: hmac::Key,
    /// For each user, a keyed hash of the last password that was right, and of the verifier that said so.
    proven: RwLock<HashMap<String, hmac::Tag>>,
    proofs: hmac::Key,
    /// Keeps wrong guesses from taking every core.
    hashers: Semaphore,
}

#[derive(Clone)]
pub struct Verifier {
    iterations: usize,
    salt: Vec<u8>,
    stored_key: Vec<u8>,
    server_key: Vec<u8>,
}

impl Passwords {
    pub(super) fn new(database: Database, password: &str, secret: &str) -> Self {
        let salts = hmac::Key::new(hmac::HMAC_SHA256, format!("salts {secret}").as_bytes());
        let administrator = Verifier::derive(password, salt(&salts, USER), SCRAM_ITERATIONS);
        let administrator = administrator.expect("the default count is allowed");
        let proofs = hmac::Key::new(hmac::HMAC_SHA256, &random::<32>());
        let proven = HashMap::from([(USER.into(), hmac::sign(&proofs, &administrator.with(password.as_bytes())))]);
        let hashers = Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get).div_ceil(2));
        Self { database, administrator, salts, proven: proven.into(), proofs, hashers }
    }

    pub fn verifier(&self, user: &str) -> Verifier {
        if user == USER {
            return self.administrator.clone();
        }
        let (stored_key, server_key) = (random::<32>().into(), random::<32>().into());
        let decoy = Verifier { iterations: SCRAM_ITERATIONS, salt: salt(&self.salts, user), stored_key, server_key };
        self.database.password_verifier(user).and_then(|text| Verifier::parse(&text)).unwrap_or(decoy)
    }

    /// Gives the verifier that `guess` matches. That takes thousands of hashes, unless it has matched before.
    pub async fn check(&self, user: &str, guess: &str) -> Result<Verifier> {
        let verifier = self.verifier(user);
        let claim = verifier.with(guess.as_bytes());
        let is_proven =
            || self.proven.read().get(user).is_some_and(|tag| hmac::verify(&self.proofs, &claim, tag.as_ref()).is_ok());
        if is_proven() {
            return Ok(verifier);
        }
        let _turn = self.hashers.acquire().await;
        // Of a crowd that comes at once, only the first has to be hashed.
        if is_proven() {
            return Ok(verifier);
        }
        let derived =
            tokio::task::block_in_place(|| Verifier::derive(guess, verifier.salt.clone(), verifier.iterations));
        let proof = derived.map(|derived| hmac::sign(&self.proofs, &derived.with(guess.as_bytes())));
        let proof = proof.filter(|proof| hmac::verify(&self.proofs, &claim, proof.as_ref()).is_ok());
        self.proven.write().insert(user.into(), proof.ok_or_else(|| wrong_password(user))?);
        Ok(verifier)
    }
}

impl Verifier {
    /// Reads `SCRAM-SHA-256$iterations:salt$StoredKey:ServerKey`.
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.strip_prefix("SCRAM-SHA-256$")?.split([':', '$']);
        let iterations = parts.next()?.parse().ok()?;
        let mut bytes = || STANDARD.decode(parts.next()?).ok();
        Some(Self { iterations, salt: bytes()?, stored_key: bytes()?, server_key: bytes()? })
    }

    fn derive(password: &str, salt: Vec<u8>, iterations: usize) -> Option<Self> {
        let salted = hmac::Key::new(hmac::HMAC_SHA256, &gen_salted_password(password, &salt, iterations).ok()?);
        let stored_key = digest::digest(&digest::SHA256, hmac::sign(&salted, b"Client Key").as_ref()).as_ref().into();
        Some(Self { iterations, salt, stored_key, server_key: hmac::sign(&salted, b"Server Key").as_ref().into() })
    }

    /// A message whose signature stops being good when the password is changed.
    pub(super) fn with(&self, message: &[u8]) -> Vec<u8> {
        [&self.stored_key, message].concat()
    }
}

impl From<Verifier> for ScramSecret {
    fn from(Verifier { iterations, salt, stored_key, server_key }: Verifier) -> Self {
        Self::Verifier { salt, iterations, stored_key, server_key }
    }
}

fn salt(key: &hmac::Key, user: &str) -> Vec<u8> {
    hmac::sign(key, user.as_bytes()).as_ref()[..SALT_BYTES].into()
}

pub fn wrong_password(user: &str) -> Error {
    Error::new(SqlState::INVALID_PASSWORD, format!("password authentication failed for user \"{user}\""))
}
