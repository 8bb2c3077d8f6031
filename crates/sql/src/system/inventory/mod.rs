//! The rows of `tidewatch.objects`, `tidewatch.columns` and `tidewatch.dependencies`, for one version of the catalog.

mod feeds;
mod options;
mod statements;

use std::sync::Arc;

use tidewatch_types::{Row, TableId, Value};

use super::{Description, INFORMATION_SCHEMA};
use crate::catalog::{Definition, Kind, PG_CATALOG};
use crate::{Catalog, Environment};

#[derive(Debug)]
pub struct Inventory {
    /// Each lacks its last column, the count of its rows, which the catalog does not know.
    pub objects: Vec<(Arc<Definition>, Row)>,
    pub columns: Vec<Row>,
    pub dependencies: Vec<Row>,
}

impl Description {
    /// `environment` has the catalog that this describes.
    pub fn inventory(&self, environment: &Environment<'_>) -> &Inventory {
        self.inventory.get_or_init(|| {
            let catalog = self.catalog();
            let listed = || catalog.definitions().filter(|definition| is_listed(definition));
            Inventory {
                objects: listed().map(|object| (object.clone(), object_row(catalog, object))).collect(),
                columns: listed().flat_map(|object| column_rows(catalog, object)).collect(),
                dependencies: listed().flat_map(|object| feeds::rows(object, environment)).collect(),
            }
        })
    }
}

/// Whether it holds or moves rows.
pub fn is_listed(definition: &Definition) -> bool {
    let is_part =
        matches!(definition.kind, Kind::Index(_) | Kind::Sequence(_) | Kind::Policy(_)) || definition.kind.is_routine();
    !is_part && !["", PG_CATALOG, INFORMATION_SCHEMA].contains(&definition.schema.as_str())
}

fn id(id: TableId) -> Value<'static> {
    Value::Int(id.0.into())
}

fn object_row(catalog: &Catalog, object: &Definition) -> Row {
    let values = [
        id(object.id),
        object.full_name().into(),
        object.schema.as_str().into(),
        object.name.as_str().into(),
        if object.as_mirror().is_some() { "mirror" } else { object.kind.noun() }.into(),
        statements::create(catalog, object).into(),
        object.comment.as_deref().into(),
    ];
    values.into_iter().collect()
}

fn column_rows(catalog: &Catalog, object: &Definition) -> Vec<Row> {
    let (key, fillable) = (object.identity().unwrap_or_default(), Vec::from_iter(object.fillable_columns()));
    let schedules = Vec::from_iter(catalog.schedule_columns(object.id));
    let rows = object.columns.iter().enumerate().map(|(at, column)| {
        let referred = object.foreign_keys().iter().find_map(|key| {
            let (table, place) = (catalog.get(key.table)?, key.columns.iter().position(|&own| own == at)?);
            Some((table.full_name(), table.columns[key.referenced[place]].field.name.as_str()))
        });
        let (referred_table, referred_column) = referred.unzip();
        let default = column.default.as_ref().map(|default| default.text.as_str());
        let values = [
            id(object.id),
            Value::Int(at as i64 + 1),
            object.full_name().into(),
            column.field.name.as_str().into(),
            column.field.modifier.describe(column.field.ty).into(),
            column.not_null.into(),
            default.or(column.identity.map(|_| "identity")).into(),
            fillable.binary_search(&at).is_err().into(),
            key.contains(&at).into(),
            schedules.contains(&at).into(),
            referred_table.into(),
            referred_column.into(),
            column.comment.as_deref().into(),
        ];
        values.into_iter().collect()
    });
    rows.collect()
}
