//! The rows and the rejections that records make, until they are committed.

use std::ops::Range;

use bytes::Bytes;
use tidewatch_engine::kafka::{Envelope, KafkaSource};
use tidewatch_engine::sources::{Records, Rejection, Source};
use tidewatch_types::time::UNIX_EPOCH;
use tidewatch_types::{Column, Error, Field, Result, SqlState, Value};

use crate::kafka::client::Record;
use crate::read::Messages;

/// A commit is made once it has this much, for other writers wait while it is.
const COMMIT_RECORDS: usize = 32 << 10;
const COMMIT_BYTES: usize = 8 << 20;
/// In milliseconds from 1970. A `timestamptz` goes a little further.
const LATEST_TIME: i64 = 9_000_000_000_000_000;

pub struct Gathering {
    messages: Messages,
    /// The columns that are filled from outside a record's value, each with its position and its values so far.
    envelope: Vec<(usize, Field, Envelope, Vec<Value<'static>>)>,
    origins: Vec<Origin>,
    rejections: Vec<Rejection>,
    bytes: usize,
}

/// Where a row came from.
pub struct Origin {
    pub partition: usize,
    offset: i64,
    text: Bytes,
}

impl Gathering {
    pub fn new(source: &Source) -> Result<Self> {
        let (mut envelope, mut others) = (Vec::new(), Vec::new());
        for (at, destination) in source.destinations().into_iter().enumerate() {
            match Envelope::of(&destination.field)? {
                Some(part) => envelope.push((at, destination.field, part, Vec::new())),
                None => others.push(destination),
            }
        }
        let messages = Messages::new(source.reading(), &others)?;
        Ok(Self { messages, envelope, origins: Vec::new(), rejections: Vec::new(), bytes: 0 })
    }

    pub fn is_full(&self) -> bool {
        self.origins.len() + self.rejections.len() >= COMMIT_RECORDS || self.bytes >= COMMIT_BYTES
    }

    pub fn add(&mut self, partition: usize, mut record: Record) {
        let origin = |text| Origin { partition, offset: record.offset, text };
        let Some(value) = record.value.take() else {
            let error = Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "the record is a tombstone, which has no value");
            return self.rejections.push(self.reject(&origin(record.key.clone().unwrap_or_default()), error));
        };
        self.bytes += value.len() + record.key.as_ref().map_or(0, Bytes::len);
        match self.messages.elements(&value) {
            Ok(Some(elements)) => {
                elements.into_iter().for_each(|it| self.add_row(origin(value.slice_ref(it)), &record))
            }
            Ok(None) => self.add_row(origin(value.clone()), &record),
            Err(error) => self.rejections.push(self.reject(&origin(value.clone()), error)),
        }
    }

    fn add_row(&mut self, origin: Origin, record: &Record) {
        let wrapped = self.envelope.iter_mut().try_for_each(|(_, field, part, values)| {
            let value = match part {
                Envelope::Key => record.key.as_ref().map_or(Ok(Value::Null), |key| self.messages.value(field, key)),
                Envelope::Timestamp => time(record.timestamp),
                Envelope::Partition => Ok(Value::Int(origin.partition as i64)),
                Envelope::Offset => Ok(Value::Int(origin.offset)),
            };
            value.map(|value| values.push(value)).map_err(|error| error.with_context(format!("column {}", field.name)))
        });
        match wrapped.and_then(|()| self.messages.add(&origin.text)) {
            Ok(()) => self.origins.push(origin),
            Err(error) => {
                self.envelope.iter_mut().for_each(|(.., values)| values.truncate(self.origins.len()));
                self.rejections.push(self.reject(&origin, error));
            }
        }
    }

    /// Takes offsets that cannot be had. It fails unless the source is to go on without them.
    pub fn lose(&mut self, source: &KafkaSource, partition: usize, offsets: Range<i64>, error: Error) -> Result<()> {
        let place = match offsets.is_empty() {
            true => format!("partition {partition}"),
            false => format!("partition {partition}, offsets {} to {}", offsets.start, offsets.end - 1),
        };
        if !source.skip_lost {
            return Err(error.with_context(place).with_hint("To go on, replace the source with skip_lost = true."));
        }
        self.rejections.push(Rejection { place, record: String::new(), error });
        Ok(())
    }

    pub fn reject(&self, Origin { partition, offset, text }: &Origin, error: Error) -> Rejection {
        Rejection { place: format!("partition {partition}, offset {offset}"), record: self.messages.show(text), error }
    }

    /// Gives all that has been gathered, with the origin of each row, and begins afresh.
    pub fn take(&mut self) -> (Records, Vec<Rejection>, Vec<Origin>) {
        let mut records = self.messages.take();
        for (at, field, _, values) in &mut self.envelope {
            records.values.columns.insert(*at, Column::from_values(field.ty.layout(), values.drain(..)));
            records.absent.insert(*at, Vec::new());
        }
        self.bytes = 0;
        let origins = Vec::with_capacity(self.origins.len());
        (records, std::mem::take(&mut self.rejections), std::mem::replace(&mut self.origins, origins))
    }
}

fn time(milliseconds: i64) -> Result<Value<'static>> {
    match milliseconds {
        ..0 => Ok(Value::Null),
        0..=LATEST_TIME => Ok(Value::Int(UNIX_EPOCH + milliseconds * 1000)),
        _ => Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "timestamp out of range")),
    }
}
