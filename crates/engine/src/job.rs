//! A statement's work on tables or the catalog, packaged so that it can be done again after a conflict.

use std::sync::Arc;

use tidewatch_dataflow::run_once;
use tidewatch_sql::statement::{Select, Write};
use tidewatch_sql::{Environment, Statement};
use tidewatch_types::expr::Context;
use tidewatch_types::{Error, Result, Value};

use crate::compiled::Compiled;
use crate::copy::Loaded;
use crate::session::Scope;
use crate::transaction::Transaction;
use crate::work::{guard, perform};
use crate::{Canceller, CopyOut, Database, Prepared, Reply, Rows, write};

pub(crate) enum Job {
    Statement(Call),
    Copy(Loaded),
}

/// A statement with all that its meaning depends on, but for the catalog.
pub(crate) struct Call {
    pub prepared: Prepared,
    pub parameters: Vec<Value<'static>>,
    pub scope: Arc<Scope>,
    /// Stored results lack a transaction's own writes, so within one a materialized view is computed afresh.
    pub inline_views: bool,
}

/// What a job uses of the session that it is done for.
#[derive(Clone)]
pub(crate) struct Caller {
    pub database: Database,
    pub canceller: Canceller,
}

impl Job {
    /// A query's rows are computed later, as they are read, from the tables as they are now.
    pub fn perform(&self, caller: &Caller, transaction: &mut Transaction, notices: &mut Vec<Error>) -> Result<Reply> {
        caller.canceller.check()?;
        match self {
            Self::Statement(call) => guard(|| call.perform(caller, transaction, notices)),
            Self::Copy(loaded) => loaded.store(transaction).map(Reply::Done),
        }
    }
}

impl Call {
    fn perform(&self, caller: &Caller, transaction: &mut Transaction, notices: &mut Vec<Error>) -> Result<Reply> {
        let catalog = transaction.root().catalog.clone();
        let environment = self.scope.environment(&catalog, self.inline_views);
        let compiled = self.prepared.compile(caller.database.cache(), &environment)?;
        match (&compiled.bound.statement, compiled.select()) {
            (Statement::CopyTo(_, format), Some(select)) => {
                let rows = self.query(&compiled, select, caller, transaction)?;
                Ok(Reply::CopyOut(CopyOut::new(rows, format, &self.scope.zone)))
            }
            (_, Some(select)) => self.query(&compiled, select, caller, transaction).map(Reply::Rows),
            (Statement::Write(write), _) => self.write(&compiled, write, caller, transaction),
            (statement, _) => perform(false, || alter(statement, &environment, transaction, notices)),
        }
    }

    fn query(&self, compiled: &Compiled, select: &Select, caller: &Caller, transaction: &Transaction) -> Result<Rows> {
        let planned = compiled.plan(&select.query, transaction.root());
        let context = self.context(compiled, transaction)?;
        let batches = run_once(&planned.plan, transaction.reader(&caller.canceller), context);
        Ok(Rows::of_query(select.fields.clone(), batches, planned.is_brief))
    }

    fn write(
        &self,
        compiled: &Compiled,
        write: &Write,
        caller: &Caller,
        transaction: &mut Transaction,
    ) -> Result<Reply> {
        let planned = compiled.plan(&write.query, transaction.root());
        let context = self.context(compiled, transaction)?;
        let batches = run_once(&planned.plan, transaction.reader(&caller.canceller), context.clone());
        let target = write::Target {
            table: &write.table,
            checks: &write.checks,
            context: &context,
            zone: &self.scope.zone,
            caller,
        };
        perform(planned.is_brief, || write::run(write, &target, batches, transaction))
    }

    fn context(&self, compiled: &Compiled, transaction: &Transaction) -> Result<Context> {
        let parameters = compiled.bound.arguments(self.prepared.source(), &self.parameters)?;
        Ok(Context { parameters, now: transaction.began })
    }
}

fn alter(
    statement: &Statement,
    environment: &Environment<'_>,
    transaction: &mut Transaction,
    notices: &mut Vec<Error>,
) -> Result<Reply> {
    match statement {
        Statement::Ddl(ddl) => {
            let mut alteration = ddl.apply(environment)?;
            notices.append(&mut alteration.notices);
            transaction.alter(alteration, environment.zone).map(|()| Reply::done(ddl.tag))
        }
        Statement::Truncate(tables) => {
            tables.iter().try_for_each(|&table| transaction.truncate(table)).map(|()| Reply::done("TRUNCATE TABLE"))
        }
        _ => unreachable!("the session itself runs a statement that uses no table"),
    }
}
