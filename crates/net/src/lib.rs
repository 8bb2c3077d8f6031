//! Connections that the server makes: an HTTP client, and a pool for any kind. Nothing here knows of the database.

mod guard;
pub mod http;
mod pool;

pub use pool::Pool;
