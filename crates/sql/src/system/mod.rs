//! `pg_catalog` and `information_schema`: the [`Catalog`] as PostgreSQL's clients expect to find it.
//!
//! | module | its job |
//! |---|---|
//! | `relations` | the tables, whose rows are computed when they are read, and the views over them |
//! | `functions` | `format_type`, `current_setting` and the like, which a running statement [asks](Inquiry) for |
//! | `oids` | the OID of each object |
//! | `constraints` | all kinds of constraint in one list |
//! | `inventory` | the lists of objects in the schema `tidewatch`, which can also be subscribed to |

mod constraints;
mod functions;
mod inventory;
mod oids;
mod relations;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use functions::{Asks, Inquiry, Session};
pub(crate) use functions::{Overload, overloads};
pub use inventory::{Inventory, is_listed};
pub use oids::{id_of, oid};
pub(crate) use relations::definitions;
pub use relations::is_derived;

use self::constraints::Constraint;
use crate::Catalog;

pub const INFORMATION_SCHEMA: &str = "information_schema";

/// One version of the catalog, and what has been worked out about it so far.
#[derive(Debug)]
pub struct Description {
    catalog: Arc<Catalog>,
    constraints: OnceLock<BTreeMap<u32, Constraint>>,
    inventory: OnceLock<Inventory>,
}

impl Description {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, constraints: OnceLock::new(), inventory: OnceLock::new() }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// By OID.
    fn constraints(&self) -> &BTreeMap<u32, Constraint> {
        self.constraints.get_or_init(|| constraints::all(&self.catalog))
    }
}
