//! `CREATE`, `ALTER` and `DROP POLICY`, and turning row security on and off.

use std::sync::Arc;

use sqlparser::ast::{self, Ident, ObjectName};
use tidewatch_plan::{Query, Relation};
use tidewatch_types::{Error, Result, SqlState, TableId};

use crate::bind::Binder;
use crate::bind::ddl::Editor;
use crate::bind::ddl::names::check_kind;
use crate::bind::query::{Input, product};
use crate::catalog::{Definition, Kind, POLICIES, Policy, Privileges, RoleId, StoredSql};
use crate::parse::ddl::access::{PolicyAction, Switch, Terms};
use crate::parse::ddl::syntax::Object;
use crate::parse::syntax::Spanned;

impl Editor<'_> {
    pub(super) fn change_policy(&mut self, name: &Ident, relation: &ObjectName, action: &PolicyAction) -> Result<()> {
        let may_be_absent = matches!(action, PolicyAction::Drop { if_exists: true });
        let relation = match self.find_secured(relation) {
            Ok(relation) => relation,
            Err(error) => return self.fail_unless(may_be_absent && error.code == SqlState::UNDEFINED_TABLE, error),
        };
        let find = |name: &Ident| self.catalog.policies(relation.id).find(|(it, _)| it.name == name.value);
        let error = |code, name: &Ident, state| {
            Error::new(
                code,
                format!("policy \"{}\" for {} \"{}\" {state}", name.value, relation.kind.noun(), relation.name),
            )
        };
        let exists = |name| error(SqlState::DUPLICATE_OBJECT, name, "already exists");
        match (action, find(name).map(|(it, policy)| (it.id, policy.clone()))) {
            (PolicyAction::Create { or_replace: false, .. }, Some(_)) => return Err(exists(name)),
            (&PolicyAction::Create { is_permissive, commands, ref terms, .. }, old) => {
                let (roles, using, check) = (vec![RoleId::PUBLIC], None, None);
                let blank = Policy { relation: relation.id, commands, is_permissive, roles, using, check };
                let policy = self.with_terms(blank, &relation, terms)?;
                match old {
                    Some((id, _)) => self.edit_policy(id, |old| *old = policy),
                    None => self.add_policy(&name.value, &relation, policy),
                }
            }
            (_, None) => {
                return self.fail_unless(may_be_absent, error(SqlState::UNDEFINED_OBJECT, name, "does not exist"));
            }
            (PolicyAction::Alter(terms), Some((id, old))) => {
                let policy = self.with_terms(old, &relation, terms)?;
                self.edit_policy(id, |old| *old = policy);
            }
            (PolicyAction::Rename(new), _) if find(new).is_some() => return Err(exists(new)),
            (PolicyAction::Rename(new), Some((id, _))) => self.edit(id, |it| it.name.clone_from(&new.value)),
            (PolicyAction::Comment(text), Some((id, _))) => self.edit(id, |it| it.comment.clone_from(text)),
            (PolicyAction::Drop { .. }, Some((id, _))) => _ = self.catalog.remove(id),
        }
        Ok(())
    }

    fn add_policy(&mut self, name: &str, relation: &Definition, policy: Policy) {
        let kind = Kind::Policy(Box::new(policy));
        self.catalog.insert(Arc::new(Definition::new(self.catalog.next_id(), POLICIES, name, Vec::new(), kind)));
        if !self.catalog.guard(relation.id).row_security {
            let hint = format!("Run ALTER TABLE {} ENABLE ROW LEVEL SECURITY.", relation.full_name());
            self.notices
                .push(Error::new(SqlState::WARNING, format!("policy \"{name}\" is not yet in force")).with_hint(hint));
        }
    }

    pub(super) fn edit_policy(&mut self, id: TableId, change: impl FnOnce(&mut Policy)) {
        self.edit(id, |definition| {
            if let Kind::Policy(policy) = &mut definition.kind {
                change(policy);
            }
        });
    }

    fn with_terms(
        &self,
        mut policy: Policy,
        relation: &Definition,
        Terms { roles, using, check }: &Terms,
    ) -> Result<Policy> {
        let misplaced = |message| Err(Error::new(SqlState::SYNTAX_ERROR, message));
        match policy.commands {
            Privileges::INSERT if using.is_some() => return misplaced("only WITH CHECK expression allowed for INSERT"),
            Privileges::SELECT | Privileges::DELETE if check.is_some() => {
                return misplaced("WITH CHECK cannot be applied to SELECT or DELETE");
            }
            _ => {}
        }
        if let Some(roles) = roles {
            policy.roles = roles.iter().map(|role| self.grantee(role)).collect::<Result<_>>()?;
        }
        let store = |written: &Option<_>| written.as_ref().map(|it| self.store_condition(it, relation)).transpose();
        Ok(Policy { using: store(using)?.or(policy.using), check: store(check)?.or(policy.check), ..policy })
    }

    fn store_condition(&self, written: &Spanned<ast::Expr>, relation: &Definition) -> Result<StoredSql> {
        self.bind(|binder| {
            let Input { relation: rows, range, .. } = binder.rows_of(relation, 0)?;
            binder.policy_condition(&written.node, relation, &range, |it, condition| {
                it.restrict(rows, vec![condition])
            })?;
            Ok(binder.store(&written.range))
        })
    }

    pub(in crate::bind::ddl) fn switch_row_security(&mut self, object: &Object, switches: &[Switch]) -> Result<()> {
        let relation = self.find_secured(&object.name)?;
        if object.noun != "table" {
            check_kind(&relation, object.noun)?;
        }
        self.catalog.edit_guard(relation.id, |guard| {
            switches.iter().for_each(|switch| match *switch {
                Switch::Enable(is_on) => guard.row_security = is_on,
                Switch::Force(is_on) => guard.is_forced = is_on,
            });
        });
        Ok(())
    }

    fn find_secured(&self, name: &ObjectName) -> Result<Arc<Definition>> {
        let relation = self.find_guarded(name)?;
        self.require_owner(&relation)?;
        if !relation.kind.has_rows() {
            check_kind(&relation, "table")?;
        }
        Ok(relation)
    }
}

impl Binder<'_> {
    /// A query that uses whatever a policy does.
    pub(in crate::bind::ddl) fn policy_query(&mut self, policy: &Policy) -> Result<Query> {
        let relation = self.environment.catalog.get(policy.relation).expect("a policy goes with its relation");
        let mut parts = Vec::<Relation>::new();
        for sql in policy.using.iter().chain(&policy.check) {
            let Input { relation: rows, range, .. } = self.rows_of(relation, 0)?;
            parts.push(self.condition_over(sql, relation, &range, |it, condition| it.restrict(rows, vec![condition]))?);
        }
        Ok(Query { relation: product(parts), outputs: Vec::new(), order: Vec::new() })
    }
}
