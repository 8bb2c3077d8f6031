//! The forms in which rows, keys, batches and functions go from one process to another of the same version.
//!
//! They are never stored, and whoever reads them trusts the sender.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::function::namesakes;
use crate::{Batch, Column, ColumnBuilder, Function, Key, Layout, Row, SqlState, row};

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(self)
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(input).map(Self::from_packed)
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(self)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(input).map(Self::new)
    }
}

/// A column's values are packed as those of one row.
impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let pack = |column: &Column| (column.layout(), (0..self.rows).map(|at| column.get(at)).collect::<Row>());
        (self.rows, Vec::from_iter(self.columns.iter().map(pack))).serialize(out)
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (rows, columns) = <(usize, Vec<(Layout, &[u8])>)>::deserialize(input)?;
        let unpack = |(layout, packed)| {
            let mut column = ColumnBuilder::new(layout, rows);
            row::cells(packed).for_each(|cell| column.push_cell(cell));
            column.finish()
        };
        Ok(Self { columns: columns.into_iter().map(unpack).collect(), rows })
    }
}

impl Serialize for Function {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (self.name, namesakes(self.name).take_while(|other| *other != self).count()).serialize(out)
    }
}

impl<'de> Deserialize<'de> for &'static Function {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (name, place) = <(&str, usize)>::deserialize(input)?;
        namesakes(name).nth(place).ok_or_else(|| D::Error::custom(format_args!("unknown function {name}")))
    }
}

impl Serialize for SqlState {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for SqlState {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::from_code(<&str>::deserialize(input)?).ok_or_else(|| D::Error::custom("unknown SQLSTATE"))
    }
}
