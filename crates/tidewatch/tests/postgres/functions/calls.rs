//! Everything that there is to call, with a type for each argument.

use tidewatch_types::function::{self, Pattern};
use tidewatch_types::{Function, Type, cast};

/// What a polymorphic function is tried with.
const ELEMENTS: [Type; 6] = [Type::Int4, Type::Text, Type::Numeric, Type::Float8, Type::TimestampTz, Type::Bool];
/// Built-in types have OIDs below this.
const OIDS: u32 = 10_000;
/// These act on a sequence, so their answer does not follow from their arguments.
const STATEFUL: [&str; 4] = ["currval", "lastval", "nextval", "setval"];

pub struct Call {
    /// A function, an operator, or `::` and a type.
    pub name: String,
    pub types: Vec<Type>,
    pub is_volatile: bool,
}

impl Call {
    fn new(name: impl Into<String>, types: Vec<Type>) -> Self {
        Self { name: name.into(), types, is_volatile: false }
    }

    pub fn sql(&self, args: &[String]) -> String {
        match (self.name.as_str(), args) {
            ("greatest" | "least", _) => format!("{}({})", self.name, args.join(", ")),
            (name, _) if name.starts_with(char::is_alphabetic) => format!("\"{name}\"({})", args.join(", ")),
            (cast, [operand]) if cast.starts_with("::") => format!("{operand}{cast}"),
            (operator, [operand]) => format!("{operator} {operand}"),
            (operator, _) => args.join(&format!(" {operator} ")),
        }
    }
}

/// A name that means the type with no modifier.
pub fn type_name(ty: Type) -> String {
    format!("\"{}\"{}", ty.element().catalog_name(), if ty == ty.element() { "" } else { "[]" })
}

/// Other types describe objects of the catalog, and the two catalogs differ.
fn is_plain(ty: &Type) -> bool {
    !matches!(ty.element(), Type::Reg(_) | Type::Int2Vector | Type::OidVector | Type::Record)
}

pub fn functions() -> Vec<Call> {
    let mut calls: Vec<_> = function::all().filter(|function| !function.internal).flat_map(instances).collect();
    calls.retain(|call| !STATEFUL.contains(&call.name.as_str()) && call.types.iter().all(is_plain));
    calls.sort_by(|a, b| (&a.name, &a.types).cmp(&(&b.name, &b.types)));
    calls.dedup_by(|a, b| (&a.name, &a.types) == (&b.name, &b.types));
    calls
}

fn instances(function: &Function) -> impl Iterator<Item = Call> {
    let repeats = if function.is_variadic() { 0..3 } else { 0..1 };
    repeats.flat_map(move |repeats| {
        ELEMENTS.map(|element| {
            let concrete = |pattern| match pattern {
                Pattern::Exactly(ty) => ty,
                Pattern::Array | Pattern::AnyArray => element.array(),
                _ => element,
            };
            let repeated = function.signature().last().into_iter().cycle().take(repeats);
            let types = function.signature().chain(repeated).map(concrete).collect();
            Call { is_volatile: function.volatile, ..Call::new(function.name, types) }
        })
    })
}

/// Every pair of scalar types, and the pairs with an array of which we know a cast.
fn pairs() -> impl Iterator<Item = (Type, Type)> {
    let types: Vec<_> = (0..OIDS).filter_map(Type::from_oid).filter(is_plain).collect();
    let pairs = types.iter().flat_map(|&from| types.iter().map(move |&to| (from, to)));
    let is_scalar = |ty: Type| ty == ty.element();
    let is_sampled = |ty: Type| ELEMENTS.contains(&ty.element());
    let is_tried = |&(from, to): &(Type, Type)| {
        (is_scalar(from) && is_scalar(to))
            || (cast::context(from, to).is_some() && (is_sampled(from) || is_sampled(to)))
    };
    pairs.filter(is_tried).collect::<Vec<_>>().into_iter()
}

pub fn casts() -> Vec<Call> {
    pairs().map(|(from, to)| Call::new(format!("::{}", type_name(to)), vec![from])).collect()
}

pub fn comparisons() -> Vec<Call> {
    let scalars =
        pairs().filter(|(left, right)| left == right || (*left == left.element() && *right == right.element()));
    scalars.flat_map(|(left, right)| ["=", "<"].map(|operator| Call::new(operator, vec![left, right]))).collect()
}
