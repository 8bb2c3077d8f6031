//! The subject and the body of a notification that has no template for them.

use tidewatch_engine::outbox::Message;
use tidewatch_types::format::to_text;

use super::own_columns;

pub fn subject(message: &Message) -> String {
    match message.notifications.len() {
        1 => message.kind.name.clone(),
        count => format!("{} ({count})", message.kind.name),
    }
}

/// A line for each column, and a paragraph for each notification.
pub fn body(message: &Message) -> String {
    let paragraph = |row| {
        let columns = own_columns(&message.kind, row);
        columns
            .map(|(field, value)| format!("{}: {}\n", field.name, to_text(field.ty, &value, &message.zone)))
            .collect()
    };
    message.notifications.iter().map(paragraph).collect::<Vec<String>>().join("\n")
}
