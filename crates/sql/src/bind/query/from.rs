//! The items of `FROM`: tables, views, subqueries and functions.

use sqlparser::ast::{self, TableFactor};
use tidewatch_plan::{ColumnId, Query, Relation, SortKey};
use tidewatch_types::{Error, Expr, Field, Result, SqlState};

use super::Selection;
use super::join::Joined;
use crate::bind::expr::plain_arguments;
use crate::bind::names::Name;
use crate::bind::scope::{Named, Range, Scope};
use crate::bind::{Binder, Purpose, refuse};
use crate::catalog::{Definition, Kind};
use crate::parse::start;
use crate::system::is_derived;

/// One relation, with its names.
pub struct Input {
    pub relation: Relation,
    pub range: Range,
    /// How a subquery sorts its rows. A query that only filters them keeps that order, as PostgreSQL's does.
    pub order: Vec<SortKey>,
}

impl Input {
    pub fn new(relation: Relation, range: Range) -> Self {
        Self { relation, range, order: Vec::new() }
    }
}

impl Binder<'_> {
    /// `before` has what is to the item's left, which only a lateral item can see.
    pub(super) fn factor(&mut self, factor: &TableFactor, before: &[&Scope]) -> Result<Joined> {
        let (mut input, alias) = match factor {
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                (self.function_in_from(name, args, alias.as_ref(), *with_ordinality, before)?, alias)
            }
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                // No table has descendants for `ONLY` to leave out.
                inheritance: _,
            } => {
                if !with_hints.is_empty() || *with_ordinality && args.is_none() {
                    return Err(Error::new(SqlState::SYNTAX_ERROR, "syntax error at or near \"WITH\"")
                        .with_hint("To give a subscription options, put its query in parentheses."));
                }
                let is_foreign =
                    version.is_some() || json_path.is_some() || !partitions.is_empty() || !index_directives.is_empty();
                refuse([(sample.is_some(), "TABLESAMPLE"), (is_foreign, "this table option")])?;
                match args {
                    Some(ast::TableFunctionArgs { args, settings: _ }) => {
                        (self.function_in_from(name, args, alias.as_ref(), *with_ordinality, before)?, alias)
                    }
                    None => (self.named_input(self.name(name)?)?, alias),
                }
            }
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                self.count_relation()?;
                let visible = if *lateral { before } else { &[] };
                let selection = self.laterally(visible, "FROM clause", |binder| binder.query(subquery, &[]))?;
                (self.derived(selection, format!("unnamed_subquery_{}", self.progress.relations)), alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let mut joined = self.nested(1, |binder| binder.joins(table_with_joins, before))?;
                if alias.is_none() {
                    return Ok(joined);
                }
                (Input::new(joined.take_rows(), Range::derived("", joined.scope.columns)), alias)
            }
            TableFactor::Derived { .. } => return Err(Error::unsupported("TABLESAMPLE")),
            _ => return Err(Error::unsupported("this kind of item in FROM")),
        };
        if let Some(alias) = alias {
            input.range.name.clone_from(&alias.name.value);
            self.rename("table", input.range.columns.iter_mut().map(|column| &mut column.field), alias)?;
        }
        Ok(Joined {
            relations: vec![input.relation],
            conditions: Vec::new(),
            scope: input.range.into(),
            order: input.order,
        })
    }

    /// Binds something that sees the items to its left.
    fn laterally<T>(
        &mut self,
        before: &[&Scope],
        clause: &'static str,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut scope = Scope::default();
        before.iter().try_for_each(|&part| scope.extend(part.clone()))?;
        self.in_scope(scope, clause, bind)
    }

    fn function_in_from(
        &mut self,
        name: &ast::ObjectName,
        args: &[ast::FunctionArg],
        alias: Option<&ast::TableAlias>,
        with_ordinality: bool,
        before: &[&Scope],
    ) -> Result<Input> {
        let name = self.name(name)?;
        if self.has_function(name) {
            refuse([(with_ordinality, "WITH ORDINALITY for a function that is written in SQL")])?;
            return self.laterally(before, "functions in FROM", |binder| binder.routine_in_from(name, args, alias));
        }
        let args = plain_arguments(args)?;
        self.laterally(before, "functions in FROM", |binder| binder.table_function(name, &args, alias, with_ordinality))
    }

    /// Gives columns the names that an alias lists. `noun` is what a message calls their owner.
    pub(super) fn rename<'f>(
        &self,
        noun: &str,
        fields: impl ExactSizeIterator<Item = &'f mut Field>,
        ast::TableAlias { explicit: _, name, columns, at }: &ast::TableAlias,
    ) -> Result<()> {
        let (name, available, given) = (self.ident(name)?, fields.len(), columns.len());
        if given > available {
            let message = format!("{noun} \"{name}\" has {available} columns available but {given} columns specified");
            return Err(Error::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        for (field, ast::TableAliasColumnDef { name, data_type }) in fields.zip(columns) {
            refuse([(data_type.is_some(), "a column definition list")])?;
            field.name = self.ident(name)?.into();
        }
        at.as_ref().map_or(Ok(()), |index| Err(self.source.syntax_error(start(index.span))))
    }

    /// A query of `WITH`, or else a relation in the catalog.
    pub(super) fn named_input(&mut self, name: Name<'_>) -> Result<Input> {
        self.common_table(name)?.map_or_else(|| self.read(name), Ok)
    }

    /// A relation in the catalog.
    pub(super) fn read(&mut self, name: Name<'_>) -> Result<Input> {
        let definition = self.relation(name)?;
        self.count_relation()?;
        if is_derived(definition.id) {
            self.refuse_when_live(&format!("{}.{}", definition.schema, definition.name), name.at)?;
        }
        self.progress.reads.insert(definition.id);
        let is_plain_read = self.progress.purpose == Purpose::Read;
        self.progress.used_switch |= is_plain_read && matches!(definition.kind, Kind::MaterializedView(_));
        let mut input = match &definition.kind {
            Kind::MaterializedView(_) if is_plain_read && !self.environment.inline_views => self.scan(definition),
            Kind::View(view) | Kind::MaterializedView(view) => {
                let fields = definition.columns.iter().map(|column| column.field.clone()).collect();
                let query = self.view(view)?.query;
                let mut input = self.derived(Selection { query, fields }, definition.name.clone());
                input.range.relation = Some((definition.schema.clone(), definition.name.clone()));
                input
            }
            Kind::Table(_) => self.scan(definition),
            other => return Err(self.unsupported(format!("reading a {} as a table", other.noun()), name.at)),
        };
        let columns = input.range.columns.iter().enumerate();
        self.progress.origins.extend(columns.filter_map(|(at, it)| Some((it.expr.as_column()?, (definition.id, at)))));
        self.as_written(name, definition, &mut input.range);
        Ok(input)
    }

    /// The rows that are stored under a relation's id.
    pub(in crate::bind) fn scan(&mut self, table: &Definition) -> Input {
        let range = Range::of(table, self.progress.last_column + 1);
        let columns = table.stored_types().map(|ty| (self.new_column(), ty)).collect();
        let key = table.primary_key().map(|key| key.columns.clone());
        Input::new(Relation::Table { table: table.id, columns, key }, range)
    }

    /// A query as a relation with a column for each output.
    pub(in crate::bind) fn derived(&mut self, selection: Selection, name: String) -> Input {
        let Selection { query: Query { relation, mut outputs, order }, fields } = selection;
        // A column from outside must turn NULL with the rest in an outer join, and one that is repeated may be grouped alone.
        let mut unclaimed = relation.columns();
        let computed = outputs.iter_mut().filter(|output| !output.as_column().is_some_and(|id| unclaimed.remove(&id)));
        let relation = relation.compute(computed.map(|output| self.name_column(output)).collect());
        let columns = fields.into_iter().zip(outputs).map(|(field, expr)| Named { field, expr }).collect();
        Input { relation, range: Range::derived(name, columns), order }
    }

    /// Turns each expression that is not a column into one, computed over `input`.
    pub(in crate::bind) fn compute<'e>(
        &mut self,
        input: Relation,
        exprs: impl Iterator<Item = &'e mut Expr>,
    ) -> Relation {
        input.compute(exprs.filter(|expr| expr.as_column().is_none()).map(|expr| self.name_column(expr)).collect())
    }

    /// Replaces an expression by a new column, and gives that column's definition.
    pub(in crate::bind) fn name_column(&mut self, expr: &mut Expr) -> (ColumnId, Expr) {
        let id = self.new_column();
        (id, std::mem::replace(expr, Expr::column(expr.ty, id)))
    }
}
