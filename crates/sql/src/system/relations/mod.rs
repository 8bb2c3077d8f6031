//! The relations of `pg_catalog` and `information_schema`, and the notation in which they are declared.
//!
//! Columns are parted by semicolons, and each is `name type`, with the type as `pg_type` names it. A star after the
//! name puts it in the table's key.
//!
//! | column | in a table | in a view |
//! |---|---|---|
//! | `relname name` | the next value of each row | the column of that name |
//! | `relowner oid = 10` | that constant, or `NULL` | that expression |
//!
//! Users' views refer to these relations and their columns by position, so add new ones only at the end of a list.

mod absent;
mod built_in;
mod constraints;
mod information_schema;
mod objects;
mod roles;
mod views;

use std::sync::Arc;

use tidewatch_types::format::parse_text;
use tidewatch_types::{Field, Row, TableId, Type, Value, Zone};

use super::{Description, INFORMATION_SCHEMA};
use crate::catalog::{Column, Definition, Kind, PG_CATALOG, PrimaryKey, RoleId, StoredSql, Table, View};

/// Each list has a hundred ids, and the first starts at 100.
const IDS_PER_LIST: u32 = 100;
const LISTS: [(&str, &[Relation]); 7] = [
    (PG_CATALOG, objects::TABLES),
    (PG_CATALOG, built_in::TABLES),
    (PG_CATALOG, absent::TABLES),
    (PG_CATALOG, views::VIEWS),
    (INFORMATION_SCHEMA, information_schema::VIEWS),
    (INFORMATION_SCHEMA, constraints::RELATIONS),
    (PG_CATALOG, roles::RELATIONS),
];

struct Relation {
    name: &'static str,
    columns: &'static str,
    source: Source,
}

/// The values of those of a row's columns that are not constant.
type Cells = Vec<Value<'static>>;

enum Source {
    Table {
        oid: u32,
        rows: fn(&Description) -> Vec<Cells>,
    },
    /// What follows the select list.
    View(&'static str),
}

const fn table(name: &'static str, oid: u32, columns: &'static str, rows: fn(&Description) -> Vec<Cells>) -> Relation {
    Relation { name, columns, source: Source::Table { oid, rows } }
}

const fn view(name: &'static str, columns: &'static str, from: &'static str) -> Relation {
    Relation { name, columns, source: Source::View(from) }
}

struct Declared {
    name: &'static str,
    ty: Type,
    is_key: bool,
    value: Option<&'static str>,
}

impl Relation {
    fn columns(&self) -> impl Iterator<Item = Declared> {
        self.columns.split(';').map(|column| {
            let (head, value) = column.split_once('=').map_or((column, None), |(head, it)| (head, Some(it.trim())));
            let (name, ty) = head.trim().split_once(' ').expect("a column has a name and a type");
            let ty = Type::from_catalog_name(ty).expect("the type exists");
            Declared { name: name.trim_end_matches('*'), ty, is_key: name.ends_with('*'), value }
        })
    }

    fn key(&self) -> Vec<usize> {
        self.columns().enumerate().filter_map(|(at, column)| column.is_key.then_some(at)).collect()
    }

    fn definition(&self, id: TableId, schema: &str) -> Definition {
        let kind = match self.source {
            Source::Table { .. } => {
                let key = Some(self.key()).filter(|key| !key.is_empty());
                Kind::Table(Table {
                    primary_key: key.map(|columns| PrimaryKey { index: id, columns }),
                    ..<_>::default()
                })
            }
            Source::View(from) => Kind::View(View { query: self.query(from), mirror: None }),
        };
        let column = |it: Declared| Column { not_null: it.is_key, ..Field::new(it.name, it.ty).into() };
        Definition::new(id, schema, self.name, self.columns().map(column).collect(), kind)
    }

    fn query(&self, from: &str) -> StoredSql {
        let output = |Declared { name, ty, value, .. }| format!("({})::{ty} AS {name}", value.unwrap_or(name));
        let text = format!("SELECT {} {from}", self.columns().map(output).collect::<Vec<_>>().join(",\n    "));
        StoredSql { text, zone: "UTC".into(), uses: Vec::new(), search_path: Some(PG_CATALOG.into()) }
    }
}

fn find(id: TableId) -> Option<&'static Relation> {
    let (_, list) = LISTS.get((id.0 / IDS_PER_LIST).checked_sub(1)? as usize)?;
    list.get((id.0 % IDS_PER_LIST) as usize)
}

/// Whether it is one of these relations, so that it has no stored rows and no change to it is ever published.
pub fn is_derived(id: TableId) -> bool {
    find(id).is_some()
}

pub fn well_known_oid(id: TableId) -> Option<u32> {
    if let Source::Table { oid, .. } = find(id)?.source { Some(oid) } else { None }
}

pub fn definitions() -> impl Iterator<Item = Arc<Definition>> {
    LISTS.into_iter().zip(1..).flat_map(|((schema, list), number)| {
        list.iter().zip(number * IDS_PER_LIST..).map(move |(it, id)| Arc::new(it.definition(TableId(id), schema)))
    })
}

impl Description {
    /// The rows of one of the tables, as they would be stored.
    pub fn rows(&self, table: TableId) -> Vec<Row> {
        let Some(relation @ Relation { source: Source::Table { rows, .. }, .. }) = find(table) else {
            return Vec::new();
        };
        let constant = |ty, text| match text {
            "NULL" => Value::Null,
            _ => parse_text(ty, text, &Zone::utc()).expect("the constant is of its column's type"),
        };
        let constants: Vec<_> = relation.columns().map(|it| it.value.map(|text| constant(it.ty, text))).collect();
        let is_numbered = relation.key().is_empty();
        let complete = |(cells, number): (Cells, i64)| {
            let mut cells = cells.into_iter();
            let mut next = || cells.next().expect("a row has a value for each column");
            let values = constants.iter().map(|constant| constant.as_ref().map_or_else(&mut next, Value::borrowed));
            values.chain(is_numbered.then_some(Value::Int(number))).collect()
        };
        rows(self).into_iter().zip(0..).map(complete).collect()
    }
}

/// What can be a value in a row, or a function's result.
pub(super) trait Cell {
    fn value(self) -> Value<'static>;
}

macro_rules! cell_types {
    ($($($ty:ty),+ => |$it:ident| $value:expr;)*) => {$($(
        impl Cell for $ty {
            fn value(self) -> Value<'static> {
                let $it = self;
                $value
            }
        }
    )+)*};
}

cell_types! {
    Value<'static> => |it| it;
    bool, i32, i64, String => |it| it.into();
    &str, &String, char => |it| it.to_string().into();
    i16, u32, usize => |it| Value::Int(it as i64);
    TableId => |it| super::oid(it).value();
    RoleId => |it| it.0.value();
    Type => |it| it.oid().value();
}

impl<T: Cell> Cell for Option<T> {
    fn value(self) -> Value<'static> {
        self.map_or(Value::Null, Cell::value)
    }
}

impl<T: Cell> Cell for Vec<T> {
    fn value(self) -> Value<'static> {
        Value::array(self.into_iter().map(Cell::value))
    }
}

macro_rules! cells {
    ($($cell:expr),* $(,)?) => { vec![$($crate::system::relations::Cell::value($cell)),*] };
}

use cells;

/// An `int2vector` or an `oidvector`.
fn vector(numbers: impl Iterator<Item = impl ToString>) -> String {
    numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(" ")
}
