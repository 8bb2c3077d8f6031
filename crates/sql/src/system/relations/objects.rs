//! The tables that list what users have made.

use std::sync::Arc;

use tidewatch_types::{Field, Type};

use super::built_in::{BTREE, HEAP, INTERNAL, SQL, Storage, collation, operator_class};
use super::{Cells, Relation, cells, table, vector};
use crate::catalog::{Column, Definition, Index, Kind, PG_CATALOG, Reaction, RoleId, Timing, Volatility};
use crate::system::constraints::{Constraint, Rule};
use crate::system::oids::{ARRAY_FUNCTIONS, PG_CLASS, PG_CONSTRAINT, PG_NAMESPACE, PG_POLICY, PG_PROC};
use crate::system::{Description, oid};
use crate::text::{Class, Lexer, TokenKind};

pub(super) const TABLES: &[Relation] = &[
    table("pg_namespace", PG_NAMESPACE, "oid* oid; nspname name; nspowner oid; nspacl _text", |it| {
        it.catalog.contents("").map(|schema| cells![schema.id, &schema.name, it.catalog.owner(schema), it.access_list(schema)]).collect()
    }),
    table(
        "pg_class",
        PG_CLASS,
        "oid* oid; relname name; relnamespace oid; reltype oid = 0; reloftype oid = 0; relowner oid; relam oid;
        relfilenode oid = 0; reltablespace oid = 0; relpages int4 = 0; reltuples float4 = -1; relallvisible int4 = 0;
        reltoastrelid oid = 0; relhasindex bool; relisshared bool = f; relpersistence char = p; relkind char;
        relnatts int2; relchecks int2; relhasrules bool = f; relhastriggers bool; relhassubclass bool = f;
        relrowsecurity bool; relforcerowsecurity bool; relispopulated bool = t; relreplident char;
        relispartition bool = f; relrewrite oid = 0; relfrozenxid oid = 0; relminmxid oid = 0; relacl _text;
        reloptions _text = NULL; relpartbound text = NULL",
        |it| it.each(class),
    ),
    table(
        "pg_attribute",
        1249,
        "attrelid* oid; attname name; atttypid oid; attstattarget int4 = -1; attlen int2; attnum* int2; attndims int4;
        attcacheoff int4 = -1; atttypmod int4; attbyval bool; attalign char; attstorage char; attcompression char =;
        attnotnull bool; atthasdef bool; atthasmissing bool = f; attidentity char; attgenerated char;
        attisdropped bool = f; attislocal bool = t; attinhcount int4 = 0; attcollation oid; attacl _text = NULL;
        attoptions _text = NULL; attfdwoptions _text = NULL; attmissingval _text = NULL",
        |it| it.each(attributes),
    ),
    table("pg_attrdef", 2604, "oid oid; adrelid* oid; adnum* int2; adbin text", |it| {
        let numbered = |(cells, number): (Cells, u32)| [cells![number], cells].concat();
        it.each(defaults).into_iter().zip(1..).map(numbered).collect()
    }),
    table(
        "pg_index",
        2610,
        "indexrelid* oid; indrelid oid; indnatts int2; indnkeyatts int2; indisunique bool; indnullsnotdistinct bool = f;
        indisprimary bool; indisexclusion bool = f; indimmediate bool = t; indisclustered bool = f; indisvalid bool = t;
        indcheckxmin bool = f; indisready bool = t; indislive bool = t; indisreplident bool = f; indkey int2vector;
        indcollation oidvector; indclass oidvector; indoption int2vector; indexprs text = NULL; indpred text",
        |it| it.each(index),
    ),
    table(
        "pg_constraint",
        PG_CONSTRAINT,
        "oid* oid; conname name; connamespace oid; contype char; condeferrable bool; condeferred bool;
        convalidated bool; conrelid oid; contypid oid = 0; conindid oid; conparentid oid = 0; confrelid oid;
        confupdtype char; confdeltype char; confmatchtype char; conislocal bool = t; coninhcount int4 = 0;
        connoinherit bool; conkey _int2; confkey _int2; conpfeqop _oid = NULL; conppeqop _oid = NULL;
        conffeqop _oid = NULL; confdelsetcols _int2 = NULL; conexclop _oid = NULL; conbin text",
        |it| it.constraints().iter().map(|(&oid, each)| constraint(it, oid, each)).collect(),
    ),
    table(
        "pg_sequence",
        2224,
        "seqrelid* oid; seqtypid oid; seqstart int8; seqincrement int8; seqmax int8; seqmin int8; seqcache int8;
        seqcycle bool",
        |it| it.each(sequence),
    ),
    table(
        "pg_proc",
        PG_PROC,
        "oid* oid; proname name; pronamespace oid; proowner oid; prolang oid; procost float4 = 100;
        prorows float4 = 0; provariadic oid = 0; prosupport oid = 0; prokind char; prosecdef bool = f;
        proleakproof bool = f; proisstrict bool; proretset bool; provolatile char; proparallel char = u; pronargs int2;
        pronargdefaults int2; prorettype oid; proargtypes oidvector; proallargtypes _oid; proargmodes _char;
        proargnames _text; proargdefaults text = NULL; protrftypes _oid = NULL; prosrc text; probin text = NULL;
        prosqlbody text = NULL; proconfig _text = NULL; proacl _text = NULL",
        |it| [it.each(routine), ARRAY_FUNCTIONS.map(|function| array_function(it, function)).into()].concat(),
    ),
    table("pg_description", 2609, "objoid* oid; classoid* oid; objsubid* int4; description text", |it| {
        let comments = it.constraints().iter().filter_map(|(&oid, each)| Some((oid, each.comment.as_ref()?)));
        comments.map(|(oid, text)| cells![oid, PG_CONSTRAINT, 0, text]).chain(it.each(comments_on)).collect()
    }),
    table(
        "pg_depend",
        2608,
        "classid oid = 1259; objid oid; objsubid int4 = 0; refclassid oid = 1259; refobjid oid; refobjsubid int4;
        deptype char",
        |it| it.each(owners),
    ),
];

impl Description {
    /// The rows that each object gives.
    pub(super) fn each<R: IntoIterator<Item = Cells>>(&self, rows: fn(&Self, &Definition) -> R) -> Vec<Cells> {
        self.catalog.definitions().flat_map(|definition| rows(self, definition)).collect()
    }

    pub(super) fn namespace(&self, schema: &str) -> u32 {
        self.catalog.schema(schema).map_or(0, |schema| oid(schema.id))
    }

    /// Those of a relation. An index has the columns that it is on.
    pub(in crate::system) fn columns<'a>(&'a self, relation: &'a Definition) -> Vec<&'a Column> {
        match &relation.kind {
            Kind::Index(index) => {
                let table = self.catalog.get(index.table).map(Arc::as_ref);
                index.columns.iter().filter_map(|&at| table?.columns.get(at)).collect()
            }
            kind if kind.is_routine() => Vec::new(),
            _ => relation.columns.iter().collect(),
        }
    }
}

impl Kind {
    /// The OID of the table that lists objects of this kind.
    pub(in crate::system) fn class(&self) -> u32 {
        match self {
            Self::Schema => PG_NAMESPACE,
            Self::Policy(_) => PG_POLICY,
            _ if self.is_routine() => PG_PROC,
            _ => PG_CLASS,
        }
    }
}

fn class(it: &Description, relation: &Definition) -> Option<Cells> {
    let (kind, method) = match relation.kind {
        Kind::Table(_) | Kind::Stream(_) | Kind::Window(_) => ('r', HEAP),
        Kind::Index(_) => ('i', BTREE),
        Kind::View(_) => ('v', 0),
        Kind::MaterializedView(_) => ('m', HEAP),
        Kind::Sequence(_) => ('S', 0),
        Kind::Schema
        | Kind::Policy(_)
        | Kind::Source(_)
        | Kind::Sink(_)
        | Kind::Channel(_)
        | Kind::Rule(_)
        | Kind::Function(_)
        | Kind::Aggregate(_) => {
            return None;
        }
    };
    let id = relation.id;
    // PostgreSQL enforces foreign keys by triggers, and psql looks for them only where there are some.
    let has_keys = !relation.foreign_keys().is_empty() || it.catalog.referrers(id).next().is_some();
    Some(cells![
        id,
        &relation.name,
        it.namespace(&relation.schema),
        it.catalog.owner(relation),
        method,
        it.catalog.indexes(id).next().is_some(),
        kind,
        it.columns(relation).len(),
        relation.checks().len(),
        has_keys,
        it.catalog.guard(id).row_security,
        it.catalog.guard(id).is_forced,
        if method == HEAP && relation.schema != PG_CATALOG { 'd' } else { 'n' },
        it.access_list(relation),
    ])
}

fn attributes(it: &Description, relation: &Definition) -> Vec<Cells> {
    let attribute = |(column, number): (&Column, i32)| {
        let plain = Column::from(column.field.clone());
        let column = if relation.as_index().is_some() { &plain } else { column };
        let Field { ref name, ty, modifier } = column.field;
        let Storage { by_value, align, strategy } = Storage::of(ty);
        cells![
            relation.id,
            name,
            ty,
            ty.wire_size(),
            number,
            i32::from(matches!(ty, Type::Array(_))),
            modifier.to_typmod(ty),
            by_value,
            align,
            strategy,
            column.not_null,
            column.default.is_some() || column.generated.is_some(),
            column.identity.map_or("", |identity| if identity.always { "a" } else { "d" }),
            if column.generated.is_some() { "s" } else { "" },
            collation(ty),
        ]
    };
    it.columns(relation).into_iter().zip(1..).map(attribute).collect()
}

fn defaults(_: &Description, table: &Definition) -> Vec<Cells> {
    let default = |(column, number): (&Column, i32)| {
        let text = &column.default.as_ref().or(column.generated.as_ref())?.text;
        Some(cells![table.id, number, with_type(text, column.field.ty)])
    };
    table.columns.iter().zip(1..).filter_map(default).collect()
}

/// PostgreSQL shows a lone string with its type, and that is how ORMs recognize a constant default.
fn with_type(text: &str, ty: Type) -> String {
    match Lexer::new(text).map(|token| token.kind).eq([TokenKind::Literal(Class::String)]) {
        true if ty == Type::Char => format!("{text}::bpchar"),
        true => format!("{text}::{ty}"),
        false => text.into(),
    }
}

fn index(it: &Description, definition: &Definition) -> Option<Cells> {
    let index @ Index { table, columns, order, primary, partial, .. } = definition.as_index()?;
    let types = || it.columns(definition).into_iter().map(|column| column.field.ty);
    Some(cells![
        definition.id,
        *table,
        columns.len(),
        columns.len(),
        index.is_declared_unique(),
        *primary,
        vector(numbers(columns).into_iter()),
        vector(types().map(collation)),
        vector(types().map(operator_class)),
        vector(order.iter().map(|order| u8::from(order.descending) | u8::from(order.nulls_first) << 1)),
        partial.as_ref().map(|partial| format!("({})", partial.condition.text)),
    ])
}

/// The catalog counts columns from 1.
fn numbers(positions: &[usize]) -> Vec<usize> {
    positions.iter().map(|position| position + 1).collect()
}

fn constraint(it: &Description, own: u32, constraint: &Constraint) -> Cells {
    let Constraint { table, name, columns, validated, rule, .. } = constraint;
    let (kind, index, key, check) = match rule {
        Rule::Key { index, primary } => (if *primary { 'p' } else { 'u' }, *index, None, None),
        Rule::Check(condition) => ('c', 0, None, Some(condition)),
        Rule::ForeignKey(key) => ('f', oid(key.index), Some(key), None),
    };
    let letter = |reaction| match reaction {
        Reaction::NoAction => 'a',
        Reaction::Restrict => 'r',
        Reaction::Cascade => 'c',
        Reaction::SetNull => 'n',
        Reaction::SetDefault => 'd',
    };
    cells![
        own,
        name,
        it.namespace(&table.schema),
        kind,
        key.is_some_and(|key| key.timing != Timing::Immediate),
        key.is_some_and(|key| key.timing == Timing::Deferred),
        *validated,
        table.id,
        index,
        key.map_or(0, |key| oid(key.table)),
        key.map_or(' ', |key| letter(key.on_update)),
        key.map_or(' ', |key| letter(key.on_delete)),
        key.map_or(' ', |key| if key.match_full { 'f' } else { 's' }),
        check.is_none(),
        Some(numbers(columns)).filter(|numbers| !numbers.is_empty()),
        key.map(|key| numbers(&key.referenced)),
        check,
    ]
}

fn sequence(_: &Description, definition: &Definition) -> Option<Cells> {
    let it = definition.as_sequence()?;
    Some(cells![definition.id, it.ty, it.start, it.increment, it.max, it.min, it.cache, it.cycle])
}

fn routine(it: &Description, routine: &Definition) -> Option<Cells> {
    let inputs = routine.argument_types()?;
    let (function, result) = match &routine.kind {
        Kind::Function(function) => (Some(function), function.result.unwrap_or(Type::Record)),
        Kind::Aggregate(aggregate) => (None, aggregate.result),
        _ => return None,
    };
    let parameters = function.map_or(&[][..], |function| &function.parameters);
    let outputs = || routine.columns.iter().map(|column| &column.field);
    let names = parameters.iter().map(|parameter| parameter.name.as_deref().unwrap_or_default());
    let names: Vec<_> = names.chain(outputs().map(|field| field.name.as_str())).collect();
    let output_mode = if function.is_some_and(|function| function.returns_set) { 't' } else { 'o' };
    let has_outputs = !routine.columns.is_empty();
    Some(cells![
        routine.id,
        &routine.name,
        it.namespace(&routine.schema),
        it.catalog.owner(routine),
        function.map_or(INTERNAL, |_| SQL),
        function.map_or('a', |_| 'f'),
        function.is_some_and(|function| function.strict),
        function.is_some_and(|function| function.returns_set),
        match function.map(|function| function.volatility) {
            None | Some(Volatility::Immutable) => 'i',
            Some(Volatility::Stable) => 's',
            Some(Volatility::Volatile) => 'v',
        },
        inputs.len(),
        parameters.iter().filter(|parameter| parameter.default.is_some()).count(),
        result,
        vector(inputs.iter().map(|ty| ty.oid())),
        has_outputs.then(|| inputs.iter().copied().chain(outputs().map(|field| field.ty)).collect::<Vec<_>>()),
        has_outputs.then(|| inputs.iter().map(|_| 'i').chain(outputs().map(|_| output_mode)).collect::<Vec<_>>()),
        Some(names).filter(|names| names.iter().any(|name| !name.is_empty())),
        function.map_or("aggregate_dummy", |function| &function.body.text),
    ])
}

/// It is there to be named by `pg_type`, and SQL cannot call it.
fn array_function(it: &Description, (own, name): (u32, &str)) -> Cells {
    let (schema, none) = (it.namespace(PG_CATALOG), None::<u32>);
    cells![own, name, schema, RoleId::ADMIN, INTERNAL, 'f', true, false, 's', 0, 0, 0, "", none, none, none, name]
}

fn comments_on(_: &Description, object: &Definition) -> Vec<Cells> {
    let comments = [&object.comment].into_iter().chain(object.columns.iter().map(|column| &column.comment));
    let row =
        |(text, number): (&Option<String>, i32)| Some(cells![object.id, object.kind.class(), number, text.as_ref()?]);
    comments.zip(0..).filter_map(row).collect()
}

/// The columns with which a sequence or an index is dropped.
fn owners(it: &Description, object: &Definition) -> Vec<Cells> {
    let (table, columns) = match &object.kind {
        Kind::Index(index) if !index.constraint => (index.table, index.columns.clone()),
        Kind::Sequence(sequence) if let Some((table, column)) = sequence.owner => (table, vec![column]),
        _ => return Vec::new(),
    };
    let identity = |at: usize| it.catalog.get(table)?.columns.get(at)?.identity.filter(|it| it.sequence == object.id);
    columns.into_iter().map(|at| cells![object.id, table, at + 1, identity(at).map_or('a', |_| 'i')]).collect()
}
