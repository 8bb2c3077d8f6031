//! Idle connections, kept for the next message.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const MOST_IDLE: usize = 128;
const LONGEST_IDLE: Duration = Duration::from_secs(30);

/// Connections `C` by the peer `P` that they lead to, the longest idle first.
pub struct Pool<P, C>(Mutex<VecDeque<(P, C, Instant)>>);

impl<P, C> Default for Pool<P, C> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<P: PartialEq, C> Pool<P, C> {
    pub fn take(&self, peer: &P) -> Option<C> {
        let mut idle = self.0.lock();
        let at = idle.iter().rposition(|(other, ..)| other == peer)?;
        idle.remove(at).map(|(_, connection, _)| connection)
    }

    pub fn put(&self, peer: P, connection: C) {
        let mut idle = self.0.lock();
        if idle.len() == MOST_IDLE {
            idle.pop_front();
        }
        idle.push_back((peer, connection, Instant::now()));
    }

    pub fn tidy(&self) {
        self.0.lock().retain(|(.., since)| since.elapsed() < LONGEST_IDLE);
    }
}
