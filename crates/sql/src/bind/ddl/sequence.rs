//! `CREATE SEQUENCE` and `ALTER SEQUENCE`, and the sequences of serial and identity columns.

use sqlparser::ast::{Ident, ObjectName};
use tidewatch_types::format::quote_identifier;
use tidewatch_types::{Error, Result, SqlState, TableId, Type};

use super::Editor;

use super::parameters::invalid;
use crate::catalog::{Definition, Kind, PUBLIC, Sequence, StoredSql, Use};
use crate::parse::ddl::syntax::SequenceOptions;

impl Editor<'_> {
    pub(super) fn create_sequence(
        &mut self,
        name: &ObjectName,
        if_not_exists: bool,
        options: &SequenceOptions,
    ) -> Result<()> {
        let (schema, name) = self.new_name(name)?;
        if !self.skips(&schema, &name, if_not_exists) {
            let sequence = self.configure(&schema, None, Type::Int8, options)?;
            self.create(&schema, &name, Vec::new(), Kind::Sequence(sequence))?;
        }
        Ok(())
    }

    /// Makes a sequence that belongs to a column.
    pub(super) fn create_owned_sequence(
        &mut self,
        table: &Definition,
        column: usize,
        options: &SequenceOptions,
    ) -> Result<TableId> {
        let ty = table.columns[column].field.ty;
        check_identity_type(ty)?;
        let name = match &options.name {
            Some(name) => self.new_name(name)?.1,
            None => self.choose_name(table, &[column], "seq"),
        };
        let sequence =
            Sequence { owner: Some((table.id, column)), ..self.configure(&table.schema, None, ty, options)? };
        self.create(&table.schema, &name, Vec::new(), Kind::Sequence(sequence))
    }

    pub(super) fn alter_sequence(&mut self, id: TableId, options: &SequenceOptions) -> Result<()> {
        let old = self.get(id);
        if options.owner.is_some() && self.identity_of(&old).is_some() {
            return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, "cannot change ownership of identity sequence"));
        }
        self.reconfigure(&old, old.as_sequence().map_or(Type::Int8, |sequence| sequence.ty), options)
    }

    /// `ty` is its type unless the options give one.
    pub(super) fn reconfigure(&mut self, old: &Definition, ty: Type, options: &SequenceOptions) -> Result<()> {
        let sequence = self.configure(&old.schema, old.as_sequence(), ty, options)?;
        self.edit(old.id, |definition| definition.kind = Kind::Sequence(sequence));
        Ok(())
    }

    /// The column whose identity a sequence is.
    pub(super) fn identity_of(&self, sequence: &Definition) -> Option<usize> {
        let (table, column) = sequence.as_sequence()?.owner?;
        self.get(table).columns[column].identity.filter(|identity| identity.sequence == sequence.id).map(|_| column)
    }

    fn configure(&self, schema: &str, old: Option<&Sequence>, ty: Type, options: &SequenceOptions) -> Result<Sequence> {
        let ty = self.types(options.ty.as_slice())?.pop().unwrap_or(ty);
        let (least, most) = bounds(ty).ok_or_else(|| invalid("sequence type must be smallint, integer, or bigint"))?;
        let increment = options.increment.or(old.map(|old| old.increment)).unwrap_or(1);
        let (usual_min, usual_max) = if increment > 0 { (1, most) } else { (least, -1) };
        // A limit that was the old type's own follows the type.
        let old_min = old.map(|old| if Some(old.min) == bounds(old.ty).map(|it| it.0) { least } else { old.min });
        let old_max = old.map(|old| if Some(old.max) == bounds(old.ty).map(|it| it.1) { most } else { old.max });
        let (min, max) =
            (options.min.unwrap_or(old_min).unwrap_or(usual_min), options.max.unwrap_or(old_max).unwrap_or(usual_max));
        let start = options.start.or(old.map(|old| old.start)).unwrap_or(if increment > 0 { min } else { max });
        let restart = options.restart.map(|value| value.unwrap_or(start));
        let owner = match &options.owner {
            Some(owner) => {
                owner.as_ref().map(|(table, column)| self.owning_column(schema, table, column)).transpose()?
            }
            None => old.and_then(|old| old.owner),
        };
        let sequence = Sequence {
            ty,
            start,
            increment,
            min,
            max,
            cache: options.cache.or(old.map(|old| old.cache)).unwrap_or(1),
            cycle: options.cycle.or(old.map(|old| old.cycle)).unwrap_or(false),
            owner,
            restarts: old.map_or(0, |old| old.restarts + u64::from(restart.is_some())),
            first: restart.or(old.map(|old| old.first)).unwrap_or(start),
        };
        fault(&sequence, least..=most, restart).map_or(Ok(sequence), |message| Err(invalid(message)))
    }

    fn owning_column(&self, schema: &str, table: &ObjectName, column: &Ident) -> Result<(TableId, usize)> {
        let table = self.find_relation(table)?;
        super::names::check_kind(&table, "table")?;
        if table.schema != schema {
            let message = "sequence must be in same schema as table it is linked to";
            return Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message));
        }
        Ok((table.id, table.column_named(&column.value)?))
    }
}

/// The default of a column that takes its values from a sequence.
pub fn serial_default(Definition { id, schema, name, .. }: &Definition) -> StoredSql {
    let bare = schema == PUBLIC;
    let qualifier = if bare { String::new() } else { format!("{}.", quote_identifier(schema)) };
    let text = format!("nextval('{}'::regclass)", (qualifier + &quote_identifier(name)).replace('\'', "''"));
    let used = Use { id: *id, schema: schema.clone(), name: name.clone(), bare, columns: Vec::new() };
    StoredSql { text, zone: "UTC".into(), uses: vec![used], search_path: None }
}

pub fn check_identity_type(ty: Type) -> Result<()> {
    bounds(ty).map(drop).ok_or_else(|| invalid("identity column type must be smallint, integer, or bigint"))
}

fn bounds(ty: Type) -> Option<(i64, i64)> {
    match ty {
        Type::Int2 => Some((i16::MIN.into(), i16::MAX.into())),
        Type::Int4 => Some((i32::MIN.into(), i32::MAX.into())),
        Type::Int8 => Some((i64::MIN, i64::MAX)),
        _ => None,
    }
}

fn fault(sequence: &Sequence, range: std::ops::RangeInclusive<i64>, restart: Option<i64>) -> Option<String> {
    let Sequence { ty, start, increment, min, max, cache, .. } = *sequence;
    let limit = |name, value| {
        (!range.contains(&value)).then(|| format!("{name} ({value}) is out of range for sequence data type {ty}"))
    };
    let within = |name, value| match value {
        _ if value < min => Some(format!("{name} value ({value}) cannot be less than MINVALUE ({min})")),
        _ if value > max => Some(format!("{name} value ({value}) cannot be greater than MAXVALUE ({max})")),
        _ => None,
    };
    let faults = [
        (increment == 0).then(|| "INCREMENT must not be zero".into()),
        limit("MAXVALUE", max),
        limit("MINVALUE", min),
        (min >= max).then(|| format!("MINVALUE ({min}) must be less than MAXVALUE ({max})")),
        within("START", start),
        restart.and_then(|restart| within("RESTART", restart)),
        (cache < 1).then(|| format!("CACHE ({cache}) must be greater than zero")),
    ];
    faults.into_iter().flatten().next()
}
