//! Refuses rows that their writer's policies do not allow.

use tidewatch_sql::statement::Formula;
use tidewatch_types::{Batch, Error, Result, SqlState, Value};

use super::Target;
use super::formula::Evaluator;
use crate::transaction::Transaction;

pub(crate) struct Admission<'a> {
    target: &'a Target<'a>,
    /// None if no policy binds the writer.
    test: Option<Evaluator<'a>>,
}

impl<'a> Admission<'a> {
    pub fn new(test: Option<&'a Formula>, target: &'a Target<'a>, transaction: &Transaction) -> Self {
        Self { target, test: test.map(|test| Evaluator::new(test, target, transaction)) }
    }

    /// The rows start at column `first` of the batch, and need not have their generated columns yet.
    pub fn check(&mut self, batch: &Batch, first: usize) -> Result<()> {
        let Some(test) = &mut self.test else { return Ok(()) };
        let rows = Batch { columns: batch.columns[first..].to_vec(), rows: batch.rows };
        let passed = test.evaluate(&self.target.generate(rows).map_err(|(_, error)| error)?)?;
        if (0..batch.rows).all(|row| passed.columns[0].get(row) == Value::Bool(true)) {
            return Ok(());
        }
        let table = self.target.table();
        let message =
            format!("new row violates row-level security policy for {} \"{}\"", table.kind.noun(), table.name);
        Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message))
    }
}
