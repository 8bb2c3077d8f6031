//! Answers a running statement's calls of the functions that read the catalog or the session.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use tidewatch_sql::Bound;
use tidewatch_sql::system::{self, Asks, Inquiry};
use tidewatch_types::function::Server;
use tidewatch_types::{Error, Result, TableId, Value};

use super::{Scope, Session, settings};
use crate::Reply;
use crate::compiled::Compiled;
use crate::derived::Version;
use crate::job::Call;
use crate::root::Root;

/// What a statement's calls of `set_config` have asked for: a name, a value, and whether it is local.
pub(super) type Requests = Arc<Mutex<Vec<(String, String, bool)>>>;

struct Answers {
    root: Arc<Root>,
    version: Arc<Version>,
    /// With the statement's own changes.
    scope: Mutex<Arc<Scope>>,
}

impl Scope {
    /// The server for a statement's context, if the statement needs one.
    pub fn server(self: &Arc<Self>, bound: &Bound, root: &Arc<Root>) -> Option<Arc<dyn Server>> {
        (bound.asks != Asks::Nothing).then(|| self.answers(root))
    }

    /// The server for a statement of which that is not known.
    pub fn answers(self: &Arc<Self>, root: &Arc<Root>) -> Arc<dyn Server> {
        Arc::new(Answers { root: root.clone(), version: root.derived.of(&root.catalog), scope: self.clone().into() })
    }
}

impl fmt::Debug for Answers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answers").finish_non_exhaustive()
    }
}

impl Server for Answers {
    fn answer(&self, function: usize, arguments: &[Value<'_>]) -> Result<Value<'static>> {
        let scope = self.scope.lock().clone();
        let environment = scope.environment(&self.root.catalog, true);
        Inquiry { description: &self.version.description, environment, session: self }.answer(function, arguments)
    }
}

impl system::Session for Answers {
    fn setting(&self, name: &str) -> Result<String> {
        self.scope.lock().shown(name)
    }

    fn setting_names(&self) -> Vec<&'static str> {
        settings::names().collect()
    }

    fn configure(&self, name: &str, value: &str, is_local: bool) -> Result<()> {
        let (name, mut scope) = (name.to_ascii_lowercase(), self.scope.lock());
        let requests =
            scope.requests.clone().ok_or_else(|| Error::unsupported("set_config() in a cursor or in COPY"))?;
        Arc::make_mut(&mut scope).set(&name, value)?;
        requests.lock().push((name, value.into(), is_local));
        Ok(())
    }

    fn process_id(&self) -> i32 {
        self.scope.lock().process_id
    }

    fn rows(&self, table: TableId) -> usize {
        self.root.tables.get(&table).map_or(0, |table| table.len())
    }

    fn bytes(&self, table: TableId) -> usize {
        self.root.tables.get(&table).map_or(0, |table| table.rows().map(|row| row.len()).sum())
    }
}

impl Session {
    /// Runs a query that calls `set_config` to its end, and then does as it asked.
    pub(super) async fn read_and_configure(&mut self, mut call: Call, compiled: &Compiled) -> Result<Reply> {
        let requests = Arc::make_mut(&mut call.scope).requests.insert(Requests::default()).clone();
        let mut reply = self.read(call, compiled).await?;
        if let Reply::Rows(rows) = &mut reply {
            rows.complete()?;
        }
        let requests = std::mem::take(&mut *requests.lock());
        requests
            .into_iter()
            .try_for_each(|(name, value, is_local)| self.settings.set(&name, Some(&value), is_local))?;
        Ok(reply)
    }
}
