//! SQL text to typed statements.
//!
//! 1. A [`Script`] cuts text into statements. Each is a [`Source`], with a *shape*: its text without its literals.
//! 2. [`bind()`] parses a source, resolves it against a [`Catalog`], and lifts its constants out into slots.
//! 3. The [`Bound`] statement serves every source of that shape that it [fits](Bound::fits), and computes the slots'
//!    values from the source's literals. So a caller that keeps bound statements by shape parses each shape once.
//!
//! ```
//! use tidewatch_sql::{Catalog, Environment, Source, bind};
//! use tidewatch_types::{Value, Zone};
//!
//! let (catalog, zone) = (Catalog::default(), Zone::utc());
//! let environment = Environment::of_administrator(&catalog, &zone);
//! let first = Source::single("SELECT sql FROM tidewatch.templates WHERE id = 1")?.unwrap();
//! let second = Source::single("SELECT sql FROM tidewatch.templates WHERE id = 22")?.unwrap();
//! assert_eq!(first.shape(), second.shape());
//!
//! let bound = bind(&first, &[], &environment)?;
//! assert!(bound.fits(&second, &[], &environment));
//! assert_eq!(bound.arguments(&second, &[], None)?, [Value::Int(22)]);
//! # Ok::<(), tidewatch_types::Error>(())
//! ```

mod bind;
pub mod catalog;
mod parse;
pub mod statement;
pub mod system;
mod template;
#[cfg(test)]
mod tests;
mod text;

pub use bind::{
    Causes, Environment, Permit, bind, bind_filling, bind_rule, bind_sink, bind_standing, bind_view, parse_size,
    reshape,
};
pub use catalog::Catalog;
pub use statement::Statement;
pub use template::{Bound, Options};
pub use text::{Script, Source};

/// What `version()` returns. Clients read PostgreSQL's version from it.
pub const VERSION: &str = concat!("PostgreSQL 15.0 (Tidewatch ", env!("CARGO_PKG_VERSION"), ")");
