//! Typed query plans, and the planner that picks their operators.
//!
//! A [`Query`] says what is asked. A [`Plan`] says how to answer it: once ([`plan_once`]), on each commit's new rows
//! ([`plan_standing`]), or for all of a template's bindings at every commit ([`plan_live`]). A [`StreamPlan`] is such plans
//! with operators between them that wait for time ([`plan_stream`]).
//!
//! All come from one idea. A relation is planned *for each row of a seed*, whose columns it may use as constants.
//! A plain query's seed is a single empty row; a template's seed is the relation of its bindings; a
//! correlated subquery's is the distinct values that it is asked about.

mod aggregate;
mod block;
mod catalog;
mod explain;
mod figures;
mod flow;
mod identity;
mod implied;
mod joins;
mod opaque;
mod plan;
mod planner;
mod portable;
mod pushdown;
mod query;
mod rewrite;
mod sessions;
mod stream;
mod window;

pub use aggregate::*;
pub use block::is_harmless;
pub use catalog::{IndexShape, Names, Statistics};
pub use figures::{Figures, Line};
pub use plan::*;
pub use planner::{plan_live, plan_once, plan_standing};
pub use query::*;
pub use rewrite::{CLOCK, uses_time};
pub use stream::*;
pub use window::*;
