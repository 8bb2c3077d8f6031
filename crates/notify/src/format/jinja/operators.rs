//! Operators that know `numeric` and NULL.
//!
//! MiniJinja's operators take only its own numbers, which have no scale, and cannot be overloaded. So each one in a
//! compiled template becomes a jump to a detour, where a function either gives the result itself or prepares the
//! operands for the original instruction.

use minijinja::machinery::{Instruction, Instructions};
use minijinja::value::{DynObject, ValueKind};
use minijinja::{Environment, Error, State, Value};
use tidewatch_types::Numeric;

use super::context::Notification;
use super::invalid;
use super::values::{Typed, as_numeric, from_numeric, native, printable, to_numeric};

type Exact = fn(Numeric, Numeric) -> tidewatch_types::Result<Numeric>;

/// Whether the result is known, the right operand, and then the left operand or the result.
type Verdict = Vec<Value>;

pub fn add_to(environment: &mut Environment<'_>) {
    let exact: [(_, Option<Exact>); 6] = [
        ("+", Some(Numeric::checked_add)),
        ("-", Some(Numeric::checked_sub)),
        ("*", Some(Numeric::checked_mul)),
        ("/", Some(Numeric::checked_div)),
        ("%", Some(Numeric::checked_rem)),
        ("**", None),
    ];
    for (name, exact) in exact {
        environment.add_function(name, move |a: Value, b: Value| arithmetic(&a, &b, exact));
    }
    environment
        .add_function("~", |a: Value, b: Value| prepared(printable(&a).into_owned(), printable(&b).into_owned()));
    environment.add_function("==", |a: Value, b: Value| comparison(&a, &b));
    environment.add_function("<", |a: Value, b: Value| match a.is_undefined() || b.is_undefined() {
        true => known(false.into()),
        false => comparison(&a, &b),
    });
    environment.add_function("in", membership);
    environment.add_function("=", assignment);
}

fn function(instruction: &Instruction<'_>) -> Option<&'static str> {
    use Instruction as I;
    Some(match instruction {
        I::Add => "+",
        I::Sub => "-",
        I::Mul | I::Neg => "*",
        I::Div => "/",
        I::Rem => "%",
        I::IntDiv | I::Pow => "**",
        I::StringConcat => "~",
        I::Eq | I::Ne | I::CompareAndPreserve(_) => "==",
        I::Lt | I::Lte | I::Gt | I::Gte => "<",
        I::In => "in",
        I::SetAttr(_) => "=",
        _ => return None,
    })
}

pub fn reroute(code: &mut Instructions<'_>) {
    use Instruction as I;
    let end = code.add(I::Jump(u32::MAX));
    let mut next = end + 1;
    for at in 0..end {
        let line = code.get_line(at).unwrap_or_default() as u16;
        let Some((name, slot)) = code.get_mut(at).and_then(|slot| Some((function(slot)?, slot))) else { continue };
        let mut original = std::mem::replace(slot, I::Jump(next));
        let mut add = |step| code.add_with_line(step, line) + 1;
        if matches!(original, I::Neg) {
            add(I::LoadConst((-1).into()));
            original = I::Mul;
        }
        add(I::CallFunction(name, Some(2)));
        let test = add(I::UnpackList(3));
        for step in [I::JumpIfFalse(test + 3), I::DiscardTop, I::Jump(at + 1), original, I::Jump(at + 1)] {
            next = add(step);
        }
    }
}

fn known(result: Value) -> Verdict {
    vec![true.into(), Value::UNDEFINED, result]
}

fn prepared(a: Value, b: Value) -> Verdict {
    vec![false.into(), b, a]
}

fn arithmetic(a: &Value, b: &Value, exact: Option<Exact>) -> Result<Verdict, Error> {
    if a.is_undefined() || b.is_undefined() {
        return Ok(known(Value::UNDEFINED));
    }
    let exact = exact.filter(|_| as_numeric(a).or_else(|| as_numeric(b)).is_some());
    Ok(match exact.and_then(|exact| Some(exact(to_numeric(a)?, to_numeric(b)?))) {
        Some(result) => known(from_numeric(result.map_err(|error| invalid(&error.message))?)),
        None => prepared(native(a), native(b)),
    })
}

/// A loop could otherwise nest a list in itself until printing or freeing it overflowed the stack.
fn assignment(value: Value, namespace: Value) -> Result<Verdict, Error> {
    let is_flat = |it: &DynObject| it.downcast_ref::<Typed>().is_some() || it.downcast_ref::<Notification>().is_some();
    match value.as_object().is_none_or(is_flat) {
        true => Ok(prepared(value, namespace)),
        false => Err(invalid("a namespace can hold a single value or a notification, but no list or map")),
    }
}

fn membership(state: &State, value: Value, list: Value) -> Result<Verdict, Error> {
    if !matches!(list.kind(), ValueKind::Seq | ValueKind::Iterable) {
        return Ok(prepared(value, list));
    }
    for member in list.try_iter()? {
        state.consume_fuel(1)?;
        if comparable(&value, &member) == comparable(&member, &value) {
            return Ok(known(true.into()));
        }
    }
    Ok(known(false.into()))
}

fn comparison(a: &Value, b: &Value) -> Verdict {
    prepared(comparable(a, b), comparable(b, a))
}

/// `value`, in the form in which Jinja can compare it with `other`.
pub fn comparable(value: &Value, other: &Value) -> Value {
    let ty = |value: &Value| value.downcast_object_ref::<Typed>().map(|typed| typed.ty);
    match ty(value) {
        None if value.is_undefined() => ().into(),
        Some(own) if ty(other) == Some(own) => value.clone(),
        Some(_) if other.as_str().is_some() => value.to_string().into(),
        _ => native(value),
    }
}
