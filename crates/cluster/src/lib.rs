//! Spreads the dataflow over several processes.
