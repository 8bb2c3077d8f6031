//! The SQL types, and how each is held.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
pub enum Type {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Text,
    Varchar,
    /// `char(n)`, held with its padding.
    Char,
    /// Days from 2000-01-01.
    Date,
    /// Microseconds from midnight.
    Time,
    /// Microseconds from 2000-01-01.
    Timestamp,
    /// Microseconds from 2000-01-01 UTC.
    TimestampTz,
    Interval,
    Bytea,
    /// One dimension, counted from 1.
    Array(&'static Type),
}

/// Which variant of [`Value`](crate::Value) and [`Column`](crate::Column) holds a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Bool,
    Int,
    Float,
    Numeric,
    Text,
    Bytes,
    Interval,
    Array,
}

/// Each scalar type with its OID, its array's OID, its catalog name and its name in messages.
static SCALARS: [(Type, u32, u32, &str, &str); 16] = [
    (Type::Bool, 16, 1000, "bool", "boolean"),
    (Type::Int2, 21, 1005, "int2", "smallint"),
    (Type::Int4, 23, 1007, "int4", "integer"),
    (Type::Int8, 20, 1016, "int8", "bigint"),
    (Type::Float4, 700, 1021, "float4", "real"),
    (Type::Float8, 701, 1022, "float8", "double precision"),
    (Type::Numeric, 1700, 1231, "numeric", "numeric"),
    (Type::Text, 25, 1009, "text", "text"),
    (Type::Varchar, 1043, 1015, "varchar", "character varying"),
    (Type::Char, 1042, 1014, "bpchar", "character"),
    (Type::Date, 1082, 1182, "date", "date"),
    (Type::Time, 1083, 1183, "time", "time without time zone"),
    (Type::Timestamp, 1114, 1115, "timestamp", "timestamp without time zone"),
    (Type::TimestampTz, 1184, 1185, "timestamptz", "timestamp with time zone"),
    (Type::Interval, 1186, 1187, "interval", "interval"),
    (Type::Bytea, 17, 1001, "bytea", "bytea"),
];

impl Type {
    pub fn layout(self) -> Layout {
        match self {
            Self::Bool => Layout::Bool,
            Self::Int2 | Self::Int4 | Self::Int8 | Self::Date | Self::Time | Self::Timestamp | Self::TimestampTz => {
                Layout::Int
            }
            Self::Float4 | Self::Float8 => Layout::Float,
            Self::Numeric => Layout::Numeric,
            Self::Text | Self::Varchar | Self::Char => Layout::Text,
            Self::Bytea => Layout::Bytes,
            Self::Interval => Layout::Interval,
            Self::Array(_) => Layout::Array,
        }
    }

    /// The array of this type. As in PostgreSQL, an array's array is itself.
    pub fn array(self) -> Self {
        Self::Array(&self.scalar().0)
    }

    pub fn oid(self) -> u32 {
        if matches!(self, Self::Array(_)) { self.scalar().2 } else { self.scalar().1 }
    }

    pub fn from_oid(oid: u32) -> Option<Self> {
        let (ty, scalar_oid, ..) = SCALARS.iter().find(|entry| entry.1 == oid || entry.2 == oid)?;
        Some(if *scalar_oid == oid { *ty } else { Self::Array(ty) })
    }

    /// The name in `pg_type`, such as `int4` or `_text`.
    pub fn catalog_name(self) -> String {
        format!("{}{}", if matches!(self, Self::Array(_)) { "_" } else { "" }, self.scalar().3)
    }

    pub fn from_catalog_name(name: &str) -> Option<Self> {
        SCALARS.iter().find(|entry| entry.3 == name).map(|entry| entry.0)
    }

    fn scalar(self) -> &'static (Type, u32, u32, &'static str, &'static str) {
        let element = if let Self::Array(element) = self { *element } else { self };
        SCALARS.iter().find(|entry| entry.0 == element).expect("every scalar type is listed")
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.scalar().4, if matches!(self, Self::Array(_)) { "[]" } else { "" })
    }
}

impl From<Type> for u32 {
    fn from(ty: Type) -> u32 {
        ty.oid()
    }
}

impl TryFrom<u32> for Type {
    type Error = String;

    fn try_from(oid: u32) -> Result<Self, String> {
        Self::from_oid(oid).ok_or_else(|| format!("unknown type {oid}"))
    }
}

/// What a declaration adds to a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Modifier {
    #[default]
    None,
    /// `varchar(n)`, `char(n)`.
    Length(u32),
    /// `numeric(precision, scale)`.
    Digits { precision: u8, scale: u8 },
    /// The digits of a second in `time(p)`, `timestamp(p)` and `interval(p)`.
    Precision(u8),
}

/// A column of a result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub modifier: Modifier,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, modifier: Modifier::None }
    }
}

/// Names a table or a materialized view's stored result. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableId(pub u32);
