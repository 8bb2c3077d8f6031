//! Signing in, by PLAIN (RFC 4616) or SCRAM (RFC 5802). Kafka hashes a password as it is written, where the RFC and the
//! SASL libraries normalize it first.

use std::num::NonZeroU32;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use ring::rand::SystemRandom;
use ring::{digest, hmac, pbkdf2};
use tidewatch_engine::kafka::{Login, Mechanism};
use tidewatch_types::{Error, Result, SqlState};

use super::connection::Connection;
use super::lasting;

/// Kafka allows 4,096 to 16,384. Fewer would weaken the proof, and far more would only stall us.
const ITERATIONS: std::ops::RangeInclusive<u32> = 4096..=1 << 20;

pub async fn sign_in(broker: &mut Connection, login: &Login) -> Result<()> {
    let name = login.mechanism.name();
    let hashes = match login.mechanism {
        Mechanism::Plain => None,
        Mechanism::ScramSha256 => Some((hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256)),
        Mechanism::ScramSha512 => Some((hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512)),
    };
    let offer = broker.call(&SaslHandshakeRequest::default().with_mechanism(name.into())).await?;
    if offer.error_code != 0 {
        let offered: Vec<_> = offer.mechanisms.iter().map(|it| it.as_str()).collect();
        let offered = if offered.is_empty() { "none".into() } else { offered.join(", ") };
        return Err(lasting(format!("{broker} does not take {name}")).with_hint(format!("It offers: {offered}.")));
    }
    let Some(hashes) = hashes else {
        return step(broker, login, format!("\0{}\0{}", login.username, login.password.reveal())).await.map(drop);
    };
    let nonce: [u8; 18] =
        ring::rand::generate(&SystemRandom::new()).map_err(|_| lasting("no random numbers"))?.expose();
    let scram = Scram { hashes, login, nonce: &BASE64_STANDARD.encode(nonce) };
    let challenge = step(broker, login, format!("n,,{}", scram.opening())).await?;
    let unsound = |broker: &Connection| lasting(format!("{broker} did not prove that it knows the password"));
    let (proof, expected) = scram.answer(&challenge).ok_or_else(|| unsound(broker))?;
    let verdict = step(broker, login, proof).await?;
    if verdict.split(|&byte| byte == b',').next() == Some(expected.as_bytes()) { Ok(()) } else { Err(unsound(broker)) }
}

async fn step(broker: &mut Connection, login: &Login, message: String) -> Result<Bytes> {
    let answer = broker.call(&SaslAuthenticateRequest::default().with_auth_bytes(message.into())).await?;
    if answer.error_code != 0 {
        let cause = answer.error_message.map(|cause| format!(": {cause}")).unwrap_or_default();
        let message = format!("{broker} refused the password of user \"{}\"{cause}", login.username);
        return Err(Error::new(SqlState::INVALID_PASSWORD, message));
    }
    Ok(answer.auth_bytes)
}

struct Scram<'a> {
    hashes: (hmac::Algorithm, pbkdf2::Algorithm),
    login: &'a Login,
    nonce: &'a str,
}

impl Scram<'_> {
    fn opening(&self) -> String {
        format!("n={},r={}", self.login.username.replace('=', "=3D").replace(',', "=2C"), self.nonce)
    }

    /// Our last message, and what the broker must say to it. None if the challenge is unsound.
    fn answer(&self, challenge: &[u8]) -> Option<(String, String)> {
        let challenge = str::from_utf8(challenge).ok()?;
        let mut parts = challenge.split(',');
        let mut part = |name| parts.next()?.strip_prefix(name);
        let nonce = part("r=").filter(|nonce| nonce.starts_with(self.nonce))?;
        let salt = BASE64_STANDARD.decode(part("s=")?).ok()?;
        let iterations = NonZeroU32::new(part("i=")?.parse().ok().filter(|count| ITERATIONS.contains(count))?)?;

        let (mac, stretch) = self.hashes;
        let sign = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(mac, key), text.as_bytes());
        let mut salted = vec![0; mac.digest_algorithm().output_len()];
        pbkdf2::derive(stretch, iterations, &salt, self.login.password.reveal().as_bytes(), &mut salted);
        let (ours, theirs) = (sign(&salted, "Client Key"), sign(&salted, "Server Key"));
        let closing = format!("c=biws,r={nonce}");
        let transcript = format!("{},{challenge},{closing}", self.opening());
        let signature = sign(digest::digest(mac.digest_algorithm(), ours.as_ref()).as_ref(), &transcript);
        let proof: Vec<_> = ours.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
        let expected = format!("v={}", BASE64_STANDARD.encode(sign(theirs.as_ref(), &transcript)));
        Some((format!("{closing},p={}", BASE64_STANDARD.encode(proof)), expected))
    }
}

#[cfg(test)]
mod tests {
    use tidewatch_engine::sources::Secret;

    use super::*;

    #[test]
    fn scram_gives_the_example_of_rfc_7677() {
        let login =
            Login { mechanism: Mechanism::ScramSha256, username: "user".into(), password: Secret::new("pencil") };
        let hashes = (hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256);
        let scram = Scram { hashes, login: &login, nonce: "rOprNGfwEbeRWgbNEkqO" };
        let nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
        let answer = |nonce, count| scram.answer(format!("r={nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i={count}").as_bytes());
        let (proof, verdict) = answer(nonce, 4096).unwrap();
        assert_eq!(proof, format!("c=biws,r={nonce},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        assert_eq!(verdict, "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
        assert_eq!([answer("another", 4096), answer(nonce, 1), answer(nonce, u32::MAX)], [None, None, None]);
    }
}
