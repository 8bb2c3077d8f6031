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

mod batch;
mod column;
mod error;
pub mod expr;
mod interval;
pub mod key;
mod numeric;
pub mod row;
mod ty;
mod value;

pub use batch::{BATCH_ROWS, Batch, BatchBuilder};
pub use column::{Column, ColumnBuilder};
pub use error::{Error, Result, SqlState};
pub use expr::Expr;
pub use interval::Interval;
pub use key::Key;
pub use numeric::Numeric;
pub use row::Row;
pub use ty::{Field, Layout, Modifier, TableId, Type};
pub use value::Value;
