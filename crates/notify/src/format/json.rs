//! A message as the JSON that webhooks and files carry.

use tidewatch_engine::outbox::Message;
use tidewatch_types::Row;
use tidewatch_types::format::{write_json, write_json_string};

use super::{Content, own_columns};

/// Appends an object that has no line break in it, and whose first member is `id`.
pub fn envelope(message: &Message, content: &Content, out: &mut Vec<u8>) {
    let texts = [
        ("id", &message.id.to_string()),
        ("type", &message.kind.name),
        ("subscriber", &message.subscriber),
        ("device", &message.device),
        ("subject", &content.subject),
        ("body", &content.body),
    ];
    out.push(b'{');
    for (name, text) in texts.into_iter().chain(content.html.as_ref().map(|html| ("html", html))) {
        write_name(name, out);
        write_json_string(text, out);
    }
    write_name("data", out);
    let is_digest = message.kind.settings.digest.is_some();
    out.extend(is_digest.then_some(b'['));
    for (at, row) in message.notifications.iter().enumerate() {
        out.extend((at > 0).then_some(b','));
        write_columns(message, row, out);
    }
    out.extend(is_digest.then_some(b']'));
    out.push(b'}');
}

fn write_columns(message: &Message, row: &Row, out: &mut Vec<u8>) {
    out.push(b'{');
    for (field, value) in own_columns(&message.kind, row) {
        write_name(&field.name, out);
        write_json(field.ty, &value, out);
    }
    out.push(b'}');
}

fn write_name(name: &str, out: &mut Vec<u8>) {
    if out.last() != Some(&b'{') {
        out.push(b',');
    }
    write_json_string(name, out);
    out.push(b':');
}
