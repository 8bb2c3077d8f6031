//! Makes UUIDs.

use crate::Function;
use crate::function::arguments::Uuid;
use crate::function::define;

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        #[volatile] "gen_random_uuid"() -> Uuid = random().to_vec().into();
    }
}

/// A UUID of version 4. People use these as secrets, so the generator is a cryptographic one.
fn random() -> [u8; 16] {
    let mut bytes: [u8; 16] = rand::random();
    bytes[6] = 0x40 | bytes[6] & 0x0f;
    bytes[8] = 0x80 | bytes[8] & 0x3f;
    bytes
}
