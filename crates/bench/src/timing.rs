//! Times and their percentiles.

use std::time::{Duration, Instant};

use anyhow::Result;

/// The result of some work, and how long it took.
pub async fn timed<T>(work: impl Future<Output = Result<T>>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work.await?, start.elapsed()))
}

/// How long some work took.
pub async fn time_of<T>(work: impl Future<Output = Result<T>>) -> Result<Duration> {
    Ok(timed(work).await?.1)
}

/// `None` if there are no times.
pub fn geometric_mean(times: &[Duration]) -> Option<Duration> {
    let logarithm = times.iter().map(|time| time.as_secs_f64().ln()).sum::<f64>() / times.len() as f64;
    Duration::try_from_secs_f64(logarithm.exp()).ok()
}

/// How long each of many like things took.
#[derive(Default)]
pub struct Samples(Vec<Duration>);

impl Samples {
    pub fn push(&mut self, time: Duration) {
        self.0.push(time);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The least time that `percent` of the samples do not exceed. There must be a sample.
    pub fn percentile(&self, percent: usize) -> Duration {
        let rank = (self.0.len() * percent).div_ceil(100).max(1);
        *self.0.clone().select_nth_unstable(rank - 1).1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let samples = Samples((1..=150).rev().map(Duration::from_secs).collect());
        assert_eq!([0, 50, 99, 100].map(|percent| samples.percentile(percent).as_secs()), [1, 75, 149, 150]);
    }
}
