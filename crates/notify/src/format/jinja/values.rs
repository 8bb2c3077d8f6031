//! SQL's values as Jinja's. Each prints as PostgreSQL's cast to `text` does.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{DynObject, Enumerator, Object, ObjectRepr, ValueKind};
use serde_json::value::RawValue;
use tidewatch_types::format::to_text;
use tidewatch_types::{Numeric, Type, Value as Sql, Zone, row};

/// NULL is undefined rather than `none`, so that `default` replaces it and no filter spells it out.
pub fn from_sql(ty: Type, value: Sql<'_>, zone: &Zone) -> Value {
    let text = || to_text(ty, &value, zone);
    match (&value, ty) {
        (Sql::Null, _) => Value::UNDEFINED,
        (Sql::Bool(value), _) => (*value).into(),
        (Sql::Int(value), _) if ty.is_integer() => (*value).into(),
        (_, Type::Json | Type::Jsonb) => Composite::value(from_json(&text()), text()),
        (Sql::Array(packed), _) => {
            Composite::value(row::values(packed).map(|element| from_sql(ty.element(), element, zone)).collect(), text())
        }
        (Sql::Int(_) | Sql::Float(_) | Sql::Numeric(_) | Sql::Interval(_), _) => {
            Value::from_object(Typed { ty, value: value.into_owned(), zone: zone.clone() })
        }
        _ => text().into(),
    }
}

fn from_json(text: &str) -> Value {
    let nested = |raw: &RawValue| from_json(raw.get());
    let parsed = match text.trim() {
        "null" => Some(Value::UNDEFINED),
        text @ ("true" | "false") => Some((text == "true").into()),
        text if text.starts_with('"') => serde_json::from_str::<String>(text).ok().map(Value::from),
        text if text.starts_with('[') => {
            serde_json::from_str::<Vec<_>>(text).ok().map(|elements| elements.into_iter().map(nested).collect())
        }
        text if text.starts_with('{') => serde_json::from_str::<BTreeMap<String, _>>(text)
            .ok()
            .map(|members| Value::from_pairs(members.into_iter().map(|(key, raw)| (key, nested(raw))))),
        text => text.parse::<i64>().map(Value::from).ok().or_else(|| text.parse().ok().map(from_numeric)),
    };
    parsed.unwrap_or_else(|| text.into())
}

pub fn from_numeric(number: Numeric) -> Value {
    from_sql(Type::Numeric, number.into(), &Zone::utc())
}

/// A value that Jinja has no type for, or would print in its own way.
pub struct Typed {
    pub ty: Type,
    pub value: Sql<'static>,
    pub zone: Zone,
}

/// The number in a `numeric` column, or one computed from it.
pub fn as_numeric(value: &Value) -> Option<Numeric> {
    if let Sql::Numeric(number) = value.downcast_object_ref::<Typed>()?.value { Some(number) } else { None }
}

/// Any finite number of up to 38 digits.
pub fn to_numeric(value: &Value) -> Option<Numeric> {
    let is_number = || native(value).kind() == ValueKind::Number;
    as_numeric(value).or_else(|| is_number().then(|| printable(value).to_string().parse().ok())?)
}

/// A number as one of Jinja's own, and anything else as it is.
pub fn native(value: &Value) -> Value {
    match value.downcast_object_ref::<Typed>().map(|typed| &typed.value) {
        Some(Sql::Numeric(Numeric { mantissa, scale: 0 })) => (*mantissa).into(),
        Some(Sql::Numeric(number)) => number.to_f64().into(),
        // Through its text, so that a `real` 0.1 equals 0.1.
        Some(Sql::Float(float)) => value.to_string().parse().unwrap_or(*float).into(),
        _ => value.clone(),
    }
}

/// Gives SQL's spelling to those of Jinja's own values that have another.
pub fn printable(value: &Value) -> Cow<'_, Value> {
    Cow::Owned(match value.kind() {
        ValueKind::None => Value::UNDEFINED,
        ValueKind::Bool => value.is_true().to_string().into(),
        ValueKind::Number if !value.is_integer() => {
            from_sql(Type::Float8, f64::try_from(value.clone()).ok().into(), &Zone::utc())
        }
        _ => return Cow::Borrowed(value),
    })
}

impl fmt::Debug for Typed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&to_text(self.ty, &self.value, &self.zone))
    }
}

impl Object for Typed {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !matches!(self.value, Sql::Numeric(Numeric { mantissa: 0, .. }) | Sql::Float(0.0))
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        let other = other.downcast_ref::<Self>()?;
        (self.ty == other.ty).then(|| self.value.compare(&other.value))
    }
}

/// An array or a document, with its text.
#[derive(Debug)]
struct Composite {
    members: DynObject,
    text: String,
}

impl Composite {
    /// A document that is a scalar stays one.
    fn value(members: Value, text: String) -> Value {
        let is_composite = matches!(members.kind(), ValueKind::Seq | ValueKind::Map);
        let object = members.as_object().filter(|_| is_composite).cloned();
        object.map_or(members, |members| Value::from_object(Self { members, text }))
    }
}

impl Object for Composite {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        self.members.repr()
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.members.get_value(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.members.enumerate()
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
