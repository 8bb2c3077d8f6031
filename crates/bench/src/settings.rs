//! The command line, and the sizes and times that follow from it.

use std::path::PathBuf;
use std::time::Duration;

use crate::workloads::Workload;

/// Drives Tidewatch over its sockets, checks its answers, and compares its speed with that of its peers.
///
/// Exits with 1 if an answer is wrong or a server fails. A floor that is missed shows only in the table.
#[derive(clap::Parser)]
#[command(version)]
pub struct Settings {
    /// What to run [default: all but `soak`]
    #[arg(value_name = "WORKLOAD")]
    pub workloads: Vec<Workload>,
    /// Multiplies the numbers of rows and queries
    #[arg(long, value_name = "F", default_value_t = 1.0, value_parser = parse_scale)]
    pub scale: f64,
    /// Passed to `tidewatch serve`
    #[arg(long, value_name = "N")]
    pub workers: Option<u16>,
    /// Another option for `tidewatch serve`, as in --serve=--max-lag=8MB; may be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pub serve: Vec<String>,
    /// How long subscribers come and go in `soak`, which takes about eight minutes more
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    pub minutes: u16,
    /// Leave PostgreSQL, Flink and DuckDB out, and check live results against Tidewatch's own plain queries
    #[arg(long)]
    pub no_peer: bool,
    /// Ask as a role that row policies bind, in `blotters`, `fanout`, `views` and `writes`
    #[arg(long)]
    pub policies: bool,
    /// The program to measure [default: the `tidewatch` beside this one]
    #[arg(long, value_name = "PATH")]
    pub server: Option<PathBuf>,
    /// The folder of Flink's jars, for `nexmark`
    #[arg(long, value_name = "DIR", env = "FLINK_LIB_DIR")]
    pub flink: Option<PathBuf>,
    /// The numbers of the Nexmark queries to run, such as 0,5,18 [default: all]
    #[arg(long, value_name = "N,…", value_delimiter = ',', value_parser = clap::value_parser!(u8).range(..=22))]
    pub queries: Vec<u8>,
    /// Has `blotters` draw the cost of a write against the number of live queries, as SVG
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
}

impl Settings {
    pub fn program(&self) -> std::io::Result<PathBuf> {
        self.server.clone().map_or_else(|| Ok(std::env::current_exe()?.with_file_name("tidewatch")), Ok)
    }

    pub fn count(&self, full: usize) -> usize {
        scaled(full, self.scale)
    }

    /// How long to keep up a load, given the seconds at scale 1. Small runs are shorter, but large ones are no longer.
    pub fn period(&self, seconds: u64) -> Duration {
        Duration::from_secs(self.count(seconds as usize).min(seconds as usize) as u64)
    }

    pub fn soak_time(&self) -> Duration {
        Duration::from_mins(self.minutes.into())
    }

    /// After this long a workload is given up.
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(600).mul_f64(self.scale.max(1.0))
    }
}

/// A number of things, given how many there are at scale 1.
pub fn scaled(full: usize, scale: f64) -> usize {
    (full as f64 * scale).ceil() as usize
}

pub fn parse_scale(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|scale| (0.002..=10.0).contains(scale)).ok_or("expected a number from 0.002 to 10")
}
