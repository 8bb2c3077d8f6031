//! The engine, through its public API.

mod client;
mod clock;
mod copy;
mod cursors;
mod durability;
mod live;
mod pipelines;
mod schema;
mod sessions;
mod transactions;
mod writes;
