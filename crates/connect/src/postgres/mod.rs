//! Other PostgreSQL servers.

mod connection;
mod sink;
mod source;
mod tls;
mod wire;

pub use self::sink::send;
pub use self::source::{Decoder, Position, Slots, follow, shapes};
