//! All that one subscriber was sent, read as a strict client would read it.

use super::scenario::Question;
use crate::client::{Reply, Row, sorted};

/// `_commit`, `_op` and `_changed`.
const MARKER_COLUMNS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Snapshot,
    Now,
    After(u64),
}

pub struct Reading<'a> {
    pub question: &'a Question,
    start: Start,
    /// The last tick that was acknowledged before it subscribed.
    acknowledged: usize,
    columns: Vec<(String, u32)>,
    changes: Vec<Change>,
}

#[derive(Debug)]
struct Change {
    commit: u64,
    op: String,
    changed: String,
    row: Row,
}

macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}

impl Start {
    pub fn options(self) -> String {
        match self {
            Self::Snapshot => String::new(),
            Self::Now => " WITH (snapshot = false)".to_owned(),
            Self::After(commit) => format!(" WITH (after = {commit})"),
        }
    }
}

impl Change {
    fn is_marker(&self) -> bool {
        matches!(&*self.op, "ready" | "commit")
    }
}

impl<'a> Reading<'a> {
    pub fn new(question: &'a Question, start: Start, acknowledged: usize) -> Self {
        Self { question, start, acknowledged, columns: Vec::new(), changes: Vec::new() }
    }

    /// Takes the reply to a `FETCH`. True if it has rows.
    pub fn receive(&mut self, mut reply: Reply) -> bool {
        self.columns = reply.columns.split_off(MARKER_COLUMNS);
        self.changes.extend(reply.rows.iter().map(|row| Change {
            commit: row[0].text().parse().unwrap(),
            op: row[1].text().to_owned(),
            changed: row[2].text().to_owned(),
            row: row[MARKER_COLUMNS..].to_vec(),
        }));
        !reply.rows.is_empty()
    }

    pub fn complete_commits(&self) -> Vec<u64> {
        self.changes.iter().filter(|change| change.is_marker()).map(|change| change.commit).collect()
    }

    /// Holds it against the answer at every tick, given the commit of each. One that left early, and so was not
    /// `drained`, is checked as far as it got.
    pub fn check(&self, commits: &[u64], drained: bool) -> Result<(), String> {
        let whole = self.changes.iter().rposition(Change::is_marker).map_or(0, |last| last + 1);
        ensure!(!drained || whole > 0 && whole == self.changes.len(), "the changes do not end with a marker");
        let mut parts = self.changes[..whole].split_inclusive(Change::is_marker).peekable();
        let Some(opening) = parts.next() else { return Ok(()) };

        let first = self.check_opening(opening, commits)?;
        let mut held = self.question.answers[first].clone();
        for (tick, &commit) in commits.iter().enumerate().skip(first + 1) {
            if !drained && parts.peek().is_none() {
                break;
            }
            let changes = parts.next_if(|part| part[0].commit == commit).unwrap_or_default();
            let place = || format!("from {:?} at tick {first}: at tick {tick}, after {changes:?}", self.start);
            self.apply(changes, &mut held).map_err(|fault| format!("{}\n{fault}", place()))?;
            held.sort_unstable();
            let answer = sorted(self.question.answers[tick].clone());
            ensure!(held == answer, "{}\nit holds   {held:?}\nand not    {answer:?}", place());
        }
        ensure!(parts.peek().is_none(), "these are out of order, or of no commit: {:?}", parts.peek());
        Ok(())
    }

    /// Checks the rows up to `ready`, and gives the tick that they are as of.
    fn check_opening(&self, opening: &[Change], commits: &[u64]) -> Result<usize, String> {
        ensure!(self.columns == self.question.last_reply.columns, "its columns are {:?}", self.columns);
        let (commit, snapshot) = closed_by("ready", opening)?;
        let tick = commits.iter().rposition(|&other| other <= commit).ok_or("it starts before the clock does")?;
        ensure!(snapshot.iter().all(|change| change.op == "snapshot"), "it starts with {opening:?}");
        if let Start::After(asked) = self.start {
            ensure!(commit == asked, "it resumed after {commit} and not after {asked}");
        } else {
            ensure!(tick >= self.acknowledged, "it starts at tick {tick}, once {} was acknowledged", self.acknowledged);
        }
        let rows = self.question.arrange(snapshot.iter().map(|change| change.row.clone()).collect());
        let answer = if self.start == Start::Snapshot { &self.question.answers[tick][..] } else { &[] };
        ensure!(rows == answer, "at tick {tick}\nits snapshot is {rows:?}\nand not         {answer:?}");
        Ok(tick)
    }

    /// Applies one commit's rows, if it has any.
    fn apply(&self, part: &[Change], held: &mut Vec<Row>) -> Result<(), String> {
        if part.is_empty() {
            return Ok(());
        }
        let (_, changes) = closed_by("commit", part)?;
        ensure!(!changes.is_empty(), "the commit is empty");
        let mut changes = changes.iter();
        while let Some(change) = changes.next() {
            ensure!(change.changed.is_empty(), "only an update has _changed: {change:?}");
            let (old, new) = match &*change.op {
                "insert" => (None, Some(change)),
                "delete" => (Some(change), None),
                "old" => (Some(change), Some(self.check_update(change, changes.next())?)),
                _ => return Err(format!("{change:?} is out of place")),
            };
            if let Some(old) = old {
                let at = held.iter().position(|row| *row == old.row);
                held.swap_remove(at.ok_or_else(|| format!("{old:?} is of a row that it does not hold"))?);
            }
            held.extend(new.map(|new| new.row.clone()));
        }
        Ok(())
    }

    fn check_update<'c>(&self, old: &Change, next: Option<&'c Change>) -> Result<&'c Change, String> {
        let new = next.filter(|next| next.op == "update").ok_or_else(|| format!("no update follows {old:?}"))?;
        let differing = (0..self.columns.len()).filter(|&at| old.row[at] != new.row[at]);
        let names: Vec<_> = differing.map(|at| &*self.columns[at].0).collect();
        ensure!(!names.is_empty(), "{new:?} changes nothing");
        ensure!(new.changed == format!("{{{}}}", names.join(",")), "{names:?} differ in {old:?} and {new:?}");
        Ok(new)
    }
}

/// The commit of rows that end with this marker, and the rows before it.
fn closed_by<'c>(op: &str, part: &'c [Change]) -> Result<(u64, &'c [Change]), String> {
    let (marker, rows) = part.split_last().expect("a part has a marker");
    let is_blank = marker.changed.is_empty() && marker.row.iter().all(|cell| cell.0.is_none());
    ensure!(marker.op == op && is_blank, "{marker:?} is not a bare `{op}`");
    ensure!(rows.iter().all(|row| row.commit == marker.commit), "these mix commits: {part:?}");
    Ok((marker.commit, rows))
}
