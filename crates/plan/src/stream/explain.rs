//! A streaming plan as `EXPLAIN` shows it: a stage to a line, above its inputs.

use super::{JoinKind, Source, StreamPlan, Timed, Work};
use crate::{Grouping, Names};

impl StreamPlan {
    pub fn explain(&self, names: &dyn Names) -> Vec<String> {
        self.describe(self.stages.len() - 1, names)
    }

    fn describe(&self, stage: usize, names: &dyn Names) -> Vec<String> {
        let stage = &self.stages[stage];
        let own = match &stage.work {
            Work::Source(source) => vec![source_title(source, names)],
            Work::Each(plan) | Work::Together(plan) => plan.explain(names),
            Work::Union => vec!["Union".into()],
            Work::Timed(operator, _) => vec![operator.title()],
        };
        let depth = own.last().map_or(0, |line| line.len() - line.trim_start().len() + 2);
        let below = stage.inputs.iter().flat_map(|&input| self.describe(input, names));
        own.iter().cloned().chain(below.map(|line| format!("{:depth$}{line}", ""))).collect()
    }
}

fn source_title(Source { stream, interest, .. }: &Source, names: &dyn Names) -> String {
    let matched = interest.equal.iter().chain(&interest.list).map(|(column, _)| *column);
    let matched = matched.chain(interest.range.iter().map(|(column, _)| *column));
    let matched: Vec<_> = matched.map(|column| names.column(*stream, column)).collect();
    let by = if matched.is_empty() { String::new() } else { format!(", matched by {}", matched.join(", ")) };
    format!("Stream {}{by}", names.table(*stream))
}

impl Timed {
    /// Names the operator and the functions that it computes.
    pub fn title(&self) -> String {
        let listed = |title: &str, names: Vec<&str>| {
            format!("{title}{}{}", if names.is_empty() { "" } else { ": " }, names.join(", "))
        };
        let grouped = |title, grouping: &Grouping| {
            listed(title, grouping.aggregates.iter().map(|it| it.function.name()).collect())
        };
        match self {
            Self::Hold { .. } => "Hold until the watermark".into(),
            Self::Periods { grouping, .. } => grouped("Aggregate each period", grouping),
            Self::Hops { grouping, .. } => grouped("Aggregate sliding windows", grouping),
            Self::Over { windowing, .. } => listed("Window", windowing.calls.iter().map(|call| call.name()).collect()),
            Self::Sessions { .. } => "Sessions".into(),
            Self::Join(join) => match join.kind {
                JoinKind::Inner => "Join within a time",
                JoinKind::Left => "Outer join within a time",
                JoinKind::Semi => "First match within a time",
                JoinKind::Gather => "Gather matches within a time",
            }
            .into(),
        }
    }
}
