//! How far back a streaming query must read, for its first results to be whole.

use std::collections::BTreeMap;

use tidewatch_types::TableId;
use tidewatch_types::expr::Context;

use super::{JoinKind, Source, StreamPlan, Timed, Work};

type Marks = BTreeMap<TableId, i64>;

impl StreamPlan {
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.stages.iter().filter_map(|stage| if let Work::Source(source) = &stage.work { Some(source) } else { None })
    }

    pub fn has_state(&self) -> bool {
        self.stages.iter().any(|stage| matches!(stage.work, Work::Timed(..)))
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
        let mut reach = Marks::new();
        self.reach_from(self.stages.len() - 1, &marks, false, context, &mut reach);
        reach
    }

    /// Notes what a stage needs in order to give all that becomes final after `marks`.
    fn reach_from(&self, stage: usize, marks: &Marks, is_held: bool, context: &Context, reach: &mut Marks) {
        let stage = &self.stages[stage];
        match &stage.work {
            Work::Source(Source { stream, .. }) if is_held => lower(reach, *stream, marks[stream]),
            Work::Timed(operator, gates) => {
                // Unless a join is inner, what it knows of a left row comes from right rows that it may have let go.
                let is_chained = matches!(operator, Timed::Join(join) if join.kind != JoinKind::Inner);
                let mut marks = marks.clone();
                for (gate, &input) in gates.iter().zip(&stage.inputs) {
                    let (passed, mut earlier) = (gate.frontier.value_at(context, &|it| marks[&it]), marks.clone());
                    match &gate.own {
                        Some(own) => {
                            own.origins(passed, context, &mut |stream, time| lower(&mut earlier, stream, time))
                        }
                        None => earlier.values_mut().for_each(|mark| *mark = i64::MIN),
                    }
                    self.reach_from(input, &earlier, true, context, reach);
                    if is_chained {
                        marks = earlier;
                    }
                }
            }
            _ => stage.inputs.iter().for_each(|&input| self.reach_from(input, marks, is_held, context, reach)),
        }
    }
}

fn lower(marks: &mut Marks, stream: TableId, time: i64) {
    marks.entry(stream).and_modify(|mark| *mark = time.min(*mark)).or_insert(time);
}
