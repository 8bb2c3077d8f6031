//! The server's thread that finds out which workers answer, and links them into a formation.
//!
//! It offers a new one when the last has been cut, and when a worker that was absent answers again.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::answers::Member;
use crate::bond::{Bond, Tie};
use crate::exchange::Mesh;
use crate::link::{Link, Linker, PATIENCE, Secret};
use crate::protocol::{FormationId, Hello, Roster};

/// How often absent workers are called. It doubles each time that those who answer cannot be linked.
const PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The other processes of a cluster.
#[derive(Clone, Debug)]
pub struct Peers {
    /// Each is a host and a port, by which the others reach it too.
    pub addresses: Vec<String>,
    pub secret: Secret,
}

/// How a worker process is doing.
#[derive(Clone)]
pub struct Standing {
    pub address: String,
    /// Why it has no part in the dataflow, if it has none.
    pub absence: Option<String>,
    /// To all the others, from its start to its last step.
    pub bytes_sent: u64,
}

/// Who is in the cluster, for anyone to ask.
#[derive(Default)]
pub struct Roll {
    entries: Vec<Entry>,
    sent: Arc<AtomicU64>,
}

struct Entry {
    address: String,
    absence: Mutex<Option<String>>,
    bytes_sent: Arc<AtomicU64>,
}

impl Roll {
    pub fn of(peers: Option<&Peers>) -> Self {
        let entry = |address: &String| Entry {
            address: address.clone(),
            absence: Mutex::new(Some("it has yet to join".into())),
            bytes_sent: Arc::default(),
        };
        Self { entries: peers.iter().flat_map(|peers| &peers.addresses).map(entry).collect(), ..Self::default() }
    }

    pub fn workers(&self) -> impl Iterator<Item = Standing> {
        self.entries.iter().map(|Entry { address, absence, bytes_sent }| Standing {
            address: address.clone(),
            absence: absence.lock().clone(),
            bytes_sent: bytes_sent.load(Ordering::Relaxed),
        })
    }

    /// By the server.
    pub fn bytes_sent(&self) -> u64 {
        self.sent.load(Ordering::Relaxed)
    }

    /// Marks as present those of a formation that has been taken up.
    pub(crate) fn admit(&self, members: &[Member]) {
        for entry in self.entries.iter().filter(|entry| members.iter().any(|it| it.address == entry.address)) {
            if entry.absence.lock().take().is_some() {
                tracing::info!(worker = entry.address, "a worker has joined");
            }
        }
    }

    pub(crate) fn dismiss_all(&self, cause: &str) {
        self.entries.iter().for_each(|entry| entry.dismiss(cause.into()));
    }
}

impl Entry {
    fn dismiss(&self, cause: String) {
        if self.absence.lock().replace(cause.clone()).as_ref() != Some(&cause) {
            tracing::warn!(worker = self.address, cause, "a worker is absent");
        }
    }
}

pub(crate) struct Formation {
    pub mesh: Mesh,
    /// In the order of their places.
    pub members: Vec<Member>,
}

impl Formation {
    pub fn alone(threads: usize) -> Self {
        Self { mesh: Mesh::alone(threads), members: Vec::new() }
    }
}

/// Where the recruiter leaves formations. It stops once this is dropped.
#[derive(Default)]
pub(crate) struct Offers {
    offer: Mutex<Option<Formation>>,
    made: Condvar,
    /// No worker is called before this.
    rest: Mutex<Option<Instant>>,
}

impl Offers {
    pub fn has_one(&self) -> bool {
        self.offer.lock().is_some()
    }

    /// One comes soon if the last has been cut.
    pub fn take(&self) -> Option<Formation> {
        let mut offer = self.offer.lock();
        self.made.wait_while(&mut offer, |offer| offer.is_none());
        offer.take()
    }

    /// Has the server do without workers for a while.
    pub fn rest(&self) {
        *self.rest.lock() = Some(Instant::now() + LONGEST_PAUSE);
        self.offer.lock().take();
    }
}

pub(crate) struct Recruiter {
    linker: Linker,
    roll: Arc<Roll>,
    threads: usize,
    offers: Weak<Offers>,
    /// The bond of the last offer, and its members.
    latest: Option<(Arc<Bond>, Vec<String>)>,
}

impl Recruiter {
    /// `tell` is called after each offer.
    pub fn start(
        secret: Secret,
        roll: Arc<Roll>,
        threads: usize,
        tell: impl Fn() + Send + 'static,
    ) -> io::Result<Arc<Offers>> {
        let (offers, linker) = (Arc::<Offers>::default(), Linker { secret, sent: roll.sent.clone() });
        let recruiter = Self { linker, roll, threads, offers: Arc::downgrade(&offers), latest: None };
        crate::spawn("recruiter", move || _ = recruiter.run(tell))?;
        Ok(offers)
    }

    fn run(mut self, tell: impl Fn()) -> Option<()> {
        let mut pause = PAUSE;
        loop {
            let loss = self.latest.as_ref().and_then(|(bond, _)| bond.wait(pause));
            let is_resting = self.offers.upgrade()?.rest.lock().is_some_and(|until| Instant::now() < until);
            if let Some(cause) = loss {
                tracing::warn!(cause, "the cluster has come apart, and is formed again");
                self.latest = None;
            }
            let formation = match if is_resting { Ok(None) } else { self.recruit() } {
                Ok(formation) => formation.inspect(|_| pause = PAUSE),
                Err(()) => {
                    pause = LONGEST_PAUSE.min(pause * 2);
                    None
                }
            };
            if let Some(formation) = formation.or_else(|| self.latest.is_none().then(|| Formation::alone(self.threads)))
            {
                let members = formation.members.iter().map(|member| member.address.clone()).collect();
                self.latest = Some((formation.mesh.tie.0.clone(), members));
                let offers = self.offers.upgrade()?;
                *offers.offer.lock() = Some(formation);
                offers.made.notify_one();
                tell();
            }
        }
    }

    fn is_member(&self, entry: &Entry) -> bool {
        self.latest.as_ref().is_some_and(|(_, members)| members.contains(&entry.address))
    }

    /// A formation of all who answer, if any of them is not in the latest. The roll says why it has failed.
    fn recruit(&self) -> Result<Option<Formation>, ()> {
        let id = fastrand::u128(..);
        let mut answered = self.call(id, |entry| !self.is_member(entry));
        if answered.is_empty() {
            return Ok(None);
        }
        answered.extend(self.call(id, |entry| self.is_member(entry)));
        let newcomers = Vec::from_iter(answered.iter().map(|(entry, _)| *entry).filter(|entry| !self.is_member(entry)));
        let failed = |cause: io::Error| newcomers.iter().for_each(|entry| entry.dismiss(cause.to_string()));
        self.link(id, answered).map(Some).map_err(failed)
    }

    /// Calls all at once, so that those who are silent cost one wait.
    fn call(&self, formation: FormationId, is_wanted: impl Fn(&Entry) -> bool) -> Vec<(&Entry, Link)> {
        let (hello, linker) = (&Hello { formation, place: None }, &self.linker);
        let wanted = self.roll.entries.iter().filter(|entry| is_wanted(entry));
        let answers: Vec<_> = thread::scope(|scope| {
            let calls = Vec::from_iter(wanted.map(|it| scope.spawn(move || (it, hello.say(linker, &it.address)))));
            calls.into_iter().filter_map(|call| call.join().ok()).collect()
        });
        let answered = |(entry, link): (&'_ Entry, io::Result<Link>)| link.map_err(|it| entry.dismiss(it.to_string()));
        answers.into_iter().filter_map(|answer| Some((answer.0, answered(answer).ok()?))).collect()
    }

    fn link(&self, formation: FormationId, answered: Vec<(&Entry, Link)>) -> io::Result<Formation> {
        let member = |(entry, link): (&Entry, Link)| Member {
            address: entry.address.clone(),
            link,
            bytes_sent: entry.bytes_sent.clone(),
        };
        let (tie, mut members) = (Tie::default(), Vec::from_iter(answered.into_iter().map(member)));
        let (addresses, threads) = (Vec::from_iter(members.iter().map(|it| it.address.clone())), self.threads);
        let of = |address: &str, cause: io::Error| io::Error::other(format!("{address}: {cause}"));
        let mut links = vec![None];
        for (place, Member { address, link, .. }) in (1..).zip(&mut members) {
            let mut invite = || {
                tie.keep_alive(link)?;
                link.send(&Roster { addresses: addresses.clone(), place, threads })?;
                let channel = Hello { formation, place: Some(0) }.say(&self.linker, address)?;
                tie.keep_alive(&channel).map(|()| channel)
            };
            links.push(Some((address.clone(), invite().map_err(|cause| of(address, cause))?)));
        }
        // A worker dials those before it, so the last has the first news of any that cannot be reached.
        for Member { address, link, .. } in members.iter_mut().rev() {
            link.socket().set_read_timeout(Some(3 * PATIENCE))?;
            let reached = link.receive::<Result<(), String>>().and_then(|it| it.map_err(io::Error::other));
            reached.map_err(|cause| of(address, cause))?;
        }
        Ok(Formation { mesh: Mesh { tie, links, threads }, members })
    }
}
