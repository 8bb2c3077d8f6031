//! The tables that list what every database has: types, and the one way in which things are stored and sorted.

use tidewatch_types::{Layout, Reg, Type};

use super::{Cells, Relation, cells, table};
use crate::system::oids::ARRAY_FUNCTIONS;

/// Access methods.
pub const HEAP: u32 = 2;
pub const BTREE: u32 = 403;
/// Languages.
pub const INTERNAL: u32 = 12;
pub const SQL: u32 = 14;
/// Collations.
const DEFAULT: u32 = 100;
const C: u32 = 950;

pub(super) const TABLES: &[Relation] = &[
    table(
        "pg_type",
        1247,
        "oid* oid; typname name; typnamespace oid = 11; typowner oid = 10; typlen int2; typbyval bool; typtype char;
        typcategory char; typispreferred bool; typisdefined bool = t; typdelim char = ,; typrelid oid = 0;
        typsubscript oid = 0; typelem oid; typarray oid; typinput regproc; typoutput regproc; typreceive regproc;
        typsend regproc; typmodin oid = 0; typmodout oid = 0; typanalyze oid = 0; typalign char; typstorage char;
        typnotnull bool = f; typbasetype oid = 0; typtypmod int4 = -1; typndims int4 = 0; typcollation oid;
        typdefaultbin text = NULL; typdefault text = NULL; typacl _text = NULL",
        |_| Type::scalars().flat_map(|ty| [ty, ty.array()]).map(describe).collect(),
    ),
    table("pg_am", 2601, "oid* oid; amname name; amhandler oid = 0; amtype char", |_| {
        vec![cells![HEAP, "heap", 't'], cells![BTREE, "btree", 'i']]
    }),
    table(
        "pg_opclass",
        2616,
        "oid* oid; opcmethod oid = 403; opcname name; opcnamespace oid = 11; opcowner oid = 10; opcfamily oid = 0;
        opcintype oid; opcdefault bool = t; opckeytype oid = 0",
        |_| {
            let types = Type::scalars().flat_map(|ty| [ty, ty.array()]).filter(|ty| ty.is_comparable());
            types.map(|ty| cells![operator_class(ty), ty.catalog_name() + "_ops", ty]).collect()
        },
    ),
    table(
        "pg_collation",
        3456,
        "oid* oid; collname name; collnamespace oid = 11; collowner oid = 10; collprovider char;
        collisdeterministic bool = t; collencoding int4 = -1; collcollate text; collctype text;
        colliculocale text = NULL; collversion text = NULL",
        |_| {
            let named = |(oid, name)| cells![oid, name, 'c', name, name];
            vec![cells![DEFAULT, "default", 'd', None::<&str>, None::<&str>], named((C, "C")), named((C + 1, "POSIX"))]
        },
    ),
    table(
        "pg_language",
        2612,
        "oid* oid; lanname name; lanowner oid = 10; lanispl bool = f; lanpltrusted bool; lanplcallfoid oid = 0;
        laninline oid = 0; lanvalidator oid = 0; lanacl _text = NULL",
        |_| vec![cells![INTERNAL, "internal", false], cells![SQL, "sql", true]],
    ),
    table(
        "pg_tablespace",
        1213,
        "oid* oid = 1663; spcname name = pg_default; spcowner oid = 10; spcacl _text = NULL; spcoptions _text = NULL",
        |_| vec![Vec::new()],
    ),
];

/// How PostgreSQL would store a type.
pub struct Storage {
    pub by_value: bool,
    pub align: char,
    pub strategy: char,
}

impl Storage {
    pub fn of(ty: Type) -> Self {
        let align = match (ty.wire_size(), ty.element()) {
            (1 | 64, _) | (16, Type::Uuid) => 'c',
            (2, _) => 's',
            (_, element) if element.wire_size() == 8 || matches!(element, Type::Interval | Type::Record) => 'd',
            _ => 'i',
        };
        let strategy = match ty {
            Type::Numeric => 'm',
            _ if ty.wire_size() > 0 || ty.vector_element().is_some() => 'p',
            _ => 'x',
        };
        Self { by_value: (1..=8).contains(&ty.wire_size()), align, strategy }
    }
}

pub fn collation(ty: Type) -> u32 {
    match ty.element() {
        Type::Text | Type::Varchar | Type::Char => DEFAULT,
        Type::Name => C,
        _ => 0,
    }
}

pub fn operator_class(ty: Type) -> u32 {
    ty.oid() + 5000
}

fn describe(ty: Type) -> Cells {
    let Storage { by_value, align, strategy } = Storage::of(ty);
    let is_array = ty.layout() == Layout::Array;
    let element = if is_array { Some(ty.element()) } else { ty.vector_element() };
    let is_pseudo = ty.element() == Type::Record;
    let [input, output, receive, send] =
        ARRAY_FUNCTIONS.map(|(oid, name)| if is_array { Reg::value(oid, Some(name)) } else { Reg::value(0, None) });
    cells![
        ty,
        ty.catalog_name(),
        ty.wire_size(),
        by_value,
        if is_pseudo { 'p' } else { 'b' },
        if is_pseudo { 'P' } else { element.map_or(category(ty), |_| 'A') },
        ty.is_preferred(),
        element.or((ty == Type::Name).then_some(Type::Byte)).map_or(0, Type::oid),
        if is_array { 0 } else { ty.array().oid() },
        input,
        output,
        receive,
        send,
        align,
        strategy,
        collation(ty),
    ]
}

fn category(ty: Type) -> char {
    use Type::*;
    match ty {
        Bool => 'B',
        Int2 | Int4 | Int8 | Float4 | Float8 | Numeric | Oid | Reg(_) => 'N',
        Text | Varchar | Char | Name => 'S',
        Date | Time | Timestamp | TimestampTz => 'D',
        Interval => 'T',
        Byte => 'Z',
        _ => 'U',
    }
}
