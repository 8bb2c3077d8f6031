//! `CREATE FUNCTION` and `CREATE AGGREGATE`.

use sqlparser::ast::{DataType, Ident};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;
use tidewatch_types::{Error, Result, SqlState};

use super::syntax::{Aggregate, Body, Ddl, Fold, Function, Parameter};
use crate::Source;
use crate::catalog::Volatility;
use crate::parse::Parser;

/// A function's clauses, which may come in any order.
#[derive(Default)]
struct Clauses {
    language: Option<String>,
    strict: bool,
    volatility: Volatility,
    search_path: Option<String>,
    body: Option<Body>,
    /// The subject of each clause so far.
    subjects: Vec<&'static str>,
}

impl Parser<'_> {
    pub(super) fn function(&mut self, or_replace: bool) -> Result<Ddl> {
        let (name, mut parameters) = (self.qualified_name()?, self.parameters()?);
        let (result, returns_set) = if self.eat("RETURNS TABLE") {
            let output = |parser: &mut Self| Ok(Parameter { is_input: false, is_output: true, ..parser.parameter()? });
            parameters.extend(self.parenthesized(|parser| parser.list(output))?);
            (None, true)
        } else if !self.sees("RETURNS NULL") && self.eat("RETURNS") {
            let returns_set = self.eat("SETOF");
            (if self.eat("record") { None } else { Some(self.data_type()?) }, returns_set)
        } else {
            (None, false)
        };
        let mut clauses = Clauses::default();
        while !self.at_end() {
            self.function_clause(&mut clauses)?;
        }
        let Clauses { language, strict, volatility, search_path, body, .. } = clauses;
        let mut body = body.ok_or_else(|| invalid("no function body specified"))?;
        match language.as_deref() {
            None if body.is_quoted => return Err(invalid("no language specified")),
            None | Some("sql") => body.text = only_query(&body.text)?,
            Some(other) => return Err(Error::unsupported(format!("a function in language {other}"))),
        }
        let function =
            Function { name, or_replace, parameters, result, returns_set, strict, volatility, search_path, body };
        Ok(Ddl::Function(Box::new(function)))
    }

    fn function_clause(&mut self, clauses: &mut Clauses) -> Result<()> {
        const PHRASES: &str = "LANGUAGE,IMMUTABLE,STABLE,VOLATILE,STRICT,RETURNS NULL ON NULL INPUT,CALLED ON NULL INPUT,\
            LEAKPROOF,NOT LEAKPROOF,SECURITY INVOKER,EXTERNAL SECURITY INVOKER,PARALLEL,COST,ROWS,\
            SET search_path FROM CURRENT,SET search_path TO,SET search_path =,AS,RETURN,BEGIN ATOMIC";
        let at = self.offset();
        let Some(phrase) = PHRASES.split(',').find(|phrase| self.eat(phrase)) else {
            let refused = ["SECURITY DEFINER", "EXTERNAL SECURITY DEFINER", "SET", "SUPPORT", "TRANSFORM", "WINDOW"];
            return self.refuse("a function with", &refused).and(Err(self.unexpected()));
        };
        let subject = match phrase {
            "IMMUTABLE" | "STABLE" => "VOLATILE",
            "RETURNS NULL ON NULL INPUT" | "CALLED ON NULL INPUT" => "STRICT",
            "RETURN" | "BEGIN ATOMIC" => "AS",
            _ => phrase,
        };
        if clauses.subjects.contains(&subject) {
            return Err(self.fault(SqlState::SYNTAX_ERROR, "conflicting or redundant options", at));
        }
        clauses.subjects.extend((!subject.starts_with("SET")).then_some(subject));
        match phrase {
            "LANGUAGE" => clauses.language = Some(self.plain_value()?.to_ascii_lowercase()),
            "IMMUTABLE" => clauses.volatility = Volatility::Immutable,
            "STABLE" => clauses.volatility = Volatility::Stable,
            "STRICT" | "RETURNS NULL ON NULL INPUT" => clauses.strict = true,
            "SET search_path TO" | "SET search_path =" => clauses.search_path = Some(self.schema_list()?),
            "AS" => clauses.body = Some(Body { text: self.string()?, is_quoted: true }),
            "RETURN" => clauses.body = Some(self.returned()?),
            "BEGIN ATOMIC" => clauses.body = Some(self.atomic()?),
            // Hints to PostgreSQL's planner.
            "PARALLEL" | "COST" | "ROWS" => drop(self.plain_value()?),
            _ => {}
        }
        Ok(())
    }

    fn returned(&mut self) -> Result<Body> {
        let range = self.spanned(Self::expr)?.range;
        Ok(Body { text: format!("SELECT {}", &self.source.text()[range]), is_quoted: false })
    }

    fn atomic(&mut self) -> Result<Body> {
        let body = if self.eat("RETURN") {
            self.returned()?
        } else if self.sees_query() {
            Body { text: self.source.text()[self.spanned(Self::query)?.range].into(), is_quoted: false }
        } else {
            return Err(not_one_query());
        };
        self.expect(";")?;
        if self.eat("END") { Ok(body) } else { Err(not_one_query()) }
    }

    fn parameters(&mut self) -> Result<Vec<Parameter>> {
        if self.eat("( )") || self.eat("( * )") {
            return Ok(Vec::new());
        }
        self.parenthesized(|parser| parser.list(Self::parameter))
    }

    pub(super) fn argument_types(&mut self) -> Result<Vec<DataType>> {
        Ok(self.parameters()?.into_iter().filter(|it| it.is_input).map(|parameter| parameter.ty).collect())
    }

    fn parameter(&mut self) -> Result<Parameter> {
        self.refuse("a parameter list with", &["VARIADIC", "ORDER BY"])?;
        let mode = self.eat_any(&["INOUT", "IN OUT", "IN", "OUT"]).unwrap_or("IN");
        let (name, ty) = self.name_and_type()?;
        self.refuse("a parameter list with", &["ORDER BY", "%"])?;
        let default = self.eat_any(&["DEFAULT", "="]).map(|_| self.spanned(Self::expr)).transpose()?;
        Ok(Parameter { name, ty, is_input: mode != "OUT", is_output: mode != "IN", default })
    }

    /// The first word is a name unless a type that starts with it is all that there is.
    fn name_and_type(&mut self) -> Result<(Option<Ident>, DataType)> {
        let unnamed = self.library.try_parse(|library| {
            let ty = library.parse_data_type()?;
            match &library.peek_token_ref().token {
                Token::Word(word) if !matches!(word.keyword, Keyword::DEFAULT | Keyword::ORDER) => {
                    library.expected_ref("the end of a parameter", library.peek_token_ref())
                }
                _ => Ok(ty),
            }
        });
        match unnamed {
            Ok(ty) => Ok((None, ty)),
            Err(_) => Ok((Some(self.label()?), self.data_type()?)),
        }
    }

    pub(super) fn aggregate(&mut self, or_replace: bool) -> Result<Ddl> {
        let name = self.qualified_name()?;
        if self.peek(2) == "=" {
            return Err(self.unsupported("the old syntax of CREATE AGGREGATE"));
        }
        let (arguments, plain, moving) = (self.argument_types()?, Fold::default(), Fold::default());
        let mut aggregate = Aggregate { name, or_replace, arguments, plain, moving };
        self.parenthesized(|parser| parser.list(|parser| parser.aggregate_attribute(&mut aggregate)))?;
        Ok(Ddl::Aggregate(Box::new(aggregate)))
    }

    fn aggregate_attribute(&mut self, aggregate: &mut Aggregate) -> Result<()> {
        let (at, name) = (self.offset(), self.label()?.value);
        let (fold, attribute) = match name.strip_prefix('m') {
            Some(attribute) => (&mut aggregate.moving, attribute),
            None => (&mut aggregate.plain, name.as_str()),
        };
        let has_value = self.eat("=");
        match attribute {
            "stype" if has_value => fold.state = Some(self.data_type()?),
            "initcond" if has_value => fold.initial = Some(self.plain_value()?),
            "sfunc" if has_value => fold.step = Some(self.spanned(Self::qualified_name)?),
            "invfunc" if has_value && name == "minvfunc" => fold.inverse = Some(self.spanned(Self::qualified_name)?),
            "finalfunc" if has_value => fold.finish = Some(self.spanned(Self::qualified_name)?),
            // These only allow PostgreSQL other ways to the same result.
            "combinefunc" | "finalfunc_modify" | "parallel" if has_value => drop(self.qualified_name()?),
            "sspace" if has_value => drop(self.plain_value()?),
            _ => {
                let error = Error::unsupported(format!("the aggregate attribute \"{name}\""));
                return Err(self.source.place(error, at));
            }
        }
        Ok(())
    }
}

/// A body's query, without what is around it.
fn only_query(body: &str) -> Result<String> {
    let statements =
        crate::Script::new(body).collect::<Result<Vec<Source<'_>>>>().map_err(|e| e.with_position(None))?;
    let [statement] = &statements[..] else { return Err(not_one_query()) };
    let verb = statement.text().split(|character: char| !character.is_ascii_alphabetic()).next().unwrap_or_default();
    let is_write = ["INSERT", "UPDATE", "DELETE", "TRUNCATE", "CREATE", "ALTER", "DROP", "SET"];
    if is_write.iter().any(|write| verb.eq_ignore_ascii_case(write)) {
        Err(not_one_query())
    } else {
        Ok(statement.text().into())
    }
}

fn not_one_query() -> Error {
    Error::unsupported("a function whose body is anything but one query")
}

fn invalid(message: &str) -> Error {
    Error::new(SqlState::INVALID_FUNCTION_DEFINITION, message)
}
