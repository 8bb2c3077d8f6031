//! Materialized views. Each is a template with one binding, whose changes are applied to a table.
//!
//! A view is filled when it is first read, and kept current from then on. Its rows are never written to disk.

use std::sync::Arc;

use foldhash::HashMap;
use tidewatch_dataflow::{BindingId, Delta};
use tidewatch_plan::CLOCK;
use tidewatch_sql::catalog::Kind;
use tidewatch_sql::{Catalog, bind_view};
use tidewatch_store::{RowChange, Table};
use tidewatch_types::expr::Context;
use tidewatch_types::{Error, Result, Row, SqlState, TableId, Value, row};

use super::bindings::Bindings;
use super::queue::{Command, Queue, RootReply};
use super::refresh::refresh;
use super::template::{Shape, Template};
use crate::Database;
use crate::root::Root;
use crate::work::guard;

/// A root that holds every acknowledged commit, and the rows of those of `tables` that only live queries keep.
pub(crate) async fn root_with_views(database: &Database, tables: &[TableId]) -> Result<Arc<Root>> {
    let (live, committer) = (database.live(), database.committer());
    let timed = live.queue.timed_views.read().iter().any(|view| tables.contains(view));
    for &table in tables.iter().chain(timed.then_some(&CLOCK)) {
        refresh(committer, table).await?;
    }
    let published = committer.published();
    let is_complete = |root: &Arc<Root>| {
        root.commit >= published.commit && tables.iter().all(|table| root.tables.contains_key(table))
    };
    if let Some(root) =
        [Some(published.clone()), live.queue.with_views.read().clone()].into_iter().flatten().find(is_complete)
    {
        return Ok(root);
    }
    let mut views = Vec::new();
    for definition in tables.iter().filter_map(|&table| published.catalog.get(table)) {
        let Kind::MaterializedView(view) = &definition.kind else { continue };
        let environment = database.environment(&published.catalog);
        let (query, reads) = guard(|| bind_view(definition, &environment))?;
        let shape = Shape {
            query: Arc::new(query),
            reads: reads.into_iter().chain([definition.id]).collect(),
            kept: true,
            streaming: false,
            veils: false,
        };
        let example = Context { parameters: Vec::new(), now: committer.clock.now(), ..Context::default() };
        let template = live.templates.get(database, shape, &view.query.text, &example).await?;
        for interest in &template.refreshed {
            refresh(committer, interest.table()).await?;
        }
        views.push((definition.id, template));
    }
    live.ask(|reply| Command::Views(views, reply)).await?
}

#[derive(Default)]
pub(super) struct Views {
    views: HashMap<BindingId, View>,
    readers: Vec<(Vec<TableId>, RootReply)>,
}

struct View {
    id: TableId,
    /// A row is the view's columns, and then its identity as its key.
    table: Arc<Table>,
    filled: bool,
    /// If rows have no identity, how many copies there are of each. A copy's key ends with its number.
    copies: Option<HashMap<Box<[u8]>, u32>>,
}

impl Views {
    pub fn request(
        &mut self,
        bindings: &mut Bindings,
        root: &Root,
        views: Vec<(TableId, Arc<Template>)>,
        reply: RootReply,
    ) {
        for (id, template) in views.iter().filter(|(_, it)| it.reads.iter().all(|&id| root.catalog.get(id).is_some())) {
            let Some(plan) = template.plan.as_live() else { continue };
            let binding = bindings.acquire(template, &Row::from_packed(&[]));
            self.views.entry(binding).or_insert_with(|| {
                let table = Arc::new(Table::new(&[plan.outputs]));
                let copies = plan.identity.is_none().then(HashMap::default);
                let mut view = View { id: *id, table, filled: false, copies };
                view.declare_indexes(&root.catalog);
                view
            });
        }
        self.readers.push((views.into_iter().map(|(id, _)| id).collect(), reply));
    }

    /// Fills the views whose `kept` results have come, and asks for those of the others that have finished loading.
    pub fn fill(&mut self, bindings: &mut Bindings, kept: &HashMap<BindingId, Vec<Delta>>) {
        for (&binding, view) in self.views.iter_mut().filter(|(_, view)| !view.filled) {
            match kept.get(&binding) {
                _ if bindings.is_loading(binding) => {}
                None => bindings.control.snapshots.push((bindings[binding].template, binding)),
                Some(parts) => {
                    parts.iter().for_each(|part| view.apply(part));
                    view.filled = true;
                }
            }
        }
    }

    pub fn has(&self, binding: BindingId) -> bool {
        self.views.contains_key(&binding)
    }

    #[inline]
    pub fn apply(&mut self, binding: BindingId, delta: &Delta) {
        if let Some(view) = self.views.get_mut(&binding).filter(|view| view.filled) {
            view.apply(delta);
        }
    }

    /// Those who wait for the binding's view get `error`.
    pub fn forget_binding(&mut self, binding: BindingId, error: &Error) {
        let Some(view) = self.views.remove(&binding) else { return };
        for (_, reply) in self.readers.extract_if(.., |(wanted, _)| wanted.contains(&view.id)) {
            reply.send(Err(error.clone())).ok();
        }
    }

    pub fn follow_catalog(&mut self, catalog: &Catalog) {
        self.views.values_mut().for_each(|view| view.declare_indexes(catalog));
    }

    /// Shows the views to readers as of `root`, and answers those who have been waiting.
    pub fn publish(&mut self, bindings: &Bindings, root: &Root, queue: &Queue) {
        if self.views.is_empty() && self.readers.is_empty() {
            return *queue.with_views.write() = None;
        }
        let mut root = root.clone();
        let readable = self.views.iter().filter(|&(&binding, view)| view.filled && bindings.error(binding).is_none());
        root.tables.extend(readable.map(|(_, view)| (view.id, view.table.clone())));
        let root = Arc::new(root);
        let is_timed = |binding| !bindings.templates[&bindings[binding].template].template.plan.readings().is_empty();
        *queue.timed_views.write() =
            self.views.iter().filter(|(id, _)| is_timed(**id)).map(|(_, view)| view.id).collect();
        *queue.with_views.write() = Some(root.clone());

        for (wanted, reply) in std::mem::take(&mut self.readers) {
            let missing = wanted.iter().find(|&id| !root.tables.contains_key(id));
            let answer = match missing.map(|&id| self.views.iter().find(|(_, view)| view.id == id)) {
                None => Ok(root.clone()),
                Some(None) => Err(Error::new(SqlState::UNDEFINED_TABLE, "the materialized view was dropped")),
                Some(Some((&binding, view))) => match bindings.error(binding).filter(|_| view.filled) {
                    Some(error) => Err(error.clone()),
                    None => {
                        self.readers.push((wanted, reply));
                        continue;
                    }
                },
            };
            reply.send(answer).ok();
        }
    }
}

impl View {
    fn apply(&mut self, delta: &Delta) {
        let table = Arc::make_mut(&mut self.table);
        for change in delta.changes() {
            let mut key = change.key.to_vec();
            if let Some(copies) = &mut self.copies {
                let count = copies.entry(change.key.into()).or_default();
                *count -= u32::from(change.old.is_some());
                key.extend(count.to_be_bytes());
                *count += u32::from(change.new.is_some());
                if *count == 0 {
                    copies.remove(change.key);
                }
            }
            let stored = |packed: &[u8]| row::values(packed).chain([Value::Bytes(key[..].into())]).collect();
            table.overwrite(&RowChange { old: change.old.map(stored), new: change.new.map(stored) });
        }
    }

    fn declare_indexes(&mut self, catalog: &Catalog) {
        let declared: Vec<_> = catalog.indexes(self.id).map(|(_, index)| index.columns.clone()).collect();
        let table = Arc::make_mut(&mut self.table);
        let held: Vec<_> = table.indexes().iter().map(|index| index.columns().to_vec()).collect();
        held.iter().filter(|columns| !declared.contains(columns)).for_each(|columns| table.drop_index(columns));
        // Only a unique index can be refused.
        declared.iter().for_each(|columns| _ = table.ensure_index(columns, false));
    }
}
