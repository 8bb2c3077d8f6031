//! Drives Tidewatch over its sockets, checks its answers, and compares its speed with that of its peers.
//!
//! The client runs on one thread, which leaves the other cores to the server that is being measured. What is public
//! serves this package's program, and `tidewatch-rival`, which has the same data and the same report.

mod chart;
mod digest;
mod follower;
mod http;
mod market;
mod probe;
pub mod report;
mod servers;
pub mod settings;
mod sql;
mod subscriber;
pub mod timing;
pub mod workloads;

pub use market::Data;
