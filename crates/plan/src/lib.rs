//! Typed query plans, and the planner that picks their operators.

mod query;

pub use query::*;
