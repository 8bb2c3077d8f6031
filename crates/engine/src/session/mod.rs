//! One client's state, and its statements' way in.
//!
//! | file | its job |
//! |---|---|
//! | `script` | the statements of one text, and replies that are held back until they are committed |
//! | `prepared` | statements that are compiled once, and again when the catalog changes |
//! | `dispatch` | what each kind of statement does |
//! | `block` | transactions: explicit, implicit, and of one statement |
//! | `savepoints` | going back part of the way |
//! | `history` | running an implicit transaction again after a conflict |
//! | `inquiry` | answers to the functions that read the catalog or the session |
//! | `cursors` | `DECLARE`, `FETCH` and `CLOSE` |
//! | `settings` | `SET`, `RESET` and `SHOW` |
//! | `timeout` | how long a statement may run, and a transaction stand idle |

mod block;
mod cursors;
mod dispatch;
mod history;
mod inquiry;
mod prepared;
mod savepoints;
mod script;
mod settings;
mod timeout;

use std::sync::Arc;

use foldhash::HashMap;
use tidewatch_types::{Error, Field, Result, Zone};

pub(crate) use block::read_only;
pub(crate) use dispatch::explanation;
pub use prepared::Prepared;
pub use script::Script;
pub(crate) use settings::Scope;
pub use timeout::Timeout;

use self::block::Block;
use self::cursors::Cursors;
use self::history::History;
use self::savepoints::Savepoint;
use self::settings::Settings;
use crate::job::Caller;
use crate::transaction::Transaction;
use crate::{Canceller, Database, Identity, Notice};

/// What a connection to PostgreSQL has: a transaction, settings, cursors and prepared statements.
///
/// Statements come as a [script](Self::script), or are [prepared](Self::prepare), [run](Self::run) and
/// [synced](Self::sync). Outside `BEGIN`, the statements of a script, or those up to a sync, are one *implicit*
/// transaction. Dropping a session rolls back what it has not committed.
pub struct Session {
    caller: Caller,
    block: Block,
    /// Begun by the block's first statement that uses a table.
    transaction: Option<Transaction>,
    /// When the block began.
    began: i64,
    savepoints: Vec<Savepoint>,
    history: History,
    settings: Settings,
    cursors: Cursors,
    /// Those that `PREPARE` made.
    statements: HashMap<String, Prepared>,
    deallocated: Vec<Option<String>>,
    notices: Vec<Notice>,
}

/// Whether a session is between `BEGIN` and its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Idle,
    InTransaction,
    /// Every statement fails with `25P02` until the transaction is ended.
    Failed,
}

/// What comes after a statement that is [run](Session::run).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Then {
    /// The implicit transaction ends, and is committed before the statement's reply is given.
    Sync,
    /// Perhaps further statements. If a conflict then changes a reply that was given, the sync fails with `40001`.
    More,
}

impl Session {
    pub(crate) fn new(database: Database, scope: Arc<Scope>) -> Self {
        Self {
            caller: Caller { database, canceller: Canceller::default(), drawn: Arc::default() },
            block: Block::None,
            transaction: None,
            began: 0,
            savepoints: Vec::new(),
            history: History::default(),
            settings: Settings::new(scope),
            cursors: Cursors::default(),
            statements: HashMap::default(),
            deallocated: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub(crate) fn sign_in(&mut self, identity: &Identity) {
        self.settings.sign_in(identity);
    }

    pub fn status(&self) -> Status {
        match self.block {
            Block::None | Block::Implicit => Status::Idle,
            Block::Explicit => Status::InTransaction,
            Block::Failed => Status::Failed,
        }
    }

    /// The zone in which times are read and written as text.
    pub fn zone(&self) -> &Zone {
        &self.settings.scope().zone
    }

    pub(crate) fn scope(&self) -> &Arc<Scope> {
        self.settings.scope()
    }

    pub fn canceller(&self) -> Canceller {
        self.caller.canceller.clone()
    }

    /// Takes a start-up parameter: `database`, or a setting. `RESET` goes back to this value.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        self.settings.start_with(&name.to_ascii_lowercase(), value)
    }

    /// The number that `pg_backend_pid()` returns. Set it before the first statement.
    pub fn set_process_id(&mut self, id: i32) {
        self.settings.set_process_id(id);
    }

    /// The settings that clients are told of, with their values: at first all, and then those that have changed.
    pub fn take_reports(&mut self) -> Vec<(&'static str, String)> {
        self.settings.take_reports()
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    /// The names that `DEALLOCATE` gave which `PREPARE` had not. They are the caller's own, and `None` is all of them.
    pub fn take_deallocated(&mut self) -> Vec<Option<String>> {
        std::mem::take(&mut self.deallocated)
    }

    /// The columns of the cursor that `DECLARE` gave this name.
    pub fn cursor_columns(&self, name: &str) -> Option<Arc<[Field]>> {
        self.cursors.columns(name)
    }

    fn notify(&mut self, severity: &'static str, report: Error) {
        if self.settings.shows(severity) {
            self.notices.push(Notice { severity, report });
        }
    }
}
