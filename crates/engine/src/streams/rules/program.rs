//! A rule's statements with their plans, and one run of them.

use std::sync::Arc;
use std::time::Duration;

use tidewatch_dataflow::run_once;
use tidewatch_plan::{ARRIVED, Generator, Operator, Plan, Statistics, plan_standing};
use tidewatch_sql::catalog::{Definition, Rule};
use tidewatch_sql::statement::{RuleBody, Write};
use tidewatch_sql::{Catalog, bind_rule};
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
        transaction.arrived = Some(rows);
        let mut written = 0;
        for (at, (write, planned)) in self.body.writes.iter().zip(&self.plans).enumerate() {
            let (rules, zone) = (&write.rules, &self.scope.zone);
            let target = Target { rules, origin: Origin::New, context: &context, zone, caller: &server };
            let budget = QueryBudget::new(transaction.root(), Some(&self.canceller));
            let count =
                perform(planned.only_looks_up, || budget::within(budget, || planned.run(write, &target, transaction)));
            written += count.map_err(|error| as_rules(error).with_context(format!("statement {}", at + 1)))?;
        }
        transaction.check_deferred().map(|()| written)
    }

    fn context(&self, transaction: &Transaction) -> Context {
        let root = transaction.root();
        let drawer = || Arc::new(Drawer::new(root, &self.scope, &Arc::default())) as Arc<dyn Sequences>;
        Context {
            parameters: Vec::new(),
            now: transaction.began,
            server: self.body.asks_server.then(|| self.scope.answers(root)),
            sequences: self.body.uses_sequences.then(drawer),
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

    fn run(&self, write: &Write, target: &Target<'_>, transaction: &mut Transaction) -> Result<u64> {
        let mut batches = run_once(&self.plan, transaction.reader(target.caller.canceller()), target.context.clone());
        let Some(first) = batches.next().transpose()? else { return Ok(0) };
        let is_brief = first.rows < BRIEF_ROWS;
        Ok(
            match perform(is_brief, || write::run(write, target, [Ok(first)].into_iter().chain(batches), transaction))?
            {
                Reply::Done(tag) => tag.rows.unwrap_or(0),
                _ => unreachable!("a rule has no RETURNING"),
            },
        )
    }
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
