//! The figures of running operators, for `tidewatch.operators` and `EXPLAIN ANALYZE SUBSCRIBE`.

use std::sync::Arc;

use foldhash::HashMap;
use tidewatch_dataflow::TemplateId;
use tidewatch_plan::{Figures, Line};
use tidewatch_sql::catalog::OPERATORS;
use tidewatch_types::{Interval, Result, Row, Value};

use super::queue::Command;
use super::template::Template;
use crate::committer::Committer;
use crate::root::Root;

/// Each running template, with its figures summed over the workers.
pub(super) type Measured = Vec<(Arc<Template>, Vec<Figures>)>;

/// Sums the parts that workers have reported.
pub(super) fn summed(parts: Vec<(TemplateId, Vec<Figures>)>) -> HashMap<TemplateId, Vec<Figures>> {
    let mut sums = HashMap::<_, Vec<Figures>>::default();
    for (template, part) in parts {
        let sum = sums.entry(template).or_default();
        sum.resize(part.len(), Figures::default());
        sum.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
    }
    sums
}

pub(super) async fn refresh(committer: &Committer) -> Result<()> {
    let (measured, published) = (committer.live().ask(Command::Measure).await?, committer.published());
    let of_templates = measured.iter().flat_map(|(template, figures)| {
        rows("template", template.id.0, template.sql.clone(), template.plan.lines(&*published, figures))
    });
    let of_templates: Vec<_> = of_templates.collect();
    let with_followers = |root: &Root| {
        let followers = committer.streams.operators(root).into_iter();
        let of_followers = followers.flat_map(|(it, lines)| rows(it.kind.noun(), it.id.0, it.full_name(), lines));
        of_templates.into_iter().chain(of_followers).collect()
    };
    committer.replace_rows(OPERATORS, with_followers).await
}

fn rows(kind: &'static str, id: u32, name: String, lines: Vec<Line>) -> impl Iterator<Item = Row> {
    (1..).zip(lines).map(move |(position, Line { depth, title, figures })| {
        let figures = figures.map_or([const { Value::Null }; 4], |Figures { rows_in, rows_out, time, bytes }| {
            let time = Value::Interval(Interval::from_micros(time.as_micros() as i64));
            [Value::Int(rows_in as i64), Value::Int(rows_out as i64), time, Value::Int(bytes as i64)]
        });
        let key = [kind.into(), Value::Int(id.into()), Value::Int(position)];
        key.into_iter().chain([name.as_str().into(), Value::Int(depth as i64), title.into()]).chain(figures).collect()
    })
}
