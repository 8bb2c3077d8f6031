//! The table of measures, each beside the peer's figure and its floor and goal.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy)]
enum Unit {
    Seconds,
    Bytes,
    PerSecond,
    Times,
    Count,
}

pub struct Measure {
    name: String,
    unit: Unit,
    ours: f64,
    peer: Option<f64>,
    /// The floor and the goal.
    bounds: [Option<Bound>; 2],
}

#[derive(Clone, Copy)]
enum Bound {
    AtMost(f64),
    AtLeast(f64),
    TimesPeer(f64),
}

impl Measure {
    fn new(name: impl Into<String>, unit: Unit, ours: f64, peer: Option<f64>) -> Self {
        Self { name: name.into(), unit, ours, peer, bounds: [None; 2] }
    }

    pub fn time(name: impl Into<String>, ours: Duration, peer: Option<Duration>) -> Self {
        Self::new(name, Unit::Seconds, ours.as_secs_f64(), peer.map(|peer| peer.as_secs_f64()))
    }

    pub fn rate(name: impl Into<String>, ours: f64, peer: Option<f64>) -> Self {
        Self::new(name, Unit::PerSecond, ours, peer)
    }

    pub fn bytes(name: impl Into<String>, ours: f64) -> Self {
        Self::new(name, Unit::Bytes, ours, None)
    }

    pub fn count(name: impl Into<String>, ours: usize) -> Self {
        Self::new(name, Unit::Count, ours as f64, None)
    }

    pub fn times(name: impl Into<String>, ours: f64) -> Self {
        Self::new(name, Unit::Times, ours, None)
    }

    /// How many times as long something takes as it did before.
    pub fn growth(name: impl Into<String>, before: Duration, after: Duration) -> Self {
        Self::times(name, after.div_duration_f64(before))
    }

    /// Sets the floor and the goal. Times are in seconds.
    pub fn at_most(self, floor: f64, goal: f64) -> Self {
        Self { bounds: [floor, goal].map(Bound::AtMost).map(Some), ..self }
    }

    pub fn at_least(self, floor: f64, goal: f64) -> Self {
        Self { bounds: [floor, goal].map(Bound::AtLeast).map(Some), ..self }
    }

    pub fn times_peer(self, floor: f64, goal: f64) -> Self {
        Self { bounds: [floor, goal].map(Bound::TimesPeer).map(Some), ..self }
    }

    /// Sets a goal, and no floor.
    pub fn toward_times_peer(self, goal: f64) -> Self {
        Self { bounds: [None, Some(Bound::TimesPeer(goal))], ..self }
    }

    /// How many times as good as the peer's our figure is.
    fn ratio(&self) -> Option<f64> {
        self.peer.map(|peer| if let Unit::PerSecond = self.unit { self.ours / peer } else { peer / self.ours })
    }

    /// A bound, and whether it is met.
    fn judge(&self, bound: Bound) -> [String; 2] {
        let (text, is_met) = match bound {
            Bound::AtMost(most) => (format!("≤ {}", self.unit.show(most)), Some(self.ours <= most)),
            Bound::AtLeast(least) => (format!("≥ {}", self.unit.show(least)), Some(self.ours >= least)),
            Bound::TimesPeer(least) => (format!("≥ {least}× peer"), self.ratio().map(|ratio| ratio >= least)),
        };
        [text, is_met.map_or("?", |is_met| if is_met { "yes" } else { "NO" }).into()]
    }

    fn cells(&self) -> Line {
        let peer = self.peer.map(|peer| self.unit.show(peer)).unwrap_or_default();
        let ratio = self.ratio().map(|ratio| Unit::Times.show(ratio)).unwrap_or_default();
        let [[floor, floor_met], [goal, goal_met]] =
            self.bounds.map(|bound| bound.map(|bound| self.judge(bound)).unwrap_or_default());
        [format!("  {}", self.name), self.unit.show(self.ours), peer, ratio, floor, floor_met, goal, goal_met]
    }
}

impl Unit {
    /// Three significant digits, in the largest multiple of the unit that leaves a whole part.
    fn show(self, value: f64) -> String {
        let multiples: &[(f64, &str)] = match self {
            Self::Seconds => &[(1e-6, " µs"), (1e-3, " ms"), (1.0, " s")],
            Self::Bytes => &[(1.0, " B"), (1e3, " kB"), (1e6, " MB"), (1e9, " GB")],
            Self::PerSecond => &[(1.0, "/s"), (1e3, "k/s"), (1e6, "M/s")],
            Self::Times => &[(1.0, "×")],
            Self::Count => return value.to_string(),
        };
        let (size, suffix) = multiples.iter().rfind(|(size, _)| value.abs() >= *size).unwrap_or(&multiples[0]);
        let number = value / size;
        let decimals = [100.0, 10.0].iter().filter(|&&limit| number.abs() < limit).count();
        let rounded: f64 = format!("{number:.decimals$}").parse().unwrap_or(number);
        format!("{rounded}{suffix}")
    }
}

type Line = [String; 8];

#[derive(Default)]
pub struct Report {
    lines: Vec<Line>,
}

impl Report {
    /// Starts the section of a workload.
    pub fn begin(&mut self, workload: &str, peer: &str) {
        self.lines.push(Line::default());
        self.lines.push([workload, "Tidewatch", peer, "ratio", "floor", "met", "goal", "met"].map(Into::into));
    }

    pub fn add(&mut self, measure: Measure) {
        self.lines.push(measure.cells());
    }

    /// Marks the section's figures as not to be trusted.
    pub fn fail(&mut self) {
        self.lines.push(["  FAILED: any figures above are unchecked", "", "", "", "", "", "", ""].map(Into::into));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        for line in &self.lines {
            let figures = (1..line.len()).map(|column| format!("  {:>1$}", line[column], width(column)));
            let text = format!("{:1$}", line[0], width(0)) + &figures.collect::<String>();
            writeln!(out, "{}", text.trim_end())?;
        }
        writeln!(out, "\nA ratio above 1 is in Tidewatch's favour.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shorter_time_is_better() {
        let measure = Measure::time("wait", Duration::from_micros(1234), Some(Duration::from_secs(1)));
        let cells = measure.at_most(5e-3, 1e-3).cells();
        assert_eq!(cells, ["  wait", "1.23 ms", "1 s", "810×", "≤ 5 ms", "yes", "≤ 1 ms", "NO"]);
    }

    #[test]
    fn a_bound_on_the_ratio_needs_a_peer() {
        let cells = |peer| Measure::rate("reads", 50e3, peer).times_peer(2.0, 4.0).cells();
        assert_eq!(cells(Some(20e3))[1..], ["50k/s", "20k/s", "2.5×", "≥ 2× peer", "yes", "≥ 4× peer", "NO"]);
        assert_eq!(cells(None)[1..], ["50k/s", "", "", "≥ 2× peer", "?", "≥ 4× peer", "?"]);
    }
}
