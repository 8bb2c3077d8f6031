//! The administrator's password, in the forms in which it is checked.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramSecret, gen_salted_password};
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use tidewatch_types::{Error, SqlState};

use crate::server::USER;

/// Does not hold the password itself.
pub struct Password {
    salt: [u8; 16],
    /// Takes thousands of hashes to make, so it is made once.
    salted: Vec<u8>,
    key: hmac::Key,
    tag: hmac::Tag,
}

impl Password {
    pub fn new(password: &str) -> Self {
        let salt = random();
        let salted = gen_salted_password(password, &salt, SCRAM_ITERATIONS).expect("the default count is allowed");
        let key = hmac::Key::new(hmac::HMAC_SHA256, &random::<32>());
        Self { salt, salted, tag: hmac::sign(&key, password.as_bytes()), key }
    }

    /// Takes the same time wherever the guess is wrong.
    pub fn admits(&self, user: &str, guess: &str) -> bool {
        hmac::verify(&self.key, guess.as_bytes(), self.tag.as_ref()).is_ok() & (user == USER)
    }

    /// An unknown user gets a secret that nothing matches, and so learns no more than from a wrong password.
    pub fn scram_secret(&self, user: &str) -> ScramSecret {
        let salted = if user == USER { self.salted.clone() } else { random::<32>().into() };
        ScramSecret::verifier_from_salted_password(self.salt.into(), salted, SCRAM_ITERATIONS)
    }
}

pub fn wrong(user: &str) -> Error {
    Error::new(SqlState::INVALID_PASSWORD, format!("password authentication failed for user \"{user}\""))
}

/// A new password that needs no quoting in a URL or a shell.
pub fn invent() -> String {
    URL_SAFE_NO_PAD.encode(random::<18>())
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system supplies random bytes");
    bytes
}
