//! A statement's work on tables or the catalog, packaged so that it can be done again after a conflict.

use std::sync::Arc;

use parking_lot::Mutex;
use tidewatch_dataflow::run_once;
use tidewatch_sql::catalog::source::Shape;
use tidewatch_sql::statement::{Action, Ddl, Select, SetConstraints, Write};
use tidewatch_sql::system::Asks;
use tidewatch_sql::{Environment, Statement};
use tidewatch_types::expr::Context;
use tidewatch_types::function::Sequences;
use tidewatch_types::{Error, Result, SqlState, Value, budget};

use crate::compiled::Compiled;
use crate::copy::Loaded;
use crate::memory::QueryBudget;
use crate::root::Root;
use crate::sequences::{Drawer, Drawn};
use crate::session::Scope;
use crate::transaction::Transaction;
use crate::work::{guard, perform};
use crate::{Canceller, CopyOut, Database, Prepared, Reply, Rows, Tag, write};

pub(crate) enum Job {
    Statement(Call),
    Copy(Loaded),
    SetConstraints(SetConstraints),
}

/// A statement with all that its meaning depends on, but for the catalog.
pub(crate) struct Call {
    pub prepared: Prepared,
    pub parameters: Vec<Value<'static>>,
    pub scope: Arc<Scope>,
    /// Stored results lack a transaction's own writes, so within one a materialized view is computed afresh.
    pub inline_views: bool,
    /// The tables of the source that it creates, if those are known.
    pub shapes: Option<Arc<[Shape]>>,
}

/// What a job uses of the session that it is done for.
#[derive(Clone)]
pub(crate) struct Caller {
    pub database: Database,
    pub canceller: Canceller,
    pub drawn: Arc<Mutex<Drawn>>,
}

impl Job {
    /// A query's rows are computed later, as they are read, from the tables as they are now.
    pub fn perform(&self, caller: &Caller, transaction: &mut Transaction, notices: &mut Vec<Error>) -> Result<Reply> {
        caller.canceller.check()?;
        let reply = match self {
            Self::Statement(call) => guard(|| call.perform(caller, transaction, notices)),
            Self::Copy(loaded) => loaded.store(caller, transaction).map(Reply::Done),
            Self::SetConstraints(setting) => {
                transaction.set_constraints(setting).map(|()| Reply::done("SET CONSTRAINTS"))
            }
        };
        reply.map_err(|error| transaction.discreet(error))
    }
}

impl Call {
    fn perform(&self, caller: &Caller, transaction: &mut Transaction, notices: &mut Vec<Error>) -> Result<Reply> {
        let catalog = transaction.root().catalog.clone();
        let environment = self.scope.environment(&catalog, self.inline_views);
        let compiled = self.prepared.compile(caller.database.cache(), &environment)?;
        transaction.note_uses(&compiled.bound.reads);
        if compiled.bound.asks != Asks::Nothing || matches!(compiled.bound.statement, Statement::Ddl(_)) {
            transaction.note_catalog_read();
        }
        transaction.note_permit(compiled.bound.permit.as_ref());
        match (&compiled.bound.statement, compiled.select()) {
            (Statement::Analyze(_), _) => self.analyze(&compiled, caller, transaction),
            (Statement::CopyTo(_, format), Some(select)) => {
                let rows = self.query(&compiled, select, caller, transaction)?;
                Ok(Reply::CopyOut(CopyOut::new(rows, format, &self.scope.zone)))
            }
            (_, Some(select)) => self.query(&compiled, select, caller, transaction).map(Reply::Rows),
            (Statement::Write(write), _) => self.write(&compiled, write, caller, transaction),
            (Statement::Ddl(ddl), _) => {
                let budget = QueryBudget::new(transaction.root(), Some(&caller.canceller));
                perform(false, || {
                    budget::within(budget, || self.alter(ddl, &environment, caller, transaction, notices))
                })
            }
            (Statement::AdvanceStream(stream, to), _) => {
                let context = self.context(&compiled, caller, transaction.root(), transaction.began)?;
                let null = || Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "a stream cannot advance to NULL");
                transaction.advance(*stream, to.evaluate_constant(&context)?.as_int().ok_or_else(null)?);
                Ok(Reply::done("ADVANCE STREAM"))
            }
            _ => unreachable!("the session itself runs a statement that uses no table"),
        }
    }

    fn query(&self, compiled: &Compiled, select: &Select, caller: &Caller, transaction: &Transaction) -> Result<Rows> {
        let context = self.context(compiled, caller, transaction.root(), transaction.began)?;
        let planned = compiled.plan(&select.query, &context, transaction.root());
        let batches = run_once(&planned.plan, transaction.reader(&caller.canceller), context);
        let budget = QueryBudget::new(transaction.root(), Some(&caller.canceller));
        Ok(Rows::of_query(select.fields.clone(), batches, planned.is_brief, budget))
    }

    fn write(
        &self,
        compiled: &Compiled,
        write: &Write,
        caller: &Caller,
        transaction: &mut Transaction,
    ) -> Result<Reply> {
        // A transaction may be long, so this does not wait for its commit to be refused.
        if matches!(write.action, Action::Insert(None)) {
            transaction.root().memory.check_room()?;
        }
        let context = self.context(compiled, caller, transaction.root(), transaction.began)?;
        let planned = compiled.plan(&write.query, &context, transaction.root());
        let batches = run_once(&planned.plan, transaction.reader(&caller.canceller), context.clone());
        let (target, budget) =
            (self.target(write, &context, caller), QueryBudget::new(transaction.root(), Some(&caller.canceller)));
        perform(planned.is_brief, || budget::within(budget, || write::run(write, &target, batches, transaction)))
    }

    pub fn target<'a>(&'a self, write: &'a Write, context: &'a Context, caller: &'a Caller) -> write::Target<'a> {
        write::Target { rules: &write.rules, origin: write::Origin::New, context, zone: &self.scope.zone, caller }
    }

    fn alter(
        &self,
        ddl: &Ddl,
        environment: &Environment<'_>,
        caller: &Caller,
        transaction: &mut Transaction,
        notices: &mut Vec<Error>,
    ) -> Result<Reply> {
        if ddl.tag.starts_with("CREATE") {
            transaction.root().memory.check_room()?;
        }
        let (mut alteration, before) = (ddl.apply(environment)?, transaction.reader(&caller.canceller));
        notices.append(&mut alteration.notices);
        if let Some(shapes) = &self.shapes {
            alteration.catalog = crate::sources::furnish(alteration.catalog, shapes, environment)?;
        }
        transaction.alter(alteration.catalog, environment.zone)?;
        let context = self.full_context(caller, transaction.root(), transaction.began);
        let (worker, mut tag) =
            (write::Worker { before, context: &context, zone: environment.zone, caller }, Tag::plain(ddl.tag));
        for task in &alteration.tasks {
            tag = worker.run(task, transaction)?.map_or(tag, |rows| Tag::counted("SELECT", rows));
        }
        Ok(Reply::Done(tag))
    }

    /// The values of the statement's slots.
    pub fn arguments(&self, compiled: &Compiled) -> Result<Vec<Value<'static>>> {
        compiled.bound.arguments(self.prepared.source(), &self.parameters, self.scope.claims())
    }

    pub fn context(&self, compiled: &Compiled, caller: &Caller, root: &Arc<Root>, now: i64) -> Result<Context> {
        let parameters = self.arguments(compiled)?;
        let sequences = compiled.bound.uses_sequences.then(|| self.sequences(caller, root));
        Ok(Context { parameters, now, server: self.scope.server(&compiled.bound, root), sequences })
    }

    /// With all that an expression could ask for, but parameters.
    pub fn full_context(&self, caller: &Caller, root: &Arc<Root>, now: i64) -> Context {
        let (server, sequences) = (Some(self.scope.answers(root)), Some(self.sequences(caller, root)));
        Context { parameters: Vec::new(), now, server, sequences }
    }

    fn sequences(&self, caller: &Caller, root: &Root) -> Arc<dyn Sequences> {
        Arc::new(Drawer::new(root, &self.scope, &caller.drawn))
    }
}
