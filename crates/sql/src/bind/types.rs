//! Type names and their modifiers.

use sqlparser::ast::{ArrayElemTypeDef, CharacterLength, DataType, ExactNumberInfo, TimezoneInfo};
use tidewatch_types::{Error, Modifier, Result, SqlState, Type};

use super::Binder;

const MAX_LENGTH: u64 = 10_485_760;
const MAX_DIGITS: u64 = 38;
const MAX_SECOND_DIGITS: u64 = 6;

/// PostgreSQL's types that Tidewatch lacks.
const REFUSED: &str = "bigserial bit box cidr circle daterange inet int4range int8range jsonpath line \
    lseg macaddr money numrange path point polygon regconfig regprocedure serial serial2 \
    serial4 serial8 smallserial time timetz tsquery tsrange tstzrange tsvector varbit xml interval";

impl Binder<'_> {
    pub(super) fn data_type(&self, mut name: &DataType) -> Result<(Type, Modifier)> {
        let mut is_array = false;
        while let DataType::Array(
            ArrayElemTypeDef::SquareBracket(element, _) | ArrayElemTypeDef::Qualified(element, _),
        ) = name
        {
            (name, is_array) = (element, true);
        }
        let (ty, modifier) = self.scalar_type(name)?;
        Ok((if is_array { ty.array() } else { ty }, modifier))
    }

    fn scalar_type(&self, name: &DataType) -> Result<(Type, Modifier)> {
        use DataType as Written;
        let plain = |ty| Ok((ty, Modifier::None));
        match name {
            Written::Bool | Written::Boolean => plain(Type::Bool),
            Written::SmallInt(None) | Written::Int2(None) => plain(Type::Int2),
            Written::Int(None) | Written::Integer(None) | Written::Int4(None) => plain(Type::Int4),
            Written::BigInt(None) | Written::Int8(None) => plain(Type::Int8),
            Written::Real | Written::Float4 | Written::Float(ExactNumberInfo::Precision(1..=24)) => plain(Type::Float4),
            Written::DoublePrecision
            | Written::Float8
            | Written::Float(ExactNumberInfo::None | ExactNumberInfo::Precision(25..=53)) => plain(Type::Float8),
            Written::Float(_) => Err(invalid("precision for type float must be between 1 and 53 bits".into())),
            Written::Numeric(info) | Written::Decimal(info) | Written::Dec(info) => Ok((Type::Numeric, digits(*info)?)),
            Written::Text => plain(Type::Text),
            Written::Varchar(None) | Written::CharacterVarying(None) | Written::CharVarying(None) => {
                plain(Type::Varchar)
            }
            Written::Varchar(Some(n)) | Written::CharacterVarying(Some(n)) | Written::CharVarying(Some(n)) => {
                Ok((Type::Varchar, length("varchar", n)?))
            }
            Written::Char(None) | Written::Character(None) => Ok((Type::Char, Modifier::Length(1))),
            Written::Char(Some(n)) | Written::Character(Some(n)) => Ok((Type::Char, length("char", n)?)),
            Written::Bytea => plain(Type::Bytea),
            Written::Uuid => plain(Type::Uuid),
            Written::JSON => plain(Type::Json),
            Written::JSONB => plain(Type::Jsonb),
            Written::Regclass => plain(Type::Reg(tidewatch_types::Reg::Class)),
            Written::Date => plain(Type::Date),
            Written::Time(digits, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
                Ok((Type::Time, precision(*digits)))
            }
            Written::Timestamp(digits, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
                Ok((Type::Timestamp, precision(*digits)))
            }
            Written::Timestamp(digits, _) => Ok((Type::TimestampTz, precision(*digits))),
            Written::Interval { fields: None, precision: digits } => Ok((Type::Interval, precision(*digits))),
            Written::Custom(name, modifiers) => {
                let name = self.name(name)?;
                match name.built_in().and_then(Type::from_catalog_name) {
                    Some(ty) if modifiers.is_empty() => plain(ty),
                    Some(_) => Err(self.unsupported(format!("a modifier on the type name {name}"), name.at)),
                    None => Err(self.source.place(unknown(name.built_in().unwrap_or(&name.to_string())), name.at)),
                }
            }
            // These nest, and may be too deep to print.
            Written::Array(_) | Written::Nullable(_) | Written::LowCardinality(_) => {
                Err(Error::unsupported("this type"))
            }
            _ => Err(unknown(&name.to_string().to_lowercase())),
        }
    }
}

fn unknown(name: &str) -> Error {
    let first_word = name.split([' ', '(']).next();
    if REFUSED.split(' ').any(|refused| first_word == Some(refused)) {
        Error::unsupported(format!("type {name}"))
    } else {
        Error::new(SqlState::UNDEFINED_OBJECT, format!("type \"{name}\" does not exist"))
    }
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

fn length(ty: &str, length: &CharacterLength) -> Result<Modifier> {
    match *length {
        CharacterLength::IntegerLength { length: 0, .. } => {
            Err(invalid(format!("length for type {ty} must be at least 1")))
        }
        CharacterLength::IntegerLength { length: length @ ..=MAX_LENGTH, unit: None } => {
            Ok(Modifier::Length(length as u32))
        }
        CharacterLength::IntegerLength { unit: None, .. } => {
            Err(invalid(format!("length for type {ty} cannot exceed {MAX_LENGTH}")))
        }
        _ => Err(Error::new(SqlState::SYNTAX_ERROR, format!("length for type {ty} must be a number"))),
    }
}

fn digits(info: ExactNumberInfo) -> Result<Modifier> {
    let (precision, scale) = match info {
        ExactNumberInfo::None => return Ok(Modifier::None),
        ExactNumberInfo::Precision(precision) => (precision, 0),
        ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
    };
    if !(1..=1000).contains(&precision) {
        Err(invalid(format!("NUMERIC precision {precision} must be between 1 and 1000")))
    } else if precision > MAX_DIGITS {
        Err(Error::unsupported(format!("a numeric precision above {MAX_DIGITS}")))
    } else if !(0..=precision as i64).contains(&scale) {
        Err(Error::unsupported("a numeric scale that is negative or above the precision"))
    } else {
        Ok(Modifier::Digits { precision: precision as u8, scale: scale as u8 })
    }
}

pub fn precision(digits: Option<u64>) -> Modifier {
    digits.map_or(Modifier::None, |digits| Modifier::Precision(digits.min(MAX_SECOND_DIGITS) as u8))
}
