//! PostgreSQL's types, errors and expressions, on Arrow.
//!
//! A [`Type`] says what a value means, and a [`Value`] how it is held: an `int4`, a `date` and a `timestamp` are all
//! [`Value::Int`]. Values travel in three containers:
//!
//! | container | holds | for |
//! |---|---|---|
//! | [`Batch`] of [`Column`]s | Arrow arrays | computing |
//! | [`Row`] | packed values, exactly as written | storing |
//! | [`Key`] | bytes that compare as the values do | finding, grouping and sorting |
//!
//! [`mod@format`] reads and writes values for clients, [`cast`] and [`function`] hold the rules by which expressions
//! are typed, and an [`Expr`] computes over a batch.

mod batch;
pub mod budget;
pub mod cast;
mod column;
mod error;
pub mod expr;
pub mod format;
pub mod function;
mod interval;
pub mod json;
pub mod key;
mod modifier;
mod numeric;
mod picture;
mod portable;
mod reg;
mod regex;
mod relation;
pub mod row;
#[cfg(test)]
mod tests;
pub mod time;
mod ty;
mod value;
pub mod xml;

pub use batch::{BATCH_ROWS, Batch, BatchBuilder};
pub use column::{Column, ColumnBuilder};
pub use error::{Error, Result, SqlState};
pub use expr::Expr;
pub use function::Function;
pub use interval::Interval;
pub use key::Key;
pub use modifier::Modifier;
pub use numeric::Numeric;
pub use picture::TimeFormat;
pub use reg::Reg;
pub use relation::{Field, TableId};
pub use row::Row;
pub use time::Zone;
pub use ty::{Layout, Type};
pub use value::Value;
