//! Other PostgreSQL servers.

mod connection;
mod source;
mod tls;
mod wire;

pub use self::source::{Slots, follow, shapes};
