//! Keys, checks and foreign keys as one list, each with an OID.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use super::oid;
use crate::Catalog;
use crate::catalog::{Check, Definition, ForeignKey, Index};

/// Constraints have no ids, so each gets an OID from its table and its name. These lie above those of other objects.
const FIRST_OID: u32 = 1 << 30;

#[derive(Debug)]
pub struct Constraint {
    pub table: Arc<Definition>,
    pub name: String,
    pub columns: Vec<usize>,
    pub validated: bool,
    pub comment: Option<String>,
    pub rule: Rule,
}

#[derive(Debug)]
pub enum Rule {
    /// With the OID of its index.
    Key {
        index: u32,
        primary: bool,
    },
    Check(String),
    ForeignKey(ForeignKey),
}

pub fn all(catalog: &Catalog) -> BTreeMap<u32, Constraint> {
    let mut all = BTreeMap::new();
    for constraint in catalog.definitions().flat_map(|table| of_table(catalog, table)) {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((constraint.table.id, &constraint.name));
        let mut free = (FIRST_OID + hash as u32 % FIRST_OID..).filter(|oid| !all.contains_key(oid));
        all.insert(free.next().expect("there are more OIDs than constraints"), constraint);
    }
    all
}

pub fn of_table(catalog: &Catalog, table: &Arc<Definition>) -> Vec<Constraint> {
    let new = |name: &str, columns: &[usize], validated, comment: &Option<String>, rule| Constraint {
        table: table.clone(),
        name: name.into(),
        columns: columns.into(),
        validated,
        comment: comment.clone(),
        rule,
    };
    let key = |(index, &Index { ref columns, primary, .. }): (&Arc<Definition>, &Index)| {
        new(&index.name, columns, true, &index.comment, Rule::Key { index: oid(index.id), primary })
    };
    let check = |Check { name, condition, columns, validated, comment }: &Check| {
        new(name, columns, *validated, comment, Rule::Check(condition.text.clone()))
    };
    let foreign_key =
        |key: &ForeignKey| new(&key.name, &key.columns, key.validated, &key.comment, Rule::ForeignKey(key.clone()));
    let keys = catalog.indexes(table.id).filter(|(_, index)| index.constraint).map(key);
    keys.chain(table.checks().iter().map(check)).chain(table.foreign_keys().iter().map(foreign_key)).collect()
}
