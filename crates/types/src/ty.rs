//! The SQL types, and how each is held.

use serde::{Deserialize, Serialize};

use crate::{Error, Reg, Result, SqlState};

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
    /// Sixteen bytes.
    Uuid,
    /// Valid JSON, held as the text that was written. SQL cannot compare it.
    Json,
    Jsonb,
    /// An identifier in the catalog: text of at most 63 bytes.
    Name,
    /// An unsigned 32-bit number that identifies something in the catalog.
    Oid,
    /// The catalog's `"char"`, held as text: the character with that byte's code, or none for 0.
    Byte,
    Reg(Reg),
    /// The catalog's arrays that count from 0, held as their text.
    Int2Vector,
    OidVector,
    /// A row of integers, held as its text. Only `information_schema._pg_expandarray` makes one.
    Record,
    /// One dimension, counted from 1.
    Array(&'static Type),
}

/// Which variant of [`Value`](crate::Value) and [`Column`](crate::Column) holds a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layout {
    Bool,
    Int,
    Float,
    Numeric,
    Text,
    Bytes,
    Interval,
    Array,
    Jsonb,
}

impl Layout {
    /// In the order of their discriminants. Streams store those, so a new layout goes last.
    pub const ALL: [Self; 9] = [
        Self::Bool,
        Self::Int,
        Self::Float,
        Self::Numeric,
        Self::Text,
        Self::Bytes,
        Self::Interval,
        Self::Array,
        Self::Jsonb,
    ];
}

/// Each scalar type with its OID, its array's OID, its catalog name and its name in messages.
static SCALARS: [(Type, u32, u32, &str, &str); 30] = [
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
    (Type::Uuid, 2950, 2951, "uuid", "uuid"),
    (Type::Json, 114, 199, "json", "json"),
    (Type::Jsonb, 3802, 3807, "jsonb", "jsonb"),
    (Type::Name, 19, 1003, "name", "name"),
    (Type::Oid, 26, 1028, "oid", "oid"),
    (Type::Byte, 18, 1002, "char", "\"char\""),
    (Type::Reg(Reg::Class), 2205, 2210, "regclass", "regclass"),
    (Type::Reg(Reg::Namespace), 4089, 4090, "regnamespace", "regnamespace"),
    (Type::Reg(Reg::Proc), 24, 1008, "regproc", "regproc"),
    (Type::Reg(Reg::Role), 4096, 4097, "regrole", "regrole"),
    (Type::Reg(Reg::Type), 2206, 2211, "regtype", "regtype"),
    (Type::Int2Vector, 22, 1006, "int2vector", "int2vector"),
    (Type::OidVector, 30, 1013, "oidvector", "oidvector"),
    (Type::Record, 2249, 2287, "record", "record"),
];

impl Type {
    /// Every type that is no array.
    pub fn scalars() -> impl Iterator<Item = Self> {
        SCALARS.iter().map(|entry| entry.0)
    }

    pub fn layout(self) -> Layout {
        match self {
            Self::Bool => Layout::Bool,
            Self::Int2 | Self::Int4 | Self::Int8 | Self::Oid => Layout::Int,
            Self::Date | Self::Time | Self::Timestamp | Self::TimestampTz => Layout::Int,
            Self::Float4 | Self::Float8 => Layout::Float,
            Self::Numeric => Layout::Numeric,
            Self::Text | Self::Varchar | Self::Char | Self::Name | Self::Byte | Self::Json => Layout::Text,
            Self::Reg(_) | Self::Int2Vector | Self::OidVector | Self::Record => Layout::Text,
            Self::Bytea | Self::Uuid => Layout::Bytes,
            Self::Jsonb => Layout::Jsonb,
            Self::Interval => Layout::Interval,
            Self::Array(_) => Layout::Array,
        }
    }

    /// The array of this type. As in PostgreSQL, an array's array is itself.
    pub fn array(self) -> Self {
        Self::Array(&self.scalar().0)
    }

    /// An array's element type. Any other type is its own.
    pub fn element(self) -> Self {
        if let Self::Array(element) = self { *element } else { self }
    }

    /// The element type of an `int2vector` or an `oidvector`.
    pub fn vector_element(self) -> Option<Self> {
        match self {
            Self::Int2Vector => Some(Self::Int2),
            Self::OidVector => Some(Self::Oid),
            _ => None,
        }
    }

    /// Whether it serves only to read the catalog, so that no table may hold it.
    pub fn is_catalog_only(self) -> bool {
        matches!(self.element(), Self::Reg(_) | Self::Int2Vector | Self::OidVector | Self::Record)
    }

    /// Whether a [`Value::Text`](crate::Value::Text) of this type holds something other than its text.
    #[inline]
    pub(crate) fn is_encoded(self) -> bool {
        matches!(self, Self::Byte | Self::Reg(_))
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int2 | Self::Int4 | Self::Int8)
    }

    /// Whether equal values can be written differently, as 1.0 and 1.00 are.
    pub fn is_spelled(self) -> bool {
        !matches!(self.layout(), Layout::Bool | Layout::Int | Layout::Text | Layout::Bytes)
    }

    /// Whether SQL can compare its values, as it can all but `json`.
    pub fn is_comparable(self) -> bool {
        self.element() != Self::Json
    }

    /// Refuses a type whose values cannot be grouped or told apart.
    pub fn check_equality(self) -> Result<()> {
        self.check_comparable("an equality operator")
    }

    /// Refuses a type whose values cannot be sorted.
    pub fn check_order(self) -> Result<()> {
        self.check_comparable("an ordering operator")
            .map_err(|error| error.with_hint("Use an explicit ordering operator or modify the query."))
    }

    pub(crate) fn check_comparable(self, needed: &str) -> Result<()> {
        if self.is_comparable() {
            return Ok(());
        }
        Err(Error::new(SqlState::UNDEFINED_FUNCTION, format!("could not identify {needed} for type {self}")))
    }

    /// Whether an integer type has room for `value`.
    #[inline]
    pub(crate) fn holds(self, value: i64) -> bool {
        match self {
            Self::Int2 => i16::try_from(value).is_ok(),
            Self::Int4 => i32::try_from(value).is_ok(),
            _ => true,
        }
    }

    /// Checks a computed integer, which is `None` if it overflowed, against this type's range.
    #[inline]
    pub fn checked_int(self, value: Option<i64>) -> Result<i64> {
        #[cold]
        fn out_of_range(ty: Type) -> Error {
            Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, format!("{ty} out of range"))
        }
        value.filter(|&value| self.holds(value)).ok_or_else(|| out_of_range(self))
    }

    /// The bytes of the binary form, or -1 if they vary.
    pub fn wire_size(self) -> i16 {
        match self {
            Self::Bool | Self::Byte => 1,
            Self::Int2 => 2,
            Self::Int4 | Self::Float4 | Self::Date | Self::Oid | Self::Reg(_) => 4,
            Self::Int8 | Self::Float8 | Self::Time | Self::Timestamp | Self::TimestampTz => 8,
            Self::Interval | Self::Uuid => 16,
            Self::Name => 64,
            Self::Json | Self::Jsonb | Self::Int2Vector | Self::OidVector | Self::Record => -1,
            Self::Numeric | Self::Text | Self::Varchar | Self::Char | Self::Bytea | Self::Array(_) => -1,
        }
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
        let element = name.strip_prefix('_');
        let (ty, ..) = SCALARS.iter().find(|entry| entry.3 == element.unwrap_or(name))?;
        Some(if element.is_some() { Self::Array(ty) } else { *ty })
    }

    fn scalar(self) -> &'static (Type, u32, u32, &'static str, &'static str) {
        SCALARS.iter().find(|entry| entry.0 == self.element()).expect("every scalar type is listed")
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
