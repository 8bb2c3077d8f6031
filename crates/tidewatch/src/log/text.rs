//! An event's fields as `name=value`. A value is quoted and escaped unless it is a plain word, whatever its type, so
//! nothing in it can pass for another field or another line.

use std::fmt;

use tracing::field::{Field, Visit};
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::Writer;

pub struct Fields;

impl<'w> FormatFields<'w> for Fields {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> fmt::Result {
        let mut words = Words(Vec::new());
        fields.record(&mut words);
        writer.write_str(&words.0.join(" "))
    }
}

struct Words(Vec<String>);

impl Visit for Words {
    fn record_str(&mut self, field: &Field, value: &str) {
        let is_plain = !value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:/".contains(c));
        self.0.push(match field.name() {
            "message" => value.replace(char::is_control, " "),
            name if is_plain => format!("{name}={value}"),
            name => format!("{name}={value:?}"),
        });
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
