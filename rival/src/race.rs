//! Has the two sides take turns at a job, compares their results, and reports their times.

use std::time::Duration;

use anyhow::{Result, ensure};
use differential_dataflow::consolidation::consolidate;
use tidewatch_bench::report::{Measure, Report};
use tidewatch_bench::timing::Samples;

/// Rows of `N` integers, each with the number of copies that came or went.
pub type Changes<const N: usize> = Vec<([i64; N], i64)>;

/// One side's turn at a job.
#[derive(Default)]
pub struct Turn<const N: usize> {
    /// For each phase: its time, and what it did to the result.
    pub phases: Vec<(Duration, Changes<N>)>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Side {
    Tidewatch,
    Differential,
}

pub struct Race {
    pub turns: u16,
    pub only: Option<Side>,
    pub report: Report,
}

impl Race {
    pub async fn run<const N: usize>(
        &mut self,
        phases: &[String],
        ours: impl AsyncFn() -> Result<Turn<N>>,
        peer: impl Fn() -> Turn<N>,
    ) -> Result<()> {
        let mut times = Vec::from_iter(phases.iter().map(|_| [Samples::default(), Samples::default()]));
        for _ in 0..self.turns {
            let our_turn = if self.only == Some(Side::Differential) { Turn::default() } else { ours().await? };
            let peer_turn = if self.only == Some(Side::Tidewatch) { Turn::default() } else { peer() };
            for (side, turn) in [&our_turn, &peer_turn].into_iter().enumerate() {
                times.iter_mut().zip(&turn.phases).for_each(|(times, (time, _))| times[side].push(*time));
            }
            for ((name, (_, ours)), (_, peer)) in phases.iter().zip(our_turn.phases).zip(peer_turn.phases) {
                compare(name, ours, peer)?;
            }
        }
        for (name, times) in phases.iter().zip(times) {
            let median = |side: Side| times[side as usize].percentile(50);
            match self.only {
                Some(side) => println!("{name}: {:.2?}", median(side)),
                None => {
                    let measure = Measure::time(name, median(Side::Tidewatch), Some(median(Side::Differential)));
                    self.report.add(measure.toward_times_peer(2.0));
                }
            }
        }
        Ok(())
    }
}

/// The two must come to the same net changes, and to some.
fn compare<const N: usize>(name: &str, mut ours: Changes<N>, mut peer: Changes<N>) -> Result<()> {
    consolidate(&mut ours);
    consolidate(&mut peer);
    let difference = (0..ours.len().max(peer.len())).map(|at| [ours.get(at), peer.get(at)]).find(|[a, b]| a != b);
    ensure!(difference.is_none(), "{name}: Tidewatch and differential dataflow first differ in {difference:?}");
    ensure!(!ours.is_empty(), "{name}: neither side has a result");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{auctions, join};

    #[test]
    fn only_the_same_net_changes_pass() {
        assert!(compare("", vec![([1], 1), ([1], -1), ([2], 1)], vec![([2], 1)]).is_ok());
        assert!(compare("", vec![([1], 1)], vec![([1], 1), ([2], 1)]).is_err());
        assert!(compare::<1>("", vec![], vec![]).is_err());
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn both_sides_agree_on_every_job() {
        let mut race = Race { turns: 1, only: None, report: Report::default() };
        let input = join::Input::new(0.002);
        race.run(&input.phases(), async || input.ours().await, || input.peer()).await.unwrap();
        // Enough events for a second commit.
        let input = auctions::Input::new(0.025);
        race.run(&["q4".into()], async || input.our_q4().await, || input.peer_q4()).await.unwrap();
        race.run(&["q5".into()], async || input.our_q5().await, || input.peer_q5()).await.unwrap();
    }
}
