//! Has the JWT library check signatures with ring, which TLS brings anyway, and not with a second library of its own.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::signature::{Error, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use ring::hmac;
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};

static PROVIDER: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::UnsupportedAlgorithm.into()),
    verifier_factory: |&algorithm, key| Ok(Box::new(Check { algorithm, key: key.clone() })),
    key_utils: KeyUtils::new_unimplemented(),
};

pub fn install() {
    // It fails only if it has been done.
    let _ = PROVIDER.install_default();
}

struct Check {
    algorithm: Algorithm,
    key: DecodingKey,
}

impl JwtVerifier for Check {
    fn algorithm(&self) -> Algorithm {
        self.algorithm
    }
}

impl Verifier<Vec<u8>> for Check {
    fn verify(&self, message: &[u8], signed: &Vec<u8>) -> Result<(), Error> {
        let bytes = self.key.try_get_as_bytes().unwrap_or_default();
        let by_secret = |scheme| hmac::verify(&hmac::Key::new(scheme, bytes), message, signed).is_ok();
        let by_public_key = |scheme| UnparsedPublicKey::new(scheme, bytes).verify(message, signed).is_ok();
        let by_rsa = |scheme| match self.key.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                RsaPublicKeyComponents { n, e }.verify(scheme, message, signed).is_ok()
            }
            DecodingKeyKind::SecretOrDer(_) => UnparsedPublicKey::new(scheme, bytes).verify(message, signed).is_ok(),
        };
        let is_good = match self.algorithm {
            algorithm if algorithm.family() != self.key.family() => false,
            Algorithm::HS256 => by_secret(hmac::HMAC_SHA256),
            Algorithm::HS384 => by_secret(hmac::HMAC_SHA384),
            Algorithm::HS512 => by_secret(hmac::HMAC_SHA512),
            Algorithm::RS256 => by_rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            Algorithm::RS384 => by_rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            Algorithm::RS512 => by_rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            Algorithm::PS256 => by_rsa(&signature::RSA_PSS_2048_8192_SHA256),
            Algorithm::PS384 => by_rsa(&signature::RSA_PSS_2048_8192_SHA384),
            Algorithm::PS512 => by_rsa(&signature::RSA_PSS_2048_8192_SHA512),
            Algorithm::ES256 => {
                by_public_key(&signature::ECDSA_P256_SHA256_FIXED as &dyn signature::VerificationAlgorithm)
            }
            Algorithm::ES384 => by_public_key(&signature::ECDSA_P384_SHA384_FIXED),
            Algorithm::EdDSA => by_public_key(&signature::ED25519),
            _ => false,
        };
        is_good.then_some(()).ok_or_else(Error::new)
    }
}
