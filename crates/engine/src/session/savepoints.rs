//! `SAVEPOINT`, `RELEASE` and `ROLLBACK TO`. A transaction's tables are copy-on-write, so a savepoint costs little.

use tidewatch_types::{Error, Result, SqlState};

use super::Session;
use super::block::Block;
use super::settings::Settings;
use crate::transaction::Mark;

/// Each keeps a version of the tables. A driver may make one for every statement, and release none.
const MOST_SAVEPOINTS: usize = 1_000_000;

pub(super) struct Savepoint {
    name: String,
    /// None if no table had been used yet.
    transaction: Option<Mark>,
    settings: Settings,
    cursors: u64,
}

impl Session {
    pub(super) fn savepoint(&mut self, name: &str) -> Result<()> {
        self.check_in_block("SAVEPOINT")?;
        if self.savepoints.len() == MOST_SAVEPOINTS {
            let message = format!("a transaction can have at most {MOST_SAVEPOINTS} savepoints");
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message).with_hint("Release some."));
        }
        let transaction = self.transaction.as_ref().map(|transaction| transaction.mark());
        let (settings, cursors) = (self.settings.clone(), self.cursors.mark());
        self.savepoints.push(Savepoint { name: name.into(), transaction, settings, cursors });
        Ok(())
    }

    pub(super) fn release(&mut self, name: &str) -> Result<()> {
        self.find_savepoint("RELEASE SAVEPOINT", name).map(|at| self.savepoints.truncate(at))
    }

    /// The savepoint stays, and a transaction that has failed can go on.
    pub(super) fn roll_back_to(&mut self, name: &str) -> Result<()> {
        let at = self.find_savepoint("ROLLBACK TO SAVEPOINT", name)?;
        self.savepoints.truncate(at + 1);
        let savepoint = &self.savepoints[at];
        if let Some(transaction) = &mut self.transaction {
            transaction.roll_back(savepoint.transaction.as_ref());
        }
        self.settings.restore(&savepoint.settings);
        self.cursors.roll_back(savepoint.cursors);
        self.block = Block::Explicit;
        Ok(())
    }

    fn find_savepoint(&self, command: &str, name: &str) -> Result<usize> {
        self.check_in_block(command)?;
        let missing =
            || Error::new(SqlState::INVALID_SAVEPOINT_SPECIFICATION, format!("savepoint \"{name}\" does not exist"));
        self.savepoints.iter().rposition(|savepoint| savepoint.name == name).ok_or_else(missing)
    }

    fn check_in_block(&self, command: &str) -> Result<()> {
        if matches!(self.block, Block::Explicit | Block::Failed) {
            return Ok(());
        }
        Err(Error::new(
            SqlState::NO_ACTIVE_SQL_TRANSACTION,
            format!("{command} can only be used in transaction blocks"),
        ))
    }
}
