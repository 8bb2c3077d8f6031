//! Types, and `CAST` and `CONVERT` between them.

use sqlparser::ast::DataType;

use super::{Result, Typed, unsupported};

/// As much of a type as a translation depends on. Where values of two kinds meet, the greater prevails.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Null,
    Text,
    Bit,
    Integer,
    Money,
    Decimal,
    Float,
    Time,
    Other,
}

impl Kind {
    pub fn is_number(self) -> bool {
        (Self::Bit..=Self::Float).contains(&self)
    }

    /// A type that holds any value of the kind.
    pub fn widest_type(self) -> &'static str {
        match self {
            Self::Bit | Self::Integer => "bigint",
            Self::Money | Self::Decimal => "numeric",
            Self::Float => "double precision",
            Self::Time => "timestamp",
            Self::Null | Self::Text | Self::Other => "text",
        }
    }
}

/// Text of no stated length has one character in a column, and thirty in a conversion.
pub fn data_type(written: &DataType, default_length: u32) -> Result<Typed> {
    let spelled = written.to_string().to_lowercase().replace(['[', ']', '"', ' '], "");
    let (name, size) = spelled.split_at(spelled.find('(').unwrap_or(spelled.len()));
    if size != "(max)" && !size.chars().all(|c| matches!(c, '0'..='9' | '(' | ',' | ')')) {
        return unsupported(format_args!("the type {written}"));
    }
    let sized = |name, default: &str| format!("{name}{}", if size.is_empty() { default } else { size });
    let (sql, kind) = match name {
        "varchar" | "nvarchar" if size == "(max)" => ("text".into(), Kind::Text),
        "varchar" | "nvarchar" => (sized("varchar", &format!("({default_length})")), Kind::Text),
        "char" | "nchar" => (sized("char", &format!("({default_length})")), Kind::Text),
        "text" | "ntext" | "xml" | "sysname" => ("text".into(), Kind::Text),
        "bit" => ("smallint".into(), Kind::Bit),
        "tinyint" | "smallint" => ("smallint".into(), Kind::Integer),
        "int" | "integer" | "bigint" => (name.into(), Kind::Integer),
        "money" => ("numeric(19,4)".into(), Kind::Money),
        "smallmoney" => ("numeric(10,4)".into(), Kind::Money),
        "decimal" | "dec" | "numeric" => (sized("numeric", "(18)"), Kind::Decimal),
        "float" | "doubleprecision" => ("double precision".into(), Kind::Float),
        "real" => ("real".into(), Kind::Float),
        "datetime" | "smalldatetime" | "datetime2" => ("timestamp".into(), Kind::Time),
        "date" => ("date".into(), Kind::Time),
        "uniqueidentifier" => ("uuid".into(), Kind::Other),
        "binary" | "varbinary" | "image" => ("bytea".into(), Kind::Other),
        _ => return unsupported(format_args!("the type {written}")),
    };
    Ok(Typed { sql, kind })
}

pub fn convert(value: Typed, written: &DataType, style: u32) -> Result<Typed> {
    let (target, sql) = (data_type(written, 30)?, &value.sql);
    let prepared = match (value.kind, target.kind, style) {
        // The day and the hour are padded with spaces.
        (Kind::Time, Kind::Text, 0 | 100) => format!("replace(to_char({sql}, 'Mon DD YYYY HH12:MIAM'), ' 0', '  ')"),
        (Kind::Time, Kind::Text, _) => format!("to_char({sql}, '{}')", picture(style)?),
        (Kind::Text, Kind::Time, 1..) => format!("to_timestamp({sql}, '{}')", picture(style)?),
        (Kind::Money, Kind::Text, 0) => format!("round({sql}, 2)"),
        (Kind::Money, Kind::Text, 1) => format!("to_char({sql}, 'FM999,999,999,999,990.00')"),
        (Kind::Money, Kind::Text, 2) => format!("round({sql}, 4)"),
        (_, _, 1..) => return unsupported(format_args!("the style {style} in this conversion")),
        (Kind::Float, Kind::Text, _) => return unsupported("a float as text, unless it is first made a decimal,"),
        (Kind::Decimal | Kind::Float, Kind::Integer, _) => format!("trunc({sql})"),
        (from, Kind::Bit, _) if from.is_number() => format!("abs(sign({sql}))"),
        (from, Kind::Time, _) if from.is_number() => value.into_time(),
        (Kind::Time, to, _) if to.is_number() => return unsupported("a datetime as a number"),
        _ => value.sql,
    };
    Ok(Typed { sql: format!("CAST({prepared} AS {})", target.sql), kind: target.kind })
}

/// Below 100, a style has no century.
fn picture(style: u32) -> Result<String> {
    let picture = match style {
        1 | 101 => "MM/DD/YYYY",
        2 | 102 => "YYYY.MM.DD",
        3 | 103 => "DD/MM/YYYY",
        4 | 104 => "DD.MM.YYYY",
        5 | 105 => "DD-MM-YYYY",
        6 | 106 => "DD Mon YYYY",
        7 | 107 => "Mon DD, YYYY",
        8 | 108 => "HH24:MI:SS",
        10 | 110 => "MM-DD-YYYY",
        11 | 111 => "YYYY/MM/DD",
        12 | 112 => "YYYYMMDD",
        14 | 114 => "HH24:MI:SS:MS",
        20 | 120 => "YYYY-MM-DD HH24:MI:SS",
        21 | 121 => "YYYY-MM-DD HH24:MI:SS.MS",
        23 => "YYYY-MM-DD",
        _ => return unsupported(format_args!("the style {style} of a datetime")),
    };
    Ok(if style < 20 { picture.replace("YYYY", "YY") } else { picture.into() })
}
