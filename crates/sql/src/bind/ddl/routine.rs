//! `CREATE [OR REPLACE] FUNCTION` and `CREATE [OR REPLACE] AGGREGATE`.

use sqlparser::ast::{DataType, ObjectName};
use tidewatch_plan::AggregateFunction;
use tidewatch_types::{Error, Field, Result, SqlState, TableId, Type, format};

use super::Editor;
use crate::Source;
use crate::bind::Binder;
use crate::catalog::{Aggregate, Column, Definition, Fold, Function, Kind, Parameter, StoredSql, Use};
use crate::parse::ddl::syntax;
use crate::parse::parse;
use crate::parse::syntax::Spanned;

const MAX_ARGUMENTS: usize = 100;

impl Editor<'_> {
    pub(super) fn create_function(&mut self, written: &syntax::Function) -> Result<()> {
        let (schema, name) = self.routine_name(&written.name)?;
        let (parameters, (result, columns)) = (self.parameters(written)?, self.result(written)?);
        let search_path = written.search_path.clone().unwrap_or_else(|| self.session.search_path.into());
        let (text, zone) = (written.body.text.clone(), self.session.zone.name().into());
        let body = StoredSql { text, zone, uses: Vec::new(), search_path: Some(search_path) };
        let syntax::Function { returns_set, strict, volatility, .. } = *written;
        let mut function = Function { parameters, result, returns_set, strict, volatility, body };
        let mut draft =
            Definition::new(self.catalog.next_id(), &schema, &name, columns, Kind::Function(function.clone()));
        if !written.body.is_quoted {
            function.body.uses = self.uses_of_body(&draft, &function)?;
            function.body.search_path = None;
            draft.kind = Kind::Function(function);
        }
        let id = self.define_routine(draft, written.or_replace)?;
        // Only now that the catalog has it can a call of itself be seen.
        self.query_of(&self.get(id))?;
        self.check_readers(id)
    }

    fn uses_of_body(&self, draft: &Definition, function: &Function) -> Result<Vec<Use>> {
        let source = Source::single(&function.body.text)?.unwrap_or_default();
        self.bind(|outer| {
            let mut binder = Binder::new(&source, outer.environment, outer.progress);
            let bound = parse(&source, |parser| parser.query(), |query| binder.body_query(draft, function, &query));
            bound.map(|_| binder.uses).map_err(|error| error.with_position(None))
        })
    }

    fn routine_name(&self, name: &ObjectName) -> Result<(String, String)> {
        let (schema, name) = self.new_name(name)?;
        match AggregateFunction::named(&name) {
            Some(_) => Err(Error::unsupported(format!("overloading the built-in aggregate {name}"))),
            None => Ok((schema, name)),
        }
    }

    fn parameters(&self, function: &syntax::Function) -> Result<Vec<Parameter>> {
        let mut parameters: Vec<Parameter> = Vec::new();
        for written in function.parameters.iter().filter(|parameter| parameter.is_input) {
            let (name, ty) = (written.name.as_ref().map(|name| name.value.clone()), self.plain_type(&written.ty)?);
            if let Some(name) = name.as_ref().filter(|_| parameters.iter().any(|earlier| earlier.name == name)) {
                return Err(invalid(format!("parameter name \"{name}\" used more than once")));
            }
            if written.default.is_none() && parameters.last().is_some_and(|last| last.default.is_some()) {
                return Err(invalid("input parameters after one with a default value must also have defaults"));
            }
            if parameters.len() == MAX_ARGUMENTS {
                let message = format!("functions cannot have more than {MAX_ARGUMENTS} arguments");
                return Err(Error::new(SqlState::TOO_MANY_ARGUMENTS, message));
            }
            let field = Field::new(name.clone().unwrap_or_default(), ty);
            let default = written.default.as_ref().map(|default| self.define_default(default, &field)).transpose()?;
            parameters.push(Parameter { name, ty, default });
        }
        Ok(parameters)
    }

    /// The type of its one value, and the columns that it names.
    fn result(&self, function: &syntax::Function) -> Result<(Option<Type>, Vec<Column>)> {
        let mut fields = Vec::new();
        for output in function.parameters.iter().filter(|parameter| parameter.is_output) {
            let name =
                output.name.as_ref().map_or_else(|| format!("column{}", fields.len() + 1), |it| it.value.clone());
            fields.push(Field::new(name, self.plain_type(&output.ty)?));
        }
        match (&function.result, self.row_type(function.result.as_ref())) {
            (_, Some(row)) if fields.is_empty() => fields = row,
            (Some(ty), _) if fields.is_empty() => return Ok((Some(self.plain_type(ty)?), Vec::new())),
            (Some(ty), _) if fields.len() > 1 || fields[0].ty != self.plain_type(ty)? => {
                let wanted = if fields.len() > 1 { "record".into() } else { fields[0].ty.to_string() };
                return Err(invalid(format!("function result type must be {wanted} because of OUT parameters")));
            }
            (None, _) if fields.is_empty() => return Err(invalid("function result type must be specified")),
            _ => {}
        }
        let result = fields.first().filter(|_| fields.len() == 1).map(|only| only.ty);
        Ok((result, fields.into_iter().map(Column::from).collect()))
    }

    /// The columns of the relation that a type names, if it names one.
    fn row_type(&self, ty: Option<&DataType>) -> Option<Vec<Field>> {
        let DataType::Custom(name, _) = ty? else { return None };
        let fields = self.bind(|binder| {
            Ok(binder.relation(binder.name(name)?)?.columns.iter().map(|column| column.field.clone()).collect())
        });
        fields.ok()
    }

    fn plain_type(&self, ty: &DataType) -> Result<Type> {
        let name = ty.to_string().to_lowercase();
        if matches!(name.as_str(), "void" | "trigger" | "record" | "internal")
            || name.starts_with("any")
            || self.row_type(Some(ty)).is_some()
        {
            return Err(Error::unsupported(format!("the type {name} in a function's signature")));
        }
        self.bind(|binder| Ok(binder.data_type(ty)?.0))
    }

    pub(super) fn create_aggregate(&mut self, written: &syntax::Aggregate) -> Result<()> {
        let (schema, name) = self.routine_name(&written.name)?;
        let arguments = written.arguments.iter().map(|ty| self.plain_type(ty)).collect::<Result<Vec<_>>>()?;
        let (plain, result) = self.fold(&written.plain, &arguments, "")?;
        let syntax::Fold { state, step, inverse, .. } = &written.moving;
        let moving = (state.is_some() || step.is_some() || inverse.is_some())
            .then(|| self.fold(&written.moving, &arguments, "m"));
        let moving = match moving.transpose()? {
            Some(_) if inverse.is_none() => {
                return Err(invalid("aggregate minvfunc must be specified when mstype is specified"));
            }
            Some((_, other)) if other != result => {
                let message = format!(
                    "moving-aggregate implementation returns type {other}, but plain implementation returns type {result}"
                );
                return Err(invalid(message));
            }
            moving => moving.map(|(fold, _)| fold),
        };
        let kind = Kind::Aggregate(Box::new(Aggregate { arguments, result, plain, moving }));
        let draft = Definition::new(self.catalog.next_id(), &schema, &name, Vec::new(), kind);
        self.bind(|binder| binder.user_aggregate(&draft))?;
        self.define_routine(draft, written.or_replace).map(drop)
    }

    /// Also returns its result's type. `prefix` is that of its attributes' names.
    fn fold(&self, written: &syntax::Fold, arguments: &[Type], prefix: &str) -> Result<(Fold, Type)> {
        let missing = |attribute| invalid(format!("aggregate {prefix}{attribute} must be specified"));
        let state = self.plain_type(written.state.as_ref().ok_or_else(|| missing("stype"))?)?;
        if let Some(initial) = &written.initial {
            format::parse_text(state, initial, self.session.zone)?;
        }
        let support = |name: &Spanned<ObjectName>, types: &[Type]| {
            self.bind(|binder| Ok((binder.support_call(&name.node, types)?.0.ty, binder.store(&name.range))))
        };
        let transition = |name: &Spanned<ObjectName>| match support(name, &[&[state], arguments].concat())? {
            (ty, sql) if ty == state => Ok(sql),
            _ => {
                let message = format!("return type of transition function {} is not {state}", name.node);
                Err(Error::new(SqlState::DATATYPE_MISMATCH, message))
            }
        };
        let step = transition(written.step.as_ref().ok_or_else(|| missing("sfunc"))?)?;
        let inverse = written.inverse.as_ref().map(transition).transpose()?;
        let (result, finish) = written.finish.as_ref().map(|name| support(name, &[state])).transpose()?.unzip();
        Ok((Fold { state, initial: written.initial.clone(), step, inverse, finish }, result.unwrap_or(state)))
    }

    /// Adds it, or replaces one that differs.
    fn define_routine(&mut self, draft: Definition, or_replace: bool) -> Result<TableId> {
        let Some(old) = self.rival(&draft).filter(|_| or_replace) else {
            return self.create(&draft.schema, &draft.name, draft.columns, draft.kind);
        };
        check_replaceable(&old, &draft)?;
        if old.kind == draft.kind {
            return Ok(old.id);
        }
        self.edit(old.id, |routine| routine.kind = draft.kind);
        Ok(self.renew(old.id))
    }
}

fn check_replaceable(old: &Definition, new: &Definition) -> Result<()> {
    let keeps_result = match (&old.kind, &new.kind) {
        (Kind::Aggregate(old), Kind::Aggregate(new)) => old.result == new.result,
        (Kind::Function(before), Kind::Function(after)) => {
            for (before, after) in before.parameters.iter().zip(&after.parameters) {
                if let Some(name) = before.name.as_ref().filter(|_| before.name != after.name) {
                    return Err(invalid(format!("cannot change name of input parameter \"{name}\"")));
                }
                if before.default.is_some() && after.default.is_none() {
                    return Err(invalid("cannot remove parameter defaults from existing function"));
                }
            }
            (before.result, before.returns_set, &old.columns) == (after.result, after.returns_set, &new.columns)
        }
        _ => return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, "cannot change routine kind")),
    };
    if keeps_result { Ok(()) } else { Err(invalid("cannot change return type of existing function")) }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_FUNCTION_DEFINITION, message)
}
