//! `CREATE OR REPLACE STREAM`. A stream keeps its id and its rows, so only its options and its query may change.

use tidewatch_types::{Error, Expr, Field, Result, SqlState};

use crate::bind::bind_standing;
use crate::bind::ddl::Editor;
use crate::bind::ddl::dependencies::owning_table;
use crate::bind::ddl::names::check_kind;
use crate::catalog::{Definition, Kind, Sequence, Stream};
use crate::parse::ddl::syntax::{self, StreamContents};

/// What a stream asks of its rows, apart from how that is spelled.
#[derive(PartialEq)]
struct Layout {
    columns: Vec<(Field, bool, Filling)>,
    generated: Vec<(usize, Expr)>,
    checks: Vec<Expr>,
}

#[derive(PartialEq)]
enum Filling {
    Default(Expr),
    /// With `ALWAYS` or not, if it is an identity.
    Counted(Sequence, Option<bool>),
}

impl Editor<'_> {
    pub(in crate::bind::ddl) fn replace_stream(&mut self, old: &Definition, written: &syntax::Stream) -> Result<()> {
        let Some(before) = old.as_stream() else { return check_kind(old, "stream") };
        if before.query.is_some() != matches!(written.contents, StreamContents::Query { .. }) {
            return Err(cannot_change(old, "source of rows"));
        }
        let (draft, new) = self.draft(old, written)?;
        let Some(after) = new.as_stream() else { return check_kind(&new, "stream") };
        if after.rowtime != before.rowtime && old.columns.len() == new.columns.len() {
            return Err(cannot_change(old, "ROWTIME"));
        }
        if self.layout(old)? != draft.layout(&new)? {
            return Err(cannot_change(old, "columns or checks"));
        }
        let meaning = |definition| bind_standing(definition, &self.environment()).ok();
        let is_same = after.query.is_none() || meaning(old) == meaning(&new);
        let query = if is_same { before.query.clone() } else { after.query.clone() };
        let stream = Stream { checks: before.checks.clone(), query, ..after.clone() };
        self.edit(old.id, |definition| definition.kind = Kind::Stream(stream));
        if is_same { Ok(()) } else { self.check_standing(&self.get(old.id)) }
    }

    /// The stream as it would be if it were new, with the copy of the catalog that has it beside the old one.
    fn draft(&self, old: &Definition, written: &syntax::Stream) -> Result<(Self, Definition)> {
        let mut draft = Self { catalog: self.catalog.clone(), tasks: Vec::new(), notices: Vec::new(), ..*self };
        let id = match written.contents {
            // Its query must still find the old one, if only to be refused.
            StreamContents::Query { .. } => draft.new_stream(&old.schema, "", written)?,
            StreamContents::Elements(_) => {
                let owned = self.catalog.dependents(old.id).filter(|it| owning_table(it).is_some()).map(|it| it.id);
                owned.chain([old.id]).for_each(|id| draft.edit(id, |displaced| displaced.name.push('\0')));
                draft.new_stream(&old.schema, &old.name, written)?
            }
        };
        let new = Definition::clone(&draft.get(id));
        Ok((draft, new))
    }

    fn layout(&self, stream: &Definition) -> Result<Layout> {
        let counter = |at| {
            let mut sequences = self.catalog.dependents(stream.id).filter_map(|it| it.as_sequence());
            let own = sequences.find(|sequence| sequence.owner == Some((stream.id, at)))?;
            Some(Sequence { owner: None, restarts: 0, first: own.start, ..own.clone() })
        };
        self.bind(|binder| {
            let mut columns = Vec::new();
            for (at, column) in stream.columns.iter().enumerate() {
                let filling = match counter(at) {
                    Some(sequence) => Filling::Counted(sequence, column.identity.map(|identity| identity.always)),
                    None => Filling::Default(binder.default(column).map(|default| binder.fixed(default))?),
                };
                columns.push((column.field.clone(), column.not_null, filling));
            }
            let rules = binder.fixed_rules(&self.get(stream.id))?;
            let checks = rules.checks.into_iter().map(|check| check.condition).collect();
            Ok(Layout { columns, generated: rules.generated, checks })
        })
    }
}

pub fn cannot_change(stream: &Definition, what: &str) -> Error {
    Error::new(
        SqlState::INVALID_TABLE_DEFINITION,
        format!("cannot change the {what} of {} \"{}\"", stream.kind.noun(), stream.name),
    )
    .with_hint("Only its options and its query can change while it keeps its rows. Drop it and create it again.")
}
