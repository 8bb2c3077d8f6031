//! Picks the overload that a call means, by the steps of PostgreSQL's manual, "Type Conversion".

use super::{Function, Pattern, is_operator, library, overloads};
use crate::cast::{Category, common_type, is_implicit, no_common_type};
use crate::{Error, Result, SqlState, Type};

#[derive(Clone, Debug)]
pub struct Resolved {
    pub function: &'static Function,
    /// The type to cast each given argument to. The session's zone is not among them.
    pub args: Vec<Type>,
    pub result: Type,
}

/// Finds a function, or an operator of one or two arguments. `None` is an argument whose type is unknown.
///
/// `EXTRACT(field FROM x)` is `extract('field', x)`, and `x AT TIME ZONE zone` is `timezone(zone, x)`.
pub fn resolve(name: &str, args: &[Option<Type>]) -> Result<Resolved> {
    let mut candidates: Vec<_> = overloads(name).iter().filter_map(|function| instantiate(function, args)).collect();
    if candidates.is_empty() {
        return Err(undefined(name, args));
    }
    let known = || args.iter().enumerate().filter_map(|(at, arg)| Some((at, (*arg)?)));
    let only_type = known().next().map(|(_, ty)| ty).filter(|&first| known().all(|(_, ty)| ty == first));
    let is_exact = |candidate: &Resolved, at, ty| candidate.declared(at) == Some(ty);

    // An operator's unknown side is first taken to be like its other side.
    if let Some(ty) = only_type.filter(|_| is_operator(name)) {
        keep_best(&mut candidates, |candidate| (0..args.len()).all(|at| is_exact(candidate, at, ty)));
    }
    keep_best(&mut candidates, |candidate| known().filter(|&(at, ty)| is_exact(candidate, at, ty)).count());
    keep_best(&mut candidates, |candidate| {
        let prefers =
            |at, ty: Type| candidate.declared(at).is_some_and(|to| to.is_preferred() && to.category() == ty.category());
        known().filter(|&(at, ty)| is_exact(candidate, at, ty) || prefers(at, ty)).count()
    });
    guess_categories(&mut candidates, args);
    if let Some(ty) = only_type {
        keep_best(&mut candidates, |candidate| instantiate(candidate.function, &vec![Some(ty); args.len()]).is_some());
    }
    let [only] = <[_; 1]>::try_from(candidates).map_err(|_| ambiguous(name, args))?;
    only.check(args).map(|()| only)
}

impl Resolved {
    /// Refuses a call whose types fit the signature, but do not give the function what it needs.
    fn check(&self, args: &[Option<Type>]) -> Result<()> {
        let mut exact = exact_elements(self.function, args).peekable();
        if exact.peek().is_some() && exact.all(|ty| ty.is_none()) {
            let message = "could not determine polymorphic type because input has type unknown";
            return Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
        }
        match self.function.compares {
            true if self.function.is_variadic() => self.args[0].check_comparable("a comparison function"),
            true => self.args[0].element().check_equality(),
            false => Ok(()),
        }
    }

    /// `None` where the function is polymorphic.
    fn declared(&self, position: usize) -> Option<Type> {
        if let Pattern::Exactly(ty) = self.function.pattern(position) { Some(ty) } else { None }
    }
}

/// The function's types for these arguments, if it can take them.
fn instantiate(function: &'static Function, args: &[Option<Type>]) -> Option<Resolved> {
    let count = function.parameters.len();
    if args.len() != count && !(function.is_variadic() && args.len() > count) {
        return None;
    }
    let places = || args.iter().enumerate().map(|(at, &arg)| (function.pattern(at), arg));
    let elements = places().filter_map(|(pattern, arg)| match pattern {
        Pattern::Element => Some(arg),
        Pattern::Array => Some(arg.map(Type::element)),
        _ => None,
    });
    let exact = exact_elements(function, args).flatten().next();
    let element = exact.or_else(|| common_type(&elements.collect::<Vec<_>>()))?;
    let concrete = |pattern, arg: Option<Type>| match (pattern, arg) {
        (Pattern::Exactly(ty), _) => arg.is_none_or(|arg| is_implicit(arg, ty)).then_some(ty),
        (Pattern::NonArray, Some(Type::Array(_))) => None,
        (Pattern::Any | Pattern::NonArray, _) => Some(arg.unwrap_or(Type::Text)),
        (Pattern::Element | Pattern::AnyElement, _) => Some(element),
        (Pattern::AnyArray, _) => Some(element.array()).filter(|&ty| ty != element && arg.is_none_or(|arg| arg == ty)),
        (Pattern::Array, None | Some(Type::Array(_))) => (element != element.array()).then(|| element.array()),
        (Pattern::Array, Some(_)) => None,
    };
    let args = places().map(|(pattern, arg)| concrete(pattern, arg)).collect::<Option<_>>()?;
    Some(Resolved { function, args, result: concrete(function.result, None)? })
}

/// What each `AnyElement` and `AnyArray` of a call says that the element type is.
fn exact_elements(function: &Function, args: &[Option<Type>]) -> impl Iterator<Item = Option<Type>> {
    args.iter().enumerate().filter_map(|(at, &arg)| match function.pattern(at) {
        Pattern::AnyElement => Some(arg),
        Pattern::AnyArray => Some(arg.map(Type::element)),
        _ => None,
    })
}

fn keep_best<S: Ord>(candidates: &mut Vec<Resolved>, score: impl Fn(&Resolved) -> S) {
    if candidates.len() > 1 {
        let best = candidates.iter().map(&score).max();
        candidates.retain(|candidate| Some(score(candidate)) == best);
    }
}

/// An unknown argument is a string if any candidate takes one there, or else of the category that they all take. Within
/// that category, the preferred type wins.
fn guess_categories(candidates: &mut Vec<Resolved>, args: &[Option<Type>]) {
    let kind = |candidate: &Resolved, at| {
        let declared = candidate.declared(at);
        (declared.map(Type::category), declared.is_some_and(Type::is_preferred))
    };
    let guess = |at| {
        let mut kinds = candidates.iter().map(|candidate| kind(candidate, at));
        let string = kinds.clone().filter(|kind| kind.0 == Some(Category::String)).max_by_key(|kind| kind.1);
        let best = kinds.clone().max_by_key(|kind| kind.1)?;
        Some((at, string.or_else(|| kinds.all(|kind| kind.0 == best.0).then_some(best))?))
    };
    if let Some(guesses) = (0..args.len()).filter(|&at| args[at].is_none()).map(guess).collect::<Option<Vec<_>>>() {
        keep_best(candidates, |candidate| guesses.iter().all(|&(at, guess)| kind(candidate, at) == guess));
    }
}

fn undefined(name: &str, args: &[Option<Type>]) -> Error {
    if matches!(name, "greatest" | "least") && !args.is_empty() {
        return no_common_type(&name.to_uppercase(), args);
    }
    let call = describe(name, args);
    match (is_operator(name), library::is_missing(name, args)) {
        (true, true) => Error::unsupported(format!("operator {call}")),
        (false, true) => Error::unsupported(format!("function {call}")),
        (true, false) => Error::new(SqlState::UNDEFINED_FUNCTION, format!("operator does not exist: {call}"))
            .with_hint(
                "No operator matches the given name and argument types. You might need to add explicit type casts.",
            ),
        (false, false) => Error::new(SqlState::UNDEFINED_FUNCTION, format!("function {call} does not exist"))
            .with_hint(
                "No function matches the given name and argument types. You might need to add explicit type casts.",
            ),
    }
}

fn ambiguous(name: &str, args: &[Option<Type>]) -> Error {
    let call = describe(name, args);
    let (kind, message) = match is_operator(name) {
        true => ("operator", format!("operator is not unique: {call}")),
        false => ("function", format!("function {call} is not unique")),
    };
    Error::new(SqlState::AMBIGUOUS_FUNCTION, message)
        .with_hint(format!("Could not choose a best candidate {kind}. You might need to add explicit type casts."))
}

fn describe(name: &str, args: &[Option<Type>]) -> String {
    let types: Vec<_> = args.iter().map(|arg| arg.map_or("unknown".into(), |ty| ty.to_string())).collect();
    match &types[..] {
        [operand] if is_operator(name) => format!("{name} {operand}"),
        [left, right] if is_operator(name) => format!("{left} {name} {right}"),
        _ => format!("{name}({})", types.join(", ")),
    }
}
