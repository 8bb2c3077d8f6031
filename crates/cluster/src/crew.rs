//! All of a server's workers: its own threads, and the processes that have joined it.

use std::io;
use std::sync::Arc;

use tidewatch_dataflow::{Report, Step};
use tidewatch_types::{Error, Result, SqlState};

use crate::answers::{Place, Proxy};
use crate::bond::Tie;
use crate::exchange::Share;
use crate::orders::Readers;
use crate::recruiter::{Formation, Offers, Peers, Recruiter, Roll};

/// The first worker runs on the thread that has this.
pub struct Crew {
    /// Dropped before the team, so that the recruiter does not take the end for a loss.
    offers: Option<Arc<Offers>>,
    team: Option<Team>,
    roll: Arc<Roll>,
    threads: usize,
}

/// A formation at work.
struct Team {
    share: Share,
    proxies: Vec<Proxy>,
    readers: Readers,
}

impl Crew {
    /// Starts `threads` workers here and in each of the `peers` that answers. `tell` is called, on another thread,
    /// whenever [`should_regroup`](Self::should_regroup) may have become true.
    pub fn start(
        threads: usize,
        peers: Option<Peers>,
        roll: Arc<Roll>,
        tell: impl Fn() + Send + 'static,
    ) -> Result<Self> {
        let start = || {
            let offers = peers.map(|peers| Recruiter::start(peers.secret, roll.clone(), threads, tell)).transpose()?;
            let mut crew = Self { offers, team: None, roll, threads };
            crew.take_up().map(|()| crew)
        };
        start().map_err(|cause| Error::new(SqlState::INSUFFICIENT_RESOURCES, cause.to_string()))
    }

    /// None if a process has been lost, and all state with it. The crew must then [regroup](Self::regroup).
    pub fn step(&mut self, step: &Arc<Step>) -> Option<Report> {
        let Team { share, proxies, readers } = self.team.as_mut()?;
        if !proxies.is_empty() {
            let Some(order) = readers.order(step).map(Arc::new) else { return Some(Report::default()) };
            proxies.iter().for_each(|proxy| _ = proxy.orders.send((step.clone(), order.clone())));
        }
        let mut report = share.dataflow.step(step.clone())?;
        for proxy in proxies {
            report.absorb(proxy.reports.recv().ok()?);
        }
        Some(report)
    }

    /// Whether any of the workers are in other processes.
    pub fn is_spread(&self) -> bool {
        self.team.as_ref().is_some_and(|team| !team.proxies.is_empty())
    }

    /// Whether a process has been lost, or one that was absent is ready to join.
    pub fn should_regroup(&self) -> bool {
        self.offers.as_ref().is_some_and(|offers| offers.has_one())
    }

    /// Starts afresh, with no templates, among the processes that answer.
    pub fn regroup(&mut self) {
        if let Err(cause) = self.take_up() {
            tracing::error!(%cause, "could not start the workers again");
        }
    }

    /// Likewise, but leaves the other processes out for a while.
    pub fn go_alone(&mut self) {
        self.offers.iter().for_each(|offers| offers.rest());
        self.roll.dismiss_all("the cluster kept failing, and is left out for a minute");
        self.regroup();
    }

    fn take_up(&mut self) -> io::Result<()> {
        self.team = None;
        let offer = self.offers.as_ref().and_then(|offers| offers.take());
        let Formation { mesh, members } = offer.unwrap_or_else(|| Formation::alone(self.threads));
        let (processes, threads, share) = (mesh.links.len(), mesh.threads, mesh.start()?);
        self.roll.admit(&members);
        let proxy =
            |(process, member)| Proxy::start(member, Place { process, processes, threads }, Tie(share.tie.0.clone()));
        let proxies = (1..).zip(members).map(proxy).collect::<io::Result<_>>()?;
        self.team = Some(Team { share, proxies, readers: Readers::default() });
        Ok(())
    }
}
