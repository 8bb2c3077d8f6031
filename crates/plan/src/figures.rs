//! What operators have done, and a plan as lines that show it.

use std::fmt;
use std::ops::AddAssign;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tidewatch_types::budget::size_text;

/// One operator's work so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Figures {
    pub rows_in: u64,
    pub rows_out: u64,
    /// Without that of its inputs.
    pub time: Duration,
    /// What it holds now, or in a plan run once the most that it held.
    pub bytes: usize,
}

impl AddAssign for Figures {
    fn add_assign(&mut self, other: Self) {
        self.rows_in += other.rows_in;
        self.rows_out += other.rows_out;
        self.time += other.time;
        self.bytes += other.bytes;
    }
}

/// An operator as it is shown: above its inputs, which are one deeper.
#[derive(Clone, Debug)]
pub struct Line {
    pub depth: usize,
    pub title: String,
    pub figures: Option<Figures>,
}

impl Line {
    /// A line with `inputs` below it.
    pub fn above(title: String, figures: Option<Figures>, inputs: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let below = inputs.into_iter().map(|line| Self { depth: line.depth + 1, ..line });
        std::iter::once(Self { depth: 0, title, figures }).chain(below).collect()
    }

    /// Gives the first of `lines` the time of an operator just above it that has no line, as a projection has none.
    pub(crate) fn absorb(lines: &mut [Self], hidden: Option<Figures>) {
        if let Some((shown, hidden)) = lines.first_mut().and_then(|line| line.figures.as_mut()).zip(hidden) {
            shown.time += hidden.time;
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:indent$}{}", "", self.title, indent = 2 * self.depth)?;
        let Some(Figures { rows_in, rows_out, time, bytes }) = self.figures else { return Ok(()) };
        let (time, memory) = (time.as_secs_f64() * 1e3, size_text(bytes));
        write!(f, "  (rows in={rows_in} out={rows_out}, time={time:.3} ms, memory={memory})")
    }
}
