//! The names that a template can use.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr};
use parking_lot::Mutex;
use tidewatch_engine::outbox::{Message, NotificationType, STANDARD_COLUMNS};
use tidewatch_types::{Row, Type, Zone};

use super::{invalid, values};

pub const ROWTIME: &str = "rowtime";
pub const NOTIFICATIONS: &str = "notifications";

pub fn of(message: &Message) -> Value {
    let context = Context {
        kind: message.kind.clone(),
        device: message.device.as_str().into(),
        locale: message.locale.as_deref().map(Value::from).unwrap_or_default(),
        zone: message.zone.clone(),
        rows: message.notifications.clone(),
        converted: Mutex::default(),
    };
    Value::from_object(context)
}

pub fn no_column(name: &str) -> String {
    format!("column \"{name}\" does not exist")
}

/// The first notification's columns, and `notifications`.
struct Context {
    kind: Arc<NotificationType>,
    device: Value,
    locale: Value,
    zone: Zone,
    rows: Vec<Row>,
    /// By row and column. Fuel does not count the work of converting a value, so that is done only once.
    converted: Mutex<BTreeMap<(usize, usize), Value>>,
}

impl Context {
    fn column(&self, row: usize, name: &str) -> Option<Value> {
        let fields = &self.kind.fields;
        let (at, ty) = match (name, fields.iter().position(|field| field.name == name)) {
            // A notification may leave these two to be chosen for each of its messages.
            ("device", _) => return Some(self.device.clone()),
            ("locale", _) => return Some(self.locale.clone()),
            (_, Some(at)) => (at, fields[at].ty),
            (ROWTIME, None) => (fields.len(), Type::TimestampTz),
            _ => return None,
        };
        let value = self.rows.get(row)?.values().nth(at)?;
        Some(self.converted.lock().entry((row, at)).or_insert_with(|| values::from_sql(ty, value, &self.zone)).clone())
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind.name)
    }
}

impl Object for Context {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.get_value_by_str(name.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        self.column(0, name).or_else(|| (name == NOTIFICATIONS).then(|| Value::from_object(List(self.clone()))))
    }
}

#[derive(Debug)]
struct List(Arc<Context>);

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, position: &Value) -> Option<Value> {
        let row = position.as_usize().filter(|row| *row < self.0.rows.len())?;
        Some(Value::from_object(Notification(self.0.clone(), row)))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.rows.len())
    }
}

/// One of `notifications`, by its position. A loop over it finds its own columns.
#[derive(Debug)]
pub struct Notification(Arc<Context>, usize);

impl Object for Notification {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let name = name.as_str()?;
        Some(self.0.column(self.1, name).unwrap_or_else(|| invalid(no_column(name)).into()))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let own = self.0.kind.fields.iter().skip(STANDARD_COLUMNS.len());
        Enumerator::Values(own.map(|field| field.name.as_str().into()).collect())
    }
}
