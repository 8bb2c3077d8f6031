//! The system's tables that list what has been defined. Unlike those of `pg_catalog`, they can be subscribed to.

use tidewatch_types::{TableId, Type};

use super::Definition;
use super::system::{keyed_table, table};

pub const OBJECTS: TableId = TableId(50);
pub const COLUMNS: TableId = TableId(51);
pub const DEPENDENCIES: TableId = TableId(52);

pub(super) fn definitions() -> [Definition; 3] {
    use Type::{Bool, Int4, Int8, Text};
    let objects = [
        ("id", Int8),
        ("name", Text),
        ("schema", Text),
        ("local_name", Text),
        ("kind", Text),
        ("definition", Text),
        ("comment", Text),
        ("rows", Int8),
    ];
    let columns = [
        ("object_id", Int8),
        ("position", Int4),
        ("object", Text),
        ("name", Text),
        ("type", Text),
        ("not_null", Bool),
        ("default_value", Text),
        ("generated", Bool),
        ("in_key", Bool),
        ("is_schedule", Bool),
        ("referred_table", Text),
        ("referred_column", Text),
        ("comment", Text),
    ];
    let dependencies =
        [("upstream_id", Int8), ("downstream_id", Int8), ("kind", Text), ("upstream", Text), ("downstream", Text)];
    [
        table(OBJECTS, "objects", &objects),
        keyed_table(COLUMNS, "columns", 2, &columns),
        keyed_table(DEPENDENCIES, "dependencies", 3, &dependencies),
    ]
}
