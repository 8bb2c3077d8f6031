//! Results and changes as JSON, written straight into an output buffer. Every route and the WebSocket share this.

use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use tidewatch_engine::{Change, Delta, Feed, SubscriptionId};
use tidewatch_types::{Error, Field, Value, format, row};
use utoipa::ToSchema;

use super::problem::Report;

/// What is needed to write one subscription's rows.
pub struct Subject<'a> {
    /// The client's id for it, as JSON. Empty where it is the only one.
    id: &'a [u8],
    columns: &'a Arc<[Field]>,
    is_ordered: bool,
}

impl<'a> Subject<'a> {
    #[inline]
    pub fn new(feed: &'a Feed, subscription: SubscriptionId, id: &'a [u8]) -> Self {
        Self { id, columns: feed.columns(subscription), is_ordered: feed.is_ordered(subscription) }
    }

    /// Whether a change is written the same for both.
    #[inline]
    fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.columns, other.columns) && self.is_ordered == other.is_ordered
    }
}

pub fn flatten(deltas: &[(SubscriptionId, Delta)]) -> impl Iterator<Item = (SubscriptionId, Change<'_>)> + Send {
    deltas.iter().flat_map(|(id, delta)| delta.changes().map(|change| (*id, change)))
}

pub struct Json<'a>(pub &'a mut Vec<u8>);

/// Whole messages.
impl Json<'_> {
    pub fn welcome(&mut self) {
        self.open("welcome", &[]).raw("}");
    }

    pub fn heartbeat(&mut self, commit: u64) {
        self.open("heartbeat", &[]).number(r#","commit":"#, commit).raw("}");
    }

    /// `id` is empty for an error that is about no subscription.
    pub fn error(&mut self, id: &[u8], error: &Error) {
        let report = serde_json::to_vec(&Report::from(error)).expect("a report is JSON");
        self.open("error", id).raw(",").raw(&report[1..]);
    }

    pub fn ready(&mut self, subject: &Subject, commit: u64, columns: &mut Columns) {
        self.introduce("ready", subject, commit, columns).raw("}");
    }

    /// Writes `changes` until they pass `room` bytes, and returns whether any are left.
    pub fn commit<'r, 's>(
        &mut self,
        commit: u64,
        changes: &mut Peekable<impl Iterator<Item = (SubscriptionId, Change<'r>)>>,
        subject: impl Fn(SubscriptionId) -> Subject<'s>,
        room: usize,
    ) -> bool {
        let start = self.0.len();
        self.open("commit", &[]).number(r#","commit":"#, commit).raw(r#","changes":["#);
        // Queries that differ in their constants often get the same change, one after another.
        let mut last: Option<(Subject, Change, Range<usize>)> = None;
        while let Some((id, change)) = changes.next_if(|_| self.0.len() - start < room) {
            let subject = subject(id);
            match subject.id {
                [] => self.raw("{"),
                id => self.raw(r#"{"id":"#).raw(id).raw(","),
            };
            match &last {
                Some((other, same, json)) if subject.is_like(other) && change == *same => {
                    self.0.extend_from_within(json.clone())
                }
                _ => {
                    let json = self.0.len()..self.change(&subject, &change).raw("},").0.len();
                    last = Some((subject, change, json));
                }
            }
        }
        let has_rest = changes.peek().is_some();
        self.end_list().raw(if has_rest { r#","more":true}"# } else { "}" });
        has_rest
    }
}

/// Their parts.
impl Json<'_> {
    fn open(&mut self, kind: &str, id: &[u8]) -> &mut Self {
        self.raw(r#"{"type":""#).raw(kind).raw("\"");
        if id.is_empty() { self } else { self.raw(r#","id":"#).raw(id) }
    }

    fn introduce(&mut self, kind: &str, subject: &Subject, commit: u64, columns: &mut Columns) -> &mut Self {
        self.open(kind, subject.id).number(r#","commit":"#, commit);
        self.raw(r#","columns":"#).raw(columns.json(subject.columns))
    }

    #[inline]
    fn change(&mut self, subject: &Subject, change: &Change) -> &mut Self {
        let (op, new) = match (change.old, change.new) {
            (Some(_), Some(new)) => (r#""op":"update","key":"#, new),
            (None, Some(new)) => (r#""op":"insert","key":"#, new),
            (old, None) => (r#""op":"delete","key":"#, old.unwrap_or_default()),
        };
        self.raw(op).key(change.key).raw(r#","row":"#).row(subject.columns, row::values(new));
        if let (Some(old), Some(_)) = (change.old, change.new) {
            self.raw(r#","old":"#).row(subject.columns, row::values(old)).raw(r#","changed":["#);
            change.changed().for_each(|at| _ = self.string(&subject.columns[at].name).raw(","));
            self.end_list();
        }
        if subject.is_ordered {
            self.raw(r#","position":"#).position(change.position);
        }
        self
    }

    #[inline]
    pub fn row<'v>(&mut self, columns: &[Field], values: impl Iterator<Item = Value<'v>>) -> &mut Self {
        self.raw("[");
        for (column, value) in columns.iter().zip(values) {
            format::write_json(column.ty, &value, self.0);
            self.0.push(b',');
        }
        self.end_list()
    }

    #[inline]
    fn key(&mut self, key: &[u8]) -> &mut Self {
        let start = self.raw("\"").0.len();
        self.0.resize(start + key.len().div_ceil(3) * 4, 0);
        let length = URL_SAFE_NO_PAD.encode_slice(key, &mut self.0[start..]).expect("there is room for the key");
        self.0.truncate(start + length);
        self.raw("\"")
    }

    /// Hexadecimal sorts as its bytes do, in every language's comparison of strings.
    fn position(&mut self, position: &[u8]) -> &mut Self {
        let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
        self.raw("\"").0.extend(position.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
        self.raw("\"")
    }

    pub fn number(&mut self, label: &str, number: u64) -> &mut Self {
        self.raw(label).raw(itoa::Buffer::new().format(number))
    }

    #[inline]
    fn string(&mut self, text: &str) -> &mut Self {
        format::write_json_string(text, self.0);
        self
    }

    #[inline]
    pub fn raw(&mut self, json: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(json.as_ref());
        self
    }

    /// Every element of a list is written with a comma behind it.
    #[inline]
    pub fn end_list(&mut self) -> &mut Self {
        self.0.pop_if(|last| *last == b',');
        self.raw("]")
    }
}

/// A `snapshot` message that is being written. Its rows go out as they come, and their keys wait here for its end.
pub struct Snapshot {
    keys: Vec<u8>,
    positions: Option<Vec<u8>>,
}

impl Snapshot {
    pub fn begin(subject: &Subject, commit: u64, columns: &mut Columns, json: &mut Json) -> Self {
        json.introduce("snapshot", subject, commit, columns).raw(r#","rows":["#);
        Self { keys: Vec::new(), positions: subject.is_ordered.then(Vec::new) }
    }

    #[inline]
    pub fn add(&mut self, subject: &Subject, change: &Change, json: &mut Json) {
        let comma = if self.keys.is_empty() { "" } else { "," };
        json.raw(comma).row(subject.columns, row::values(change.new.unwrap_or_default()));
        Json(&mut self.keys).raw(comma).key(change.key);
        if let Some(positions) = &mut self.positions {
            Json(positions).raw(comma).position(change.position);
        }
    }

    /// How many bytes are yet to be written for the rows so far.
    #[inline]
    pub fn held(&self) -> usize {
        self.keys.len() + self.positions.as_ref().map_or(0, Vec::len)
    }

    pub fn end(self, more: bool, json: &mut Json) {
        json.raw(r#"],"keys":["#).raw(self.keys);
        if let Some(positions) = self.positions {
            json.raw(r#"],"positions":["#).raw(positions);
        }
        json.raw(if more { r#"],"more":true}"# } else { r#"],"more":false}"# });
    }
}

#[derive(Serialize, ToSchema)]
pub struct Column {
    name: String,
    /// As in PostgreSQL's catalog, such as `int4` or `_text`.
    r#type: String,
}

impl Column {
    pub fn list(fields: &[Field]) -> Vec<Self> {
        fields.iter().map(|field| Self { name: field.name.clone(), r#type: field.ty.catalog_name() }).collect()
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
            self.json = serde_json::to_string(&Column::list(fields)).expect("columns are JSON");
            self.fields = fields.clone();
        }
        &self.json
    }
}
