//! What each kind of statement does.

use std::sync::Arc;

use tidewatch_sql::Statement;
use tidewatch_sql::statement::{Ddl, Execute, Select};
use tidewatch_sql::system::Asks;
use tidewatch_types::expr::Context;
use tidewatch_types::{Error, Expr, Result, SqlState, Value};

use super::block::Block;
use super::prepared::explain_columns;
use super::settings::ROLE;
use super::{Prepared, Session, Then};
use crate::compiled::Compiled;
use crate::job::{Call, Job};
use crate::live::{self, ChangeRows};
use crate::work::guard;
use crate::{CopyIn, CopyOut, Reply, Rows, SubscribeOptions};

impl Session {
    pub(super) async fn dispatch(
        &mut self,
        prepared: &Prepared,
        parameters: Vec<Value<'static>>,
        then: Then,
    ) -> Result<Reply> {
        let (scope, inline_views) = (self.settings.scope().clone(), self.block != Block::None);
        let mut call = Call { prepared: prepared.clone(), parameters, scope, inline_views, shapes: None };
        let mut compiled = prepared.last_compiled();
        self.check_not_failed(&compiled.bound.statement)?;
        if let Statement::Execute(execute) = &compiled.bound.statement {
            call = guard(|| self.executed(execute, call))?;
            compiled = call.prepared.last_compiled();
        }
        // The rarer statements' futures are boxed, so that the common ones' stay small.
        match &compiled.bound.statement {
            Statement::Write(write) => self.write(Job::Statement(call), write.action.command()).await,
            Statement::Ddl(ddl) if ddl.tag == "CREATE SOURCE" => Box::pin(self.create_source(call, ddl)).await,
            Statement::Ddl(ddl) => self.write(Job::Statement(call), ddl.tag).await,
            Statement::AdvanceStream(..) => self.write(Job::Statement(call), "ADVANCE STREAM").await,
            Statement::Explain(_) | Statement::ExplainRule(_) => Box::pin(self.explain(call)).await,
            Statement::Analyze(_) => Box::pin(self.analyze(call, &compiled)).await,
            Statement::Declare { hold, .. } => Box::pin(self.declare(call, &compiled, *hold, then)).await,
            Statement::CopyTo(_, format) if compiled.is_live() => {
                let rows = Box::pin(self.subscribe(&call, then)).await?;
                Ok(Reply::CopyOut(CopyOut::new(rows, format, self.zone())))
            }
            Statement::Select(_) if compiled.bound.asks == Asks::Changes => {
                Box::pin(self.read_and_configure(call, &compiled)).await
            }
            Statement::Select(_) | Statement::CopyTo(..) if compiled.bound.uses_sequences => {
                Box::pin(self.draw(call, &compiled)).await
            }
            Statement::Select(_) | Statement::CopyTo(..) => self.read(call, &compiled).await,
            Statement::Subscribe(_) => Box::pin(self.subscribe(&call, then)).await.map(Reply::Rows),
            Statement::CopyFrom(_) => self.copy_from(&call, then),
            Statement::Fetch { count } => Box::pin(self.fetch(&call, *count, then)).await,
            Statement::SetConstraints(setting) => {
                self.warn_outside_block("SET CONSTRAINTS");
                Box::pin(self.change(Job::SetConstraints(setting.clone()))).await
            }
            Statement::Commit => Box::pin(self.end(true)).await,
            Statement::Rollback => Box::pin(self.end(false)).await,
            Statement::AdvanceClock(to) => Box::pin(self.advance_clock(&call, &compiled, to, then)).await,
            Statement::Backup => Box::pin(self.back_up(&call)).await,
            Statement::Flush => Box::pin(self.flush(then)).await,
            statement => self.control(statement, &call),
        }
    }

    /// Upstream is asked before the committer's lock is taken.
    async fn create_source(&mut self, mut call: Call, ddl: &Ddl) -> Result<Reply> {
        self.check_writable(ddl.tag)?;
        let (root, scope) = (self.visible_root(), call.scope.clone());
        let database = &self.caller.database;
        let survey = async { Ok(database.survey(ddl, &scope.environment(&root.catalog, true)).await) };
        let shapes = self.caller.canceller.unless_cancelled(survey).await?;
        call.shapes = shapes.clone().unwrap_or_default();
        let reply = self.change(Job::Statement(call)).await?;
        match shapes {
            Ok(None) => {}
            Ok(Some(shapes)) => self.notify("NOTICE", crate::sources::copying(&shapes)),
            Err(warning) => self.notify("WARNING", warning),
        }
        Ok(reply)
    }

    /// Runs a statement that touches only the session.
    fn control(&mut self, statement: &Statement, call: &Call) -> Result<Reply> {
        let command = match statement {
            Statement::Begin { tag, read_only } => return Ok(self.begin(tag, *read_only)),
            Statement::Show(name) => return self.settings.show(name.as_deref()).map(Reply::Rows),
            Statement::SetTransaction { read_only } => {
                self.warn_outside_block("SET TRANSACTION");
                read_only.iter().for_each(|&read_only| self.settings.set_read_only(read_only));
                "SET"
            }
            Statement::Set { name, value, local } => {
                if *local {
                    self.warn_outside_block("SET LOCAL");
                }
                self.assign(name, value.as_deref(), *local).map(|()| "SET")?
            }
            Statement::Reset(Some(name)) => self.assign(name, None, false).map(|()| "RESET")?,
            Statement::Reset(None) => {
                self.settings.reset_all();
                "RESET"
            }
            Statement::Close => self.cursors.close(&call.prepared.source().cursor()).map(|()| "CLOSE CURSOR")?,
            Statement::CloseAll => {
                self.cursors.close_all();
                "CLOSE CURSOR ALL"
            }
            Statement::Prepare { name, types, source } => {
                if self.statements.contains_key(name) {
                    let message = format!("prepared statement \"{name}\" already exists");
                    return Err(Error::new(SqlState::DUPLICATE_PREPARED_STATEMENT, message));
                }
                self.limits().check_prepared_statements(self.statements.len())?;
                let prepared = self.prepare_source(source.clone(), types)?;
                self.statements.insert(name.clone(), prepared);
                "PREPARE"
            }
            Statement::Deallocate(name) => self.deallocate(name.as_ref()),
            Statement::Savepoint(name) => self.savepoint(name).map(|()| "SAVEPOINT")?,
            Statement::Release(name) => self.release(name).map(|()| "RELEASE")?,
            Statement::RollbackTo(name) => self.roll_back_to(name).map(|()| "ROLLBACK")?,
            Statement::DiscardSequences => {
                self.caller.drawn = Arc::default();
                "DISCARD SEQUENCES"
            }
            Statement::DiscardAll => self.discard_all()?,
            Statement::Nothing(command) => command,
            _ => return Err(Error::unsupported("this statement within PREPARE")),
        };
        Ok(Reply::done(command))
    }

    fn assign(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        match name {
            ROLE => self.settings.set_role(value, local, &self.visible_root().catalog),
            _ => self.settings.set(name, value, local),
        }
    }

    /// The statement as it is compiled against the catalog that the session sees now.
    pub(super) fn recompile(&self, call: &Call) -> Result<Arc<Compiled>> {
        let root = self.visible_root();
        call.prepared.compile(self.caller.database.cache(), &call.scope.environment(&root.catalog, call.inline_views))
    }

    /// The call that an `EXECUTE` stands for.
    fn executed(&self, execute: &Execute, call: Call) -> Result<Call> {
        let prepared = self.statements.get(&execute.name).cloned().ok_or_else(|| {
            let message = format!("prepared statement \"{}\" does not exist", execute.name);
            Error::new(SqlState::INVALID_SQL_STATEMENT_NAME, message)
        })?;
        let root = self.visible_root();
        let arguments = execute.arguments(prepared.parameters(), &call.scope.environment(&root.catalog, true))?;
        let context = call.full_context(&self.caller, &root, self.began);
        let parameters =
            arguments.iter().map(|argument| argument.evaluate_constant(&context)).collect::<Result<_>>()?;
        Ok(Call { prepared, parameters, ..call })
    }

    fn deallocate(&mut self, name: Option<&String>) -> &'static str {
        let Some(name) = name else {
            self.statements.clear();
            self.deallocated = vec![None];
            return "DEALLOCATE ALL";
        };
        if self.statements.remove(name).is_none() {
            self.deallocated.push(Some(name.clone()));
        }
        "DEALLOCATE"
    }

    fn discard_all(&mut self) -> Result<&'static str> {
        if self.block == Block::Explicit {
            return Err(Error::new(
                SqlState::ACTIVE_SQL_TRANSACTION,
                "DISCARD ALL cannot run inside a transaction block",
            ));
        }
        self.cursors.close_all();
        self.assign(ROLE, None, false)?;
        self.settings.reset_all();
        self.deallocate(None);
        self.caller.drawn = Arc::default();
        Ok("DISCARD ALL")
    }

    fn warn_outside_block(&mut self, command: &str) {
        if self.block == Block::None {
            self.warn(
                SqlState::NO_ACTIVE_SQL_TRANSACTION,
                &format!("{command} can only be used in transaction blocks"),
            );
        }
    }

    fn copy_from(&mut self, call: &Call, then: Then) -> Result<Reply> {
        self.check_writable("COPY FROM")?;
        self.time_wait();
        let compiled = self.recompile(call)?;
        let Statement::CopyFrom(statement) = &compiled.bound.statement else {
            unreachable!("a statement keeps its kind")
        };
        let (context, zone) =
            (call.context(&compiled, &self.caller, &self.visible_root(), self.began)?, self.zone().clone());
        Ok(Reply::CopyIn(CopyIn::new(statement.clone(), context, zone, self.caller.clone(), then)))
    }

    async fn explain(&mut self, call: Call) -> Result<Reply> {
        let root = if self.block == Block::None { self.root_for(&call).await? } else { self.visible_root() };
        let compiled = self.recompile(&call)?;
        let parameters = call.arguments(&compiled)?;
        let example = Context { parameters, now: self.began, ..Context::default() };
        let plan = |query| compiled.plan(query, &example, &root).plan.explain(&*root);
        let lines = guard(|| match (compiled.write(), &compiled.bound.statement) {
            (_, Statement::ExplainRule(rule)) => crate::streams::explain_rule(*rule, &root, self.began),
            (Some(write), _) => {
                let heading = format!("{} on {}", write.action.command(), write.rules.table.name);
                Ok([heading].into_iter().chain(plan(&write.query).iter().map(|line| format!("  {line}"))).collect())
            }
            _ if compiled.is_live() => live::explain_subscribe(&self.caller.database, &compiled, &example, None),
            _ => Ok(plan(&query_of(&compiled).query)),
        })?;
        Ok(explanation(lines))
    }

    /// A query or a write is run. A subscription is not: its template's figures are those of all who share it.
    async fn analyze(&mut self, call: Call, compiled: &Compiled) -> Result<Reply> {
        match compiled.write() {
            Some(write) => return self.write(Job::Statement(call), write.action.command()).await,
            None if !compiled.is_live() => return self.draw(call, compiled).await,
            None => {}
        }
        let (compiled, root) = (self.recompile(&call)?, self.visible_root());
        if !root.catalog.is_superuser(call.scope.environment(&root.catalog, true).role) {
            let error = Error::new(SqlState::INSUFFICIENT_PRIVILEGE, "must be superuser to analyze a subscription");
            return Err(error.with_detail("The figures count the rows of every user who shares its template."));
        }
        let example = Context { parameters: call.arguments(&compiled)?, now: self.began, ..Context::default() };
        let analysis = live::analyze_subscribe(&self.caller.database, &compiled, &example);
        self.caller.canceller.unless_cancelled(analysis).await.map(explanation)
    }

    /// Live queries see only what is committed. So that a script can write and then watch, its writes are committed.
    pub(super) async fn commit_so_far(&mut self, then: Then) -> Result<()> {
        if self.block == Block::Implicit && self.transaction.as_ref().is_some_and(|it| it.has_written()) {
            self.commit_implicit().await?;
            self.open_block(then);
        }
        Ok(())
    }

    async fn flush(&mut self, then: Then) -> Result<Reply> {
        self.commit_so_far(then).await?;
        let database = &self.caller.database;
        self.caller.canceller.unless_cancelled(live::flush(database.committer())).await.map(|()| Reply::done("FLUSH"))
    }

    /// It must be alone, for the replies of a block are computed whole before they are given.
    async fn back_up(&mut self, call: &Call) -> Result<Reply> {
        if self.block != Block::None {
            return Err(Error::new(SqlState::ACTIVE_SQL_TRANSACTION, "BACKUP cannot run inside a transaction block"));
        }
        // The right to do it may have gone since the statement was prepared.
        self.recompile(call)?;
        let (backup, warning) =
            self.caller.canceller.unless_cancelled(self.caller.database.committer().back_up()).await?;
        warning.into_iter().for_each(|warning| self.notify("WARNING", warning));
        Ok(Reply::CopyOut(backup))
    }

    async fn advance_clock(&mut self, call: &Call, compiled: &Compiled, to: &Expr, then: Then) -> Result<Reply> {
        if self.block == Block::Explicit {
            let message = "ADVANCE CLOCK cannot run inside a transaction block";
            return Err(Error::new(SqlState::ACTIVE_SQL_TRANSACTION, message));
        }
        // The right to do it may have gone since the statement was prepared.
        self.recompile(call)?;
        self.commit_so_far(then).await?;
        let parameters = call.arguments(compiled)?;
        let to = to.evaluate_constant(&Context { parameters, now: self.began, ..Context::default() })?.as_int();
        let to = to.ok_or_else(|| Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "the clock cannot advance to NULL"))?;
        self.caller.database.committer().advance_clock(to).await?;
        // The rest of a script happens at the new time.
        self.began = to;
        Ok(Reply::done("ADVANCE CLOCK"))
    }

    pub(super) async fn subscribe(&mut self, call: &Call, then: Then) -> Result<Rows> {
        self.commit_so_far(then).await?;
        self.time_wait();
        if self.transaction.as_ref().is_some_and(|transaction| transaction.has_altered()) {
            let message = "SUBSCRIBE cannot run in a transaction that has changed the catalog";
            return Err(Error::new(SqlState::ACTIVE_SQL_TRANSACTION, message).with_hint("Commit first."));
        }
        let (database, canceller) = (&self.caller.database, &self.caller.canceller);
        let root = database.committer().published();
        let compiled = call.prepared.compile(database.cache(), &call.scope.environment(&root.catalog, true))?;
        drop(root);
        let (bound, source) = (&compiled.bound, call.prepared.source());
        let (slots, options) = guard(|| Ok((call.arguments(&compiled)?, bound.options(source, &call.parameters)?)))?;
        let options = SubscribeOptions {
            snapshot: options.snapshot,
            after: options.after,
            since: options.since,
            conflate: options.conflate,
        };
        let changes = canceller
            .unless_abandoned(ChangeRows::open(&self.caller, call.scope.identity(), &compiled, slots, options))
            .await?;
        Ok(Rows::of_subscription(query_of(&compiled), changes, canceller.clone()))
    }
}

pub(crate) fn explanation(lines: Vec<String>) -> Reply {
    Reply::Rows(Rows::of_text("EXPLAIN", explain_columns(), lines.into_iter().map(|line| vec![line]).collect()))
}

fn query_of(compiled: &Compiled) -> &Select {
    compiled.select().expect("the statement is of a query")
}
