//! `CREATE STREAM`, from columns or from a query, and `ALTER STREAM`.

mod options;
mod replace;

use sqlparser::ast::{self, Ident};
use tidewatch_types::{Error, Result, SqlState, TableId};

use self::options::Options;
pub(super) use self::options::check_rowtime_name;
use super::{Editor, named_columns};
use crate::bind::{Binder, Purpose, QUERY_DEPTH, bind_standing};
use crate::catalog::{Definition, Kind, Stream, Table, Watermark};
use crate::parse::ddl::syntax::{self, Element, Rule, StreamContents};
use crate::parse::is_streaming;
use crate::parse::syntax::{Setting, Spanned};

impl Editor<'_> {
    pub(super) fn create_stream(&mut self, written: &syntax::Stream) -> Result<()> {
        let (schema, name) = self.new_name(&written.name)?;
        if self.skips(&schema, &name, written.if_not_exists) {
            return Ok(());
        }
        match self.catalog.find(&schema, &name).filter(|_| written.or_replace).cloned() {
            Some(old) => super::names::check_kind(&old, "stream").and_then(|()| self.replace_stream(&old, written)),
            None => self.new_stream(&schema, &name, written).map(drop),
        }
    }

    pub(super) fn new_stream(&mut self, schema: &str, name: &str, written: &syntax::Stream) -> Result<TableId> {
        let options = self.bind(|binder| Options::default().set(binder, &written.options))?;
        match &written.contents {
            StreamContents::Elements(elements) => self.stream_of_elements(schema, name, elements, &options),
            StreamContents::Query { columns, query } => {
                let Definition { columns, kind, .. } = self.derived_stream(schema, name, columns, query, &options)?;
                self.create(schema, name, columns, kind)
            }
        }
    }

    /// Its columns and checks are those that a table would have.
    fn stream_of_elements(
        &mut self,
        schema: &str,
        name: &str,
        elements: &[Element],
        options: &Options,
    ) -> Result<TableId> {
        self.refuse_keys(elements)?;
        let id = self.table_of_elements(schema, name, elements)?;
        if self.catalog.indexes(id).next().is_some() {
            return Err(Error::unsupported("an index on a stream").with_hint("Add EXCLUDING INDEXES to LIKE."));
        }
        let Definition { mut columns, kind, .. } = Definition::clone(&self.get(id));
        let checks = if let Kind::Table(Table { checks, .. }) = kind { checks } else { Vec::new() };
        let stream = options.apply(Stream { checks, ..Stream::new(columns.len(), Watermark::Clock) }, &mut columns)?;
        self.edit(id, |definition| (definition.columns, definition.kind) = (columns, Kind::Stream(stream)));
        Ok(id)
    }

    fn refuse_keys(&self, elements: &[Element]) -> Result<()> {
        let constraints = elements.iter().flat_map(|element| match element {
            Element::Column(column) => &column.constraints[..],
            Element::Constraint(constraint) => std::slice::from_ref(constraint),
            Element::Like(..) => &[],
        });
        for constraint in constraints {
            let key = match constraint.rule {
                Rule::Check(_) => continue,
                Rule::PrimaryKey(_) => "PRIMARY KEY",
                Rule::Unique(_) => "UNIQUE",
                Rule::ForeignKey(_) => "FOREIGN KEY",
            };
            let error = Error::unsupported(format!("{key} on a stream"))
                .with_hint("A stream has no keys. For the latest row of each key, use CREATE WINDOW … KEEP LAST PER.");
            return Err(self.source.place(error, constraint.at));
        }
        Ok(())
    }

    /// The definition of a stream that a query writes, which is not yet in the catalog.
    fn derived_stream(
        &self,
        schema: &str,
        name: &str,
        names: &[Ident],
        written: &Spanned<Box<ast::Query>>,
        options: &Options,
    ) -> Result<Definition> {
        if !is_streaming(&written.node) {
            let error = Error::new(SqlState::INVALID_OBJECT_DEFINITION, "the query of a stream must be SELECT STREAM")
                .with_hint("Write SELECT STREAM, or keep a result that changes with CREATE MATERIALIZED VIEW.");
            return Err(self.source.place(error, written.range.start));
        }
        self.bind(|binder| {
            binder.progress.purpose = Purpose::Standing;
            let selection = binder.nested(QUERY_DEPTH, |binder| binder.query(&written.node, &[]))?;
            let excess = "CREATE STREAM specifies more column names than columns";
            let mut columns = named_columns(selection.fields.clone(), names, excess)?;
            let (shown, has_rowtime) = (selection.visible_rowtime(), selection.rowtime.is_some());
            let query = binder.fixed_query(selection, has_rowtime && shown.is_none())?;
            let rowtime = shown.unwrap_or(columns.len());
            let stream = match binder.frontiers(&query)?.get(rowtime) {
                Some(true) => Stream::new(rowtime, Watermark::Query),
                _ => Stream::new(columns.len(), Watermark::Clock),
            };
            let stream = options.apply(Stream { query: Some(binder.store(&written.range)), ..stream }, &mut columns)?;
            Ok(Definition::new(self.catalog.next_id(), schema, name, columns, Kind::Stream(stream)))
        })
    }

    /// Checks that a derived stream's query still streams, and still gives it a watermark if it did.
    pub(super) fn check_derived(&self, definition: &Definition, stream: &Stream) -> Result<()> {
        let (query, _) = bind_standing(definition, &self.environment())?;
        let frontiers = self.bind(|binder| binder.frontiers(&query))?;
        if stream.watermark == Watermark::Query && !frontiers[stream.rowtime] {
            let message = format!("the ROWTIME of {} would no longer have a watermark", self.describe(definition));
            return Err(Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message));
        }
        Ok(())
    }

    pub(super) fn set_stream_options(&mut self, old: &Definition, settings: &[Setting]) -> Result<()> {
        self.alter_stream(old, |options, binder| options.set(binder, settings))
    }

    pub(super) fn reset_stream_options(&mut self, old: &Definition, names: &[Ident]) -> Result<()> {
        self.alter_stream(old, |options, binder| options.reset(binder, names))
    }

    fn alter_stream(
        &mut self,
        old: &Definition,
        change: impl FnOnce(Options, &mut Binder<'_>) -> Result<Options>,
    ) -> Result<()> {
        let Some(before) = old.as_stream() else { return super::names::check_kind(old, "stream") };
        let had = Options::of(old, before);
        let had_rowtime = had.rowtime.is_some();
        let options = self.bind(|binder| change(had, binder))?;
        if options.since != before.since {
            return Err(Error::unsupported("changing the option since").with_hint("The stream's query has started."));
        }
        let after = options.apply(before.clone(), &mut old.columns.clone())?;
        if after.rowtime != before.rowtime || had_rowtime && options.rowtime.is_none() {
            return Err(replace::cannot_change(old, "ROWTIME"));
        }
        self.edit(old.id, |definition| definition.kind = Kind::Stream(after));
        Ok(())
    }
}
