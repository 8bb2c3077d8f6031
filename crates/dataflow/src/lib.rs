//! Operators that run a plan once or keep it current.
