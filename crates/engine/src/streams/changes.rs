//! `CHANGES(relation)`: a stream that retains nothing, fed with a table's changes or with those of a view's result.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use imbl::OrdMap;
use tidewatch_dataflow::{
    BindingChange, BindingId, Control, Limits, Local, Rejected, Report, Step, StreamChange, TemplateId, Work,
};
use tidewatch_plan::{CLOCK, LivePlan, Query, TemplatePlan, plan_live};
use tidewatch_sql::catalog::Definition;
use tidewatch_store::{RowChange, Stream};
use tidewatch_types::expr::Context;
use tidewatch_types::row::{self, Cell};
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Error, Result, Row, TableId, Type, Value};

use super::logs::list_rejected;
use super::round::Round;
use crate::root::Root;
use crate::work::guard;

pub(super) struct ChangeFeed {
    pub definition: Arc<Definition>,
    /// The tables whose changes may be the relation's.
    reads: Vec<TableId>,
    pub view: Option<View>,
}

/// A view's operators, with its state. A commit must know its own changes, so they run on the committer.
pub(super) struct View {
    pub query: Arc<Query>,
    pub plan: Arc<LivePlan>,
    /// None once a step has failed or been undone. The next change to one of its tables loads them again.
    operators: Option<Local>,
    /// What they were loaded from, until their first step.
    loaded: Option<Arc<Root>>,
    /// Whether the commit that is being made has changed them.
    is_unsettled: bool,
}

impl ChangeFeed {
    /// `query` is the relation's, unless its rows are stored.
    pub fn plan(definition: &Arc<Definition>, query: Option<Arc<Query>>, root: &Root, now: i64) -> Result<Self> {
        let reads = query.as_ref().map_or(vec![definition.id], |query| query.relation.tables());
        let view = query.map(|query| {
            let plan =
                guard(|| Ok(Arc::new(plan_live(&query, &[], false, &Context { now, ..Context::default() }, root))))?;
            Ok::<_, Error>(View { query, plan, operators: None, loaded: None, is_unsettled: false })
        });
        Ok(Self { definition: definition.clone(), reads, view: view.transpose()? })
    }

    pub fn stream(&self) -> TableId {
        self.definition.id.changes()
    }

    pub fn empty_stream(&self, root: &Root) -> Arc<Stream> {
        let types = root.catalog.stored_types(self.stream()).expect("the relation exists");
        Arc::new(Stream::new(&types[..types.len() - 1], types.len() - 2))
    }

    pub fn reads_clock(&self) -> bool {
        self.view.as_ref().is_some_and(|view| !view.plan.readings.is_empty())
    }

    /// Whether a change to this table may be one to the relation.
    pub fn minds(&self, table: TableId) -> bool {
        self.reads.contains(&table) || table == CLOCK && self.reads_clock()
    }

    pub fn step(&mut self, round: &mut Round<'_>) -> Result<()> {
        let (mut rows, mut rejected) = (Rows::new(&self.definition), Vec::new());
        if let Some(view) = &mut self.view {
            let report = view.step(round)?;
            report
                .deltas
                .iter()
                .flat_map(|(.., delta)| delta.changes())
                .for_each(|change| rows.push(change.old, change.new));
            // A join may make a row that fails and take it back within one commit.
            let mut errors = BTreeMap::<_, i64>::new();
            report.faults.into_iter().for_each(|fault| *errors.entry(fault.error).or_default() += fault.weight);
            let failed = errors.into_iter().flat_map(|(error, rows)| std::iter::repeat_n(error, rows.max(0) as usize));
            rejected.extend(failed.map(|error| Rejected { error, row: None }));
        } else {
            let has_identity = self.definition.identity().is_some();
            for RowChange { old, new } in round.changes_of(self.definition.id) {
                let [old, new] = [old, new].map(|row| row.as_deref());
                if has_identity || old.zip(new).is_some_and(|(old, new)| rows.visible(old).eq(rows.visible(new))) {
                    rows.push(old, new);
                } else {
                    rows.push(old, None);
                    rows.push(None, new);
                }
            }
        }
        round.append(self.stream(), rows.finish(), i64::MIN);
        list_rejected(round, &self.definition, rejected);
        Ok(())
    }
}

impl View {
    /// Fills the operators' state from the tables in `root`.
    pub fn load(&mut self, root: Arc<Root>) -> Result<()> {
        self.operators = Some(self.operators_at(&root, root.memory.template_limits())?);
        self.loaded = Some(root);
        Ok(())
    }

    fn operators_at(&self, root: &Arc<Root>, limits: Limits) -> Result<Local> {
        let (template, constants) = (TemplateId(0), Row::from_packed(&[]));
        let binding =
            BindingChange { template, binding: BindingId(0), constants, added: true, pipeline: Mutex::default() };
        let install = vec![(template, TemplatePlan::Live(self.plan.clone()))];
        let (mut operators, mut control) =
            (Local::default(), Control { install, bindings: vec![binding], ..Control::default() });
        loop {
            let work = Work::Control(std::mem::take(&mut control));
            let mut report = operators.step(&Step { tables: root.clone(), commit: 0, work, limits });
            report.broken.pop().map_or(Ok(()), |(_, error)| Err(error))?;
            if report.loading.is_empty() {
                return Ok(operators);
            }
        }
    }

    /// It is as of the root that the next commit starts from.
    pub fn settle(&mut self) {
        (self.loaded, self.is_unsettled) = (None, false);
    }

    /// The commit is refused.
    pub fn undo(&mut self) {
        self.operators.take_if(|_| self.is_unsettled);
        self.settle();
    }

    fn step(&mut self, round: &Round<'_>) -> Result<Report> {
        let (loaded, commit) = (self.loaded.take(), 1);
        let (mut tables, mut streams) = (HashMap::new(), HashMap::new());
        // It was loaded at the time to which this commit sets the clock.
        for table in self.plan.root.tables().into_iter().filter(|&table| table != CLOCK || loaded.is_none()) {
            let changes = round.changes_of(table).iter().cloned();
            let changes: Vec<_> =
                changes.map(|RowChange { old, new }| tidewatch_dataflow::RowChange { commit, old, new }).collect();
            tables.extend((!changes.is_empty()).then_some((table, changes)));
            streams.extend(round.appended(table).map(|it| {
                (
                    table,
                    vec![StreamChange {
                        commit,
                        first_row: it.first_row,
                        batches: it.batches.clone(),
                        horizon: it.horizon,
                    }],
                )
            }));
        }
        if tables.is_empty() && streams.is_empty() {
            return Ok(Report::default());
        }
        let before = loaded.unwrap_or_else(|| round.before.clone());
        // State that grows slowly is left to the server's limit, which refuses writes and so loses nothing.
        let appended = streams.values().flatten().flat_map(|it: &StreamChange| &it.batches).map(|batch| batch.rows);
        let rows = tables.values().map(Vec::len).chain(appended).sum();
        let limits = Limits { state: usize::MAX, ..before.memory.template_limits().for_rows(rows) };
        let mut operators = match self.operators.take() {
            Some(operators) => operators,
            // They have held as much before.
            None => {
                self.operators_at(&Arc::new(Root { pending: OrdMap::new(), ..Root::clone(&before) }), Limits::NONE)?
            }
        };
        let mut report =
            operators.step(&Step { tables: before, commit: 0, work: Work::Commits(tables, streams), limits });
        report.broken.pop().map_or(Ok(()), |(_, error)| Err(error))?;
        (self.operators, self.is_unsettled) = (Some(operators), true);
        Ok(report)
    }
}

/// Collects rows of `_op`, `_changed`, a relation's visible columns, and `_changed` for both halves of an update.
struct Rows<'a> {
    definition: &'a Definition,
    open: Option<BatchBuilder>,
    closed: Vec<Batch>,
}

impl<'a> Rows<'a> {
    fn new(definition: &'a Definition) -> Self {
        Self { definition, open: None, closed: Vec::new() }
    }

    /// A row that is shorter than its table reads as NULL past its end.
    fn visible<'r>(&self, packed: &'r [u8]) -> impl Iterator<Item = Cell<'r>> + use<'r> {
        row::pick(packed, 0..self.definition.columns.len())
    }

    fn push(&mut self, old: Option<&[u8]>, new: Option<&[u8]>) {
        let definition = self.definition;
        let names = definition.columns.iter().map(|column| column.field.name.as_str());
        for_each_op(old, new, names, |op, differing, packed| {
            let types = definition.change_fields().map(|it| it.ty).chain([Type::Text.array()]);
            let rows = self.open.get_or_insert_with(|| BatchBuilder::new(types, 2));
            let values = row::values(packed).chain(std::iter::repeat(Value::Null)).take(definition.columns.len());
            let markers = [op.into(), shown_changes(op, &differing)];
            rows.push_values(markers.into_iter().chain(values).chain([differing.borrowed()]));
        });
        self.closed.extend(self.open.take_if(|rows| rows.rows() >= BATCH_ROWS).map(BatchBuilder::finish));
    }

    fn finish(self) -> Vec<Batch> {
        self.closed.into_iter().chain(self.open.map(BatchBuilder::finish)).collect()
    }
}

/// `_changed`, which only the second half of an update has.
#[inline]
pub(crate) fn shown_changes<'v>(op: &str, differing: &'v Value<'_>) -> Value<'v> {
    if op == "update" { differing.borrowed() } else { Value::Null }
}

/// Gives `row` the `_op`, the columns that differ and the packed values of each row that tells of a change to columns of
/// these `names`.
#[inline]
pub(crate) fn for_each_op<'n>(
    old: Option<&[u8]>,
    new: Option<&[u8]>,
    names: impl ExactSizeIterator<Item = &'n str>,
    mut row: impl FnMut(&'static str, Value<'_>, &[u8]),
) {
    match (old, new) {
        (None, Some(new)) => row("insert", Value::Null, new),
        (Some(old), None) => row("delete", Value::Null, old),
        (Some(old), Some(new)) => {
            let pairs = row::pick(old, 0..names.len()).zip(row::pick(new, 0..names.len()));
            let mut changed =
                pairs.zip(names).filter(|((old, new), _)| old != new).map(|(_, name)| name.into()).peekable();
            if changed.peek().is_some() {
                let differing = Value::array(changed);
                row("old", differing.borrowed(), old);
                row("update", differing, new);
            }
        }
        (None, None) => {}
    }
}
