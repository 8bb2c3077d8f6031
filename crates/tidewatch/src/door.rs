//! Counts connections, so that there is always room for an administrator, and files for the data.
//!
//! A connection is a *stranger* until it has signed in. When there are too many of those, the oldest is closed and not
//! the newest, so sockets that say nothing cannot keep out a client that signs in promptly.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use parking_lot::Mutex;
use tidewatch_engine::Identity;
use tidewatch_engine::limits::exceeded;
use tidewatch_types::{Error, Result, SqlState};
use tokio::task::JoinHandle;

/// How many more connections superusers may make when the server is full.
const RESERVED: usize = 16;
/// The room for strangers when the server is full, and when it is not.
const FEWEST_STRANGERS: usize = 128;
const MOST_STRANGERS: usize = 20_000;
/// For the data directory, sources, sinks and channels, unless that is over a quarter of all that may be open.
const OWN_FILES: usize = 2048;

/// A role, and a token's subject.
type User = (String, Option<String>);

pub struct Door {
    pub most: usize,
    most_for_user: usize,
    inside: Mutex<Inside>,
}

#[derive(Default)]
struct Inside {
    arrivals: u64,
    /// By order of arrival, with the tasks that serve each.
    strangers: BTreeMap<u64, (IpAddr, Vec<JoinHandle<()>>)>,
    signed_in: usize,
    users: HashMap<User, usize>,
}

/// A connection, which counts until this is dropped.
pub struct Visitor {
    door: Arc<Door>,
    number: u64,
    address: IpAddr,
    /// Who first signed in on it.
    user: OnceLock<User>,
}

impl Door {
    /// It takes fewer than `most` if the process may not have that many `files` open.
    pub fn new(most: usize, most_for_user: usize, files: usize) -> Arc<Self> {
        let sockets = files - OWN_FILES.min(files / 4);
        let most = most.min(sockets.saturating_sub(RESERVED + FEWEST_STRANGERS).max(1));
        Arc::new(Self { most, most_for_user, inside: Mutex::default() })
    }

    /// If it has to make room, it returns once the other connection's file is closed.
    pub async fn enter(self: &Arc<Self>, address: IpAddr) -> Arc<Visitor> {
        let (number, oldest) = {
            let inside = &mut *self.inside.lock();
            let room = (self.most + RESERVED + FEWEST_STRANGERS - inside.signed_in).min(MOST_STRANGERS);
            let oldest = if inside.strangers.len() >= room { inside.strangers.pop_first() } else { None };
            inside.arrivals += 1;
            inside.strangers.insert(inside.arrivals, (address, Vec::new()));
            (inside.arrivals, oldest)
        };
        let visitor = Arc::new(Visitor { door: self.clone(), number, address, user: OnceLock::new() });
        if let Some((_, (client, tasks))) = oldest {
            tracing::warn!(%client, "too many connections have yet to sign in, so the oldest was closed");
            tasks.iter().for_each(JoinHandle::abort);
            join_all(tasks).await;
        }
        visitor
    }
}

impl Visitor {
    /// Runs a task that serves it, and that ends if it has to make room before it has signed in.
    pub fn spawn(&self, serve: impl Future<Output = ()> + Send + 'static) {
        let task = tokio::spawn(serve);
        let mut inside = self.door.inside.lock();
        if let Some((_, tasks)) = inside.strangers.get_mut(&self.number) {
            tasks.push(task);
        } else if self.user.get().is_none() {
            drop(inside);
            task.abort();
        }
    }

    /// Counts it as signed in, unless it is already. Fails with `53300` if there is no room.
    pub fn admit(&self, identity: &Identity) -> Result<()> {
        if self.user.get().is_some() {
            return Ok(());
        }
        let (door, user) = (&self.door, (identity.role().to_owned(), identity.subject().map(String::from)));
        let refuse =
            |message, most, advice, flag| Err(exceeded(SqlState::TOO_MANY_CONNECTIONS, message, most, advice, flag));
        let (mut inside, is_superuser) = (door.inside.lock(), identity.was_superuser());
        let reserved = if is_superuser { RESERVED } else { 0 };
        if inside.signed_in >= door.most + reserved || !inside.strangers.contains_key(&self.number) {
            let flag = "--max-connections and its limit on open files";
            return refuse("sorry, too many clients already", door.most, "Try again later", flag);
        }
        if !is_superuser && inside.users.get(&user).is_some_and(|&open| open >= door.most_for_user) {
            return refuse(
                "too many connections for the user",
                door.most_for_user,
                "Close some",
                "--max-user-connections",
            );
        }
        inside.strangers.remove(&self.number);
        inside.signed_in += 1;
        *inside.users.entry(self.user.get_or_init(|| user).clone()).or_default() += 1;
        Ok(())
    }

    /// Logs an error that the client is given, if it is of a kind that concerns the operator.
    pub fn note(&self, error: &Error) {
        let (client, user) = (self.address, self.user.get().map(|(role, _)| role.as_str()));
        let (code, cause) = (error.code.as_str(), error.for_log());
        let is_timeout = error.code == SqlState::QUERY_CANCELED && error.message.ends_with("timeout");
        match &code[..2] {
            "28" => tracing::warn!(%client, user, code, cause, "a sign-in was refused"),
            "58" | "XX" => tracing::error!(%client, user, code, cause, "a request failed by the server's fault"),
            class if is_timeout || matches!(class, "53" | "54") || code == "25P03" => {
                tracing::warn!(%client, user, code, cause, "a limit was reached");
            }
            _ => tracing::debug!(%client, user, code, "a request failed"),
        }
    }
}

impl Drop for Visitor {
    fn drop(&mut self) {
        let mut inside = self.door.inside.lock();
        let Some(user) = self.user.take() else {
            inside.strangers.remove(&self.number);
            return;
        };
        inside.signed_in -= 1;
        if let Entry::Occupied(open) = inside.users.entry(user) {
            open.replace_entry_with(|_, open| Some(open - 1).filter(|&left| left > 0));
        }
    }
}
