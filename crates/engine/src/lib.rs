//! The Tidewatch continuous-query engine, for embedding.
