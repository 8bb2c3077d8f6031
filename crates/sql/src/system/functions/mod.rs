//! The functions that read the catalog or the session. They are computed as a statement runs, never in a live query.
//!
//! Each is declared as in PostgreSQL's manual, with types as `pg_type` names them. `any` takes a name or an OID. Where
//! several overloads fit a call, the first is taken.

mod definitions;
mod names;
mod objects;
mod rights;
mod session;
mod types;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use tidewatch_types::{Result, TableId, Type, Value};

pub(super) use self::definitions::{constraint_text, index_text};
use super::{Description, id_of};
use crate::Environment;
use crate::catalog::Definition;

/// What a statement needs of the server as it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Asks {
    #[default]
    Nothing,
    /// An [`Inquiry`] for its calls.
    Answers,
    /// It also changes settings.
    Changes,
}

/// What these functions need beyond the catalog.
pub trait Session {
    fn setting(&self, name: &str) -> Result<String>;
    fn setting_names(&self) -> Vec<&'static str>;
    fn configure(&self, name: &str, value: &str, is_local: bool) -> Result<()>;
    fn process_id(&self) -> i32;
    fn rows(&self, table: TableId) -> usize;
    /// The bytes that a table's rows take in memory.
    fn bytes(&self, table: TableId) -> usize;
}

/// Answers the calls of one statement.
pub struct Inquiry<'a> {
    pub description: &'a Description,
    pub environment: Environment<'a>,
    pub session: &'a dyn Session,
}

impl Inquiry<'_> {
    /// `function` is the number that the binder gave the call.
    pub fn answer(&self, function: usize, args: &[Value<'_>]) -> Result<Value<'static>> {
        let Overload { declared, result, .. } = &OVERLOADS[function];
        if args.iter().take(declared.strict).any(Value::is_null) {
            return Ok(Value::Null);
        }
        (declared.body)(&Call { inquiry: self, args, result: *result })
    }
}

type Body = fn(&Call<'_>) -> Result<Value<'static>>;

struct Declared {
    /// `name|other(type, type [, type]) -> type`.
    signature: &'static str,
    /// How many of the first arguments make the result NULL if they are.
    strict: usize,
    asks: Asks,
    body: Body,
}

const fn function(signature: &'static str, body: Body) -> Declared {
    Declared { signature, strict: usize::MAX, asks: Asks::Answers, body }
}

pub struct Overload {
    pub number: usize,
    names: &'static str,
    /// `None` is `any`.
    pub parameters: Vec<Option<Type>>,
    /// How many of them must be given.
    pub required: usize,
    pub result: Type,
    declared: &'static Declared,
}

impl Overload {
    fn new((number, declared): (usize, &'static Declared)) -> Self {
        let (call, result) = declared.signature.split_once(") -> ").expect("a signature has a result");
        let (names, list) = call.split_once('(').expect("a signature has parameters");
        let words = |list: &'static str| list.split([',', ' ', '[', ']']).filter(|word| !word.is_empty());
        let ty = |name| Type::from_catalog_name(name).expect("the type exists");
        let parameters = words(list).map(|word| (word != "any").then(|| ty(word))).collect();
        let required = words(list.split_once('[').map_or(list, |(required, _)| required)).count();
        Self { number, names, parameters, required, result: ty(result), declared }
    }

    pub fn asks(&self) -> Asks {
        self.declared.asks
    }
}

static OVERLOADS: LazyLock<Vec<Overload>> = LazyLock::new(|| {
    let lists = [
        definitions::FUNCTIONS,
        names::FUNCTIONS,
        objects::FUNCTIONS,
        rights::FUNCTIONS,
        session::FUNCTIONS,
        types::FUNCTIONS,
    ];
    lists.into_iter().flatten().enumerate().map(Overload::new).collect()
});

pub fn overloads(name: &str) -> &'static [&'static Overload] {
    static BY_NAME: LazyLock<HashMap<&str, Vec<&Overload>>> = LazyLock::new(|| {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for overload in &*OVERLOADS {
            overload.names.split('|').for_each(|name| by_name.entry(name.trim()).or_default().push(overload));
        }
        by_name
    });
    BY_NAME.get(name).map_or(&[], Vec::as_slice)
}

/// One call's arguments. One that is NULL or left out reads as 0, empty or false.
struct Call<'a> {
    inquiry: &'a Inquiry<'a>,
    args: &'a [Value<'a>],
    result: Type,
}

impl<'a> std::ops::Deref for Call<'a> {
    type Target = Inquiry<'a>;

    fn deref(&self) -> &Self::Target {
        self.inquiry
    }
}

impl<'a> Call<'a> {
    fn int(&self, at: usize) -> i64 {
        self.args.get(at).and_then(Value::as_int).unwrap_or_default()
    }

    fn oid(&self, at: usize) -> u32 {
        self.int(at) as u32
    }

    fn text(&self, at: usize) -> &str {
        self.args.get(at).and_then(Value::as_text).unwrap_or_default()
    }

    fn flag(&self, at: usize) -> bool {
        self.args.get(at) == Some(&Value::Bool(true))
    }

    /// The object whose OID is the first argument.
    fn object(&self) -> Option<&'a Arc<Definition>> {
        self.inquiry.find(self.oid(0))
    }
}

impl<'a> Inquiry<'a> {
    fn find(&self, oid: u32) -> Option<&'a Arc<Definition>> {
        self.environment.catalog.get(id_of(oid)?)
    }
}
