//! The relations that list roles and policies, and the access lists of others.

use tidewatch_types::format::quote_identifier;

use super::{Cells, Relation, cells, table, view};
use crate::catalog::{Definition, PUBLIC_ID, Privileges, RoleId, StoredSql};
use crate::system::Description;
use crate::system::oids::PG_POLICY;

pub(super) const RELATIONS: &[Relation] = &[
    // Anyone may read this, so it has no passwords.
    table(
        "pg_authid",
        1260,
        "oid* oid; rolname name; rolsuper bool; rolinherit bool; rolcreaterole bool; rolcreatedb bool; rolcanlogin bool;
        rolreplication bool = f; rolbypassrls bool; rolconnlimit int4 = -1; rolpassword text = NULL;
        rolvaliduntil timestamptz",
        |it| {
            let rows = it.catalog.roles().map(|role| {
                let (is_admin, bypasses) = (role.id == RoleId::ADMIN, role.bypasses_policies);
                let (name, until) = (&role.name, role.valid_until);
                cells![role.id, name, role.is_superuser, role.inherits, is_admin, is_admin, role.can_log_in, bypasses, until]
            });
            rows.collect()
        },
    ),
    table("pg_auth_members", 1261, "roleid* oid; member* oid; grantor oid = 10; admin_option bool = f", |it| {
        let pairs = it.catalog.roles().flat_map(|role| role.member_of.iter().map(|group| (*group, role.id)));
        pairs.filter(|(group, _)| it.catalog.role(*group).is_some()).map(|(group, member)| cells![group, member]).collect()
    }),
    table(
        "pg_policy",
        PG_POLICY,
        "oid* oid; polname name; polrelid oid; polcmd char; polpermissive bool; polroles _oid; polqual text;
        polwithcheck text",
        |it| it.each(policy),
    ),
    view(
        "pg_policies",
        "schemaname name = nspname; tablename name = relname; policyname name = polname;
        permissive text = CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END;
        roles _name = CASE WHEN 0 = ANY (polroles) THEN '{public}'
            ELSE ARRAY(SELECT rolname FROM pg_authid a WHERE a.oid = ANY (polroles) ORDER BY rolname) END;
        cmd text = CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
            WHEN 'd' THEN 'DELETE' ELSE 'ALL' END;
        qual text = polqual; with_check text = polwithcheck",
        "FROM pg_policy JOIN pg_class c ON c.oid = polrelid JOIN pg_namespace n ON n.oid = relnamespace",
    ),
    table("pg_role_limits", 11_000, "rolname* name; subscriptions int8; memory int8", |it| {
        let limited = it.catalog.roles().filter(|role| role.subscription_limit.or(role.memory_limit).is_some());
        limited.map(|role| cells![&role.name, role.subscription_limit, role.memory_limit]).collect()
    }),
];

fn policy(_: &Description, definition: &Definition) -> Option<Cells> {
    let it = definition.as_policy()?;
    let command = if it.commands == Privileges::ALL { '*' } else { it.commands.spellings().next()?.1 };
    let shown = |sql: &Option<StoredSql>| sql.as_ref().map(|sql| format!("({})", sql.text));
    let (id, name, roles) = (definition.id, &definition.name, it.roles.clone());
    Some(cells![id, name, it.relation, command, it.is_permissive, roles, shown(&it.using), shown(&it.check)])
}

impl Description {
    /// Items such as `ann=r/admin`, the owner's first, unless nothing has been granted.
    pub(super) fn access_list(&self, object: &Definition) -> Option<Vec<String>> {
        let (catalog, owner) = (&self.catalog, self.catalog.owner(object));
        let name = |role| catalog.role(role).map(|role| quote_identifier(&role.name)).unwrap_or_default();
        let item = |(role, privileges): (RoleId, Privileges)| {
            format!("{}={}/{}", name(role), String::from_iter(privileges.spellings().map(|it| it.1)), name(owner))
        };
        let named = catalog.grantees(object.id).filter(|&role| role != RoleId::PUBLIC && role != owner);
        let grants = [RoleId::PUBLIC].into_iter().chain(named).map(|role| (role, catalog.granted(object.id, role)));
        let grants = Vec::from_iter(grants.filter(|(_, privileges)| *privileges != Privileges::NONE));
        let all = [(owner, Privileges::on(&object.kind))].into_iter().chain(grants.iter().copied());
        (!grants.is_empty() || object.id == PUBLIC_ID).then(|| all.map(item).collect())
    }
}
