//! Spreads the dataflow over several processes, in timely's cluster mode.
//!
//! The server's [`Crew`] gives each step to its own workers and to every [worker process](work), and joins their reports.
//! Those processes hold operators' state and nothing else. They ask the server for the rows that they look up.
//!
//! A *formation* is the server and the workers that could be reached at one time, with a link between each two. If any
//! link fails, all are cut and the formation's state is lost. The crew then offers another, and whoever drives it builds
//! the state again. Nothing here knows of SQL, the disk or subscribers.
//!
//! | module | its job |
//! |---|---|
//! | `link` | an authenticated, encrypted connection |
//! | `bond` | links that fail together |
//! | `exchange` | timely's channels over links |
//! | `protocol`, `orders` | what the server and a worker say to each other |
//! | `recruiter`, `crew`, `answers` | the server's side: finding workers, taking steps, serving lookups |
//! | `worker`, `tables` | a worker's side |

mod answers;
mod bond;
mod crew;
mod exchange;
mod link;
mod orders;
mod protocol;
mod recruiter;
mod tables;
mod worker;

use std::io;
use std::thread::Builder;

pub use crew::Crew;
pub use link::Secret;
pub use recruiter::{Peers, Roll, Standing};
pub use worker::work;

/// Plans are written and read by recursion.
const STACK_BYTES: usize = 16 << 20;

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(work).map(drop)
}
