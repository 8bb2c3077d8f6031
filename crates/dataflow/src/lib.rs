//! Operators that run a plan once ([`run_once`]), keep it current ([`Dataflow`]), or stream it ([`Pipeline`]).
//!
//! Three terms recur:
//!
//! - A *change* is a row with a weight (copies added, or removed if negative) and the commit that made it.
//! - A *step* takes all waiting commits through every operator. Steps never overlap.
//! - A *stage* is the part of a step between two exchanges of rows among workers.
//!
//! Tables are not copied here. Operators read them through [`Tables`].

mod ahead;
mod bag;
mod changes;
mod delta;
mod limits;
mod live;
mod match_index;
mod once;
mod operators;
mod span;
mod stream;
mod tables;

pub use ahead::Ahead;
pub use delta::{Change, Changes as DeltaChanges, Delta, DeltaBuilder};
pub use limits::{Limits, only_for};
pub use live::{
    BindingChange, BindingId, Control, Dataflow, Fault, Local, Published, Report, RowChange, Step, StreamChange,
    TemplateId, Work,
};
pub use once::{Batches, Profile, analyze, run_once, snapshot};
pub use stream::{Arrival, Moment, PackedPipeline, Pipeline, Rejected, StepRecord};
pub use tables::{Columns, Retained, Tables, Visitor};
