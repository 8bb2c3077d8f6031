//! Cancel requests, which come on a connection of their own and name another by its key.

use std::collections::HashMap;

use parking_lot::Mutex;
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::startup::{BackendKeyData, SecretKey};
use tidewatch_engine::Canceller;

use crate::sign_in::random;

/// What the protocol calls a process id, and a secret. Both are random here.
type Key = (i32, i32);

#[derive(Default)]
pub struct Backends(Mutex<HashMap<Key, Canceller>>);

/// A connection can be cancelled for as long as it holds this.
pub struct Registration<'a> {
    backends: &'a Backends,
    key: Key,
}

impl Backends {
    pub fn register(&self, canceller: Canceller) -> Registration<'_> {
        let key = (i32::from_ne_bytes(random()) & i32::MAX, i32::from_ne_bytes(random()));
        self.0.lock().insert(key, canceller);
        Registration { backends: self, key }
    }

    pub fn terminate_all(&self) {
        self.0.lock().values().for_each(Canceller::terminate);
    }

    pub fn cancel(&self, request: &CancelRequest) {
        if let Some(secret) = request.secret_key.as_i32()
            && let Some(canceller) = self.0.lock().get(&(request.pid, secret))
        {
            canceller.cancel();
        }
    }
}

impl Registration<'_> {
    pub fn message(&self) -> BackendKeyData {
        BackendKeyData::new(self.key.0, SecretKey::I32(self.key.1))
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.backends.0.lock().remove(&self.key);
    }
}
