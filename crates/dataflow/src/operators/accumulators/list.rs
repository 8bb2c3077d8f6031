//! Aggregates that write their rows one after another: `string_agg`, `array_agg`, `json_agg` and `json_object_agg`.

use tidewatch_plan::{Aggregate, AggregateFunction};
use tidewatch_types::function::{MAX_VALUE_BYTES, check_length};
use tidewatch_types::{Error, Layout, Result, SqlState, Value, budget, row};

use super::State;
use crate::operators::stored::stored;

/// Takes rows in order.
#[derive(Default)]
pub(super) struct List {
    /// None before the first row. JSON lacks its closing bracket.
    bytes: Option<Vec<u8>>,
    failure: Option<Error>,
}

stored!(List { bytes, failure });

impl List {
    fn append(&mut self, call: &Aggregate, values: &[Value<'_>]) -> Result<()> {
        let is_first = self.bytes.is_none();
        let out = self.bytes.get_or_insert_default();
        let room = out.capacity().min(MAX_VALUE_BYTES);
        let mut write = |parts: &[&[u8]]| parts.iter().for_each(|part| out.extend_from_slice(part));
        match call.function {
            AggregateFunction::StringAgg => {
                write(&[if is_first { b"" } else { contents(&values[1], "") }, contents(&values[0], "")]);
            }
            AggregateFunction::JsonAgg { breaks_lines } => {
                let comma: &[u8] = if breaks_lines && !values[0].is_null() { b", \n " } else { b", " };
                write(&[if is_first { b"[" } else { comma }, contents(&values[0], "null")]);
            }
            AggregateFunction::JsonObjectAgg if values[0].is_null() => {
                return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "field name must not be null"));
            }
            AggregateFunction::JsonObjectAgg => {
                write(&[
                    if is_first { b"{ " } else { b", " },
                    contents(&values[0], ""),
                    b" : ",
                    contents(&values[1], "null"),
                ]);
            }
            _ => row::pack(&values[0], out),
        }
        if out.len() > room { check_length(out.len()) } else { Ok(()) }
    }
}

fn contents<'a>(value: &'a Value<'_>, of_null: &'a str) -> &'a [u8] {
    match value {
        Value::Bytes(bytes) => bytes,
        text => text.as_text().unwrap_or(of_null).as_bytes(),
    }
}

impl State for List {
    fn add(&mut self, call: &Aggregate, values: &[Value<'_>], weight: i64) {
        if self.failure.is_none() {
            let mut copies = (0..weight).inspect(|&copy| {
                if copy > 0 {
                    budget::spend(1)
                }
            });
            self.failure = copies.try_for_each(|_| self.append(call, values)).err();
        }
    }

    fn remove(&mut self, _: &Aggregate, _: &[Value<'_>]) -> bool {
        false
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let Some(bytes) = &self.bytes else { return Ok(Value::Null) };
        let text = || std::str::from_utf8(bytes).expect("it is made of texts");
        Ok(match (&call.function, call.ty.layout()) {
            (AggregateFunction::JsonAgg { .. }, _) => [text(), "]"].concat().into(),
            (AggregateFunction::JsonObjectAgg, _) => [text(), " }"].concat().into(),
            (_, Layout::Text) => text().into(),
            (_, Layout::Bytes) => Value::Bytes(bytes.into()),
            _ => Value::Array(bytes.into()),
        })
    }

    fn allocated(&self) -> usize {
        self.bytes.as_ref().map_or(0, Vec::capacity)
    }
}
