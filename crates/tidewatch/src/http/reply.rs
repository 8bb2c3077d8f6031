//! What the server says on the WebSocket, written as JSON straight into the output buffer.

use std::iter::Peekable;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use tidewatch_engine::{Change, SubscriptionId};
use tidewatch_types::{Error, Field, format, row};

use super::frames::seal;

/// A snapshot or a commit goes on in another message once it passes this size.
const MESSAGE_BYTES: usize = 60 << 10;

/// What is needed to write one subscription's rows.
pub struct Subject<'a> {
    /// The client's id for it, as JSON.
    pub id: &'a [u8],
    pub columns: &'a Arc<[Field]>,
    pub is_ordered: bool,
}

/// One message that is being written.
pub struct Message<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
}

impl<'a> Message<'a> {
    fn new(kind: &str, out: &'a mut Vec<u8>) -> Self {
        let mut message = Self { start: out.len(), out };
        message.raw(r#"{"type":""#).raw(kind).raw("\"");
        message
    }

    pub fn welcome(out: &'a mut Vec<u8>) {
        Self::new("welcome", out).end();
    }

    pub fn heartbeat(commit: u64, out: &'a mut Vec<u8>) {
        Self::new("heartbeat", out).number(r#","commit":"#, commit).end();
    }

    /// `id` is empty for an error that is about no subscription.
    pub fn error(id: &[u8], error: &Error, out: &'a mut Vec<u8>) {
        let mut message = Self::new("error", out);
        if !id.is_empty() {
            message.raw(r#","id":"#).raw(id);
        }
        message.raw(r#","code":"#).string(error.code.as_str()).raw(r#","message":"#).string(&error.message);
        for (label, text) in [(r#","detail":"#, &error.detail), (r#","hint":"#, &error.hint)] {
            if let Some(text) = text {
                message.raw(label).string(text);
            }
        }
        if let Some(position) = error.position {
            message.number(r#","position":"#, position as u64);
        }
        message.end();
    }

    pub fn ready(subject: &Subject, commit: u64, columns: &mut Columns, out: &'a mut Vec<u8>) {
        Self::new("ready", out).introduce(subject, commit, columns).end();
    }

    /// Writes as many of `rows` as fit in a message, and returns whether any are left.
    pub fn snapshot<'r>(
        subject: &Subject,
        (commit, more): (u64, bool),
        rows: &mut Peekable<impl Iterator<Item = Change<'r>>>,
        columns: &mut Columns,
        out: &'a mut Vec<u8>,
    ) -> bool {
        let mut message = Self::new("snapshot", out);
        message.introduce(subject, commit, columns).raw(r#","rows":["#);
        let (mut written, mut trailing) = (Vec::new(), 0);
        while let Some(change) = rows.next_if(|_| written.is_empty() || !message.is_full_with(trailing)) {
            message.row(subject.columns, change.new.unwrap_or_default()).raw(",");
            trailing += 2 * (change.key.len() + change.position.len() + 3);
            written.push((change.key, change.position));
        }
        message.end_list().raw(r#","keys":["#);
        written.iter().for_each(|(key, _)| _ = message.key(key).raw(","));
        if subject.is_ordered {
            message.end_list().raw(r#","positions":["#);
            written.iter().for_each(|(_, position)| _ = message.position(position).raw(","));
        }
        let has_rest = rows.peek().is_some();
        message.end_list().more(more || has_rest).end();
        has_rest
    }

    /// Writes as many of `changes` as fit in a message, and returns whether any are left.
    pub fn commit<'r, 's>(
        commit: u64,
        changes: &mut Peekable<impl Iterator<Item = (SubscriptionId, Change<'r>)>>,
        subject: impl Fn(SubscriptionId) -> Subject<'s>,
        out: &'a mut Vec<u8>,
    ) -> bool {
        let mut message = Self::new("commit", out);
        message.number(r#","commit":"#, commit).raw(r#","changes":["#);
        while let Some((id, change)) = changes.next_if(|_| !message.is_full_with(0)) {
            message.change(&subject(id), &change).raw(",");
        }
        let has_rest = changes.peek().is_some();
        message.end_list();
        if has_rest {
            message.more(true);
        }
        message.end();
        has_rest
    }

    #[inline]
    fn change(&mut self, subject: &Subject, change: &Change) -> &mut Self {
        let (op, row) = match (change.old, change.new) {
            (Some(_), Some(new)) => (r#","op":"update","key":"#, new),
            (None, Some(new)) => (r#","op":"insert","key":"#, new),
            (old, None) => (r#","op":"delete","key":"#, old.unwrap_or_default()),
        };
        self.raw(r#"{"id":"#).raw(subject.id).raw(op).key(change.key).raw(r#","row":"#).row(subject.columns, row);
        if let (Some(old), Some(_)) = (change.old, change.new) {
            self.raw(r#","old":"#).row(subject.columns, old).raw(r#","changed":["#);
            change.changed().for_each(|at| _ = self.string(&subject.columns[at].name).raw(","));
            self.end_list();
        }
        if subject.is_ordered {
            self.raw(r#","position":"#).position(change.position);
        }
        self.raw("}")
    }

    fn introduce(&mut self, subject: &Subject, commit: u64, columns: &mut Columns) -> &mut Self {
        self.raw(r#","id":"#).raw(subject.id).number(r#","commit":"#, commit);
        self.raw(r#","columns":"#).raw(columns.json(subject.columns))
    }

    #[inline]
    fn row(&mut self, columns: &[Field], packed: &[u8]) -> &mut Self {
        self.raw("[");
        for (column, value) in columns.iter().zip(row::values(packed)) {
            format::write_json(column.ty, &value, self.out);
            self.out.push(b',');
        }
        self.end_list()
    }

    #[inline]
    fn key(&mut self, key: &[u8]) -> &mut Self {
        let start = self.raw("\"").out.len();
        self.out.resize(start + key.len().div_ceil(3) * 4, 0);
        let length = URL_SAFE_NO_PAD.encode_slice(key, &mut self.out[start..]).expect("there is room for the key");
        self.out.truncate(start + length);
        self.raw("\"")
    }

    /// Hexadecimal sorts as its bytes do, in every language's comparison of strings.
    fn position(&mut self, position: &[u8]) -> &mut Self {
        let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
        self.raw("\"").out.extend(position.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
        self.raw("\"")
    }

    fn more(&mut self, more: bool) -> &mut Self {
        self.raw(if more { r#","more":true"# } else { r#","more":false"# })
    }

    fn number(&mut self, label: &str, number: u64) -> &mut Self {
        self.raw(label).raw(itoa::Buffer::new().format(number))
    }

    #[inline]
    fn string(&mut self, text: &str) -> &mut Self {
        format::write_json_string(text, self.out);
        self
    }

    #[inline]
    fn raw(&mut self, json: impl AsRef<[u8]>) -> &mut Self {
        self.out.extend_from_slice(json.as_ref());
        self
    }

    /// Every element of a list is written with a comma behind it.
    #[inline]
    fn end_list(&mut self) -> &mut Self {
        self.out.pop_if(|last| *last == b',');
        self.raw("]")
    }

    /// `trailing` bytes are yet to be written for what the message holds.
    #[inline]
    fn is_full_with(&self, trailing: usize) -> bool {
        self.out.len() - self.start + trailing >= MESSAGE_BYTES
    }

    fn end(&mut self) {
        self.raw("}");
        seal(self.out, self.start);
    }
}

/// The last list of columns that was written, since one subscription after another tends to have the same.
#[derive(Default)]
pub struct Columns {
    fields: Arc<[Field]>,
    json: String,
}

impl Columns {
    fn json(&mut self, fields: &Arc<[Field]>) -> &str {
        if self.json.is_empty() || self.fields != *fields {
            let column = |field: &Field| serde_json::json!({"name": field.name, "type": field.ty.catalog_name()});
            self.json = serde_json::Value::from_iter(fields.iter().map(column)).to_string();
            self.fields = fields.clone();
        }
        &self.json
    }
}
