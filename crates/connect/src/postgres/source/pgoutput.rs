//! The messages of the replication stream, and within those, of version 1 of `pgoutput`.

use std::collections::HashMap;
use std::sync::Arc;

use tidewatch_engine::sources::{Edit, Layout};
use tidewatch_types::{Error, Result, Row, SqlState};

use super::position::{Lsn, Position};
use super::survey::ValueReader;
use crate::postgres::wire::{Fields, malformed};

/// A column's flag.
const IN_IDENTITY: u8 = 1;

pub enum Message {
    /// Unless a transaction is being sent, all that committed before `reached` has been.
    Keepalive {
        reached: Lsn,
        wants_reply: bool,
    },
    /// With the start of the transaction's commit record.
    Begin(Lsn),
    /// With the end of that.
    Commit(Lsn),
    Change(Change),
    Changes(Vec<Change>),
    Nothing,
}

pub struct Change {
    /// The oid that the position knows the table by.
    pub table: u32,
    /// Or why it cannot be followed.
    pub edit: Result<(Arc<Layout>, Edit)>,
}

/// Changes to tables that the position lacks are passed over: a survey will find those.
#[derive(Default)]
pub struct Decoder {
    /// The last message that described each relation, by oid.
    described: HashMap<u32, Vec<u8>>,
    /// What those mean under the present position.
    relations: HashMap<u32, Option<Relation>>,
}

struct Relation {
    table: u32,
    /// None if it is not as it was copied.
    reading: Option<(Arc<Layout>, ValueReader)>,
}

impl Decoder {
    pub fn position_changed(&mut self) {
        self.relations.clear();
    }

    pub fn decode(&mut self, data: &[u8], position: &Position) -> Result<Message> {
        let mut fields = Fields(data);
        match fields.u8()? {
            b'k' => {
                let (reached, _time) = (Lsn(fields.u64()?), fields.u64()?);
                return Ok(Message::Keepalive { reached, wants_reply: fields.u8()? != 0 });
            }
            // Two places in the log, and a time.
            b'w' => drop(fields.bytes(24)?),
            _ => return Err(malformed()),
        }
        Ok(match fields.u8()? {
            b'B' => Message::Begin(Lsn(fields.u64()?)),
            b'C' => {
                let (_flags, _start) = (fields.u8()?, fields.u64()?);
                Message::Commit(Lsn(fields.u64()?))
            }
            b'R' => {
                let oid = fields.u32()?;
                self.described.insert(oid, fields.0.into());
                self.relations.remove(&oid);
                Message::Nothing
            }
            kind @ (b'I' | b'U' | b'D') => {
                let relation = self.relation(fields.u32()?, position)?;
                relation.map_or(Message::Nothing, |it| Message::Change(it.change(|reader| edit(kind, fields, reader))))
            }
            b'T' => {
                let (count, _options, mut changes) = (fields.u32()?, fields.u8()?, Vec::new());
                for _ in 0..count {
                    changes.extend(self.relation(fields.u32()?, position)?.map(|it| it.change(|_| Ok(Edit::Truncate))));
                }
                Message::Changes(changes)
            }
            // A type's name, and where a transaction came from.
            b'Y' | b'O' => Message::Nothing,
            _ => return Err(malformed()),
        })
    }

    fn relation(&mut self, oid: u32, position: &Position) -> Result<Option<&Relation>> {
        if !self.relations.contains_key(&oid) {
            let description = Fields(self.described.get(&oid).ok_or_else(malformed)?);
            self.relations.insert(oid, Relation::read(oid, description, position)?);
        }
        Ok(self.relations[&oid].as_ref())
    }
}

impl Relation {
    fn read(oid: u32, mut fields: Fields<'_>, position: &Position) -> Result<Option<Self>> {
        let (schema, name, is_full) = (fields.name()?, fields.name()?, fields.u8()? == b'f');
        let Some(table) = position.tables.get(&oid) else {
            let replaced = position.tables.values().find(|it| it.origin.schema == schema && it.origin.name == name);
            return Ok(replaced.map(|table| Self { table: table.oid, reading: None }));
        };
        let (mut columns, mut identity) = (Vec::new(), Vec::new());
        for at in 0..fields.u16()?.into() {
            identity.extend((fields.u8()? & IN_IDENTITY != 0 && !is_full).then_some(at));
            columns.push((fields.name()?, fields.u32()?, fields.u32()? as i32));
        }
        let is_same = table.columns.iter().map(|it| (&*it.name, it.ty, it.modifier)).eq(columns.iter().copied());
        let columns = columns.into_iter().map(|(name, ..)| name.into()).collect();
        let layout = Layout { origin: table.origin.clone(), columns, identity };
        Ok(Some(Self { table: oid, reading: is_same.then(|| (Arc::new(layout), table.reader())) }))
    }

    fn change(&self, read: impl FnOnce(&ValueReader) -> Result<Edit>) -> Change {
        let edit = match &self.reading {
            Some((layout, reader)) => read(reader).map(|edit| (layout.clone(), edit)),
            None => Err(unfollowed("its definition has changed")),
        };
        Change { table: self.table, edit }
    }
}

fn edit(kind: u8, mut fields: Fields<'_>, reader: &ValueReader) -> Result<Edit> {
    let (_mark, (first, unchanged)) = (fields.u8()?, tuple(&mut fields, reader)?);
    Ok(match kind {
        b'U' if fields.0.is_empty() => Edit::Update { old: None, new: first, unchanged },
        // A row that enters a row filter comes as an insert, even though it lacks the long values that did not change.
        _ if !unchanged.is_empty() => return Err(unfollowed("a long value was left out of a row")),
        b'U' => {
            let (_mark, (new, unchanged)) = (fields.u8()?, tuple(&mut fields, reader)?);
            Edit::Update { old: Some(first), new, unchanged }
        }
        b'I' => Edit::Insert(first),
        _ => Edit::Delete(first),
    })
}

/// A row, and the positions of the TOASTed values that were left out of it.
fn tuple(fields: &mut Fields<'_>, reader: &ValueReader) -> Result<(Row, Vec<usize>)> {
    let (mut packed, mut unchanged) = (Vec::with_capacity(fields.0.len().min(1024)), Vec::new());
    if usize::from(fields.u16()?) != reader.fields.len() {
        return Err(malformed());
    }
    for column in 0..reader.fields.len() {
        let kind = fields.u8()?;
        unchanged.extend((kind == b'u').then_some(column));
        let text = match kind {
            b'n' | b'u' => None,
            b't' => fields.value()?,
            _ => return Err(malformed()),
        };
        reader.pack(column, text, &mut packed)?;
    }
    Ok((Row::from_packed(&packed), unchanged))
}

fn unfollowed(cause: &str) -> Error {
    Error::new(SqlState::FEATURE_NOT_SUPPORTED, cause)
}

/// Tells upstream how far we have read, and before which place it may forget.
pub fn standby_status(read: Lsn, durable: Lsn, wants_reply: bool) -> Vec<u8> {
    // The last is our clock, which upstream only shows.
    let places = [read.0, durable.0, durable.0, 0].into_iter().flat_map(u64::to_be_bytes);
    [b'r'].into_iter().chain(places).chain([wants_reply.into()]).collect()
}
