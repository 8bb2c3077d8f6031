//! Roles, grants and policies.

use sqlparser::ast::{Expr, Ident, ObjectName};
use tidewatch_types::{Error, Result, SqlState};

use crate::catalog::Privileges;
use crate::parse::Parser;
use crate::parse::syntax::Spanned;

pub enum Access {
    CreateRole {
        name: RoleName,
        if_not_exists: bool,
        options: Vec<RoleOption>,
    },
    AlterRole {
        role: RoleName,
        options: Vec<RoleOption>,
    },
    DropRoles {
        roles: Vec<RoleName>,
        if_exists: bool,
    },
    Membership {
        groups: Vec<RoleName>,
        members: Vec<RoleName>,
        grants: bool,
    },
    /// No privileges means all.
    Privileges {
        privileges: Vec<Ident>,
        on: Granted,
        roles: Vec<RoleName>,
        grants: bool,
    },
    DropOwned {
        roles: Vec<RoleName>,
        cascade: bool,
    },
    Reassign {
        roles: Vec<RoleName>,
        to: RoleName,
    },
    Policy {
        name: Ident,
        relation: ObjectName,
        action: PolicyAction,
    },
}

pub enum RoleName {
    Named(String),
    Public,
    Current,
    Session,
}

pub enum RoleOption {
    /// A word such as `LOGIN`, and whether it is given without `NO`.
    Attribute(&'static str, bool),
    Password(Option<String>),
    ValidUntil(String),
    /// As they are written. A negative number is no limit.
    SubscriptionLimit(String),
    MemoryLimit(String),
    InRoles(Vec<RoleName>),
    Members(Vec<RoleName>),
}

pub enum Granted {
    /// Each with the kind of object that is asked for, where `table` stands for any relation.
    Named(&'static str, Vec<ObjectName>),
    AllIn(&'static str, Vec<Ident>),
    /// The database, or functions, which every role may use already.
    Open,
}

pub enum PolicyAction {
    Create { or_replace: bool, is_permissive: bool, commands: Privileges, terms: Box<Terms> },
    Alter(Box<Terms>),
    Rename(Ident),
    Comment(Option<String>),
    Drop { if_exists: bool },
}

pub struct Terms {
    pub roles: Option<Vec<RoleName>>,
    pub using: Option<Spanned<Expr>>,
    pub check: Option<Spanned<Expr>>,
}

/// `ENABLE ROW LEVEL SECURITY` or `FORCE …`, or their opposites.
pub enum Switch {
    Enable(bool),
    Force(bool),
}

const ATTRIBUTES: [&str; 7] = ["SUPERUSER", "LOGIN", "INHERIT", "BYPASSRLS", "CREATEDB", "CREATEROLE", "REPLICATION"];
const GRANTABLE: [&str; 8] =
    ["table", "stream", "window", "view", "materialized view", "notification", "sequence", "schema"];

impl Parser<'_> {
    /// A statement about access with its command tag, if one comes next.
    pub(super) fn access(&mut self) -> Result<Option<(&'static str, Access)>> {
        let mut eat_role = |verb: &str| {
            let is_mapping = self.sees(&format!("{verb} USER MAPPING FOR"));
            ["ROLE", "USER", "GROUP"].into_iter().find(|noun| !is_mapping && self.eat(&format!("{verb} {noun}")))
        };
        if let Some(noun) = eat_role("CREATE") {
            let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.role_name()?);
            let mut options = Vec::from_iter((noun == "USER").then_some(RoleOption::Attribute("LOGIN", true)));
            options.extend(self.role_options(true)?);
            return Ok(Some(("CREATE ROLE", Access::CreateRole { name, if_not_exists, options })));
        }
        if eat_role("ALTER").is_some() {
            self.refuse("ALTER ROLE", &["ALL"])?;
            let role = self.role_name()?;
            self.refuse("ALTER ROLE …", &["RENAME", "SET", "RESET", "IN DATABASE", "ADD", "DROP"])?;
            return Ok(Some(("ALTER ROLE", Access::AlterRole { role, options: self.role_options(false)? })));
        }
        if eat_role("DROP").is_some() {
            return Ok(Some((
                "DROP ROLE",
                Access::DropRoles { if_exists: self.eat("IF EXISTS"), roles: self.roles()? },
            )));
        }
        let starts = [
            "GRANT",
            "REVOKE",
            "DROP OWNED BY",
            "REASSIGN OWNED BY",
            "CREATE OR REPLACE POLICY",
            "CREATE POLICY",
            "ALTER POLICY",
            "DROP POLICY",
            "COMMENT ON POLICY",
        ];
        Ok(Some(match self.eat_any(&starts) {
            None => return Ok(None),
            Some(verb @ ("GRANT" | "REVOKE")) => self.grant(verb)?,
            Some("DROP OWNED BY") => {
                ("DROP OWNED", Access::DropOwned { roles: self.roles()?, cascade: self.cascades() })
            }
            Some("REASSIGN OWNED BY") => {
                let roles = self.roles()?;
                ("REASSIGN OWNED", Access::Reassign { roles, to: self.expect("TO").and_then(|()| self.role_name())? })
            }
            Some("CREATE OR REPLACE POLICY") => ("CREATE POLICY", self.row_policy("CREATE POLICY", true)?),
            Some("COMMENT ON POLICY") => ("COMMENT", self.row_policy("COMMENT", false)?),
            Some(tag) => (tag, self.row_policy(tag, false)?),
        }))
    }

    pub(super) fn role_name(&mut self) -> Result<RoleName> {
        Ok(match self.eat_any(&["CURRENT_USER", "CURRENT_ROLE", "SESSION_USER"]) {
            Some("SESSION_USER") => RoleName::Session,
            Some(_) => RoleName::Current,
            None => Some(self.name()?.value).filter(|name| name != "public").map_or(RoleName::Public, RoleName::Named),
        })
    }

    fn roles(&mut self) -> Result<Vec<RoleName>> {
        self.list(|parser| {
            parser.eat("GROUP");
            parser.role_name()
        })
    }

    fn role_options(&mut self, is_new: bool) -> Result<Vec<RoleOption>> {
        const PHRASES: &str = "PASSWORD NULL,PASSWORD,ENCRYPTED PASSWORD,VALID UNTIL,SUBSCRIPTION LIMIT,MEMORY LIMIT,\
            CONNECTION LIMIT - 1,IN ROLE,IN GROUP,ROLE,USER";
        let (mut options, mut seen) = (Vec::new(), Vec::new());
        self.eat("WITH");
        while !self.at_end() {
            let at = self.offset();
            let attribute = ATTRIBUTES
                .into_iter()
                .find_map(|word| self.eat_any(&[word, &format!("NO{word}")]).map(|written| (word, written == word)));
            let phrase = attribute.map(|(word, _)| word).or_else(|| PHRASES.split(',').find(|phrase| self.eat(phrase)));
            if phrase.is_some() && seen.contains(&phrase) {
                return Err(self.fault(SqlState::SYNTAX_ERROR, "conflicting or redundant options", at));
            }
            seen.push(phrase);
            options.push(match (attribute, phrase) {
                (Some((word, is_on)), _) => RoleOption::Attribute(word, is_on),
                (_, Some("PASSWORD NULL")) => RoleOption::Password(None),
                (_, Some("PASSWORD" | "ENCRYPTED PASSWORD")) => RoleOption::Password(Some(self.string()?)),
                (_, Some("VALID UNTIL")) => RoleOption::ValidUntil(self.string()?),
                (_, Some("SUBSCRIPTION LIMIT")) => RoleOption::SubscriptionLimit(self.plain_value()?),
                (_, Some("MEMORY LIMIT")) => RoleOption::MemoryLimit(self.plain_value()?),
                (_, Some("CONNECTION LIMIT - 1")) => continue,
                (_, Some(_)) if !is_new => return Err(self.source.syntax_error(at)),
                (_, Some("IN ROLE" | "IN GROUP")) => RoleOption::InRoles(self.roles()?),
                (_, Some(_)) => RoleOption::Members(self.roles()?),
                (_, None) => {
                    self.refuse("a role with", &["CONNECTION LIMIT", "ADMIN", "SYSID", "UNENCRYPTED"])?;
                    return Err(self.unexpected());
                }
            });
        }
        Ok(options)
    }

    fn grant(&mut self, verb: &'static str) -> Result<(&'static str, Access)> {
        let (grants, preposition) = (verb == "GRANT", if verb == "GRANT" { "TO" } else { "FROM" });
        self.refuse(verb, &["GRANT OPTION FOR", "ADMIN OPTION FOR", "ALTER SYSTEM"])?;
        let is_all = self.eat_any(&["ALL PRIVILEGES", "ALL"]).is_some();
        let words = if is_all { Vec::new() } else { self.list(Self::label)? };
        if self.sees("(") {
            return Err(self.unsupported("a privilege on columns").with_hint("Grant a view that has just those."));
        }
        let on = if is_all || self.sees("ON") { Some(self.granted(grants)?) } else { None };
        let roles = self.expect(preposition).and_then(|()| self.roles())?;
        self.refuse(verb, &["WITH GRANT OPTION", "WITH ADMIN OPTION", "GRANTED BY"])?;
        if !grants {
            self.cascades();
        }
        Ok(match on {
            Some(on) => (verb, Access::Privileges { privileges: words, on, roles, grants }),
            None => {
                let groups = words.into_iter().map(|word| RoleName::Named(word.value)).collect();
                (
                    if grants { "GRANT ROLE" } else { "REVOKE ROLE" },
                    Access::Membership { groups, members: roles, grants },
                )
            }
        })
    }

    fn granted(&mut self, grants: bool) -> Result<Granted> {
        self.expect("ON")?;
        if let Some(noun) = GRANTABLE.into_iter().find(|noun| self.eat(&format!("ALL {noun}s IN SCHEMA"))) {
            return Ok(Granted::AllIn(noun, self.list(Self::name)?));
        }
        // A relation may have the name of a kind.
        if matches!(self.peek(1).to_ascii_uppercase().as_str(), "TO" | "FROM" | "," | ".") {
            return Ok(Granted::Named("table", self.list(Self::qualified_name)?));
        }
        let open = ["DATABASE", "FUNCTION", "ROUTINE", "ALL FUNCTIONS IN SCHEMA", "ALL ROUTINES IN SCHEMA"];
        if grants && self.eat_any(&open).is_some() {
            return self.list(|parser| parser.object("function")).map(|_| Granted::Open);
        }
        self.refuse("revoking a privilege on", &open)?;
        self.refuse(
            "a privilege on",
            &[
                "ALL PROCEDURES",
                "DOMAIN",
                "FOREIGN",
                "LANGUAGE",
                "LARGE OBJECT",
                "PARAMETER",
                "PROCEDURE",
                "TABLESPACE",
                "TYPE",
            ],
        )?;
        Ok(Granted::Named(self.eat_any(&GRANTABLE).unwrap_or("table"), self.list(Self::qualified_name)?))
    }

    fn row_policy(&mut self, tag: &str, or_replace: bool) -> Result<Access> {
        let (if_exists, name) = (tag == "DROP POLICY" && self.eat("IF EXISTS"), self.name()?);
        let relation = self.expect("ON").and_then(|()| self.qualified_name())?;
        let action = match tag {
            "DROP POLICY" => {
                self.cascades();
                PolicyAction::Drop { if_exists }
            }
            "COMMENT" => PolicyAction::Comment(self.comment_text()?),
            "ALTER POLICY" if self.eat("RENAME TO") => PolicyAction::Rename(self.name()?),
            "ALTER POLICY" => PolicyAction::Alter(self.terms()?),
            _ => {
                let is_permissive = self.eat_any(&["AS PERMISSIVE", "AS RESTRICTIVE"]) != Some("AS RESTRICTIVE");
                let command = self.after("FOR", |parser| {
                    parser.eat_any(&["ALL", "SELECT", "INSERT", "UPDATE", "DELETE"]).ok_or_else(|| parser.unexpected())
                })?;
                let commands = command.and_then(Privileges::named).unwrap_or(Privileges::ALL);
                PolicyAction::Create { or_replace, is_permissive, commands, terms: self.terms()? }
            }
        };
        Ok(Access::Policy { name, relation, action })
    }

    fn terms(&mut self) -> Result<Box<Terms>> {
        let condition = |parser: &mut Self| parser.parenthesized(|parser| parser.spanned(Self::expr));
        let roles = self.after("TO", Self::roles)?;
        Ok(Box::new(Terms {
            roles,
            using: self.after("USING", condition)?,
            check: self.after("WITH CHECK", condition)?,
        }))
    }

    /// The actions of an `ALTER` that turns row security on or off, if that is what it does.
    pub(super) fn switches(&mut self) -> Result<Option<Vec<Switch>>> {
        let phrases = ["ENABLE", "DISABLE", "FORCE", "NO FORCE"].map(|verb| format!("{verb} ROW LEVEL SECURITY"));
        let switch = |parser: &mut Self| match phrases.iter().position(|phrase| parser.eat(phrase)) {
            Some(at @ ..2) => Ok(Switch::Enable(at == 0)),
            Some(at) => Ok(Switch::Force(at == 2)),
            None => Err(Error::unsupported("an ALTER that changes both row security and something else")),
        };
        phrases.iter().any(|phrase| self.sees(phrase)).then(|| self.list(switch)).transpose()
    }
}
