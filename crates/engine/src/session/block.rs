//! Which transaction a statement runs in, and how that transaction ends.
//!
//! A statement that is alone needs no record of its reads: a query reads the published root, and a write runs under
//! the committer's lock. A block waits on its client, so its statements share an optimistic [`Transaction`].

use std::sync::Arc;

use tidewatch_sql::Statement;
use tidewatch_types::{Error, Result, SqlState};

use super::history::Said;
use super::{Session, Then};
use crate::compiled::Compiled;
use crate::job::{Call, Job};
use crate::root::Root;
use crate::transaction::Transaction;
use crate::work::offload;
use crate::{Reply, live};

/// How many statements may be run again without leaving the async runtime.
const BRIEF_STEPS: usize = 64;
/// About what an implicit transaction keeps of each statement, so as to run it again.
const STEP_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Block {
    /// The statement that runs is alone in its transaction.
    None,
    /// Statements up to the end of a script, or up to a sync.
    Implicit,
    /// Statements after `BEGIN`.
    Explicit,
    Failed,
}

impl Session {
    /// Commits the implicit transaction, if there is one.
    pub async fn sync(&mut self) -> Result<()> {
        self.caller.canceller.reset();
        if self.transaction.is_some() {
            self.time_work();
        }
        self.commit_implicit().await
    }

    /// Aborts the transaction. The session does this for its own errors, and must be told of any other: one that
    /// reading a [`Reply`] gave, or one of the caller's.
    pub fn fail(&mut self) {
        let was_explicit = matches!(self.block, Block::Explicit | Block::Failed);
        if self.savepoints.is_empty() {
            self.end_block(false);
        }
        // The client can go on, and the error may have told it of any name or constraint.
        self.transaction.iter_mut().for_each(Transaction::note_catalog_read);
        if was_explicit {
            self.block = Block::Failed;
        }
    }

    pub(super) fn open_block(&mut self, then: Then) {
        if self.block == Block::None {
            self.began = self.caller.database.committer().clock.now();
            self.block = if then == Then::More { Block::Implicit } else { Block::None };
        }
    }

    pub(super) fn check_not_failed(&self, statement: &Statement) -> Result<()> {
        let ends_it = matches!(statement, Statement::Commit | Statement::Rollback | Statement::RollbackTo(_));
        if self.block == Block::Failed && !ends_it { Err(aborted()) } else { Ok(()) }
    }

    /// The root whose catalog gives names their meaning.
    pub(super) fn visible_root(&self) -> Arc<Root> {
        let own = self.transaction.as_ref().map(|transaction| transaction.root().clone());
        own.unwrap_or_else(|| self.caller.database.committer().published())
    }

    /// Runs a query.
    pub(super) async fn read(&mut self, call: Call, compiled: &Compiled) -> Result<Reply> {
        if self.block == Block::None {
            let root = self.root_for(&call).await?;
            return Job::Statement(call).perform(
                &self.caller,
                &mut Transaction::new(root, self.began),
                &mut Vec::new(),
            );
        }
        if self.transaction.is_none() && !compiled.live_tables.is_empty() {
            // Brings the system tables up to date, before the root is fixed.
            self.root_for(&call).await?;
        }
        let job = Job::Statement(call);
        let reply = self.perform_in_block(&job)?;
        if self.block == Block::Implicit {
            let said =
                if matches!(compiled.bound.statement, Statement::Declare { .. }) { Said::Declared } else { Said::Read };
            self.history.push(job, said(self.visible_root()));
        }
        Ok(reply)
    }

    /// Runs a query that uses sequences to its end, for the values that it gives must be safe from a crash.
    pub(super) async fn draw(&mut self, call: Call, compiled: &Compiled) -> Result<Reply> {
        let mut reply = self.read(call, compiled).await?;
        reply.complete()?;
        self.caller.database.committer().sync_marks().await.map(|()| reply)
    }

    /// The newest root that has all that a query reads.
    pub(super) async fn root_for(&mut self, call: &Call) -> Result<Arc<Root>> {
        let (database, canceller) = (&self.caller.database, &self.caller.canceller);
        loop {
            let root = database.committer().published();
            let environment = call.scope.environment(&root.catalog, call.inline_views);
            let compiled = call.prepared.compile(database.cache(), &environment)?;
            if compiled.live_tables.is_empty() {
                return Ok(root);
            }
            match canceller.unless_cancelled(live::root_with_views(database, &compiled.live_tables)).await {
                Ok(with_views) if with_views.has_same_catalog(&root) => return Ok(with_views),
                Err(error) if database.committer().published().has_same_catalog(&root) => return Err(error),
                _ => canceller.check()?,
            }
        }
    }

    /// Runs a statement that changes rows or the catalog.
    pub(super) async fn write(&mut self, job: Job, command: &str) -> Result<Reply> {
        self.check_writable(command)?;
        self.change(job).await
    }

    /// Runs a job that changes the transaction, which in a read-only one is `SET CONSTRAINTS`.
    pub(super) async fn change(&mut self, job: Job) -> Result<Reply> {
        if self.block == Block::None {
            match self.write_alone(&job).await? {
                Some(reply) => return Ok(reply),
                None => self.block = Block::Implicit,
            }
        }
        let mut reply = self.perform_in_block(&job)?;
        if self.block == Block::Implicit {
            self.history.push(job, Said::Wrote(reply.outcome()?));
        }
        Ok(reply)
    }

    pub(super) fn check_writable(&self, command: &str) -> Result<()> {
        match self.block {
            Block::Failed => Err(aborted()),
            _ if self.settings.scope().is_read_only() => Err(read_only(command)),
            _ => Ok(()),
        }
    }

    /// Gives no reply if it took so long that it had to make way for other writers, and has done nothing.
    async fn write_alone(&mut self, job: &Job) -> Result<Option<Reply>> {
        let caller = &self.caller;
        let head = caller.canceller.unless_cancelled(caller.database.committer().lock()).await?;
        // So `now()` is the time of the commit, and the ROWTIME that the statement is shown is the one that is stored.
        let (mut transaction, mut notices) = (Transaction::new(head.root().clone(), head.now()), Vec::new());
        let mut perform = || job.perform(caller, &mut transaction, &mut notices);
        // A `COPY` has all its rows already, and so an end.
        let reply =
            if matches!(job, Job::Copy(_)) { Some(perform()) } else { head.take_turn(&caller.canceller, perform) };
        let Some(reply) = reply else { return head.release().synced().await.map(|()| None) };
        let reply = reply.and_then(|reply| transaction.check_deferred().map(|()| reply));
        let mut receipt = if reply.is_ok() { transaction.commit(head) } else { head.release() };
        let warnings = std::mem::take(&mut receipt.warnings);
        receipt.synced().await?;
        notices.into_iter().for_each(|notice| self.notify("NOTICE", notice));
        warnings.into_iter().for_each(|warning| self.notify("WARNING", warning));
        reply.map(Some)
    }

    fn perform_in_block(&mut self, job: &Job) -> Result<Reply> {
        let begin = || Transaction::optimistic(self.caller.database.committer().published(), self.began);
        let (transaction, mut notices) = (self.transaction.get_or_insert_with(begin), Vec::new());
        if self.block == Block::Implicit {
            transaction.weight.add(STEP_BYTES, self.caller.database.limits())?;
        }
        let reply = job.perform(&self.caller, transaction, &mut notices);
        notices.into_iter().for_each(|notice| self.notify("NOTICE", notice));
        reply
    }

    pub(super) fn begin(&mut self, tag: &'static str, read_only: Option<bool>) -> Reply {
        if self.block == Block::Explicit {
            self.warn(SqlState::ACTIVE_SQL_TRANSACTION, "there is already a transaction in progress");
        }
        // What an implicit transaction has done so far becomes part of the block.
        self.block = Block::Explicit;
        self.history.clear_steps();
        if let Some(read_only) = read_only {
            self.settings.set_read_only(read_only);
        }
        Reply::done(tag)
    }

    /// `COMMIT` or `ROLLBACK`.
    pub(super) async fn end(&mut self, commits: bool) -> Result<Reply> {
        if matches!(self.block, Block::None | Block::Implicit) {
            self.warn(SqlState::NO_ACTIVE_SQL_TRANSACTION, "there is no transaction in progress");
        }
        if commits && self.block != Block::Failed {
            return self.commit_block().await.map(|()| Reply::done("COMMIT"));
        }
        self.end_block(false);
        Ok(Reply::done("ROLLBACK"))
    }

    pub(super) async fn commit_implicit(&mut self) -> Result<()> {
        if matches!(self.block, Block::None | Block::Implicit) { self.commit_block().await } else { Ok(()) }
    }

    async fn commit_block(&mut self) -> Result<()> {
        let committed = match self.transaction.take().filter(Transaction::has_written) {
            Some(transaction) => self.commit(transaction).await,
            None => Ok(()),
        };
        self.end_block(committed.is_ok());
        committed
    }

    async fn commit(&mut self, mut transaction: Transaction) -> Result<()> {
        let caller = &self.caller;
        let head = caller.canceller.unless_cancelled(caller.database.committer().lock()).await?;
        let mut rebased = transaction.rebase(head.root());
        if rebased.is_err() && self.block == Block::Implicit {
            transaction = Transaction::new(head.root().clone(), self.began);
            let is_brief = self.history.len() <= BRIEF_STEPS;
            let mut rerun = || self.history.rerun(caller, &mut transaction);
            rebased = if is_brief { rerun() } else { offload(rerun) };
        }
        let rebased = rebased.and_then(|()| transaction.check_deferred());
        // A failure waits too, so that a second try begins from the commit that this one lost to.
        let mut receipt = if rebased.is_ok() { transaction.commit(head) } else { head.release() };
        let warnings = std::mem::take(&mut receipt.warnings);
        receipt.synced().await.and(rebased)?;
        warnings.into_iter().for_each(|warning| self.notify("WARNING", warning));
        Ok(())
    }

    fn end_block(&mut self, committed: bool) {
        (self.block, self.transaction) = (Block::None, None);
        self.savepoints.clear();
        self.history.clear_steps();
        self.settings.end_transaction(committed);
        self.cursors.end_transaction(committed);
    }

    pub(super) fn warn(&mut self, code: SqlState, message: &str) {
        self.notify("WARNING", Error::new(code, message));
    }
}

pub(crate) fn read_only(command: &str) -> Error {
    Error::new(SqlState::READ_ONLY_SQL_TRANSACTION, format!("cannot execute {command} in a read-only transaction"))
}

pub(super) fn aborted() -> Error {
    let message = "current transaction is aborted, commands ignored until end of transaction block";
    Error::new(SqlState::IN_FAILED_SQL_TRANSACTION, message)
}
