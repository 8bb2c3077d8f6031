//! The OID of each object. What PostgreSQL also has keeps its OID, for some clients know those by heart.

use std::collections::HashMap;
use std::sync::LazyLock;

use tidewatch_types::TableId;

use super::relations;
use crate::catalog::{FIRST_USER_ID, PUBLIC_ID};

pub const DATABASE: u32 = 5;

pub const PG_CLASS: u32 = 1259;
pub const PG_CONSTRAINT: u32 = 2606;
pub const PG_NAMESPACE: u32 = 2615;
pub const PG_POLICY: u32 = 3256;
pub const PG_PROC: u32 = 1255;

/// The functions that read and write arrays. Drivers tell an array type by them.
pub const ARRAY_FUNCTIONS: [(u32, &str); 4] =
    [(750, "array_in"), (751, "array_out"), (2400, "array_recv"), (2401, "array_send")];

/// Those of `public` and of the schemas whose ids follow its own.
const SCHEMAS: [u32; 4] = [2200, 13_001, 11, 13_000];
const FIRST_SYSTEM: u32 = 12_000;
/// Clients take anything from here up for a user's own.
const FIRST_USER: u32 = 16_384;

pub fn oid(id: TableId) -> u32 {
    if let Some(above) = id.0.checked_sub(FIRST_USER_ID.0) {
        return FIRST_USER.saturating_add(above);
    }
    let schema = id.0.checked_sub(PUBLIC_ID.0).and_then(|at| SCHEMAS.get(at as usize).copied());
    schema.or_else(|| relations::well_known_oid(id)).unwrap_or(FIRST_SYSTEM + id.0)
}

/// The id that has this OID, whether or not an object has that id.
pub fn id_of(wanted: u32) -> Option<TableId> {
    match wanted.checked_sub(FIRST_USER) {
        Some(above) => Some(TableId(FIRST_USER_ID.0 + above)),
        None => SYSTEM_IDS.get(&wanted).copied(),
    }
}

static SYSTEM_IDS: LazyLock<HashMap<u32, TableId>> =
    LazyLock::new(|| (0..FIRST_USER_ID.0).map(|id| (oid(TableId(id)), TableId(id))).collect());
