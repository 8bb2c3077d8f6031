//! Brings the tables that list the catalog up to date. The catalog's part of them is worked out once for each version.

use std::sync::Arc;

use tidewatch_sql::catalog::{COLUMNS, Definition, OBJECTS};
use tidewatch_sql::system::Inventory;
use tidewatch_types::{Result, Row, TableId, Value};

use crate::committer::Committer;
use crate::root::Root;
use crate::session::Scope;
use crate::work::offload;

pub(super) async fn refresh(committer: &Committer, table: TableId) -> Result<()> {
    let (published, listed) = (committer.published(), &committer.live().refreshers.listed);
    let mut version = published.catalog.version();
    if listed.lock().get(&table) != Some(&version) {
        // Writers need not wait while a large catalog is written out.
        offload(|| with_inventory(&published, |_| ()));
    } else if table != OBJECTS {
        return Ok(());
    }
    let views = committer.live().queue.with_views.read().clone();
    let rows = |root: &Root| {
        version = root.catalog.version();
        with_inventory(root, |inventory| match table {
            OBJECTS => objects(inventory, root, views.as_deref()),
            COLUMNS => inventory.columns.clone(),
            _ => inventory.dependencies.clone(),
        })
    };
    committer.replace_rows(table, rows).await?;
    listed.lock().insert(table, version);
    Ok(())
}

fn with_inventory<T>(root: &Root, read: impl FnOnce(&Inventory) -> T) -> T {
    read(root.derived.of(&root.catalog).description.inventory(&Scope::default().environment(&root.catalog, true)))
}

/// `views` has the rows of those materialized views that have been read.
fn objects(inventory: &Inventory, root: &Root, views: Option<&Root>) -> Vec<Row> {
    let count = |object: &Definition| match root.streams.get(&object.id) {
        // A table that is worked out for its readers is stale without them.
        _ if !object.is_durable() => None,
        Some(stream) => Some(stream.rows()),
        None => Some(root.tables.get(&object.id).or_else(|| views?.tables.get(&object.id))?.len()),
    };
    let counted = |(object, row): &(Arc<Definition>, Row)| {
        row.values().chain([Value::from(count(object).map(|rows| rows as i64))]).collect()
    };
    inventory.objects.iter().map(counted).collect()
}
