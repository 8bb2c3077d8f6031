//! Runs streaming plans.

mod timed;
