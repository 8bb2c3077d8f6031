//! Which of the catalog's functions a call means, and the value of each of its parameters.

use sqlparser::ast::FunctionArg;
use tidewatch_types::cast::Category;
use tidewatch_types::{Expr, Field, Result, SqlState, Type, function};

use crate::bind::Binder;
use crate::bind::aggregate::converts;
use crate::bind::expr::{Operand, name_and_value};
use crate::bind::names::Name;
use crate::catalog::{Definition, Function, Kind};

pub enum Call<'a> {
    /// A built-in function of the same name fits better.
    BuiltIn(Vec<Operand>),
    /// With an argument for each parameter.
    Defined(&'a Definition, &'a Function, Vec<Expr>),
}

impl<'a> Binder<'a> {
    pub(super) fn resolve_function(&mut self, name: Name<'_>, args: &[FunctionArg]) -> Result<Call<'a>> {
        let (names, exprs): (Vec<_>, Vec<_>) =
            args.iter().map(name_and_value).collect::<Result<Vec<_>>>()?.into_iter().unzip();
        if names.windows(2).any(|pair| pair[0].is_some() && pair[1].is_none()) {
            return Err(self.error(
                SqlState::SYNTAX_ERROR,
                "positional argument cannot follow named argument",
                name.at,
            ));
        }
        let operands = self.exprs(exprs)?;
        self.resolve_operands(name, &names, operands)
    }

    /// `names` has the parameter that each operand is for, if it is given by name.
    pub(super) fn resolve_operands(
        &mut self,
        name: Name<'_>,
        names: &[Option<&str>],
        operands: Vec<Operand>,
    ) -> Result<Call<'a>> {
        let given: Vec<_> = operands.iter().map(|operand| self.type_of(operand)).collect();
        let built_in = name.built_in().filter(|_| names.iter().all(Option::is_none));
        let built_in =
            built_in.and_then(|name| function::resolve(name, &given).ok()).map(|resolved| (resolved.args, None));
        let defined = self.lookup(name).filter_map(|definition| {
            let Kind::Function(function) = &definition.kind else { return None };
            let places = places(function, names)?;
            Some((
                places.iter().map(|&at| function.parameters[at].ty).collect(),
                Some((&**definition, function, places)),
            ))
        });
        let mut candidates: Vec<(Vec<Type>, _)> = built_in.into_iter().chain(defined).collect();
        narrow(&mut candidates, &given);
        // Of two that take the same types, the one in the earlier schema hides the other.
        let schema = |candidate: &(_, Option<(&'a Definition, _, _)>)| candidate.1.as_ref().map(|it| &it.0.schema);
        candidates.dedup_by(|later, earlier| later.0 == earlier.0 && schema(later) != schema(earlier));
        match self.only(candidates, name, &given)? {
            None => Ok(Call::BuiltIn(operands)),
            Some((definition, function, places)) => {
                self.require_schema(definition)?;
                self.note_use(name, definition);
                let arguments =
                    self.within_routine(definition, |binder| binder.arguments(function, &places, operands))?;
                Ok(Call::Defined(definition, function, arguments))
            }
        }
    }

    fn arguments(&mut self, function: &Function, places: &[usize], operands: Vec<Operand>) -> Result<Vec<Expr>> {
        let mut given: Vec<_> = places.iter().copied().zip(operands).collect();
        let arguments = function.parameters.iter().enumerate().map(|(at, parameter)| {
            if let Some(found) = given.iter().position(|(place, _)| *place == at) {
                return self.convert(given.swap_remove(found).1, parameter.ty);
            }
            let default = parameter.default.as_ref().expect("a parameter that is left out has a default");
            let field = Field::new("parameter", parameter.ty);
            self.stored(default, |parser| parser.expr(), |binder, expr| binder.default_expr(&expr, &field))
        });
        arguments.collect()
    }

    /// The one candidate that is left.
    pub(super) fn only<T>(
        &self,
        mut candidates: Vec<(Vec<Type>, T)>,
        name: Name<'_>,
        given: &[Option<Type>],
    ) -> Result<T> {
        match candidates.len() {
            1 => Ok(candidates.remove(0).1),
            count => Err(self.unresolved(&name.to_string(), given, count > 1, name.at)),
        }
    }
}

/// The parameter that each argument is for, if they give every one that has no default, and none twice.
fn places(function: &Function, names: &[Option<&str>]) -> Option<Vec<usize>> {
    let place = |(at, name): (usize, &Option<&str>)| match name {
        Some(_) => function.parameters.iter().position(|parameter| parameter.name.as_deref() == *name),
        None => (at < function.parameters.len()).then_some(at),
    };
    let places = names.iter().enumerate().map(place).collect::<Option<Vec<_>>>()?;
    let is_met = function.parameters.iter().enumerate().all(|(at, parameter)| {
        let count = places.iter().filter(|&&place| place == at).count();
        count == 1 || count == 0 && parameter.default.is_some()
    });
    is_met.then_some(places)
}

/// Keeps the candidates whose types suit the arguments best, by the steps of PostgreSQL's manual, "Type Conversion".
pub fn narrow<T>(candidates: &mut Vec<(Vec<Type>, T)>, given: &[Option<Type>]) {
    candidates.retain(|(types, _)| {
        types.len() == given.len() && given.iter().zip(types).all(|(from, &to)| converts(*from, to))
    });
    let is_one_category = |at: usize| candidates.iter().all(|it| it.0[at].category() == candidates[0].0[at].category());
    let is_agreed: Vec<_> = (0..given.len()).map(is_one_category).collect();
    let tests: [&dyn Fn(usize, Type) -> bool; 4] = [
        &|at, to| given[at] == Some(to),
        &|at, to| given[at].is_some_and(|from| from == to || to.is_preferred() && to.category() == from.category()),
        &|at, to| given[at].is_none() && to.category() == Category::String,
        &|at, to| given[at].is_none() && to.is_preferred() && (is_agreed[at] || to.category() == Category::String),
    ];
    for test in tests {
        let score = |types: &[Type]| types.iter().enumerate().filter(|&(at, &to)| test(at, to)).count();
        let best = candidates.iter().map(|(types, _)| score(types)).max();
        candidates.retain(|(types, _)| Some(score(types)) == best);
    }
}
