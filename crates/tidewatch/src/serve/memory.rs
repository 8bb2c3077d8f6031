//! The flags that limit the server's memory. `docs/memory.md` says what each one binds.

use std::time::Duration;

use tidewatch_engine::{MemoryLimits, Size, Timeout};

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct MemoryFlags {
    /// The memory of the whole server [default: 80% of what the machine or its cgroup has]
    #[arg(long, value_name = "SIZE")]
    max_memory: Option<Size>,
    /// What one query holds [default: a quarter of the server's]
    #[arg(long, value_name = "SIZE")]
    max_query_memory: Option<Size>,
    /// What one template, derived stream or window keeps, or makes at one time [default: a quarter of the server's]
    #[arg(long, value_name = "SIZE")]
    max_template_memory: Option<Size>,
    /// How long one of those may take to follow a commit; 0 is for ever
    #[arg(long, value_name = "TIME", default_value = "1min")]
    max_step_time: Timeout,
}

impl From<MemoryFlags> for MemoryLimits {
    fn from(flags: MemoryFlags) -> Self {
        let usual = flags.max_memory.map_or_else(Self::default, |size| Self::within(size.0));
        Self {
            server: usual.server,
            query: flags.max_query_memory.map_or(usual.query, |size| size.0),
            template: flags.max_template_memory.map_or(usual.template, |size| size.0),
            step_time: flags.max_step_time.duration().unwrap_or(Duration::MAX),
        }
    }
}
