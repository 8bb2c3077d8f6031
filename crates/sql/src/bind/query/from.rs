//! The items of `FROM`: tables, views, subqueries and functions.

use sqlparser::ast::{self, TableFactor};
use tidewatch_plan::{ColumnId, Query, Relation, SortKey};
use tidewatch_types::{Error, Expr, Field, Result, SqlState, Type};

use super::join::Joined;
use super::{Selection, time_windows};
use crate::bind::expr::plain_arguments;
use crate::bind::mirror::Subset;
use crate::bind::names::Name;
use crate::bind::scope::{Named, ROWTIME, Range, Scope};
use crate::bind::{Binder, Purpose, refuse};
use crate::catalog::{Definition, Kind, Privileges};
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
                (self.subquery_in_from(subquery, if *lateral { before } else { &[] })?, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let mut joined = self.nested(1, |binder| binder.joins(table_with_joins, before))?;
                if alias.is_none() {
                    return Ok(joined);
                }
                let rowtime = joined.scope.rowtimes().next().cloned();
                (Input::new(joined.take_rows(), Range { rowtime, ..Range::derived("", joined.scope.columns) }), alias)
            }
            TableFactor::TableFunction { .. } => {
                let hint = "Write the function alone, as in FROM TUMBLE(relation, time, size).";
                return Err(Error::unsupported("TABLE(…) in FROM").with_hint(hint));
            }
            TableFactor::Derived { .. } => return Err(Error::unsupported("TABLESAMPLE")),
            _ => return Err(Error::unsupported("this kind of item in FROM")),
        };
        if let Some(alias) = alias {
            input.range.name.clone_from(&alias.name.value);
            self.rename("table", input.range.columns.iter_mut().map(|column| &mut column.field), alias)?;
        }
        if let Some(named) = self.column_named_rowtime(&input.relation, &input.range.columns) {
            input.range.rowtime = named;
        }
        Ok(Joined {
            relations: vec![input.relation],
            conditions: Vec::new(),
            scope: input.range.into(),
            order: input.order,
        })
    }

    /// If rows from a stream have a column named rowtime, their ROWTIME: that column, or none if it is no time.
    pub(super) fn column_named_rowtime(&self, rows: &Relation, columns: &[Named]) -> Option<Option<Expr>> {
        let Named { expr, .. } = columns.iter().find(|column| column.field.name == ROWTIME)?;
        let streams = rows.tables().into_iter().any(|table| self.environment.catalog.rowtime(table).is_some());
        streams.then(|| matches!(expr.ty, Type::Timestamp | Type::TimestampTz).then(|| expr.clone()))
    }

    pub(super) fn subquery_in_from(&mut self, query: &ast::Query, visible: &[&Scope]) -> Result<Input> {
        self.count_relation()?;
        let selection = self.laterally(visible, "FROM clause", |binder| binder.query(query, &[]))?;
        Ok(self.derived(selection, format!("unnamed_subquery_{}", self.progress.relations)))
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
        let (args, usage) = (plain_arguments(args)?, time_windows::usage(name));
        if usage.is_some() || name.built_in() == Some("changes") {
            refuse([(with_ordinality, "WITH ORDINALITY for a function of a relation")])?;
            return match usage {
                Some(usage) => self.time_windows(name, usage, &args),
                None => self.changes(name, &args),
            };
        }
        self.laterally(before, "functions in FROM", |binder| binder.table_function(name, &args, alias, with_ordinality))
    }

    /// A function's argument as the name of a relation, if it is a name.
    pub(super) fn relation_argument<'e>(&self, argument: &'e ast::Expr) -> Result<Option<Name<'e>>> {
        match argument {
            ast::Expr::Identifier(name) => self.name_from([name].into_iter()).map(Some),
            ast::Expr::CompoundIdentifier(parts) => self.name_from(parts.iter()).map(Some),
            _ => Ok(None),
        }
    }

    /// The error for a function of a relation that is not called as `usage` shows.
    pub(super) fn misused(&self, function: Name<'_>, usage: &str) -> Error {
        let message = format!("wrong arguments for {}", function.name.to_uppercase());
        self.error(SqlState::UNDEFINED_FUNCTION, message, function.at).with_hint(format!("Write {usage}."))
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

    /// A query of `WITH`, the rows that a rule runs on, or else a relation in the catalog.
    pub(super) fn named_input(&mut self, name: Name<'_>) -> Result<Input> {
        match self.common_table(name)? {
            Some(input) => Ok(input),
            None => self.occasion_named(name)?.map_or_else(|| self.read(name), Ok),
        }
    }

    /// A relation in the catalog.
    pub(in crate::bind) fn read(&mut self, name: Name<'_>) -> Result<Input> {
        let definition = self.relation(name)?;
        let mut input = self.rows_of(definition, name.at)?;
        self.as_written(name, definition, &mut input.range);
        Ok(input)
    }

    /// Those of a relation's rows that may be read, under the names that its columns have now.
    pub(in crate::bind) fn rows_of(&mut self, definition: &Definition, at: usize) -> Result<Input> {
        self.count_relation()?;
        if is_derived(definition.id) {
            self.refuse_when_live(&format!("{}.{}", definition.schema, definition.name), at)?;
        }
        self.require(definition, Privileges::SELECT)?;
        self.progress.reads.insert(definition.id);
        let is_plain_read = self.progress.purpose == Purpose::Read;
        self.progress.used_switch |= is_plain_read && matches!(definition.kind, Kind::MaterializedView(_));
        let input = match &definition.kind {
            Kind::MaterializedView(_) if is_plain_read && !self.environment.inline_views => self.scan(definition),
            Kind::View(view) | Kind::MaterializedView(view) => {
                let fields = definition.columns.iter().map(|column| column.field.clone()).collect();
                let selection = Selection { fields, ..self.behind(definition, |binder| binder.view(view))? };
                let mut input = self.derived(selection, definition.name.clone());
                input.range.relation = Some((definition.schema.clone(), definition.name.clone()));
                let subset = view.mirror.as_ref().and_then(|_| Subset::of(&input.relation, self.environment.catalog));
                input.range.kept_time = subset.map(|subset| subset.rowtime());
                input
            }
            Kind::Table(_) | Kind::Stream(_) | Kind::Window(_) => self.scan(definition),
            other => return Err(self.unsupported(format!("reading a {} as a table", other.noun()), at)),
        };
        let columns = input.range.columns.iter().enumerate();
        self.progress.origins.extend(columns.filter_map(|(at, it)| Some((it.expr.as_column()?, (definition.id, at)))));
        self.readable(definition, input)
    }

    /// The rows that are stored under a relation's id.
    pub(in crate::bind) fn scan(&mut self, table: &Definition) -> Input {
        let range = Range::stored(table, self.progress.last_column + 1);
        let columns = table.stored_types().map(|ty| (self.new_column(), ty)).collect();
        let key = table.identity();
        Input::new(Relation::Table { table: table.id, columns, key }, range)
    }

    /// A query as a relation with a column for each output.
    pub(in crate::bind) fn derived(&mut self, selection: Selection, name: String) -> Input {
        let shown = selection.visible_rowtime();
        let Selection { query: Query { relation, mut outputs, order }, fields, rowtime } = selection;
        outputs.extend(rowtime.filter(|_| shown.is_none()));
        // A column from outside must turn NULL with the rest in an outer join, and one that is repeated may be grouped alone.
        let mut unclaimed = relation.columns();
        let computed = outputs.iter_mut().filter(|output| !output.as_column().is_some_and(|id| unclaimed.remove(&id)));
        let relation = relation.compute(computed.map(|output| self.name_column(output)).collect());
        let rowtime = outputs.get(shown.unwrap_or(fields.len())).cloned();
        let columns = fields.into_iter().zip(outputs).map(|(field, expr)| Named { field, expr }).collect();
        Input { relation, range: Range { rowtime, ..Range::derived(name, columns) }, order }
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
