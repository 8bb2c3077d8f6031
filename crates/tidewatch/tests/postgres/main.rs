//! Holds the server against a real PostgreSQL: `cargo test --workspace --test postgres`.
//!
//! Each test starts a throwaway cluster of its own, and fails if PostgreSQL's server programs are not installed.

mod aggregates;
mod client;
mod clients;
mod cluster;
mod copy;
mod documents;
mod functions;
mod generate;
mod kafka;
mod live;
mod nexmark;
mod replication;
mod schema;
mod scripts;
mod streaming;
#[allow(dead_code, reason = "the program's tests use the rest")]
#[path = "../support/mod.rs"]
mod support;
mod time_windows;
