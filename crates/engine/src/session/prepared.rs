//! A statement that is compiled once, and again whenever the catalog or the session no longer fits it.

use std::sync::Arc;

use parking_lot::Mutex;
use tidewatch_sql::{Environment, Source, Statement, system};
use tidewatch_types::{Error, Field, Result, SqlState, Type};

use super::block::{Block, aborted};
use super::cursors::is_fetch;
use super::{Session, settings};
use crate::cache::Cache;
use crate::compiled::Compiled;
use crate::rows::subscription_columns;

/// Its parameters and columns keep their types, or running it fails. A clone is cheap.
#[derive(Clone)]
pub struct Prepared(Option<Arc<Text>>);

/// A statement whose text is not empty.
struct Text {
    source: Source<'static>,
    /// The types that the client gave.
    declared: Vec<Option<Type>>,
    parameters: Vec<Type>,
    columns: Option<Arc<[Field]>>,
    compiled: Mutex<Arc<Compiled>>,
}

impl Prepared {
    /// The types of `$1`, `$2` and so on.
    pub fn parameters(&self) -> &[Type] {
        self.0.as_ref().map_or(&[], |text| &text.parameters)
    }

    /// The columns of its rows, if it returns any. Those of a `FETCH` or an `EXECUTE` can change after it is prepared,
    /// and [`Session::columns`] has them as they are now.
    pub fn columns(&self) -> Option<&Arc<[Field]>> {
        self.0.as_ref()?.columns.as_ref()
    }

    /// For each of a query's columns, the OID of the relation that it is taken from and its number there, or zeros.
    /// Any other statement has none.
    pub fn origins(&self) -> impl Iterator<Item = (u32, i16)> + use<> {
        let origins = self.0.as_ref().and_then(|text| match &text.compiled.lock().bound.statement {
            Statement::Select(select) => Some(select.origins.clone()),
            _ => None,
        });
        let origin = move |at| origins.as_ref()?.get(at).copied();
        (0..).map_while(origin).map(|origin| origin.map_or((0, 0), |(table, at)| (system::oid(table), at as i16 + 1)))
    }

    /// Whether it is a `FETCH`, whose reply may never come. Dropping the wait for it loses nothing.
    pub fn may_wait(&self) -> bool {
        self.0.as_ref().is_some_and(|text| is_fetch(&text.source))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn source(&self) -> &Source<'static> {
        &self.text().source
    }

    /// The statement as it was last compiled. What kind it is never changes.
    pub(super) fn last_compiled(&self) -> Arc<Compiled> {
        self.text().compiled.lock().clone()
    }

    pub(crate) fn compile(&self, cache: &Cache, environment: &Environment<'_>) -> Result<Arc<Compiled>> {
        let (text, last) = (self.text(), self.last_compiled());
        if last.bound.fits(&text.source, &text.declared, environment) {
            return Ok(last);
        }
        let mut compiled = cache.compile(&text.source, &text.declared, environment)?;
        if compiled.bound.parameters != text.parameters {
            // The client goes on sending the types that it was told.
            let told: Vec<_> = text.parameters.iter().copied().map(Some).collect();
            compiled = cache.compile(&text.source, &told, environment)?;
        }
        if own_columns(&compiled.bound.statement) != own_columns(&last.bound.statement) {
            return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, "cached plan must not change result type"));
        }
        *text.compiled.lock() = compiled.clone();
        Ok(compiled)
    }

    fn text(&self) -> &Text {
        self.0.as_ref().expect("an empty statement is not run")
    }
}

/// The columns of a statement's rows, if they depend on nothing in the session.
fn own_columns(statement: &Statement) -> Option<Arc<[Field]>> {
    match statement {
        Statement::Select(select) => Some(select.fields.clone()),
        Statement::Subscribe(select) => Some(subscription_columns(select)),
        Statement::Write(write) => Some(write.returning.as_ref()?.fields.clone()),
        Statement::Explain(_) | Statement::Analyze(_) | Statement::ExplainRule(_) => Some(explain_columns()),
        Statement::Show(name) => Some(settings::columns(name.as_deref())),
        _ => None,
    }
}

pub(super) fn explain_columns() -> Arc<[Field]> {
    [Field::new("QUERY PLAN", Type::Text)].into()
}

impl Session {
    /// Compiles one statement. `types` are those of its first parameters; the others, and any `None`, are inferred.
    pub fn prepare(&mut self, sql: &str, types: &[Option<Type>]) -> Result<Prepared> {
        let source = self.limits().check_statement(sql).and_then(|()| Source::single(sql));
        let prepared = source.and_then(|source| match source {
            Some(source) => self.prepare_source(source.into_owned(), types),
            None => Ok(Prepared(None)),
        });
        prepared.inspect_err(|_| self.fail())
    }

    /// The columns that a statement would return if it were run now.
    pub fn columns(&self, prepared: &Prepared) -> Option<Arc<[Field]>> {
        let text = prepared.0.as_ref()?;
        self.columns_of(&text.compiled.lock().bound.statement, &text.source)
    }

    pub(super) fn prepare_source(&self, source: Source<'static>, types: &[Option<Type>]) -> Result<Prepared> {
        let root = self.visible_root();
        let environment = self.settings.scope().environment(&root.catalog, self.block != Block::None);
        let compiled = match self.caller.database.cache().compile(&source, types, &environment) {
            Err(error) if self.block == Block::Failed && error.code != SqlState::SYNTAX_ERROR => Err(aborted()),
            compiled => compiled,
        }?;
        self.check_not_failed(&compiled.bound.statement)?;
        let (parameters, columns) =
            (compiled.bound.parameters.clone(), self.columns_of(&compiled.bound.statement, &source));
        let text = Text { source, declared: types.into(), parameters, columns, compiled: Mutex::new(compiled) };
        Ok(Prepared(Some(Arc::new(text))))
    }

    fn columns_of(&self, statement: &Statement, source: &Source<'_>) -> Option<Arc<[Field]>> {
        match statement {
            Statement::Fetch { .. } => self.cursors.columns(&source.cursor()),
            Statement::Execute(execute) => self.statements.get(&execute.name)?.columns().cloned(),
            _ => own_columns(statement),
        }
    }
}
