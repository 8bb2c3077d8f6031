//! How far back a streaming query must read, for its first results to be whole.

use std::collections::BTreeMap;

use tidewatch_types::TableId;
use tidewatch_types::expr::Context;

use super::{Frontier, Gate, JoinKind, Source, StreamPlan, Timed, Work};

type Marks = BTreeMap<TableId, i64>;

/// Each level of a deeply nested query can double the gates to go through. Past this many, all history is needed.
const MOST_EFFORT: usize = 2000;

impl StreamPlan {
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.stages.iter().filter_map(|stage| if let Work::Source(source) = &stage.work { Some(source) } else { None })
    }

    pub fn has_state(&self) -> bool {
        self.stages.iter().any(|stage| matches!(stage.work, Work::Timed(..)))
    }

    /// Whether its state follows from its streams' history alone: not from a relation's changes, which are not retained,
    /// nor from tables as they once were.
    pub fn is_replayable(&self) -> bool {
        let last = self.stages.iter().rposition(|stage| matches!(stage.work, Work::Timed(..)));
        self.stages[..last.unwrap_or(0)].iter().all(|stage| match &stage.work {
            Work::Source(source) => source.stream.changed().is_none(),
            Work::Each(plan) | Work::Together(plan) => plan.tables().iter().all(|&table| table == crate::ARRIVED),
            Work::Union | Work::Timed(..) => true,
        })
    }

    pub fn has_sessions(&self) -> bool {
        self.stages.iter().any(|stage| matches!(stage.work, Work::Timed(Timed::Sessions { .. }, _)))
    }

    /// The ordinary plans that its stages run.
    pub fn plans(&self) -> impl Iterator<Item = &crate::Plan> {
        self.stages.iter().filter_map(|stage| match &stage.work {
            Work::Each(plan) | Work::Together(plan) => Some(plan),
            _ => None,
        })
    }

    /// For each stream that its state comes from, the least ROWTIME that matters to that state at these watermarks.
    /// That is `i64::MIN` if there is no telling.
    pub fn reach(&self, watermark: impl Fn(TableId) -> i64, context: &Context) -> BTreeMap<TableId, i64> {
        let marks = self.sources().map(|source| (source.stream, watermark(source.stream))).collect();
        let mut search = Search { plan: self, context, reach: Marks::new(), effort: 0 };
        search.visit(self.stages.len() - 1, &marks, false);
        search.reach
    }
}

/// Goes from a plan's last stage to its sources, and back in time at each gate.
struct Search<'a> {
    plan: &'a StreamPlan,
    context: &'a Context,
    reach: Marks,
    effort: usize,
}

impl Search<'_> {
    /// Notes what a stage needs in order to give all that becomes final after `marks`.
    fn visit(&mut self, stage: usize, marks: &Marks, is_held: bool) {
        let stage = &self.plan.stages[stage];
        match &stage.work {
            Work::Source(Source { stream, .. }) if is_held => lower(&mut self.reach, *stream, marks[stream]),
            Work::Timed(operator, gates) => {
                // Unless a join is inner, what it knows of a left row comes from right rows that it may have let go.
                let is_chained = matches!(operator, Timed::Join(join) if join.kind != JoinKind::Inner);
                let mut marks = marks.clone();
                for (gate, &input) in gates.iter().zip(&stage.inputs) {
                    let earlier = self.before(gate, &marks);
                    self.visit(input, &earlier, true);
                    if is_chained {
                        marks = earlier;
                    }
                }
            }
            _ => stage.inputs.iter().for_each(|&input| self.visit(input, marks, is_held)),
        }
    }

    /// Watermarks at which none of the rows was final that are behind a gate at `marks`.
    fn before(&mut self, gate: &Gate, marks: &Marks) -> Marks {
        self.effort += 1;
        let mut earlier = marks.clone();
        match gate.own.as_ref().filter(|_| self.effort <= MOST_EFFORT) {
            Some(own) => {
                let passed = self.least(&gate.frontier, marks);
                own.origins(passed, self.context, &mut |stream, time| lower(&mut earlier, stream, time));
            }
            None => earlier.values_mut().for_each(|mark| *mark = i64::MIN),
        }
        earlier
    }

    /// The least that a frontier can be at these watermarks, whatever rows the stages before it hold.
    fn least(&mut self, frontier: &Frontier, marks: &Marks) -> i64 {
        if let Frontier::Least(all) = frontier
            && let [own, Frontier::Held { stage, port, .. }] = &all[..]
            && let Work::Timed(_, gates) = &self.plan.stages[*stage].work
        {
            let earlier = self.before(&gates[*port], marks);
            return self.least(own, &earlier);
        }
        match frontier {
            Frontier::Watermark(stream) => marks[stream],
            _ => frontier.combine(self.context, |part| self.least(part, marks)).unwrap_or(i64::MAX),
        }
    }
}

fn lower(marks: &mut Marks, stream: TableId, time: i64) {
    marks.entry(stream).and_modify(|mark| *mark = time.min(*mark)).or_insert(time);
}
