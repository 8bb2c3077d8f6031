//! Copy-on-write tables and the log that makes them durable.
