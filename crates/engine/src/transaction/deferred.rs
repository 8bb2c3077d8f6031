//! Foreign keys whose checks wait for the commit.
//!
//! A deferred key is checked after each statement like any other. Only what fails is kept, to be looked at again.

use std::sync::Arc;

use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::{Definition, ForeignKey, Timing};
use tidewatch_sql::statement::SetConstraints;
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Error, Result, SqlState, TableId};

use super::{BRIEF_COMMIT, Transaction};
use crate::work::perform;

#[derive(Clone, Default)]
pub(super) struct Deferred {
    /// In order, so the last that concerns a key decides.
    settings: Vec<SetConstraints>,
    breaches: Vec<Arc<Breach>>,
}

/// A value of a foreign key that some rows referred to, and no row had.
pub(crate) struct Breach {
    pub key: ForeignKey,
    pub child: TableId,
    /// The value, in the child's index on the key.
    pub referring: KeyRange,
    /// The parent's unique index, and the value in it.
    pub unique: Vec<usize>,
    pub referenced: KeyRange,
    pub error: Error,
}

impl Deferred {
    fn defers(&self, key: &ForeignKey) -> bool {
        let setting = self.settings.iter().rfind(|it| it.names.is_empty() || it.names.contains(&key.name));
        key.timing != Timing::Immediate && setting.map_or(key.timing == Timing::Deferred, |it| it.deferred)
    }
}

impl Transaction {
    /// Keeps a breach for later, or gives its error now if its key is not deferred.
    pub fn defer(&mut self, breach: Breach) -> Result<()> {
        if !self.deferred.defers(&breach.key) {
            return Err(breach.error);
        }
        self.deferred.breaches.push(Arc::new(breach));
        Ok(())
    }

    /// Must pass before the transaction commits.
    pub fn check_deferred(&mut self) -> Result<()> {
        self.recheck(|_, breach| Err(breach.error.clone())).map_err(|error| self.discreet(error))
    }

    pub fn set_constraints(&mut self, setting: &SetConstraints) -> Result<()> {
        setting.names.iter().try_for_each(|name| check_name(&self.root.catalog, name, setting.deferred))?;
        self.deferred.settings.retain(|earlier| earlier.names != setting.names);
        self.deferred.settings.push(setting.clone());
        self.recheck(|deferred, breach| if deferred.defers(&breach.key) { Ok(()) } else { Err(breach.error.clone()) })
    }

    /// A breach names its tables and their indexes, so while it stands they must stay as they are.
    pub(super) fn check_alterable(&mut self, new: &Catalog) -> Result<()> {
        let old = self.root.catalog.clone();
        self.recheck(|_, breach| {
            let mut tables = [breach.child, breach.key.table].into_iter().filter_map(|id| old.get(id));
            tables.find(|&table| new.get(table.id) != Some(table)).map_or(Ok(()), |table| {
                let message = format!("cannot alter \"{}\" because it has pending trigger events", table.name);
                Err(Error::new(SqlState::OBJECT_IN_USE, message))
            })
        })
    }

    /// Forgets the breaches that have been mended, and lets `judge` fail on any other.
    fn recheck(&mut self, judge: impl Fn(&Deferred, &Breach) -> Result<()>) -> Result<()> {
        let breaches = std::mem::take(&mut self.deferred.breaches);
        perform(breaches.len() <= BRIEF_COMMIT, || {
            for breach in breaches {
                if !self.has_any(breach.key.table, &breach.unique, breach.referenced.clone())?
                    && self.has_any(breach.child, &breach.key.columns, breach.referring.clone())?
                {
                    judge(&self.deferred, &breach)?;
                    self.deferred.breaches.push(breach);
                }
            }
            Ok(())
        })
    }
}

fn check_name(catalog: &Catalog, name: &str, defers: bool) -> Result<()> {
    let timing = |definition: &Arc<Definition>| {
        let Some(table) = definition.as_table() else {
            let is_named = definition.name == name && definition.as_index()?.constraint;
            return is_named.then_some(Timing::Immediate);
        };
        let key = table.foreign_keys.iter().find(|key| key.name == name).map(|key| key.timing);
        key.or(table.checks.iter().any(|check| check.name == name).then_some(Timing::Immediate))
    };
    let timings: Vec<_> = catalog.definitions().filter_map(timing).collect();
    if timings.is_empty() {
        return Err(Error::new(SqlState::UNDEFINED_OBJECT, format!("constraint \"{name}\" does not exist")));
    }
    if defers && timings.contains(&Timing::Immediate) {
        return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("constraint \"{name}\" is not deferrable")));
    }
    Ok(())
}
