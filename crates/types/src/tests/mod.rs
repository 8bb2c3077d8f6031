//! Tests that span the crate: against PostgreSQL's recorded answers, and of laws that hold for all values.

mod answers;
mod documents;
mod effort;
mod evaluation;
mod laws;
mod limits;
mod patterns;
