//! Connections that the server makes: an HTTP client, and TLS and a pool for any kind. Nothing here knows of the database.

mod guard;
pub mod http;
mod pool;
pub mod tls;

pub use pool::Pool;
