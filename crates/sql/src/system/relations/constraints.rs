//! What `information_schema` says of constraints.
//!
//! Clients join these views with each other by name. Were each a join itself, that would be a join of a dozen tables,
//! so each is a view of one table that is made for it.

use super::{Cells, Relation, cells, table, view};
use crate::catalog::{Column, Definition, Timing};
use crate::system::constraints::{Constraint, Rule};
use crate::system::{Description, oid};

pub(super) const RELATIONS: &[Relation] = &[
    table(
        "_constraints",
        13_100,
        "constraint_schema name; constraint_name name; table_name name; constraint_type varchar; check_clause varchar;
        unique_constraint_schema name; unique_constraint_name name; match_option varchar; update_rule varchar;
        delete_rule varchar; is_deferrable varchar; initially_deferred varchar",
        |it| it.constraints().values().map(|each| constraint(it, each)).chain(it.each(not_nulls)).collect(),
    ),
    table(
        "_constraint_columns",
        13_101,
        "constraint_schema name; constraint_name name; table_name name; column_name name; ordinal_position int4;
        position_in_unique_constraint int4; is_key bool; used_schema name; used_table name; used_column name",
        |it| it.constraints().values().flat_map(|each| columns(it, each)).collect(),
    ),
    view(
        "table_constraints",
        "constraint_catalog name = current_database(); constraint_schema name; constraint_name name;
        table_catalog name = current_database(); table_schema name = constraint_schema; table_name name;
        constraint_type varchar; is_deferrable varchar; initially_deferred varchar;
        enforced varchar = 'YES'; nulls_distinct varchar = CASE constraint_type WHEN 'UNIQUE' THEN 'YES' END",
        "FROM information_schema._constraints",
    ),
    view(
        "check_constraints",
        "constraint_catalog name = current_database(); constraint_schema name; constraint_name name;
        check_clause varchar",
        "FROM information_schema._constraints WHERE constraint_type = 'CHECK'",
    ),
    view(
        "referential_constraints",
        "constraint_catalog name = current_database(); constraint_schema name; constraint_name name;
        unique_constraint_catalog name = CASE WHEN unique_constraint_name IS NOT NULL THEN current_database() END;
        unique_constraint_schema name; unique_constraint_name name; match_option varchar; update_rule varchar;
        delete_rule varchar",
        "FROM information_schema._constraints WHERE constraint_type = 'FOREIGN KEY'",
    ),
    view(
        "key_column_usage",
        "constraint_catalog name = current_database(); constraint_schema name; constraint_name name;
        table_catalog name = current_database(); table_schema name = constraint_schema; table_name name;
        column_name name; ordinal_position int4; position_in_unique_constraint int4",
        "FROM information_schema._constraint_columns WHERE is_key",
    ),
    view(
        "constraint_column_usage",
        "table_catalog name = current_database(); table_schema name = used_schema; table_name name = used_table;
        column_name name = used_column; constraint_catalog name = current_database(); constraint_schema name;
        constraint_name name",
        "FROM information_schema._constraint_columns",
    ),
];

fn constraint(it: &Description, Constraint { table, name, rule, .. }: &Constraint) -> Cells {
    let (kind, clause, key) = match rule {
        Rule::Key { primary, .. } => (if *primary { "PRIMARY KEY" } else { "UNIQUE" }, None, None),
        Rule::Check(condition) => ("CHECK", Some(format!("(({condition}))")), None),
        Rule::ForeignKey(key) => ("FOREIGN KEY", None, Some(key)),
    };
    let unique =
        key.and_then(|key| it.catalog.get(key.index)).filter(|it| it.as_index().is_some_and(|it| it.constraint));
    cells![
        &table.schema,
        name,
        &table.name,
        kind,
        clause,
        unique.map(|unique| &unique.schema),
        unique.map(|unique| &unique.name),
        key.map(|key| if key.match_full { "FULL" } else { "NONE" }),
        key.map(|key| key.on_update.phrase()),
        key.map(|key| key.on_delete.phrase()),
        if key.is_some_and(|key| key.timing != Timing::Immediate) { "YES" } else { "NO" },
        if key.is_some_and(|key| key.timing == Timing::Deferred) { "YES" } else { "NO" },
    ]
}

/// The standard counts `NOT NULL` as a check.
fn not_nulls(it: &Description, table: &Definition) -> Vec<Cells> {
    let check = |(column, number): (&Column, i32)| {
        let name = format!("{}_{}_{number}_not_null", it.namespace(&table.schema), oid(table.id));
        let (clause, none) = (format!("{} IS NOT NULL", column.field.name), None::<&str>);
        cells![&table.schema, name, &table.name, "CHECK", clause, none, none, none, none, none, "NO", "NO"]
    };
    table.columns.iter().zip(1..).filter(|(column, _)| column.not_null).map(check).collect()
}

/// A foreign key *uses* the columns that it refers to, and any other constraint its own.
fn columns(it: &Description, Constraint { table, name, columns, rule, .. }: &Constraint) -> Vec<Cells> {
    let key = if let Rule::ForeignKey(key) = rule { Some(key) } else { None };
    let used_table = key.and_then(|key| it.catalog.get(key.table)).unwrap_or(table);
    let unique = key.and_then(|key| it.catalog.get(key.index)?.as_index());
    let column = |((&own, &used), place): ((&usize, &usize), i32)| {
        cells![
            &table.schema,
            name,
            &table.name,
            &table.columns[own].field.name,
            place,
            unique.and_then(|index| index.columns.iter().position(|&at| at == used)).map(|at| at + 1),
            !matches!(rule, Rule::Check(_)),
            &used_table.schema,
            &used_table.name,
            &used_table.columns[used].field.name,
        ]
    };
    columns.iter().zip(key.map_or(columns, |key| &key.referenced)).zip(1..).map(column).collect()
}
