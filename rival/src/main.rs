//! Runs the same jobs as SQL on the Tidewatch library and by hand on differential dataflow, and compares them.

mod auctions;
mod embedded;
mod join;
mod peer;
mod race;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use tidewatch_bench::report::Report;
use tidewatch_bench::settings::parse_scale;

use crate::race::{Race, Side};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the same jobs as SQL on the Tidewatch library and by hand on differential dataflow, and compares them.
///
/// Exits with 1 if their results differ. A goal that is missed shows only in the table.
#[derive(Parser)]
#[command(version)]
struct Settings {
    /// What to run [default: all]
    #[arg(value_name = "JOB")]
    jobs: Vec<Job>,
    /// Multiplies the numbers of rows, events and commits
    #[arg(long, value_name = "F", default_value_t = 1.0, value_parser = parse_scale)]
    scale: f64,
    /// How many turns each side takes; the median counts
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    turns: u16,
    /// Run one side alone, for profiling. Its results are then not checked
    #[arg(long, value_name = "SIDE")]
    only: Option<Side>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Job {
    /// A million orders, joined to quotes and summed by trader: loading them, and updates
    Join,
    /// Nexmark's average price for a category
    Q4,
    /// Nexmark's hot items
    Q5,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Settings { jobs, scale, turns, only } = Settings::parse();
    let is_chosen = |job| jobs.is_empty() || jobs.contains(&job);
    let mut race = Race { turns, only, report: Report::default() };
    race.report.begin("rival", "differential");

    if is_chosen(Job::Join) {
        let input = join::Input::new(scale);
        race.run(&input.phases(), async || input.ours().await, || input.peer()).await?;
    }
    if is_chosen(Job::Q4) || is_chosen(Job::Q5) {
        let input = auctions::Input::new(scale);
        if is_chosen(Job::Q4) {
            race.run(&["Nexmark q4".into()], async || input.our_q4().await, || input.peer_q4()).await?;
        }
        if is_chosen(Job::Q5) {
            race.run(&["Nexmark q5".into()], async || input.our_q5().await, || input.peer_q5()).await?;
        }
    }
    if only.is_none() {
        print!("{}", race.report);
    }
    Ok(())
}
