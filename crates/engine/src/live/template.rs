//! Templates: queries with their constants lifted out. Each is planned once, for all who ask it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use tidewatch_dataflow::TemplateId;
use tidewatch_plan::{Figures, Line, LivePlan, Operator, Plan, Query, TemplatePlan, plan_live, plan_stream};
use tidewatch_sql::statement::Select;
use tidewatch_types::expr::{Context, Op};
use tidewatch_types::{Error, Result, Row, SqlState, TableId, Type, Value};

use super::indexes::Indexes;
use super::queue::Command;
use super::refresh::Interest;
use crate::Database;
use crate::committer::Committer;
use crate::compiled::Compiled;
use crate::streams::ChangesLease;
use crate::work::guard;

pub(super) struct Template {
    pub id: TemplateId,
    pub sql: String,
    pub plan: TemplatePlan,
    /// Its subscriptions end if any of these is dropped.
    pub reads: Arc<[TableId]>,
    /// Whether its snapshots read only through indexes, so that no batch of one takes long.
    pub is_brief: bool,
    /// The type of each of the statement's slots, if the query uses it.
    slots: Vec<Option<Type>>,
    /// The system tables that it reads, which must be brought up to date before it is.
    pub refreshed: Vec<Interest>,
    pub indexes: Indexes,
    /// The relations whose changes it reads as streams.
    pub changed: Vec<(TableId, ChangesLease)>,
}

/// What makes two statements the same template.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub query: Arc<Query>,
    pub reads: Arc<[TableId]>,
    /// Whether it keeps its results however cheap they are to read, as a materialized view must to know its errors.
    pub kept: bool,
    pub streaming: bool,
    pub veils: bool,
}

#[derive(Default)]
pub(super) struct Templates {
    known: Mutex<HashMap<Shape, Weak<Template>>>,
    last_id: AtomicU32,
}

impl Shape {
    pub fn of(statement: &Compiled) -> Result<Self> {
        let not_a_query = || Error::new(SqlState::SYNTAX_ERROR, "only a query can be subscribed to");
        let select = statement.select().ok_or_else(not_a_query)?;
        let Select { query, reads, streaming, veils, .. } = select.clone();
        Ok(Self { query, reads, kept: false, streaming, veils })
    }

    fn slots(&self) -> Vec<Option<Type>> {
        let mut slots = Vec::new();
        Query::clone(&self.query).for_each_expr(&mut |expr| {
            expr.rewrite(&mut |part| {
                if let Op::Parameter(slot) = part.op {
                    slots.resize(slots.len().max(slot + 1), None);
                    slots[slot] = Some(part.ty);
                }
            });
        });
        slots
    }

    fn plan(&self, committer: &Committer, example: &Context) -> Result<TemplatePlan> {
        if self.streaming {
            return guard(|| {
                Ok(TemplatePlan::Stream(Arc::new(plan_stream(&self.query, example, &*committer.published())?)))
            });
        }
        let types: Vec<_> = self.slots().into_iter().map(|ty| ty.unwrap_or(Type::Bool)).collect();
        let plan = guard(|| Ok(plan_live(&self.query, &types, self.veils, example, &*committer.published())))?;
        Ok(TemplatePlan::Live(Arc::new(LivePlan { snapshot: plan.snapshot.filter(|_| !self.kept), ..plan })))
    }
}

impl Templates {
    fn find(&self, shape: &Shape) -> Option<Arc<Template>> {
        self.known.lock().get(shape)?.upgrade()
    }

    /// The template of this shape. A new one is planned for constants like the `example`, and waits for any index that it needs.
    pub async fn get(&self, database: &Database, shape: Shape, sql: &str, example: &Context) -> Result<Arc<Template>> {
        if let Some(template) = self.find(&shape) {
            return Ok(template);
        }
        let committer = database.committer();
        committer.memory.check_room()?;
        let plan = shape.plan(committer, example)?;
        let indexes = Indexes::lease(committer, &plan.parts()).await?;
        let mut changed = Vec::new();
        for relation in shape.query.relation.tables().into_iter().filter_map(TableId::changed) {
            changed.push((relation, committer.lease_changes(relation).await?));
        }
        let snapshot = plan.as_live().and_then(|plan| plan.snapshot.as_ref());
        let is_brief = snapshot.iter().flat_map(|plan| plan.nodes()).all(|node| match &node.operator {
            Operator::Match(spec) => !spec.equal.is_empty() && spec.stream.is_none() && spec.stopgap.is_none(),
            operator => !matches!(operator, Operator::Top(_)),
        });
        let (id, slots) = (TemplateId(self.last_id.fetch_add(1, Ordering::Relaxed) + 1), shape.slots());
        let (reads, refreshers) = (shape.reads.clone(), &database.live().refreshers);
        let refreshed = plan
            .parts()
            .into_iter()
            .flat_map(Plan::tables)
            .filter_map(|table| refreshers.interest(committer, table))
            .collect();
        let made =
            Arc::new(Template { id, sql: sql.to_owned(), plan, reads, is_brief, slots, refreshed, indexes, changed });

        let mut known = self.known.lock();
        if let Some(earlier) = known.get(&shape).and_then(Weak::upgrade) {
            return Ok(earlier);
        }
        if known.len() == known.capacity() {
            known.retain(|_, template| template.strong_count() > 0);
        }
        known.insert(shape, Arc::downgrade(&made));
        Ok(made)
    }
}

impl Template {
    pub fn has_timed_state(&self) -> bool {
        matches!(&self.plan, TemplatePlan::Stream(plan) if plan.has_state())
    }

    /// The binding that these values of a statement's slots make.
    pub fn constants(&self, context: Context) -> Result<Row> {
        // Bindings share their readings of the clock, so one whose reading fails must not get that far.
        self.plan.readings().iter().try_for_each(|reading| reading.evaluate_constant(&context).map(drop))?;
        Ok(context
            .parameters
            .into_iter()
            .zip(&self.slots)
            .map(|(value, used)| used.map_or(Value::Null, |_| value))
            .collect())
    }
}

/// The lines of `EXPLAIN ANALYZE SUBSCRIBE`: what its template has done since it started, if it is running.
pub(crate) async fn analyze_subscribe(
    database: &Database,
    statement: &Compiled,
    example: &Context,
) -> Result<Vec<String>> {
    let id = database.live().templates.find(&Shape::of(statement)?).map(|template| template.id);
    let measured = database.live().ask(Command::Measure).await?;
    let figures = measured.iter().find(|(template, _)| Some(template.id) == id).map(|(_, figures)| &figures[..]);
    let mut lines = guard(|| explain_subscribe(database, statement, example, figures))?;
    lines.extend(figures.is_none().then(|| "It has no figures, for nobody has subscribed to it".into()));
    Ok(lines)
}

/// The lines of `EXPLAIN SUBSCRIBE`. It starts nothing and builds no index.
pub(crate) fn explain_subscribe(
    database: &Database,
    statement: &Compiled,
    example: &Context,
    figures: Option<&[Figures]>,
) -> Result<Vec<String>> {
    let shape = Shape::of(statement)?;
    let (plan, sharing) = match database.live().templates.find(&shape) {
        Some(template) => {
            (template.plan.clone(), format!("Shares template {}: {}", template.id.0, statement.bound.template))
        }
        None => (shape.plan(database.committer(), example)?, format!("New template: {}", statement.bound.template)),
    };
    let changes = match plan.as_live().map(|plan| &plan.identity) {
        None => "Changes: insert, once a row is final",
        Some(Some(_)) => "Changes: insert, update and delete",
        Some(None) => "Changes: insert and delete, for its rows have no identity",
    };
    let snapshots = plan.as_live().map(|plan| match plan.snapshot {
        Some(_) => "Snapshots: read from the tables".into(),
        None => "Snapshots: from a result kept for each binding".into(),
    });
    let lines = plan.lines(&*database.committer().published(), figures.unwrap_or_default());
    Ok([sharing, changes.into()].into_iter().chain(snapshots).chain(lines.iter().map(Line::to_string)).collect())
}
