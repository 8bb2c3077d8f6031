//! The keys that JWTs are checked by. A key says which algorithms it is for, so a token cannot choose a weaker reading of it.

use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, JwkSet, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};
use spki::{ObjectIdentifier, SubjectPublicKeyInfoRef};
use tokio_rustls::rustls::pki_types::SubjectPublicKeyInfoDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

/// As RFC 7518 requires for HS256. Anyone who holds a token can try secrets against it, without the server.
const SHORTEST_SECRET: usize = 32;
const RSA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.1");
const ED25519: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");
const P256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.3.1.7");
const P384: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.132.0.34");

pub struct Key {
    pub id: Option<String>,
    pub key: DecodingKey,
    pub algorithms: Vec<Algorithm>,
}

impl Key {
    /// An error completes a sentence about where the text came from, and quotes none of it.
    pub fn all(text: &str) -> Result<Vec<Self>, &'static str> {
        let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        // Whatever looks like a public key must never be taken for a secret.
        let (keys, complaint) = if text.contains("---") && text.contains("BEGIN") {
            let sections = SubjectPublicKeyInfoDer::pem_slice_iter(text.as_bytes());
            let keys = sections.map(|section| Self::of_public_key(&section.ok()?)).collect();
            (keys, "holds no PEM \"PUBLIC KEY\" of RSA, P-256, P-384 or Ed25519")
        } else if text.trim_start().starts_with(['{', '[']) {
            let set = serde_json::from_str::<JwkSet>(text).map(|set| set.keys);
            let jwks = set.or_else(|_| serde_json::from_str(text).map(|one| vec![one])).ok();
            (jwks.map(|jwks| jwks.iter().filter_map(Self::of_jwk).collect()), "holds no JWK that can check signatures")
        } else if ["ssh-", "ecdsa-", "http://", "https://"].iter().any(|start| text.starts_with(start)) {
            (None, "holds a URL or an SSH key, and not a secret, a PEM public key or a JWKS")
        } else {
            let key = DecodingKey::from_secret(text.as_bytes()).ok().and_then(Self::of_secret);
            (key.map(|key| vec![key]), "holds a secret of fewer than 32 bytes")
        };
        keys.filter(|keys: &Vec<_>| !keys.is_empty()).ok_or(complaint)
    }

    fn new(key: DecodingKey, algorithms: &[Algorithm]) -> Self {
        Self { id: None, key, algorithms: algorithms.into() }
    }

    fn of_secret(key: DecodingKey) -> Option<Self> {
        let is_long = key.try_get_as_bytes().ok()?.len() >= SHORTEST_SECRET;
        is_long.then(|| Self::new(key, AlgorithmFamily::Hmac.algorithms()))
    }

    fn of_public_key(der: &[u8]) -> Option<Self> {
        let info = SubjectPublicKeyInfoRef::try_from(der).ok()?;
        let bits = info.subject_public_key.as_bytes()?;
        match info.algorithm.oids().ok()? {
            (RSA, _) => Some(Self::new(DecodingKey::from_rsa_der(bits), AlgorithmFamily::Rsa.algorithms())),
            (ED25519, _) => Some(Self::new(DecodingKey::from_ed_der(bits), &[Algorithm::EdDSA])),
            (_, Some(P256)) => Some(Self::new(DecodingKey::from_ec_der(bits), &[Algorithm::ES256])),
            (_, Some(P384)) => Some(Self::new(DecodingKey::from_ec_der(bits), &[Algorithm::ES384])),
            _ => None,
        }
    }

    fn of_jwk(jwk: &Jwk) -> Option<Self> {
        let is_for_signing =
            jwk.common.public_key_use.as_ref().is_none_or(|purpose| *purpose == PublicKeyUse::Signature);
        let key = DecodingKey::from_jwk(jwk).ok().filter(|_| is_for_signing)?;
        let Self { key, mut algorithms, .. } = match &jwk.algorithm {
            AlgorithmParameters::OctetKey(_) => Self::of_secret(key)?,
            AlgorithmParameters::RSA(_) => Self::new(key, AlgorithmFamily::Rsa.algorithms()),
            AlgorithmParameters::EllipticCurve(it) if it.curve == EllipticCurve::P256 => {
                Self::new(key, &[Algorithm::ES256])
            }
            AlgorithmParameters::EllipticCurve(it) if it.curve == EllipticCurve::P384 => {
                Self::new(key, &[Algorithm::ES384])
            }
            AlgorithmParameters::OctetKeyPair(it) if it.curve == EllipticCurve::Ed25519 => {
                Self::new(key, &[Algorithm::EdDSA])
            }
            _ => return None,
        };
        algorithms.retain(|&algorithm| jwk.common.key_algorithm.is_none_or(|named| named == algorithm.into()));
        (!algorithms.is_empty()).then(|| Self { id: jwk.common.key_id.clone(), key, algorithms })
    }
}
