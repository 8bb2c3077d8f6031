//! The engine, through its public API.

mod access;
mod client;
mod clock;
mod copy;
mod cursors;
mod durability;
mod inventory;
mod large_queries;
mod live;
mod operators;
mod outbox;
mod pipelines;
mod retained;
mod rules;
mod schedules;
mod schema;
mod sessions;
mod sinks;
mod streams;
mod transactions;
mod windows;
mod writes;
