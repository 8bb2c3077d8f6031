//! Resolves names and types as PostgreSQL does.
//!
//! A [`Binder`] works on one text. The definition of a view, a default or a check is another text, so it gets a binder
//! of its own, which shares the statement's [`Progress`].

mod access;
mod aggregate;
mod causes;
mod ddl;
mod expr;
mod limits;
mod mirror;
mod names;
mod options;
mod query;
mod routine;
mod rule;
mod scope;
mod standing;
mod statement;
mod subquery;
mod types;
mod window;
mod write;

use std::collections::{BTreeMap, BTreeSet};

use tidewatch_plan::{ColumnId, Query};
use tidewatch_types::{Error, Expr, Result, SqlState, TableId, Type, Zone};

pub(crate) use self::access::Claimed;
pub use self::access::Permit;
pub use self::ddl::parameters::parse_size;
pub use self::ddl::sink::bind_sink;
pub use self::ddl::source::{bind_filling, reshape};
use crate::catalog::{ADMIN, Claims, DEFAULT_SEARCH_PATH, Definition, RoleId, StoredSql, Use};
use crate::parse::{Parser, parse};
use crate::system::Asks;
use crate::template::{Lifter, Premises, Slot, pinned_literals, time_literals};
use crate::{Bound, Catalog, Source};
pub use causes::Causes;
use limits::{QUERY_DEPTH, terms};
use query::CommonTable;
pub use rule::bind_rule;
use scope::Frame;
pub use standing::bind_standing;

/// What a statement's meaning depends on, besides its text.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub catalog: &'a Catalog,
    pub zone: &'a Zone,
    /// The current role, and its name.
    pub role: RoleId,
    pub user: &'a str,
    /// The role that signed in, and what its token says if it used one.
    pub session_user: &'a str,
    pub claims: Option<&'a Claims>,
    pub database: &'a str,
    /// As the setting is written.
    pub search_path: &'a str,
    /// Whether a plain read computes a materialized view from its definition, rather than read its stored result.
    /// Live queries, writes and view definitions always do.
    pub inline_views: bool,
}

impl<'a> Environment<'a> {
    /// That of a new session.
    pub fn of_administrator(catalog: &'a Catalog, zone: &'a Zone) -> Self {
        Self {
            catalog,
            zone,
            role: RoleId::ADMIN,
            user: ADMIN,
            session_user: ADMIN,
            claims: None,
            database: "tidewatch",
            search_path: DEFAULT_SEARCH_PATH,
            inline_views: false,
        }
    }

    /// For what runs with an owner's rights, whoever sets it off.
    fn of_role(self, role: RoleId) -> Self {
        let user = self.catalog.role_name(role);
        Self { role, user, session_user: user, claims: None, ..self }
    }
}

/// Parses and binds a statement. `declared` has the types that the client gave for the first parameters.
pub fn bind(source: &Source<'_>, declared: &[Option<Type>], environment: &Environment<'_>) -> Result<Bound> {
    let mut progress = Progress::default();
    let mut binder = Binder::new(source, *environment, &mut progress);
    (binder.parameters, binder.lifts) = (Some(declared.to_vec()), source.shape().is_some());
    binder.act_as_user();
    let statement = parse(source, |parser| parser.statement(), |syntax| binder.statement(syntax))?;
    let (parameters, permit) = (binder.parameter_types()?, binder.permit());
    let claims = progress.claimed();

    let Progress {
        lifter: Lifter { slots, .. },
        options,
        template,
        asks,
        used_user,
        used_switch,
        reads,
        uses_sequences,
        ..
    } = progress;
    let premises = Premises {
        pinned: pinned_literals(source, slots.iter().chain(options.iter().map(|(_, slot)| slot))),
        times: time_literals(&slots),
        declared: declared.to_vec(),
        catalog: environment.catalog.version(),
        zone: environment.zone.clone(),
        search_path: environment.search_path.into(),
        role: environment.role,
        claims,
        session_user: used_user.then(|| environment.session_user.into()),
        inline_views: used_switch.then_some(environment.inline_views),
    };
    Ok(Bound {
        statement,
        parameters,
        template,
        asks,
        reads: Vec::from_iter(reads),
        uses_sequences,
        permit,
        slots,
        options,
        premises,
    })
}

/// A materialized view's query, with every view within it inlined, and all that it names. It has no slots.
pub fn bind_view(view: &Definition, environment: &Environment<'_>) -> Result<(Query, Vec<TableId>)> {
    let not_a_view = || Error::new(SqlState::WRONG_OBJECT_TYPE, format!("\"{}\" is not a view", view.name));
    let view = view.as_view().ok_or_else(not_a_view)?;
    let mut progress = Progress { purpose: Purpose::MaterializedView, ..Progress::default() };
    let mut query = Binder::new(&Source::default(), *environment, &mut progress).view(view)?.query;
    query.for_each_expr(&mut |expr| progress.lifter.fix(expr));
    Ok((query, Vec::from_iter(progress.reads)))
}

/// The type that a text such as `double precision[]` names.
pub(crate) fn bind_type(text: &str, environment: &Environment<'_>) -> Result<Type> {
    let (source, mut progress) = (Source::single(text)?.unwrap_or_default(), Progress::default());
    let binder = Binder::new(&source, *environment, &mut progress);
    let bound = parse(&source, |parser| parser.data_type(), |name| binder.data_type(&name));
    bound.map(|(ty, _)| ty).map_err(|error| error.with_position(None))
}

/// What a statement's queries are for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Purpose {
    #[default]
    Read,
    /// A definition, such as a view's, that may later serve any purpose.
    Compute,
    Write,
    LiveQuery,
    StreamingQuery,
    MaterializedView,
    /// A query that runs for good, and whose results are stored.
    Standing,
    /// The relation of `CHANGES`.
    Changes,
}

impl Purpose {
    /// What messages call it, if the query goes on after its statement.
    fn live_noun(self) -> Option<&'static str> {
        match self {
            Self::Read | Self::Compute | Self::Write => None,
            Self::LiveQuery => Some("a live query"),
            Self::StreamingQuery => Some("a streaming query"),
            Self::MaterializedView => Some("a materialized view"),
            Self::Standing => Some("a streaming query whose results are stored"),
            Self::Changes => Some("the relation of CHANGES"),
        }
    }

    /// Whether the query runs for no one user.
    fn is_shared(self) -> bool {
        matches!(self, Self::MaterializedView | Self::Standing | Self::Changes)
    }
}

/// What all the binders of one statement share.
#[derive(Default)]
struct Progress {
    purpose: Purpose,
    rights: access::Rights,
    lifter: Lifter,
    options: Vec<(&'static str, Slot)>,
    template: String,
    reads: BTreeSet<TableId>,
    asks: Asks,
    /// The relation and the position that each column is read from.
    origins: BTreeMap<ColumnId, (TableId, usize)>,
    /// The functions whose bodies are being bound, outermost first.
    calling: Vec<TableId>,
    uses_sequences: bool,
    /// Whether it asks who its user is.
    used_user: bool,
    /// Whether [`Environment::inline_views`] made a difference.
    used_switch: bool,
    last_column: ColumnId,
    depth: usize,
    relations: usize,
    copies: usize,
}

struct Binder<'a> {
    source: &'a Source<'a>,
    environment: Environment<'a>,
    progress: &'a mut Progress,
    /// Whether this text's literals may be lifted.
    lifts: bool,
    /// What is known of the types of `$1` and so on, or `None` if this text can have no parameters.
    parameters: Option<Vec<Option<Type>>>,
    /// What `$1` and so on stand for, if this text is a function's body.
    arguments: Vec<Expr>,
    /// The innermost query being bound.
    frame: Frame,
    /// The queries around it, outermost first.
    enclosing: Vec<Frame>,
    /// The queries of `WITH` that are in scope, outermost first.
    common_tables: Vec<CommonTable>,
    /// The relations and functions that this text names.
    uses: Vec<Use>,
    /// Whether `uses` was settled when the text was stored, so that its names are looked up nowhere else.
    is_settled: bool,
    /// What this text is, if that is something in which `SELECT STREAM` may not be written.
    bars_stream: Option<&'static str>,
    /// What a rule runs on, if this text is its statements.
    occasion: Option<rule::Occasion>,
}

impl<'a> Binder<'a> {
    fn new(source: &'a Source<'a>, environment: Environment<'a>, progress: &'a mut Progress) -> Self {
        let (arguments, frame, enclosing, common_tables, uses, is_settled) = Default::default();
        Self {
            source,
            environment,
            progress,
            lifts: false,
            parameters: None,
            arguments,
            frame,
            enclosing,
            common_tables,
            uses,
            is_settled,
            bars_stream: None,
            occasion: None,
        }
    }

    /// Parses stored SQL by `rule` and binds it, in the zone in which it was written.
    fn stored<S, T>(
        &mut self,
        sql: &StoredSql,
        rule: impl FnOnce(&mut Parser<'_>) -> Result<S>,
        bind: impl FnOnce(&mut Binder<'_>, S) -> Result<T>,
    ) -> Result<T> {
        let (source, zone) = (Source::single(&sql.text)?.unwrap_or_default(), Zone::named(&sql.zone)?);
        let search_path = sql.search_path.as_deref().unwrap_or(self.environment.search_path);
        let mut binder =
            Binder::new(&source, Environment { zone: &zone, search_path, ..self.environment }, self.progress);
        (binder.uses, binder.is_settled) = (sql.uses.clone(), sql.search_path.is_none());
        // A place in that text would point at something else in the user's.
        parse(&source, rule, |syntax| bind(&mut binder, syntax)).map_err(|error| error.with_position(None))
    }

    fn new_column(&mut self) -> ColumnId {
        self.progress.last_column += 1;
        self.progress.last_column
    }

    fn parameter_types(&self) -> Result<Vec<Type>> {
        let types = self.parameters.iter().flatten().enumerate();
        types.map(|(index, ty)| ty.ok_or_else(|| indeterminate(index))).collect()
    }

    fn error(&self, code: SqlState, message: impl Into<String>, at: usize) -> Error {
        self.source.place(Error::new(code, message), at)
    }

    fn unsupported(&self, construct: impl std::fmt::Display, at: usize) -> Error {
        self.source.place(Error::unsupported(construct), at)
    }
}

/// Refuses the first of some constructs that is present.
fn refuse<const N: usize>(constructs: [(bool, &str); N]) -> Result<()> {
    constructs.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(Error::unsupported(name)))
}

fn indeterminate(parameter: usize) -> Error {
    let message = format!("could not determine data type of parameter ${}", parameter + 1);
    Error::new(SqlState::INDETERMINATE_DATATYPE, message)
}
