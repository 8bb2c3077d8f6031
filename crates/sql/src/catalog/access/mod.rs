//! Roles, owners and grants. They are kept apart from definitions, so that a hundred thousand roles slow no statement
//! that walks the catalog, and so that a grant on one of the system's relations does not store its columns.

mod policy;
mod privileges;
mod role;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use serde::{Deserialize, Serialize};
use tidewatch_types::TableId;

pub use self::policy::*;
pub use self::privileges::*;
pub use self::role::*;
use super::{Catalog, Definition, Kind, PUBLIC_ID, new_version};
use crate::system::is_derived;

/// Whose an object is, and whether its policies are in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard {
    pub owner: RoleId,
    pub row_security: bool,
    /// Whether they bind its owner too.
    pub is_forced: bool,
}

impl Default for Guard {
    fn default() -> Self {
        Self { owner: RoleId::ADMIN, row_security: false, is_forced: false }
    }
}

/// Names an [`Entry`]. Each is stored by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    Role(RoleId),
    Guard(TableId),
    Grant(TableId, RoleId),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entry {
    Role(Arc<Role>),
    Guard(Guard),
    Grant(Privileges),
}

/// Only what differs from a new database.
#[derive(Clone, Debug, Default)]
pub(super) struct Access {
    entries: OrdMap<Subject, Entry>,
    names: OrdMap<String, RoleId>,
}

static ADMINISTRATOR: LazyLock<Arc<Role>> = LazyLock::new(|| {
    let plain = Role::new(RoleId::ADMIN, ADMIN);
    Arc::new(Role { is_superuser: true, can_log_in: true, bypasses_policies: true, ..plain })
});

impl Catalog {
    /// Sets an entry, or with `None` removes it.
    pub fn put(&mut self, subject: Subject, entry: Option<Entry>) {
        let Access { entries, names } = &mut self.access;
        if entries.get(&subject) == entry.as_ref() {
            return;
        }
        if let Some(Entry::Role(old)) = entries.remove(&subject) {
            names.remove(&old.name);
        }
        if let Some(Entry::Role(new)) = &entry {
            names.insert(new.name.clone(), new.id);
        }
        entries.extend(entry.map(|entry| (subject, entry)));
        self.version = new_version();
    }

    /// Each entry that differs from an earlier catalog's, as it was and as it is.
    pub fn access_changes<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = (Subject, [Option<&'a Entry>; 2])> {
        before.access.entries.diff(&self.access.entries).map(|difference| match difference {
            DiffItem::Add(subject, new) => (*subject, [None, Some(new)]),
            DiffItem::Update { old: (subject, old), new: (_, new) } => (*subject, [Some(old), Some(new)]),
            DiffItem::Remove(subject, old) => (*subject, [Some(old), None]),
        })
    }

    /// Whether a role that an earlier catalog had might read other rows of the objects that it had.
    pub fn alters_rights(&self, before: &Self) -> bool {
        let is_new = |id| before.get(id).is_none();
        self.access_changes(before).any(|(subject, [old, _])| match subject {
            Subject::Role(_) => old.is_some(),
            Subject::Guard(id) | Subject::Grant(id, _) => !is_new(id),
        }) || self.changes(before).any(|[old, new]| {
            old.is_some() || new.is_some_and(|new| matches!(new.kind, Kind::Policy(_) | Kind::Rule(_)))
        })
    }

    pub fn role(&self, id: RoleId) -> Option<&Arc<Role>> {
        match self.access.entries.get(&Subject::Role(id)) {
            Some(Entry::Role(role)) => Some(role),
            _ => (id == RoleId::ADMIN).then(|| &*ADMINISTRATOR),
        }
    }

    pub fn role_named(&self, name: &str) -> Option<&Arc<Role>> {
        self.role(if name == ADMIN { RoleId::ADMIN } else { *self.access.names.get(name)? })
    }

    pub fn roles(&self) -> impl Iterator<Item = &Arc<Role>> {
        [RoleId::ADMIN].into_iter().chain(self.access.names.values().copied()).filter_map(|id| self.role(id))
    }

    /// What messages call a role.
    pub fn role_name(&self, id: RoleId) -> &str {
        self.role(id).map_or("public", |role| &role.name)
    }

    pub fn is_superuser(&self, id: RoleId) -> bool {
        id == RoleId::ADMIN || self.role(id).is_some_and(|role| role.is_superuser)
    }

    /// A role, and the groups that it reaches through roles which `follow` accepts.
    fn groups(&self, id: RoleId, follow: impl Fn(&Role) -> bool) -> Vec<RoleId> {
        let (mut found, mut seen, mut next) = (vec![id], BTreeSet::new(), 0);
        while let Some(&member) = found.get(next) {
            next += 1;
            for group in self.role(member).filter(|role| follow(role)).iter().flat_map(|role| &role.member_of) {
                // A dropped group stays on its members' lists, and no id is used twice.
                if *group != id && self.role(*group).is_some() && seen.insert(*group) {
                    found.push(*group);
                }
            }
        }
        found
    }

    /// Whether it is in a group, directly or not, whether or not it inherits from it.
    pub fn is_member(&self, id: RoleId, group: RoleId) -> bool {
        self.groups(id, |_| true).contains(&group)
    }

    /// The roles whose rights it has: itself, the groups that it inherits from, and `PUBLIC`.
    pub fn inherited(&self, id: RoleId) -> Vec<RoleId> {
        let mut roles = self.groups(id, |role| role.inherits);
        roles.push(RoleId::PUBLIC);
        roles
    }

    pub fn guard(&self, id: TableId) -> Guard {
        if let Some(Entry::Guard(guard)) = self.access.entries.get(&Subject::Guard(id)) {
            *guard
        } else {
            Guard::default()
        }
    }

    pub(crate) fn edit_guard(&mut self, id: TableId, change: impl FnOnce(&mut Guard)) {
        let mut guard = self.guard(id);
        change(&mut guard);
        self.put(Subject::Guard(id), (guard != Guard::default()).then_some(Entry::Guard(guard)));
    }

    /// The objects that have row security, or an owner other than the administrator.
    pub fn guarded(&self) -> impl Iterator<Item = (&Arc<Definition>, Guard)> {
        let entries = self.access.entries.range(Subject::Guard(TableId(0))..=Subject::Guard(TableId(u32::MAX)));
        entries.filter_map(|entry| match entry {
            (Subject::Guard(id), Entry::Guard(guard)) => Some((self.get(*id)?, *guard)),
            _ => None,
        })
    }

    /// A part of a relation, such as an index, belongs to that relation's owner.
    pub fn owner(&self, object: &Definition) -> RoleId {
        self.guard(object.part_of().unwrap_or(object.id)).owner
    }

    /// Whether a role may do all that an object's owner may.
    pub fn owns(&self, role: RoleId, object: &Definition) -> bool {
        self.is_superuser(role) || self.inherited(role).contains(&self.owner(object))
    }

    /// What has been granted to this very role.
    pub fn granted(&self, object: TableId, role: RoleId) -> Privileges {
        match self.access.entries.get(&Subject::Grant(object, role)) {
            Some(Entry::Grant(privileges)) => *privileges,
            _ => granted_at_first(object, role),
        }
    }

    pub(crate) fn set_granted(&mut self, object: TableId, role: RoleId, privileges: Privileges) {
        let entry = (privileges != granted_at_first(object, role)).then_some(Entry::Grant(privileges));
        self.put(Subject::Grant(object, role), entry);
    }

    /// The roles whose privileges on an object are not those that it began with.
    pub fn grantees(&self, object: TableId) -> impl Iterator<Item = RoleId> {
        let all = Subject::Grant(object, RoleId(0))..=Subject::Grant(object, RoleId(u32::MAX));
        self.access.entries.range(all).filter_map(|(subject, _)| match subject {
            Subject::Grant(_, role) => Some(*role),
            _ => None,
        })
    }

    /// All that a role may do with an object.
    pub fn privileges(&self, role: RoleId, object: &Definition) -> Privileges {
        if self.owns(role, object) {
            return Privileges::ALL;
        }
        let everyones = match object.kind {
            Kind::Schema if object.is_system() => Privileges::USAGE,
            _ if is_derived(object.id) => Privileges::SELECT,
            _ => Privileges::NONE,
        };
        self.inherited(role).into_iter().fold(everyones, |all, role| all | self.granted(object.id, role))
    }

    /// Gives an object's owner and grants to the id that it has from now on, or with `None` forgets them.
    pub(crate) fn move_access(&mut self, from: TableId, to: Option<TableId>) {
        let grants =
            self.grantees(from).map(|role| (Subject::Grant(from, role), to.map(|to| Subject::Grant(to, role))));
        for (old, new) in Vec::from_iter(grants.chain([(Subject::Guard(from), to.map(Subject::Guard))])) {
            let entry = self.access.entries.get(&old).cloned();
            self.put(old, None);
            new.into_iter().for_each(|new| self.put(new, entry.clone()));
        }
    }
}

fn granted_at_first(object: TableId, role: RoleId) -> Privileges {
    if (object, role) == (PUBLIC_ID, RoleId::PUBLIC) { Privileges::USAGE } else { Privileges::NONE }
}
