//! A rule's statements with their plans, and one run of them.

use std::sync::Arc;
use std::time::Duration;

use tidewatch_dataflow::{Ahead, Batches, run_once};
use tidewatch_plan::{ARRIVED, Generator, Operator, Plan, Statistics, plan_standing};
use tidewatch_sql::catalog::{Definition, Rule};
use tidewatch_sql::statement::{RuleBody, Write};
use tidewatch_sql::{Catalog, bind_rule};
use tidewatch_types::budget::Held;
use tidewatch_types::expr::Context;
use tidewatch_types::function::Sequences;
use tidewatch_types::{Batch, Error, Result, SqlState, TableId, Zone, budget};

use crate::committer::Committer;
use crate::compiled::SIZE_DRIFT;
use crate::memory::QueryBudget;
use crate::root::Root;
use crate::sequences::Drawer;
use crate::session::Scope;
use crate::statistics::within;
use crate::streams::BRIEF_ROWS;
use crate::transaction::Transaction;
use crate::work::{Canceller, guard, perform};
use crate::write::{self, Author, Origin, Target};
use crate::{Limits, Reply};

/// A run holds up every writer, and no one can cancel it. So it fails once it has taken this long.
const LONGEST_RUN: Duration = Duration::from_secs(120);
/// With this many new rows, a statement's query is worth handing to another core.
const SHARED_ROWS: usize = 64;
/// The planner takes no table to stay smaller than this, so changes of size below it change no plan.
const SMALL_TABLE: usize = 1000;

pub(super) struct Program {
    pub definition: Arc<Definition>,
    pub body: RuleBody,
    scope: Arc<Scope>,
    /// One for each statement, once it is prepared.
    plans: Vec<Planned>,
    canceller: Canceller,
}

pub(super) struct Planned {
    pub plan: Plan,
    /// Those of the subqueries of `ON CONFLICT` too.
    indexes: Vec<(TableId, Vec<usize>)>,
    /// The tables that it reads, as large as they were.
    sizes: Vec<(TableId, usize)>,
    /// Whether its work follows the rows that it is given and those that it yields.
    only_looks_up: bool,
}

/// The server, as the author of a rule's writes.
struct Server<'a> {
    committer: &'a Committer,
    canceller: &'a Canceller,
}

impl Program {
    /// `definition` is a rule's.
    pub fn bind(definition: &Arc<Definition>, catalog: &Catalog) -> Result<Self> {
        let (rule, mut scope) = (definition.as_rule().expect("it is a rule"), Scope::default());
        scope.zone = Zone::named(&rule.body.zone)?;
        let body = guard(|| bind_rule(definition, &scope.environment(catalog, true)));
        let body = body.map_err(|error| error.with_context(format!("rule \"{}\"", definition.name)))?;
        let (definition, scope) = (definition.clone(), Arc::new(scope));
        Ok(Self { definition, body, scope, plans: Vec::new(), canceller: Canceller::default() })
    }

    pub fn rule(&self) -> &Rule {
        self.definition.as_rule().expect("it was bound as a rule")
    }

    /// Makes sure of plans that suit the tables, and gives `root` the indexes that those need.
    pub fn prepare(&mut self, root: &mut Root, now: i64) -> Result<()> {
        if !self.plans.is_empty() && self.plans.iter().all(|planned| planned.suits(root)) {
            return Ok(());
        }
        let plan = |write| {
            let planned = Planned::new(write, root, now);
            planned.indexes.iter().try_for_each(|(table, columns)| root.order_by(*table, columns)).map(|()| planned)
        };
        self.plans = perform(false, || self.body.writes.iter().map(plan).collect())?;
        Ok(())
    }

    /// For when the indexes that they need may be gone.
    pub fn forget_plans(&mut self) {
        self.plans.clear();
    }

    pub fn indexes(&self) -> impl Iterator<Item = (TableId, Vec<usize>)> {
        self.plans.iter().flat_map(|planned| planned.indexes.iter().cloned())
    }

    /// Gives the number of rows that it wrote.
    pub fn run(&self, rows: Arc<[Batch]>, committer: &Committer, transaction: &mut Transaction) -> Result<u64> {
        let (context, server) = (self.context(transaction), Server { committer, canceller: &self.canceller });
        self.canceller.allow(Some(LONGEST_RUN));
        let arrived: usize = rows.iter().map(|batch| batch.rows).sum();
        transaction.arrived = Some(rows);
        let execute = |at: usize, transaction: &mut Transaction, batches: &mut dyn Iterator<Item = Result<Batch>>| {
            let (write, zone) = (&self.body.writes[at], &self.scope.zone);
            let target = Target { rules: &write.rules, origin: Origin::New, context: &context, zone, caller: &server };
            let budget = QueryBudget::new(transaction.root(), Some(&self.canceller));
            let work = || budget::within(budget, || store(write, &target, batches, transaction));
            let count = perform(self.plans[at].only_looks_up, work);
            count.map_err(|error| as_rules(error).with_context(format!("statement {}", at + 1)))
        };
        let (mut aside, mut queries, mut written) = (Vec::new(), Ahead::default(), Ok(0));
        for (at, planned) in self.plans.iter().enumerate() {
            let Ok(before) = written else { break };
            let batches = guard(|| Ok(run_once(&planned.plan, transaction.reader(&self.canceller), context.clone())))?;
            if arrived >= SHARED_ROWS && self.can_step_aside(at) {
                let budget = QueryBudget::new(transaction.root(), Some(&self.canceller));
                queries.push(move || Ok(budget::within(budget, || gather(batches))));
                aside.push(at);
            } else {
                written = execute(at, transaction, &mut { batches }).map(|count| before + count);
            }
        }
        // These came before any statement that has failed, and so do their errors.
        for at in aside {
            let batches = perform(arrived <= BRIEF_ROWS, || queries.pop())?.expect("each has a query");
            let mut batches = batches.map_or_else(|error| vec![Err(error)], |(batches, _)| batches).into_iter();
            let count = execute(at, transaction, &mut batches)?;
            written = written.map(|before| before + count);
        }
        written.and_then(|written| transaction.check_deferred().map(|()| written))
    }

    /// Whether a statement's query may run on another core while later statements go on. It must add to a stream that
    /// those leave alone, and do nothing else that they could tell.
    fn can_step_aside(&self, at: usize) -> bool {
        let (Write { rules, admission, .. }, planned) = (&self.body.writes[at], &self.plans[at]);
        let mut later = self.body.writes.iter().zip(&self.plans).skip(at + 1);
        let is_apart = |(write, planned): (&Write, &Planned)| {
            write.rules.table.id != rules.table.id && planned.sizes.iter().all(|&(read, _)| read != rules.table.id)
        };
        let has_effects = self.body.asks_server || self.body.last_with_sequences > Some(at);
        rules.table.as_stream().is_some()
            && admission.is_none()
            && planned.only_looks_up
            && !has_effects
            && later.len() > 0
            && later.all(is_apart)
    }

    fn context(&self, transaction: &Transaction) -> Context {
        let root = transaction.root();
        let drawer = || Arc::new(Drawer::new(root, &self.scope, &Arc::default())) as Arc<dyn Sequences>;
        Context {
            parameters: Vec::new(),
            now: transaction.began,
            server: self.body.asks_server.then(|| self.scope.answers(root)),
            sequences: self.body.last_with_sequences.is_some().then(drawer),
        }
    }
}

impl Planned {
    pub fn new(write: &Write, root: &Root, now: i64) -> Self {
        let example = Context { now, ..Context::default() };
        let mut plans: Vec<_> = write.queries().map(|query| plan_standing(query, &example, root)).collect();
        let indexes = plans.iter().flat_map(Plan::indexes).collect();
        let tables = write.queries().flat_map(|query| query.relation.tables()).filter(|&table| table != ARRIVED);
        let is_bounded = |node: &Plan| match &node.operator {
            Operator::Match(spec) => !spec.index.is_empty() || root.rows(spec.table) <= BRIEF_ROWS,
            Operator::Expand(spec) => !matches!(spec.generator, Generator::Series(_)),
            other => !matches!(other, Operator::Recurse(_)),
        };
        Self {
            only_looks_up: plans.iter().flat_map(Plan::nodes).all(is_bounded),
            sizes: tables.map(|table| (table, size(root, table))).collect(),
            plan: plans.swap_remove(0),
            indexes,
        }
    }

    fn suits(&self, root: &Root) -> bool {
        self.sizes.iter().all(|&(table, then)| within(SIZE_DRIFT, then, size(root, table)))
    }
}

/// Writes the rows of a statement's query, and counts them.
fn store(
    write: &Write,
    target: &Target<'_>,
    batches: &mut dyn Iterator<Item = Result<Batch>>,
    transaction: &mut Transaction,
) -> Result<u64> {
    let Some(first) = batches.next().transpose()? else { return Ok(0) };
    let is_brief = first.rows < BRIEF_ROWS;
    match perform(is_brief, || write::run(write, target, [Ok(first)].into_iter().chain(batches), transaction))? {
        Reply::Done(tag) => Ok(tag.rows.unwrap_or(0)),
        _ => unreachable!("a rule has no RETURNING"),
    }
}

/// All of a query's rows, which count against its budget until they are written.
fn gather(batches: Batches) -> Result<(Vec<Result<Batch>>, Held)> {
    let mut held = Held::default();
    let batches = batches.inspect(|batch| held.add(batch.as_ref().map_or(0, Batch::size))).collect();
    Ok((batches, held))
}

/// No setting gives a rule more time.
fn as_rules(error: Error) -> Error {
    if error.code != SqlState::QUERY_CANCELED {
        return error;
    }
    Error::new(error.code, format!("the rule ran for more than {} seconds", LONGEST_RUN.as_secs()))
}

fn size(root: &Root, table: TableId) -> usize {
    root.rows(table).max(SMALL_TABLE)
}

impl Author for Server<'_> {
    fn canceller(&self) -> &Canceller {
        self.canceller
    }

    fn limits(&self) -> &Limits {
        &self.committer.limits
    }

    fn reserve_row_ids(&self, count: usize) -> i64 {
        self.committer.reserve_row_ids(count)
    }
}
