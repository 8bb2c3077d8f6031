//! `GRANT` and `REVOKE` of privileges.

use std::collections::BTreeSet;
use std::sync::Arc;

use sqlparser::ast::Ident;
use tidewatch_types::{Error, Result, SqlState};

use crate::bind::access::denied;
use crate::bind::ddl::Editor;
use crate::bind::ddl::names::check_kind;
use crate::catalog::{Definition, Privileges, no_schema};
use crate::parse::ddl::access::{Granted, RoleName};
use crate::parse::ddl::syntax::Object;

impl Editor<'_> {
    pub(super) fn grant(&mut self, words: &[Ident], on: &Granted, roles: &[RoleName], grants: bool) -> Result<()> {
        let objects = distinct(self.granted_objects(on)?, |object| object.id);
        let roles = roles.iter().map(|role| self.grantee(role)).collect::<Result<BTreeSet<_>>>()?;
        let words = distinct(words.iter().map(|word| word.value.as_str()), |word| *word);
        for object in objects {
            let privileges = privileges(&words, &object)?;
            if !self.catalog.owns(self.session.role, &object) {
                self.require(&object, Privileges::on(&object.kind))?;
                let verb = if grants { "were granted" } else { "could be revoked" };
                self.notices
                    .push(Error::new(SqlState::WARNING, format!("no privileges {verb} for \"{}\"", object.name)));
                continue;
            }
            if object.as_sequence().is_none() && grants && privileges.has_any(Privileges::SELECT) {
                roles.iter().try_for_each(|&role| self.bind(|binder| binder.check_grantable(&object, role)))?;
            }
            for &role in &roles {
                let before = self.catalog.granted(object.id, role);
                self.catalog.set_granted(
                    object.id,
                    role,
                    if grants { before | privileges } else { before - privileges },
                );
            }
        }
        Ok(())
    }

    fn granted_objects(&self, on: &Granted) -> Result<Vec<Arc<Definition>>> {
        let mut objects = Vec::new();
        match *on {
            Granted::Open => {}
            Granted::Named("schema", ref names) => {
                for name in names {
                    objects.push(self.locate(&Object::named("schema", name.clone()), "")?);
                }
            }
            Granted::Named(noun, ref names) => {
                for name in names {
                    let object = self.find_guarded(name)?;
                    if noun != "table" || Privileges::on(&object.kind) == Privileges::NONE {
                        check_kind(&object, noun)?;
                    }
                    objects.push(object);
                }
            }
            Granted::AllIn(noun, ref schemas) => {
                let is_meant = |it: &&Arc<Definition>| it.kind.noun() == noun || noun == "table" && it.kind.has_rows();
                for Ident { value: name, .. } in schemas {
                    let schema = self.catalog.schema(name).ok_or_else(|| no_schema(name))?;
                    if self.catalog.contents(name).any(|it| crate::system::is_derived(it.id)) {
                        return Err(denied(schema));
                    }
                    objects.extend(self.catalog.contents(name).filter(is_meant).cloned());
                }
            }
        }
        Ok(objects)
    }
}

/// The first item for each key, in their order.
fn distinct<T, K: Ord>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(key(item))).collect()
}

/// No words mean all that the object has.
fn privileges(words: &[&str], object: &Definition) -> Result<Privileges> {
    let possible = Privileges::on(&object.kind);
    let none = if words.is_empty() { possible } else { Privileges::NONE };
    words.iter().try_fold(none, |all, word| {
        let is_known = ["execute", "connect", "temp", "temporary"].contains(word);
        match Privileges::named(word) {
            Some(one) if possible.has_any(one) => Ok(all | one),
            None if !is_known => {
                Err(Error::new(SqlState::SYNTAX_ERROR, format!("unrecognized privilege type \"{word}\"")))
            }
            _ => {
                let message = format!("invalid privilege type {} for {}", word.to_uppercase(), object.kind.noun());
                Err(Error::new(SqlState::INVALID_GRANT_OPERATION, message))
            }
        }
    })
}
