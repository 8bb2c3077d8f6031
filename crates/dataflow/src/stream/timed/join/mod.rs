//! Joins two streams within a bound on their times.
//!
//! A new row looks for [`pairs`] among the other [`side`]'s rows of its key, which are a [`timeline`], and is then held
//! on its own side. So a pair is made once, by whichever of its rows is added later. A gathering join looks only when a
//! left row is [`leaving`].

mod incoming;
mod leaving;
mod pairs;
mod side;
mod timeline;

use std::sync::Arc;

use tidewatch_plan::{JoinKind, Plan, TimedJoin};
use tidewatch_types::expr::Context;
use tidewatch_types::{BATCH_ROWS, Batch, Result};

use self::incoming::Incoming;
use self::leaving::Leaving;
use self::pairs::Pairs;
use self::side::Side;
use self::timeline::{Life, Region};
use super::saved::Reader;
use super::{Given, Operator};
use crate::Ahead;
use crate::changes::Output;

pub(crate) struct Join {
    spec: Arc<TimedJoin>,
    context: Context,
    sides: [Side; 2],
    /// Empty between steps.
    leaving: Leaving,
}

/// Where the partners of a row of input `port` are, if it can have any.
#[inline]
fn partners_of(spec: &TimedJoin, port: usize, life: Life) -> Option<Region> {
    let until = life.deadline.checked_sub(spec.strict[port].into())?;
    Some(Region { until, deadlines: [life.time.checked_add(spec.strict[1 - port].into())?, i64::MAX] })
}

impl Join {
    pub fn new(inputs: [&Plan; 2], spec: &TimedJoin, context: &Context) -> Self {
        let side = |port: usize| Side::new(spec.keep[port].iter().map(|&column| inputs[port].types[column]).collect());
        Self {
            spec: Arc::new(spec.clone()),
            context: context.clone(),
            sides: [0, 1].map(side),
            leaving: Leaving::default(),
        }
    }

    /// Whether letting go of a row of this input may give a row.
    fn gives_on_leaving(&self, port: usize) -> bool {
        port == 0 && matches!(self.spec.kind, JoinKind::Left | JoinKind::Gather)
    }

    /// Gives the pairs that new rows make with the other side.
    fn probe(&mut self, new: &Incoming, out: &mut Output) {
        // A semi-join is done with a left row that has a partner. It stops now and then to remove those, lest every
        // later row look at them again.
        let removes = self.spec.kind == JoinKind::Semi && new.port == 1;
        let mut rows = 0..new.batch.rows;
        while !rows.is_empty() {
            let (mut pairs, mut found, mut seen) =
                (Pairs::new(self, new.port, &new.batch, &new.matched, out), Vec::new(), 0);
            for row in rows.by_ref() {
                let Some(region) = new.joinable(row).and_then(|life| partners_of(&self.spec, new.port, life)) else {
                    continue;
                };
                let Some(held) = self.sides[1 - new.port].get(new.keys.get(row)) else { continue };
                let candidates = pairs.probe(row, held, &region);
                if removes && candidates > 0 {
                    found.push((row, region));
                    seen += candidates;
                    if seen >= BATCH_ROWS {
                        break;
                    }
                }
            }
            pairs.give();
            for (row, region) in found {
                self.sides[0].remove(new.keys.get(row), &region, |left, _| left.matched.get());
            }
        }
    }

    /// Holds the new rows that may yet give something.
    fn hold(&mut self, new: &Incoming) {
        let (gives_on_leaving, is_semi) = (self.gives_on_leaving(new.port), self.spec.kind == JoinKind::Semi);
        let side = &mut self.sides[new.port];
        for row in 0..new.batch.rows {
            let matched = new.matched[row].get();
            let may_pair = new.joinable(row).is_some_and(|life| life.deadline >= side.passed) && !(is_semi && matched);
            if may_pair || gives_on_leaving {
                match new.lives[row] {
                    Some(life) => side.insert(new.keys.get(row), life, matched, new.kept.get(row)),
                    None => self.leaving.push(None, new.kept.get(row)),
                }
            }
        }
    }
}

impl Operator for Join {
    fn add(&mut self, port: usize, rows: &[Batch], out: &mut Given) {
        let (spec, is_large) = (self.spec.clone(), rows.iter().map(|batch| batch.rows).sum::<usize>() > 2 * BATCH_ROWS);
        for new in Ahead::map(rows.iter().cloned(), is_large, move |batch| Incoming::new(&spec, port, batch)) {
            if self.spec.kind != JoinKind::Gather {
                self.probe(&new, &mut out.rows);
            }
            self.hold(&new);
        }
    }

    fn pass(&mut self, port: usize, passed: i64, out: &mut Given) {
        if !self.gives_on_leaving(port) {
            return self.sides[port].pass(passed, |_, _, _| {});
        }
        let mut leaving = std::mem::take(&mut self.leaving);
        self.sides[0].pass(passed, |key, left, packed| {
            if !left.matched.get() {
                leaving.push(Some((key.clone(), left.life)), packed);
            }
        });
        match self.spec.kind {
            JoinKind::Gather => leaving.gather(&self.spec, &self.sides, out),
            _ => leaving.pad(out),
        }
    }

    fn due(&self, port: usize) -> Option<i64> {
        self.sides[port].least_deadline().filter(|_| self.gives_on_leaving(port))?.checked_add(1)
    }

    fn save(&mut self, out: &mut Vec<u8>) {
        self.sides.iter().for_each(|side| side.save(out));
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let mut reader = Reader::new(saved);
        self.sides.iter_mut().try_for_each(|side| side.restore(&mut reader))?;
        reader.finish()
    }

    fn size(&self) -> usize {
        self.sides.iter().map(Side::size).sum()
    }
}
