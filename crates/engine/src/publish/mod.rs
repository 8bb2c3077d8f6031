//! Records that a client sends in any format, stored all or none, and at most once for a key.
//!
//! A [`Publication`] is a `COPY` whose data has been read already, so it has the same rights and passes the same checks.

mod keys;

use std::sync::Arc;

use tidewatch_sql::bind_filling;
use tidewatch_sql::catalog::name_parts;
use tidewatch_sql::statement::Filling;
use tidewatch_types::format::quote_identifier;
use tidewatch_types::{BATCH_ROWS, Batch, Error, Result};

pub(crate) use self::keys::has_no_room;
pub use self::keys::{Attempt, Fingerprint};
use crate::copy::Loading;
use crate::sequences::Drawer;
use crate::sources::{Destination, Records};
use crate::transaction::Transaction;
use crate::work::guard;
use crate::{Notice, Reply, Session, Then};

/// Rows on their way to a stream or a table. Dropping it stores nothing.
pub struct Publication {
    loading: Loading,
    filling: Filling,
    /// For each of the `COPY`'s columns, its place in a stored row.
    copied: Vec<usize>,
    /// What an attempt that was [known](Self::is_retry) had come to, in case its key expires meanwhile.
    known: Option<Published>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Published {
    Now {
        rows: u64,
        commit: u64,
        notices: Vec<Notice>,
    },
    /// By an earlier attempt with the same key and request.
    Before {
        rows: u64,
        commit: u64,
    },
    /// Nothing was stored, for the key has been used with another request.
    Otherwise,
}

impl Publication {
    /// `name` is written as in SQL.
    pub async fn begin(mut session: Session, name: &str) -> Result<Self> {
        let copy = session.prepare(&format!("COPY {} FROM STDIN", quote_name(name)?), &[]);
        let reply = session.run(&copy.map_err(|error| error.with_position(None))?, Vec::new(), Then::Sync).await?;
        let Reply::CopyIn(copy) = reply else { unreachable!("the statement is a COPY") };
        let (mut loading, scope) = (copy.into_loading(), session.scope());
        let (table, root) = (&loading.loaded.statement.rules.table, loading.caller.database.committer().published());
        // A record may leave out any column, and so need a default that the `COPY` did not.
        let filling = guard(|| bind_filling(table, &scope.environment(&root.catalog, true)))?;
        loading.context.server = Some(scope.answers(&root));
        loading.context.sequences = Some(Arc::new(Drawer::new(&root, scope, &loading.caller.drawn)));
        let copied = (0..table.columns.len()).filter(|&at| table.columns[at].generated.is_none()).collect();
        Ok(Self { loading, filling, copied, known: None })
    }

    /// The columns of its [`Records`].
    pub fn destinations(&self) -> Vec<Destination> {
        Destination::all(&self.filling.rules.table)
    }

    /// Whether the key has been used, so that there is no need to add the records.
    pub fn is_retry(&mut self, attempt: &Attempt) -> bool {
        let committer = self.loading.caller.database.committer();
        self.known = attempt.find(&committer.published(), self.filling.rules.table.id, committer.clock.now());
        self.known.is_some()
    }

    /// `line` gives the line of each record, for errors.
    pub fn add(&mut self, records: &Records, line: impl Fn(usize) -> u64) -> Result<()> {
        let (Loading { loaded, context, caller }, count) = (&mut self.loading, records.values.rows);
        let add = |first| {
            let whole = records.fill(first..count.min(first + BATCH_ROWS), &self.filling, context)?;
            let columns = self.copied.iter().map(|&at| whole.columns[at].clone()).collect();
            loaded.add(&Batch { columns, rows: whole.rows }, |row| line(first + row), context, caller)
        };
        guard(|| (0..count).step_by(BATCH_ROWS).try_for_each(add)).map_err(by_line)
    }

    /// Returns once the rows, and with them the attempt's key, are on disk.
    pub async fn commit(self, attempt: Option<Attempt>) -> Result<Published> {
        let Self { loading: Loading { loaded, caller, .. }, filling, known: None, .. } = self else {
            return Ok(self.known.expect("it is known"));
        };
        let (head, target) = (caller.database.committer().lock().await?, filling.rules.table.id);
        let (mut transaction, last) = (Transaction::new(head.root().clone(), head.now()), head.root().commit);
        let outcome = guard(|| {
            if let Some(earlier) = attempt.as_ref().and_then(|it| it.find(head.root(), target, head.now())) {
                return Ok(earlier);
            }
            if attempt.is_some() {
                keys::check_room(head.root(), head.now(), caller.database.limits())?;
            }
            let rows = loaded.store(&caller, &mut transaction).map_err(|error| by_line(transaction.discreet(error)));
            let rows = rows?.rows.unwrap_or(0);
            transaction.check_deferred()?;
            attempt.iter().for_each(|attempt| attempt.keep(target, rows, last + 1, &mut transaction));
            Ok(Published::Now { rows, commit: last + u64::from(transaction.has_written()), notices: Vec::new() })
        });
        // An earlier attempt may not be on disk yet, and this waits for that too.
        let mut receipt = if outcome.is_ok() { transaction.commit(head) } else { head.release() };
        let warnings = std::mem::take(&mut receipt.warnings);
        let mut outcome = receipt.synced().await.and(outcome)?;
        if let Published::Now { notices, .. } = &mut outcome {
            notices.extend(warnings.into_iter().map(|report| Notice { severity: "WARNING", report }));
        }
        Ok(outcome)
    }
}

/// Makes a name that is given as text, such as `sales."Orders"`, safe to put in a statement.
pub fn quote_name(text: &str) -> Result<String> {
    let parts = name_parts(tidewatch_types::format::utf8(text.as_bytes())?)?;
    Ok(parts.iter().map(|part| quote_identifier(part)).collect::<Vec<_>>().join("."))
}

/// The client asked for no `COPY`, so only the line is of use to it.
fn by_line(error: Error) -> Error {
    match error.context.as_ref().and_then(|context| context.rsplit_once(", line ")) {
        Some((_, line)) => error.clone().with_context(format!("line {line}")),
        None => error,
    }
}
