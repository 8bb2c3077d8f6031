//! Jinja templates over SQL's values.

mod context;
mod filters;
mod operators;
mod values;

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use minijinja::machinery::{self, CodeGenerator, Instruction, Instructions};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Output, State, Value};
use tidewatch_engine::outbox::Message;
use tidewatch_types::Field;

use super::{Part, headers};

/// A step of a template costs one, and so do 64 bytes that it makes.
const FUEL: u64 = 1_000_000;
const MOST_NESTING: usize = 50;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(MOST_NESTING);
    environment.set_formatter(print);
    operators::add_to(&mut environment);
    filters::add_to(&mut environment);
    environment
});

self_cell::self_cell!(
    struct Code {
        owner: String,
        #[covariant]
        dependent: Instructions,
    }
);

pub struct Program {
    code: Code,
    escape: AutoEscape,
}

impl Program {
    pub(super) fn compile(part: Part, source: &str, fields: &[Field]) -> Result<Self, String> {
        let code = Code::try_new(source.to_owned(), |source| {
            let mut generator = CodeGenerator::new(part.name(), source);
            generator.compile_stmt(&machinery::parse(source, part.name(), Default::default()).map_err(describe)?);
            let (mut instructions, _) = generator.finish();
            check_names(&instructions, fields)?;
            operators::reroute(&mut instructions);
            Ok::<_, String>(instructions)
        })?;
        Ok(Self { code, escape: if part == Part::Html { AutoEscape::Html } else { AutoEscape::None } })
    }

    pub fn render(&self, message: &Message) -> Result<String, String> {
        let (mut text, root) = (String::new(), context::of(message));
        let (instructions, blocks) = (self.code.borrow_dependent(), BTreeMap::new());
        let mut out = machinery::make_string_output(&mut text);
        machinery::eval(&ENVIRONMENT, instructions, root, &blocks, &mut out, self.escape.clone()).map_err(describe)?;
        Ok(text)
    }
}

/// A misspelt column would otherwise print as nothing, like NULL.
fn check_names(instructions: &Instructions<'_>, fields: &[Field]) -> Result<(), String> {
    let all = || (0..).map_while(|at| instructions.get(at));
    let mut known = HashSet::from(["loop", "caller", context::ROWTIME, context::NOTIFICATIONS]);
    known.extend(fields.iter().map(|field| field.name.as_str()));
    known.extend(ENVIRONMENT.globals().map(|(name, _)| name));
    known.extend(all().filter_map(|step| if let Instruction::StoreLocal(name) = step { Some(*name) } else { None }));
    all().try_for_each(|step| match step {
        Instruction::Lookup(name) if !known.contains(name) => Err(context::no_column(name)),
        _ => Ok(()),
    })
}

fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    let value = values::printable(value);
    if state.name() == Part::Headers.name() {
        return Ok(out.write_str(&headers::marked(&value.to_string()))?);
    }
    minijinja::escape_formatter(out, state, &value)
}

fn describe(error: Error) -> String {
    let what = match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => format!("it takes more than {FUEL} steps"),
        (ErrorKind::InvalidOperation, Some(detail)) => detail.into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    };
    error.line().map(|line| format!("line {line}: ")).unwrap_or_default() + &what
}

fn invalid(detail: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail.to_string())
}
