//! Plans `SELECT STREAM`.

mod plan;

pub use plan::*;
