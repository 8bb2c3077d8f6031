//! An open database, and the short way to use it.

use std::path::PathBuf;
use std::sync::Arc;

use tidewatch_cluster::Peers;
use tidewatch_sql::{Catalog, Environment, Source};
use tidewatch_store::Disk;
use tidewatch_types::{Result, Value};

use crate::cache::Cache;
use crate::committer::Committer;
use crate::compiled::Compiled;
use crate::live::Live;
use crate::session::Scope;
use crate::work::offload;
use crate::{Feed, Identity, Limits, MemoryLimits, Outcome, Session, SubscribeOptions};

const SUBSCRIBE: &str = "SUBSCRIBE ";

/// How to open a [`Database`]. By default it is in memory, with one worker.
#[derive(Clone, Debug)]
pub struct Options {
    /// The directory that keeps the data, which is made if need be. With none, nothing is kept.
    pub data: Option<PathBuf>,
    /// How much each of the journal's two files takes, before a checkpoint is made of it.
    pub journal_bytes: u64,
    /// The number of threads that keep live queries current.
    pub workers: usize,
    /// Processes that share that work, each with as many threads.
    pub peers: Option<Peers>,
    /// How far a subscriber may fall behind before it is ended with `53000`.
    pub backlog_bytes: usize,
    /// A `timestamptz` at which to stop the clock. Only `ADVANCE CLOCK` then moves it.
    pub clock: Option<i64>,
    pub limits: Limits,
    pub memory: MemoryLimits,
}

impl Default for Options {
    fn default() -> Self {
        let (journal_bytes, limits) = (Disk::JOURNAL_BYTES, Limits::default());
        Self {
            data: None,
            journal_bytes,
            workers: 1,
            peers: None,
            backlog_bytes: 64 << 20,
            clock: None,
            limits,
            memory: MemoryLimits::default(),
        }
    }
}

/// A handle that is cheap to clone. The database closes when the last one goes.
#[derive(Clone)]
pub struct Database(Arc<Shared>);

struct Shared {
    committer: Arc<Committer>,
    cache: Cache,
    /// What each session starts with.
    scope: Arc<Scope>,
    is_new: bool,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.committer.stop_threads();
    }
}

impl Database {
    /// Loads the data directory, if there is one. It fails with `55006` if another process has it open.
    pub async fn open(options: Options) -> Result<Self> {
        let committer = Arc::new(offload(|| Committer::open(&options))?);
        committer.clock.warn_if_behind(&committer.published());
        committer.start_alarm();
        committer.start_clerk();
        crate::memory::watch(&committer)?;
        let is_new = options.data.is_none() || committer.published().commit == 0;
        let scope = Arc::new(Scope::new(&options.limits));
        Ok(Self(Arc::new(Shared { committer, cache: Cache::default(), scope, is_new })))
    }

    /// Whether nothing had ever been committed to it when it was opened.
    pub fn is_new(&self) -> bool {
        self.0.is_new
    }

    /// The number of the last commit that readers can see.
    pub fn last_commit(&self) -> u64 {
        self.committer().published().commit
    }

    /// Fails with the cause once writes have stopped, because the disk failed or the database was closed.
    pub fn health(&self) -> Result<()> {
        self.committer().health()
    }

    /// The peers that have no part in the cluster just now, and why.
    pub fn absent_workers(&self) -> Vec<(String, String)> {
        self.live().roll.workers().filter_map(|worker| Some((worker.address, worker.absence?))).collect()
    }

    /// Fails with `53200` while the process is at its limit on memory, and so takes in nothing more.
    pub fn check_room(&self) -> Result<()> {
        self.committer().memory.check_room()
    }

    pub fn session(&self) -> Session {
        Session::new(self.clone(), self.0.scope.clone())
    }

    /// Runs SQL in a session of its own, as [`Session::execute`] does.
    pub async fn execute(&self, sql: &str, parameters: &[Value<'_>]) -> Result<Outcome> {
        self.session().execute(sql, parameters).await
    }

    /// Follows a query, whose parameters are given in their text form. More can be added to the same [`Feed`].
    pub async fn subscribe(&self, sql: &str, parameters: &[Option<&str>]) -> Result<Feed> {
        let mut feed = Feed::new(self, None);
        feed.subscribe(sql, parameters, SubscribeOptions::default()).await?;
        Ok(feed)
    }

    /// Lets the commits that are under way finish, ends live queries, and unlocks the data directory.
    pub async fn close(&self) {
        self.committer().close().await;
    }

    pub(crate) fn committer(&self) -> &Arc<Committer> {
        &self.0.committer
    }

    pub(crate) fn live(&self) -> &Live {
        self.committer().live()
    }

    pub(crate) fn cache(&self) -> &Cache {
        &self.0.cache
    }

    /// That of statements which no session runs: the administrator's, in UTC.
    pub(crate) fn environment<'a>(&'a self, catalog: &'a Catalog) -> Environment<'a> {
        self.0.scope.environment(catalog, true)
    }

    /// Compiles a `SUBSCRIBE` statement, or a query as one.
    pub(crate) fn compile_live(&self, sql: &str, identity: &Identity) -> Result<(Arc<Compiled>, Source<'static>)> {
        self.limits().check_statement(sql)?;
        let first = Source::single(sql)?;
        let start = first.as_ref().and_then(|source| source.text().get(..SUBSCRIBE.trim_end().len()));
        let prefix =
            if start.is_some_and(|word| word.eq_ignore_ascii_case(SUBSCRIBE.trim_end())) { "" } else { SUBSCRIBE };
        let compile = || -> Result<_> {
            let text = [prefix, sql].concat();
            let source = Source::single(&text)?.expect("the text has a word").into_owned();
            let root = self.committer().published();
            let environment =
                identity.acting_in(Environment { session_user: identity.role(), ..self.environment(&root.catalog) });
            Ok((self.cache().compile(&source, &[], &environment)?, source))
        };
        compile().map_err(|error| {
            let position = error.position.map(|position| position.saturating_sub(prefix.len()).max(1));
            error.with_position(position)
        })
    }
}
