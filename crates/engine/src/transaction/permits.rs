//! The rights that a transaction has used. They must still be had when it commits.

use std::sync::Arc;

use tidewatch_sql::{Catalog, Permit};
use tidewatch_types::{Error, Result};

use super::Transaction;

/// The class of the errors of broken constraints, whose details quote rows.
const INTEGRITY: &str = "23";

#[derive(Default)]
pub(super) struct Permits {
    /// Kept only if the transaction is optimistic.
    used: Vec<Arc<Permit>>,
    conceals: bool,
}

impl Permits {
    pub fn check(&self, catalog: &Catalog) -> Result<()> {
        self.used.iter().try_for_each(|permit| permit.check(catalog))
    }
}

impl Transaction {
    pub fn note_permit(&mut self, permit: Option<&Arc<Permit>>) {
        let Some(permit) = permit else { return };
        self.permits.conceals |= permit.conceals;
        let is_repeat = self.permits.used.iter().rev().take(16).any(|used| Arc::ptr_eq(used, permit));
        if self.reads.is_some() && !is_repeat {
            self.permits.used.push(permit.clone());
        }
    }

    /// An error as the transaction's user may see it.
    pub fn discreet(&self, error: Error) -> Error {
        let quotes_rows = error.code.as_str().starts_with(INTEGRITY);
        if self.permits.conceals && quotes_rows { Error::new(error.code, &error.message) } else { error }
    }
}
