//! An Arrow array for each [`Layout`], so that reading a value costs a `match` and no downcast.

use arrow_array::cast::AsArray;
use arrow_array::types::IntervalMonthDayNano;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Decimal256Array, Float64Array, Int64Array, IntervalMonthDayNanoArray,
    LargeBinaryArray, LargeStringArray, UInt32Array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, NullBufferBuilder, OffsetBuffer, i256};

use crate::row::Cell;
use crate::{Interval, Layout, Numeric, Value, budget, key, row};

/// The size of a `take` is worked out beforehand only if it could be more than this.
const UNCOUNTED_TAKE: usize = 256 << 20;

#[derive(Clone, Debug)]
pub enum Column {
    Bool(BooleanArray),
    Int(Int64Array),
    Float(Float64Array),
    /// See [`Numeric::to_slot`].
    Numeric(Decimal256Array),
    Text(LargeStringArray),
    Bytes(LargeBinaryArray),
    /// The third field counts microseconds.
    Interval(IntervalMonthDayNanoArray),
    Array(LargeBinaryArray),
    Jsonb(LargeBinaryArray),
}

macro_rules! on_array {
    ($column:expr, $array:ident => $body:expr) => {
        match $column {
            Column::Bool($array) => $body,
            Column::Int($array) => $body,
            Column::Float($array) => $body,
            Column::Numeric($array) => $body,
            Column::Text($array) => $body,
            Column::Bytes($array) | Column::Array($array) | Column::Jsonb($array) => $body,
            Column::Interval($array) => $body,
        }
    };
}

impl Column {
    pub fn from_values<'a>(layout: Layout, values: impl IntoIterator<Item = Value<'a>>) -> Self {
        let values = values.into_iter();
        let mut builder = ColumnBuilder::new(layout, values.size_hint().0);
        values.for_each(|value| builder.push(&value));
        builder.finish()
    }

    pub fn repeat(layout: Layout, value: &Value<'_>, count: usize) -> Self {
        match value {
            Value::Int(value) => Self::Int(vec![*value; count].into()),
            _ if count <= 16 => Self::from_values(layout, std::iter::repeat_n(value.borrowed(), count)),
            _ => Self::from_values(layout, [value.borrowed()]).take(&vec![0; count].into()),
        }
    }

    pub fn layout(&self) -> Layout {
        match self {
            Self::Bool(_) => Layout::Bool,
            Self::Int(_) => Layout::Int,
            Self::Float(_) => Layout::Float,
            Self::Numeric(_) => Layout::Numeric,
            Self::Text(_) => Layout::Text,
            Self::Bytes(_) => Layout::Bytes,
            Self::Interval(_) => Layout::Interval,
            Self::Array(_) => Layout::Array,
            Self::Jsonb(_) => Layout::Jsonb,
        }
    }

    pub fn array(&self) -> &dyn Array {
        on_array!(self, array => array)
    }

    #[inline]
    pub fn nulls(&self) -> Option<&NullBuffer> {
        on_array!(self, array => array.nulls())
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls().is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline]
    pub fn get(&self, row: usize) -> Value<'_> {
        if self.is_null(row) {
            return Value::Null;
        }
        match self {
            Self::Bool(array) => Value::Bool(array.value(row)),
            Self::Int(array) => Value::Int(array.value(row)),
            Self::Float(array) => Value::Float(array.value(row)),
            Self::Numeric(array) => Value::Numeric(Numeric::from_slot(array.value(row))),
            Self::Text(array) => Value::Text(array.value(row).into()),
            Self::Bytes(array) => Value::Bytes(array.value(row).into()),
            Self::Array(array) => Value::Array(array.value(row).into()),
            Self::Jsonb(array) => Value::Jsonb(array.value(row).into()),
            Self::Interval(array) => {
                let IntervalMonthDayNano { months, days, nanoseconds: micros } = array.value(row);
                Value::Interval(Interval { months, days, micros })
            }
        }
    }

    /// [Packs](row::pack) a value. The commonest types go straight from the array.
    #[inline]
    pub fn pack(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Int(array) if array.is_valid(row) => row::pack_int(array.value(row), out),
            Self::Text(array) if array.is_valid(row) => {
                let (start, end) = (array.value_offsets()[row] as usize, array.value_offsets()[row + 1] as usize);
                match array.value_data()[start..].first_chunk() {
                    Some(chunk) if end - start <= chunk.len() => row::pack_text_within(*chunk, end - start, out),
                    _ => row::pack_text(array.value(row), out),
                }
            }
            Self::Numeric(array) if array.is_valid(row) => row::pack_numeric(Numeric::from_slot(array.value(row)), out),
            _ => self.write_value(row, row::pack, out),
        }
    }

    /// Likewise [encodes](key::encode) one.
    #[inline]
    pub fn encode(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Int(array) if array.is_valid(row) => key::encode_int(array.value(row), out),
            Self::Text(array) if array.is_valid(row) => key::encode_text(array.value(row).as_bytes(), out),
            _ => self.write_value(row, key::encode, out),
        }
    }

    #[inline(never)]
    fn write_value(&self, row: usize, write: impl Fn(&Value<'_>, &mut Vec<u8>), out: &mut Vec<u8>) {
        write(&self.get(row), out);
    }

    /// Where each value starts and the last ends, if they vary in length.
    #[inline]
    fn offsets(&self) -> Option<&[i64]> {
        match self {
            Self::Text(array) => Some(array.value_offsets()),
            Self::Bytes(array) | Self::Array(array) | Self::Jsonb(array) => Some(array.value_offsets()),
            _ => None,
        }
    }

    /// About how many bytes its values take.
    #[inline]
    pub fn size(&self) -> usize {
        match (self, self.offsets()) {
            (_, Some(offsets)) => size_of_val(offsets) + (offsets[offsets.len() - 1] - offsets[0]) as usize,
            (Self::Numeric(array), _) => size_of_val(&array.values()[..]),
            (Self::Interval(array), _) => size_of_val(&array.values()[..]),
            _ => on_array!(self, array => array.len() * 8),
        }
    }

    pub fn take(&self, rows: &UInt32Array) -> Self {
        // A join may repeat one huge value for a whole batch.
        if let Some(offsets) = self.offsets().filter(|_| self.size().saturating_mul(rows.len()) > UNCOUNTED_TAKE) {
            let length = |&row: &u32| (offsets[row as usize + 1] - offsets[row as usize]) as usize;
            budget::claim(rows.values().iter().map(length).sum());
        }
        self.like(&arrow_select::take::take(self.array(), rows, None).expect("the rows are in bounds"))
    }

    pub fn slice(&self, start: usize, length: usize) -> Self {
        let mut column = self.clone();
        on_array!(&mut column, array => *array = array.slice(start, length));
        column
    }

    /// `parts` has at least one column, and all have the same layout.
    pub fn concat(parts: &[&Self]) -> Self {
        let arrays: Vec<_> = parts.iter().map(|part| part.array()).collect();
        parts[0].like(&arrow_select::concat::concat(&arrays).expect("the parts have one layout"))
    }

    /// Wraps what an Arrow kernel made from this column.
    pub fn like(&self, array: &ArrayRef) -> Self {
        match self {
            Self::Bool(_) => Self::Bool(array.as_boolean().clone()),
            Self::Int(_) => Self::Int(array.as_primitive().clone()),
            Self::Float(_) => Self::Float(array.as_primitive().clone()),
            Self::Numeric(_) => Self::Numeric(array.as_primitive().clone()),
            Self::Text(_) => Self::Text(array.as_string().clone()),
            Self::Bytes(_) => Self::Bytes(array.as_binary().clone()),
            Self::Interval(_) => Self::Interval(array.as_primitive().clone()),
            Self::Array(_) => Self::Array(array.as_binary().clone()),
            Self::Jsonb(_) => Self::Jsonb(array.as_binary().clone()),
        }
    }
}

pub struct ColumnBuilder {
    layout: Layout,
    nulls: NullBufferBuilder,
    slots: Slots,
}

enum Slots {
    Bool(Vec<bool>),
    Int(Vec<i64>),
    Float(Vec<f64>),
    Numeric(Vec<i256>),
    Interval(Vec<IntervalMonthDayNano>),
    Bytes { ends: Vec<i64>, bytes: Vec<u8> },
}

impl ColumnBuilder {
    pub fn new(layout: Layout, capacity: usize) -> Self {
        let slots = match layout {
            Layout::Bool => Slots::Bool(Vec::with_capacity(capacity)),
            Layout::Int => Slots::Int(Vec::with_capacity(capacity)),
            Layout::Float => Slots::Float(Vec::with_capacity(capacity)),
            Layout::Numeric => Slots::Numeric(Vec::with_capacity(capacity)),
            Layout::Interval => Slots::Interval(Vec::with_capacity(capacity)),
            Layout::Text | Layout::Bytes | Layout::Array | Layout::Jsonb => {
                let mut ends = Vec::with_capacity(capacity + 1);
                ends.push(0);
                Slots::Bytes { ends, bytes: Vec::with_capacity(capacity * 8) }
            }
        };
        Self { layout, nulls: NullBufferBuilder::new(capacity), slots }
    }

    /// `value` is NULL or of the builder's layout.
    #[inline]
    pub fn push(&mut self, value: &Value<'_>) {
        match (&mut self.slots, value) {
            (_, Value::Null) => return self.push_null(),
            (Slots::Bool(slots), Value::Bool(value)) => slots.push(*value),
            (Slots::Int(slots), Value::Int(value)) => slots.push(*value),
            (Slots::Float(slots), Value::Float(value)) => slots.push(*value),
            (Slots::Numeric(slots), Value::Numeric(value)) => slots.push(value.to_slot()),
            (Slots::Interval(slots), Value::Interval(value)) => {
                slots.push(IntervalMonthDayNano::new(value.months, value.days, value.micros));
            }
            (Slots::Bytes { ends, bytes }, Value::Text(text)) => append(ends, bytes, text.as_bytes()),
            (Slots::Bytes { ends, bytes }, Value::Bytes(value) | Value::Array(value) | Value::Jsonb(value)) => {
                append(ends, bytes, value)
            }
            _ => unreachable!("{value:?} in a column of {:?}", self.layout),
        }
        self.nulls.append_non_null();
    }

    /// Like [`push`](Self::push), without making a value first.
    #[inline(always)]
    pub fn push_cell(&mut self, cell: Cell<'_>) {
        match &mut self.slots {
            _ if cell.is_null() => return self.push_null(),
            Slots::Int(slots) => slots.push(cell.int()),
            Slots::Numeric(slots) => slots.push(cell.numeric().to_slot()),
            Slots::Bytes { ends, bytes } => append(ends, bytes, cell.bytes()),
            _ => return self.push_rare_cell(cell),
        }
        self.nulls.append_non_null();
    }

    #[inline(never)]
    fn push_rare_cell(&mut self, cell: Cell<'_>) {
        self.push(&cell.value());
    }

    fn push_null(&mut self) {
        match &mut self.slots {
            Slots::Bool(slots) => slots.push(false),
            Slots::Int(slots) => slots.push(0),
            Slots::Float(slots) => slots.push(0.0),
            Slots::Numeric(slots) => slots.push(i256::ZERO),
            Slots::Interval(slots) => slots.push(IntervalMonthDayNano::ZERO),
            Slots::Bytes { ends, bytes } => append(ends, bytes, &[]),
        }
        self.nulls.append_null();
    }

    pub fn finish(mut self) -> Column {
        let nulls = self.nulls.finish();
        match self.slots {
            Slots::Bool(slots) => {
                Column::Bool(BooleanArray::new(BooleanBuffer::collect_bool(slots.len(), |row| slots[row]), nulls))
            }
            Slots::Int(slots) => Column::Int(Int64Array::new(slots.into(), nulls)),
            Slots::Float(slots) => Column::Float(Float64Array::new(slots.into(), nulls)),
            Slots::Numeric(slots) => Column::Numeric(Decimal256Array::new(slots.into(), nulls)),
            Slots::Interval(slots) => Column::Interval(IntervalMonthDayNanoArray::new(slots.into(), nulls)),
            Slots::Bytes { ends, bytes } => {
                let offsets = OffsetBuffer::new(ends.into());
                match self.layout {
                    Layout::Text => Column::Text(LargeStringArray::new(offsets, bytes.into(), nulls)),
                    Layout::Bytes => Column::Bytes(LargeBinaryArray::new(offsets, bytes.into(), nulls)),
                    Layout::Jsonb => Column::Jsonb(LargeBinaryArray::new(offsets, bytes.into(), nulls)),
                    _ => Column::Array(LargeBinaryArray::new(offsets, bytes.into(), nulls)),
                }
            }
        }
    }
}

#[inline]
fn append(ends: &mut Vec<i64>, bytes: &mut Vec<u8>, value: &[u8]) {
    if bytes.capacity() - bytes.len() < value.len() {
        budget::claim(2 * bytes.len() + value.len());
    }
    bytes.extend_from_slice(value);
    ends.push(bytes.len() as i64);
}
