//! `ALTER`, from after the kind of object.

use sqlparser::ast::Ident;
use tidewatch_types::{Error, Result};

use super::syntax::{Alter, ColumnAction, Ddl, Member, Object, SequenceOptions, TableAction};
use crate::parse::Parser;

const HAVE_COLUMNS: [&str; 6] = ["table", "stream", "notification", "window", "view", "materialized view"];

impl Parser<'_> {
    pub(super) fn alter(&mut self, noun: &'static str) -> Result<Ddl> {
        self.refuse(&format!("ALTER {}", noun.to_uppercase()), &["ALL IN TABLESPACE"])?;
        let if_exists = self.eat("IF EXISTS");
        let object = if noun == "table" { Object::named(noun, self.table_name()?) } else { self.object(noun)? };
        if matches!(noun, "channel" | "source" | "sink")
            && let Some(word) = self.eat_any(&["PAUSE", "RESUME"])
        {
            return Ok(Ddl::Alter { object, if_exists, alter: Alter::Pause(word == "PAUSE") });
        }
        if noun == "channel" {
            // Devices know it by its name.
            let error = self.unsupported("ALTER CHANNEL, other than to PAUSE or RESUME,");
            return Err(error.with_hint("Use CREATE OR REPLACE CHANNEL."));
        }
        let alter = match self.eat_any(&["RENAME TO", "RENAME", "SET SCHEMA", "OWNER TO"]) {
            Some("RENAME TO") => Alter::Rename(None, self.name()?),
            Some("RENAME") if HAVE_COLUMNS.contains(&noun) => {
                let member = self.member_kind()(self.name()?);
                self.expect("TO")?;
                Alter::Rename(Some(member), self.name()?)
            }
            Some("SET SCHEMA") if !matches!(noun, "schema" | "index") => Alter::SetSchema(self.name()?),
            Some("OWNER TO") => Alter::Owner(self.role_name()?),
            None if let Some(switches) = self.switches()? => Alter::RowSecurity(switches),
            None if self.at_end() => return Err(self.unexpected()),
            None if noun == "sequence" && !self.sees("SET") => Alter::Sequence(Box::new(self.sequence_options()?)),
            None if noun == "stream" => self.stream_action()?,
            None if noun == "rule" => self.rule_action()?,
            None if noun == "table" => {
                let table = object.name.to_string();
                Alter::Table(self.list(|parser| parser.table_action(&table))?)
            }
            None => return Err(self.unknown_action(noun)),
            Some(_) => return Err(self.unexpected()),
        };
        Ok(Ddl::Alter { object, if_exists, alter })
    }

    pub(super) fn unknown_action(&self, noun: &str) -> Error {
        const VERBS: &str = "ADD,ALTER,ATTACH,CALLED,CLUSTER,COST,DEPENDS,DETACH,DISABLE,DROP,ENABLE,EXTERNAL,FORCE,\
            IMMUTABLE,INHERIT,LEAKPROOF,NO,NOT,OF,OPTIONS,OWNER,PARALLEL,REPLICA,RESET,RETURNS,ROWS,SECURITY,SET,STABLE,\
            STRICT,SUPPORT,VOLATILE";
        let Some(verb) = VERBS.split(',').find(|verb| self.sees(verb)) else { return self.unexpected() };
        let is_of_column = matches!(verb, "ADD" | "ALTER" | "DROP");
        let next = Some(self.peek(1)).filter(|next| !is_of_column && *next != "(").unwrap_or_default();
        let error = self.unsupported(format!("ALTER {noun} … {verb} {next}").trim_end().to_uppercase());
        match noun {
            "stream" | "notification" | "window" if is_of_column => {
                error.with_hint("Its columns and checks are fixed. Drop it and create it again.")
            }
            "schema" | "table" | "index" | "sequence" => error,
            _ => error.with_hint(format!("Use CREATE OR REPLACE {}.", noun.to_uppercase())),
        }
    }

    /// Reads `CONSTRAINT` or `COLUMN`, which is also what no word means.
    fn member_kind(&mut self) -> fn(Ident) -> Member {
        if self.eat_any(&["CONSTRAINT", "COLUMN"]) == Some("CONSTRAINT") { Member::Constraint } else { Member::Column }
    }

    fn table_action(&mut self, table: &str) -> Result<TableAction> {
        self.refuse("ALTER TABLE …", &["ALTER CONSTRAINT"])?;
        Ok(match self.eat_any(&["ADD COLUMN", "ADD", "DROP", "VALIDATE CONSTRAINT", "ALTER COLUMN", "ALTER"]) {
            Some("ADD") if !self.sees_column() => TableAction::AddConstraint(self.table_constraint()?),
            Some("ADD COLUMN" | "ADD") => {
                let if_not_exists = self.eat("IF NOT EXISTS");
                TableAction::AddColumn { column: Box::new(self.column(table)?), if_not_exists }
            }
            Some("DROP") => {
                let (kind, if_exists) = (self.member_kind(), self.eat("IF EXISTS"));
                TableAction::Drop { member: kind(self.name()?), if_exists, cascade: self.cascades() }
            }
            Some("VALIDATE CONSTRAINT") => TableAction::Validate(self.name()?),
            Some(_) => TableAction::Column(self.name()?, Box::new(self.column_action()?)),
            None => return Err(self.unknown_action("table")),
        })
    }

    fn column_action(&mut self) -> Result<ColumnAction> {
        const PHRASES: &str = "TYPE,SET DATA TYPE,SET DEFAULT,DROP DEFAULT,SET NOT NULL,DROP NOT NULL,ADD GENERATED,\
            DROP IDENTITY,DROP EXPRESSION";
        self.refuse(
            "ALTER COLUMN …",
            &["SET STATISTICS", "SET STORAGE", "SET COMPRESSION", "SET (", "RESET", "OPTIONS"],
        )?;
        Ok(match PHRASES.split(',').find(|phrase| self.eat(phrase)) {
            Some("TYPE" | "SET DATA TYPE") => {
                let ty = self.data_type()?;
                self.collation()?;
                ColumnAction::Type { ty, using: self.after("USING", Self::expr)? }
            }
            Some("SET DEFAULT") => ColumnAction::Default(Some(self.spanned(Self::expr)?)),
            Some("DROP DEFAULT") => ColumnAction::Default(None),
            Some("ADD GENERATED") => {
                self.identity().map(|(always, options)| ColumnAction::AddIdentity { always, options })?
            }
            Some("DROP IDENTITY") => ColumnAction::DropIdentity { if_exists: self.eat("IF EXISTS") },
            Some("DROP EXPRESSION") => ColumnAction::DropExpression { if_exists: self.eat("IF EXISTS") },
            Some(phrase) => ColumnAction::NotNull(phrase == "SET NOT NULL"),
            None => self.identity_changes()?,
        })
    }

    fn identity_changes(&mut self) -> Result<ColumnAction> {
        let (mut always, mut options) = (None, SequenceOptions::default());
        loop {
            if self.eat("SET GENERATED") {
                always = Some(self.is_always()?);
            } else if !((self.sees("RESTART") || self.eat("SET")) && self.sequence_option(&mut options)?) {
                return Err(self.unexpected());
            }
            if self.at_end() || self.sees(",") {
                return Ok(ColumnAction::SetIdentity { always, options });
            }
        }
    }
}
