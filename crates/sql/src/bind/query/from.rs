//! `FROM`: tables, views, subqueries and joins.

use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor};
use tidewatch_plan::{Query, Relation, SortKey};
use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Error, Expr, Field, Result, SqlState};

use super::Selection;
use crate::bind::expr::{connect, plain_arguments};
use crate::bind::names::Name;
use crate::bind::scope::{Clause, Named, Range, Scope};
use crate::bind::{Binder, Purpose, refuse};
use crate::catalog::{Definition, Kind};
use crate::parse::start;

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

/// Inner joins, kept flat: the rows of a product that meet some conditions.
#[derive(Default)]
pub struct Joined {
    pub relations: Vec<Relation>,
    pub conditions: Vec<Expr>,
    pub scope: Scope,
    pub order: Vec<SortKey>,
}

impl Joined {
    fn extend(&mut self, other: Self) -> Result<()> {
        self.order = if self.relations.is_empty() { other.order } else { Vec::new() };
        self.relations.extend(other.relations);
        self.conditions.extend(other.conditions);
        self.scope.extend(other.scope)
    }
}

pub fn product(relations: Vec<Relation>) -> Relation {
    <[Relation; 1]>::try_from(relations).map_or_else(Relation::Product, |[only]| only)
}

pub fn filter(input: Relation, conditions: Vec<Expr>) -> Relation {
    match conditions.is_empty() {
        true => input,
        false => Relation::Filter { input: Box::new(input), predicate: connect(Op::And, conditions) },
    }
}

impl Binder<'_> {
    pub(super) fn sources(&mut self, items: &[ast::TableWithJoins]) -> Result<Joined> {
        let mut joined = Joined::default();
        for item in items {
            let item = self.joins(item, &joined.scope)?;
            joined.extend(item)?;
        }
        Ok(joined)
    }

    fn joins(
        &mut self,
        ast::TableWithJoins { relation, joins }: &ast::TableWithJoins,
        before: &Scope,
    ) -> Result<Joined> {
        let mut joined = self.factor(relation, [before, &Scope::default()])?;
        for ast::Join { relation, global: _, join_operator } in joins {
            let constraint = match join_operator {
                JoinOperator::CrossJoin(JoinConstraint::None) => None,
                JoinOperator::Join(constraint) | JoinOperator::Inner(constraint) => Some(constraint),
                JoinOperator::Left(_) | JoinOperator::LeftOuter(_) => return Err(Error::unsupported("LEFT JOIN")),
                JoinOperator::Right(_) | JoinOperator::RightOuter(_) => return Err(Error::unsupported("RIGHT JOIN")),
                JoinOperator::FullOuter(_) => return Err(Error::unsupported("FULL JOIN")),
                _ => return Err(Error::unsupported("this kind of join")),
            };
            let right = self.factor(relation, [before, &joined.scope])?;
            self.inner_join(&mut joined, right, constraint)?;
        }
        Ok(joined)
    }

    fn inner_join(&mut self, left: &mut Joined, mut right: Joined, constraint: Option<&JoinConstraint>) -> Result<()> {
        let shared: Vec<String> = match constraint {
            None | Some(JoinConstraint::On(_)) => Vec::new(),
            Some(JoinConstraint::Using(names)) => {
                names.iter().map(|name| Ok(self.name(name)?.to_string())).collect::<Result<_>>()?
            }
            Some(JoinConstraint::Natural) => {
                let names = left.scope.columns.iter().map(|column| column.field.name.clone());
                names.filter(|name| right.scope.columns.iter().any(|column| column.field.name == *name)).collect()
            }
            Some(JoinConstraint::UsingAlias(..)) => return Err(Error::unsupported("USING … AS")),
            Some(JoinConstraint::None) => {
                return Err(Error::new(SqlState::SYNTAX_ERROR, "syntax error: JOIN needs ON or USING"));
            }
        };
        let mut merged = Vec::new();
        for (position, name) in shared.iter().enumerate() {
            if matches!(constraint, Some(JoinConstraint::Using(_))) && shared[..position].contains(name) {
                let message = format!("column name \"{name}\" appears more than once in USING clause");
                return Err(Error::new(SqlState::DUPLICATE_COLUMN, message));
            }
            let sides = [take_column(&mut left.scope, name, "left")?, take_column(&mut right.scope, name, "right")?];
            merged.push(self.merge_columns(&sides)?);
            let equal = self.compare(sides[0].operand(0), Comparison::Eq, sides[1].operand(0));
            right.conditions.push(equal.map_err(|error| error.with_position(None))?);
        }
        left.scope.columns.splice(0..0, merged);
        left.extend(right)?;
        if let Some(JoinConstraint::On(condition)) = constraint {
            let bind = |binder: &mut Self| binder.condition(condition, "JOIN/ON");
            let (condition, frame) =
                self.in_frame(std::mem::take(&mut left.scope), Clause::Other("JOIN conditions"), bind)?;
            left.scope = frame.scope;
            left.conditions.push(condition);
        }
        Ok(())
    }

    /// The one column that `USING` makes of two. In an inner join either will do, so it is one that needs no cast.
    fn merge_columns(&mut self, sides: &[Named; 2]) -> Result<Named> {
        let operands = sides.each_ref().map(|side| side.operand(0));
        let (ty, modifier) = self.common_type("JOIN/USING", &operands).map_err(|error| error.with_position(None))?;
        let side = sides.iter().find(|side| side.field.ty == ty).unwrap_or(&sides[0]);
        let expr = self.convert(side.operand(0), ty)?;
        Ok(Named { field: Field { name: side.field.name.clone(), ty, modifier }, expr })
    }

    /// `before` has what is to the item's left, which only a lateral item could see.
    fn factor(&mut self, factor: &TableFactor, before: [&Scope; 2]) -> Result<Joined> {
        let (mut input, alias) = match factor {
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
                if !with_hints.is_empty() {
                    return Err(Error::new(SqlState::SYNTAX_ERROR, "syntax error at or near \"WITH\"")
                        .with_hint("To give a subscription options, put its query in parentheses."));
                }
                let is_foreign =
                    version.is_some() || json_path.is_some() || !partitions.is_empty() || !index_directives.is_empty();
                refuse([
                    (*with_ordinality, "WITH ORDINALITY"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (is_foreign, "this table option"),
                ])?;
                let name = self.name(name)?;
                match args {
                    Some(args) => (self.table_function(name, args, alias.as_ref(), before)?, alias),
                    None => (self.read(name)?, alias),
                }
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                self.count_relation()?;
                let selection = self.query(subquery, &[])?;
                (self.derived(selection, format!("unnamed_subquery_{}", self.progress.relations)), alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return self.nested(1, |binder| binder.joins(table_with_joins, before[0]));
            }
            TableFactor::NestedJoin { .. } => return Err(Error::unsupported("an alias for a join")),
            TableFactor::Derived { lateral: false, .. } => return Err(Error::unsupported("TABLESAMPLE")),
            TableFactor::Derived { .. } | TableFactor::Function { .. } => return Err(Error::unsupported("LATERAL")),
            TableFactor::UNNEST { .. } => return Err(Error::unsupported("unnest")),
            _ => return Err(Error::unsupported("this kind of item in FROM")),
        };
        if let Some(alias) = alias {
            self.rename(&mut input.range, alias)?;
        }
        Ok(Joined {
            relations: vec![input.relation],
            conditions: Vec::new(),
            scope: input.range.into(),
            order: input.order,
        })
    }

    fn rename(&self, range: &mut Range, alias: &ast::TableAlias) -> Result<()> {
        let ast::TableAlias { explicit: _, name, columns, at } = alias;
        range.name = self.ident(name)?.into();
        if columns.len() > range.columns.len() {
            let (name, available, given) = (&range.name, range.columns.len(), columns.len());
            let message = format!("table \"{name}\" has {available} columns available but {given} columns specified");
            return Err(Error::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        for (column, ast::TableAliasColumnDef { name, data_type }) in range.columns.iter_mut().zip(columns) {
            refuse([(data_type.is_some(), "a column definition list")])?;
            column.field.name = self.ident(name)?.into();
        }
        at.as_ref().map_or(Ok(()), |index| Err(self.source.syntax_error(start(index.span))))
    }

    fn table_function(
        &mut self,
        name: Name<'_>,
        ast::TableFunctionArgs { args, settings }: &ast::TableFunctionArgs,
        alias: Option<&ast::TableAlias>,
        before: [&Scope; 2],
    ) -> Result<Input> {
        if name.built_in() != Some("generate_series") || settings.is_some() {
            return Err(self.unsupported(format!("the function {name} in FROM"), name.at));
        }
        self.count_relation()?;
        // The arguments are bound where they can see leftward, so that a lateral reference is refused as one.
        let mut scope = before[0].clone();
        scope.extend(before[1].clone())?;
        let (series, column) =
            self.in_scope(scope, "functions in FROM", |binder| binder.series(&plain_arguments(args)?, name.at))?;
        let field = Field::new(alias.map_or(name.name, |alias| &alias.name.value), column.ty);
        Ok(Input::new(series, Range::derived(name.name, vec![Named { field, expr: column }])))
    }

    /// A relation in the catalog.
    pub(super) fn read(&mut self, name: Name<'_>) -> Result<Input> {
        let definition = self.relation(name)?;
        self.count_relation()?;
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
            Kind::Table(_) | Kind::Index(_) => self.scan(definition),
        };
        match self.reads.iter().find(|(id, _)| *id == definition.id) {
            Some((_, seen)) => input.range.columns.truncate(*seen),
            None => self.reads.push((definition.id, definition.columns.len())),
        }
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
        let relation = self.compute(relation, outputs.iter_mut());
        let columns = fields.into_iter().zip(outputs).map(|(field, expr)| Named { field, expr }).collect();
        Input { relation, range: Range::derived(name, columns), order }
    }

    /// Turns each expression that is not a column into one, computed over `input`.
    pub(super) fn compute<'e>(&mut self, input: Relation, exprs: impl Iterator<Item = &'e mut Expr>) -> Relation {
        let mut columns = Vec::new();
        for expr in exprs.filter(|expr| expr.as_column().is_none()) {
            let id = self.new_column();
            columns.push((id, std::mem::replace(expr, Expr::column(expr.ty, id))));
        }
        if columns.is_empty() { input } else { Relation::Compute { input: Box::new(input), columns } }
    }
}

/// Takes a column that `USING` names out of one side's bare names.
fn take_column(scope: &mut Scope, name: &str, side: &str) -> Result<Named> {
    let mut found = scope.columns.extract_if(.., |column| column.field.name == name);
    match (found.next(), found.next()) {
        (Some(column), None) => Ok(column),
        (Some(_), Some(_)) => {
            let message = format!("common column name \"{name}\" appears more than once in {side} table");
            Err(Error::new(SqlState::AMBIGUOUS_COLUMN, message))
        }
        (None, _) => {
            let message = format!("column \"{name}\" specified in USING clause does not exist in {side} table");
            Err(Error::new(SqlState::UNDEFINED_COLUMN, message))
        }
    }
}
