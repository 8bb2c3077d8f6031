//! Drives Tidewatch and PostgreSQL over their sockets, and compares them.
fn main() {}
