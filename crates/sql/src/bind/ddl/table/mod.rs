//! `CREATE TABLE`: from columns, from other tables, or from a query.

mod alter;
mod column;
mod constraint;
mod foreign_key;

use sqlparser::ast::{self, Ident, ObjectName};
use tidewatch_types::{Error, Result, SqlState, TableId};

use super::{Editor, named_columns};
use crate::bind::Purpose;
use crate::catalog::{Check, Column, Definition, Identity, Index, Kind, Privileges, Sequence, Table};
use crate::parse::ddl::syntax::{Contents, Element};
use crate::statement::Task;

impl Editor<'_> {
    pub(super) fn create_table(&mut self, name: &ObjectName, if_not_exists: bool, contents: &Contents) -> Result<()> {
        let (schema, name) = self.new_name(name)?;
        match contents {
            _ if self.skips(&schema, &name, if_not_exists) => Ok(()),
            Contents::Elements(elements) => self.table_of_elements(&schema, &name, elements).map(drop),
            Contents::Query { columns, query, with_data } => {
                self.table_of_query(&schema, &name, columns, query, *with_data)
            }
        }
    }

    pub(super) fn table_of_elements(&mut self, schema: &str, name: &str, elements: &[Element]) -> Result<TableId> {
        let (mut columns, mut written, mut models, mut constraints) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for element in elements {
            match element {
                Element::Column(column) => {
                    written.push((columns.len(), column));
                    columns.push(self.define_column(column)?);
                    constraints.extend(&column.constraints);
                }
                Element::Constraint(constraint) => constraints.push(constraint),
                Element::Like(name, included) => {
                    let model = self.find_granted(name, Privileges::SELECT)?;
                    if !model.kind.has_rows() {
                        let message = format!("relation \"{}\" is invalid in LIKE clause", model.name);
                        return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
                    }
                    models.push((columns.len(), model.clone(), included));
                    columns.extend(model.columns.iter().map(|column| copy_column(column, included)));
                }
            }
        }
        let id = self.create(schema, name, columns, Kind::Table(Table::default()))?;
        written.into_iter().try_for_each(|(position, column)| self.fill_column(id, position, column))?;
        self.add_constraints(id, constraints, true)?;
        models.into_iter().try_for_each(|(first, model, included)| self.copy_parts(id, first, &model, included))?;
        self.check_generated(&self.get(id)).map(|()| id)
    }

    /// What `LIKE` takes besides the columns, which begin at `first`.
    fn copy_parts(&mut self, id: TableId, first: usize, model: &Definition, included: &[&str]) -> Result<()> {
        let moved = |columns: &[usize]| columns.iter().map(|column| first + column).collect();
        let identities = model.columns.iter().zip(first..).filter_map(|(column, at)| Some((column.identity?, at)));
        for (identity, at) in identities.filter(|_| included.contains(&"IDENTITY")) {
            let (table, Some(old)) = (self.get(id), self.get(identity.sequence).as_sequence().cloned()) else {
                continue;
            };
            let kind = Kind::Sequence(Sequence { owner: Some((id, at)), restarts: 0, first: old.start, ..old });
            let sequence = self.create(&table.schema, &self.choose_name(&table, &[at], "seq"), Vec::new(), kind)?;
            self.edit(id, |table| table.columns[at].identity = Some(Identity { sequence, ..identity }));
        }
        for check in model.checks().iter().filter(|_| included.contains(&"CONSTRAINTS")) {
            self.check_constraint_name(&self.get(id), &check.name)?;
            self.insert_check(id, Check { columns: moved(&check.columns), validated: true, ..check.clone() });
        }
        let indexes: Vec<_> = self.catalog.indexes(model.id).map(|(_, index)| index.clone()).collect();
        let mut indexes = indexes.into_iter().filter(|_| included.contains(&"INDEXES"));
        indexes.try_for_each(|mut index| {
            index.partial.iter_mut().for_each(|partial| partial.columns = moved(&partial.columns));
            self.add_index(None, Index { table: id, columns: moved(&index.columns), ..index })
        })
    }

    fn table_of_query(
        &mut self,
        schema: &str,
        name: &str,
        names: &[Ident],
        query: &ast::Query,
        with_data: bool,
    ) -> Result<()> {
        let selection = self.bind(|binder| {
            (binder.progress.purpose, binder.bars_stream) = (Purpose::Write, Some("CREATE TABLE AS"));
            binder.act_as_user();
            let mut selection = binder.query(query, &[])?;
            selection.query.for_each_expr(&mut |expr| binder.progress.lifter.fix(expr));
            Ok(selection)
        })?;
        let columns = named_columns(selection.fields, names, "too many column names were specified")?;
        let id = self.create(schema, name, columns, Kind::Table(Table::default()))?;
        let table = self.get(id);
        self.tasks.extend(with_data.then(|| Task::Fill(table, selection.query)));
        Ok(())
    }
}

fn copy_column(column: &Column, included: &[&str]) -> Column {
    Column {
        not_null: column.not_null,
        default: column.default.clone().filter(|_| included.contains(&"DEFAULTS")),
        generated: column.generated.clone().filter(|_| included.contains(&"GENERATED")),
        comment: column.comment.clone().filter(|_| included.contains(&"COMMENTS")),
        ..column.field.clone().into()
    }
}
