//! A continuous-query SQL server that speaks PostgreSQL's protocol and WebSocket.
fn main() {}
