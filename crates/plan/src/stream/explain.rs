//! A streaming plan as `EXPLAIN` shows it: a stage to a line, above its inputs.

use super::{JoinKind, Source, StreamPlan, Timed, Work};
use crate::{Figures, Grouping, Line, Names};

impl StreamPlan {
    /// `figures`, if there are any, are those of its stages. Each goes on its stage's first line.
    pub fn lines(&self, names: &dyn Names, figures: &[Figures]) -> Vec<Line> {
        self.describe(self.stages.len() - 1, names, figures)
    }

    fn describe(&self, at: usize, names: &dyn Names, figures: &[Figures]) -> Vec<Line> {
        let (stage, titled) = (&self.stages[at], |title| Line::above(title, None, []));
        let mut own = match &stage.work {
            Work::Source(source) => titled(source_title(source, names)),
            Work::Each(plan) | Work::Together(plan) => plan.lines(names, &[]),
            Work::Union => titled("Union".into()),
            Work::Timed(operator, _) => titled(operator.title()),
        };
        let mut below: Vec<_> = stage.inputs.iter().flat_map(|&input| self.describe(input, names, figures)).collect();
        match own.first_mut() {
            Some(first) => first.figures = figures.get(at).copied(),
            None => Line::absorb(&mut below, figures.get(at).copied()),
        }
        let depth = own.last().map_or(0, |line| line.depth + 1);
        own.into_iter().chain(below.into_iter().map(|line| Line { depth: depth + line.depth, ..line })).collect()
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
