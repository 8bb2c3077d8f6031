//! Operators and function calls.

use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr, FunctionArguments};
use tidewatch_types::expr::{Op, Origin};
use tidewatch_types::{Error, Expr, Modifier, Result, SqlState, Type, Value, function};

use super::Operand;
use super::compare::comparison;
use super::json::TAKES_ROWS;
use super::operand::Form;
use super::system::EXPAND_ARRAY;
use crate::bind::aggregate::WrittenCall;
use crate::bind::query::returns_set;
use crate::bind::types::precision;
use crate::bind::{Binder, Purpose, refuse};
use crate::parse::{quantified, start};
use crate::text::{Lexer, TokenKind};

impl Binder<'_> {
    pub(super) fn prefix_operator(&mut self, operator: &ast::Ident, expr: &ast::Expr) -> Result<Operand> {
        let (operand, at) = (self.expr(expr)?, start(operator.span));
        match operand.form {
            Form::Literal(origin) if operator.value == "-" && self.type_of(&operand).is_some() => {
                Ok(Operand::of(Form::Literal(Origin { negated: !origin.negated, ..origin }), at))
            }
            _ => self.apply(&operator.value, vec![operand], at),
        }
    }

    pub(super) fn binary_operator(
        &mut self,
        left: &ast::Expr,
        op: &BinaryOperator,
        right: &ast::Expr,
    ) -> Result<Operand> {
        if let BinaryOperator::Custom(joined) = op
            && let Some((operator, all)) = quantified::split(joined)
        {
            return self.quantified(left, &BinaryOperator::Custom(operator.into()), right, all);
        }
        let chained = matches!(left, ast::Expr::BinaryOp { op, .. } if comparison(op).is_some());
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        let at = left.at;
        match (comparison(op), op) {
            (Some(_), _) if chained => Err(self.source.syntax_error(self.operator_before(&right))),
            (Some(comparison), _) => Ok(Operand::new(self.compare(left, comparison, right)?, at)),
            (None, BinaryOperator::PGCustomBinaryOperator(_)) => Err(self.unsupported(op, at)),
            (None, _) => self.infix(&op.to_string(), left, right),
        }
    }

    pub(super) fn like(
        &mut self,
        operator: &str,
        text: &ast::Expr,
        pattern: &ast::Expr,
        escape: Option<&ast::Expr>,
    ) -> Result<Operand> {
        let text = self.expr(text)?;
        let pattern = match escape {
            Some(escape) => self.call_written("like_escape", [pattern, escape])?,
            None => self.expr(pattern)?,
        };
        self.infix(operator, text, pattern)
    }

    pub(super) fn infix(&mut self, operator: &str, left: Operand, right: Operand) -> Result<Operand> {
        let types = [self.type_of(&left), self.type_of(&right)];
        let resolved = function::resolve(operator, &types)
            .map_err(|error| self.source.place(error, self.operator_before(&right)))?;
        let at = left.at;
        self.resolved_call(resolved, vec![left, right], at)
    }

    /// Where the operator before an operand is written, which sqlparser's tree does not say.
    pub(in crate::bind) fn operator_before(&self, operand: &Operand) -> usize {
        let text = self.source.text();
        let operators = Lexer::new(text).take_while(|token| token.start < operand.at).filter(|token| {
            let is_word = |word: &&str| text[token.start..token.end].eq_ignore_ascii_case(word);
            token.kind == TokenKind::Operator || ["between", "ilike", "in", "is", "like", "when"].iter().any(is_word)
        });
        operators.last().map_or(operand.at, |token| token.start)
    }

    pub(super) fn extract(&mut self, field: &ast::DateTimeField, expr: &ast::Expr) -> Result<Operand> {
        let field = match field {
            ast::DateTimeField::Custom(name) => name.value.clone(),
            known => known.to_string().to_lowercase(),
        };
        let operand = self.expr(expr)?;
        let at = operand.at;
        self.apply("extract", vec![Operand::new(Expr::constant(Type::Text, field.into()), at), operand], at)
    }

    /// A call that SQL writes in a syntax of its own.
    pub(super) fn call_written<'e>(
        &mut self,
        name: &str,
        args: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Operand> {
        let args = self.exprs(args)?;
        let at = args.first().map_or(0, |first| first.at);
        self.apply(name, args, at)
    }

    pub(super) fn function(&mut self, function: &ast::Function) -> Result<Operand> {
        let ast::Function { name, parameters, args, null_treatment, .. } = function;
        let name = self.name(name)?;
        if let FunctionArguments::Subquery(query) = args {
            return self.array_subquery(query);
        }
        refuse([
            (null_treatment.is_some(), "IGNORE NULLS"),
            (!matches!(parameters, FunctionArguments::None), "a second list of arguments"),
            (name.name == "row", "a row constructor"),
            (name.name == "current_time", "type time with time zone"),
        ])
        .map_err(|error| self.source.place(error, name.at))?;

        let full_name = name.to_string();
        let built_in = name.built_in().unwrap_or(&full_name);
        let written = WrittenCall::new(name, function).map_err(|error| self.source.place(error, name.at))?;
        if let Some(operand) = self.routine_call(&written)? {
            return Ok(operand);
        }
        if let Some(operand) = self.aggregate_or_window(&written)? {
            return Ok(operand);
        }
        let args = written.args;
        if TAKES_ROWS.contains(&built_in) {
            return self.json_function(built_in, args, name.at);
        }
        if built_in == "make_interval" {
            return self.make_interval(args, name.at);
        }
        let args = plain_arguments(args).map_err(|error| self.source.place(error, name.at))?;
        match (built_in, &args[..]) {
            ("grouping", _) => self.grouping_call(&args, name.at),
            ("jwt_claim", [claim]) => self.claim(claim, name.at),
            (EXPAND_ARRAY, [array]) => self.expand_in_select_list(array, name.at),
            _ if returns_set(built_in) => self.set_in_select_list(built_in, &args, name.at),
            ("current_timestamp" | "localtimestamp" | "localtime", [ast::Expr::Value(digits)]) => {
                let digits = digits.to_string().parse().map_err(|_| self.source.syntax_error(start(digits.span)))?;
                let time = self.call(built_in, Vec::new(), name.at)?;
                let ty = self.type_of(&time).unwrap_or(Type::TimestampTz);
                self.explicit_cast(time, (ty, precision(Some(digits))))
            }
            _ => self.exprs(args).and_then(|args| self.call(built_in, args, name.at)),
        }
    }

    /// Any scalar function, those that the binder itself supplies included.
    pub(in crate::bind) fn call(&mut self, name: &str, mut args: Vec<Operand>, at: usize) -> Result<Operand> {
        let text = |text: &str| Ok(Operand::new(Expr::constant(Type::Text, text.into()), at));
        let identifier = |name: &str| Ok(Operand::new(Expr::constant(Type::Name, name.into()), at));
        match (name, args.len()) {
            ("now" | "current_timestamp" | "transaction_timestamp", 0) => self.clock(Type::TimestampTz, at),
            ("statement_timestamp", 0) => self.clock(Type::TimestampTz, at),
            ("age", 1) => self.age(args.remove(0), at),
            ("localtimestamp", 0) => self.clock(Type::Timestamp, at),
            ("localtime", 0) => self.clock(Type::Time, at),
            ("current_date", 0) => self.clock(Type::Date, at),
            ("current_user" | "current_role" | "session_user" | "user", 0) => self.user(name, at),
            ("current_database" | "current_catalog", 0) => identifier(self.environment.database),
            ("current_schema", 0) if self.progress.purpose == Purpose::Standing => {
                Err(self.unsupported("current_schema in a streaming query whose results are stored", at))
            }
            ("current_schema", 0) => match self.environment.schemas().next() {
                Some(schema) => identifier(&schema.name),
                None => Ok(Operand::new(Expr::constant(Type::Name, Value::Null), at)),
            },
            ("version", 0) => text(crate::VERSION),
            ("coalesce", 1..) => self.coalesce(args, at),
            ("nullif", 2) => self.nullif(args.remove(0), args.remove(0), at),
            _ if self.is_system_call(name, &args) => self.system_call(name, args, at),
            (_, count) => match Type::from_catalog_name(name).filter(|_| count == 1) {
                Some(ty) => self.explicit_cast(args.remove(0), (ty, Modifier::None)),
                None => self.apply(name, args, at),
            },
        }
    }

    pub(in crate::bind) fn apply(&mut self, name: &str, args: Vec<Operand>, at: usize) -> Result<Operand> {
        let types: Vec<_> = args.iter().map(|arg| self.type_of(arg)).collect();
        let resolved = function::resolve(name, &types).map_err(|error| self.source.place(error, at))?;
        self.resolved_call(resolved, args, at)
    }

    fn resolved_call(&mut self, resolved: function::Resolved, args: Vec<Operand>, at: usize) -> Result<Operand> {
        let function = resolved.function;
        if function.volatile {
            self.refuse_when_live(&format!("the volatile function {}()", function.name), at)?;
        }
        let args = args.into_iter().zip(resolved.args).map(|(arg, ty)| self.convert(arg, ty));
        let mut args = args.collect::<Result<Vec<_>>>()?;
        args.extend(function.zoned.then(|| self.zone()));
        Ok(Operand::new(Expr::new(resolved.result, Op::Call(function), args), at))
    }

    pub(super) fn clock(&mut self, ty: Type, at: usize) -> Result<Operand> {
        Ok(Operand::new(self.cast_expr(Expr::new(Type::TimestampTz, Op::Now, Vec::new()), ty), at))
    }

    pub(in crate::bind) fn refuse_when_live(&self, what: &str, at: usize) -> Result<()> {
        self.progress.purpose.live_noun().map_or(Ok(()), |noun| Err(self.unsupported(format!("{what} in {noun}"), at)))
    }

    /// The error for a function that the binder resolves itself.
    pub(in crate::bind) fn no_function(&self, name: &str, args: &[Operand], at: usize) -> Error {
        let types: Vec<_> = args.iter().map(|arg| self.type_of(arg)).collect();
        self.unresolved(name, &types, !types.is_empty() && types.iter().all(Option::is_none), at)
    }

    /// The error for a call that no function fits, or several do.
    pub(in crate::bind) fn unresolved(
        &self,
        name: &str,
        types: &[Option<Type>],
        is_ambiguous: bool,
        at: usize,
    ) -> Error {
        let (code, fault, hint) = if is_ambiguous {
            (SqlState::AMBIGUOUS_FUNCTION, "is not unique", "Could not choose a best candidate function.")
        } else {
            (SqlState::UNDEFINED_FUNCTION, "does not exist", "No function matches the given name and argument types.")
        };
        let types: Vec<_> = types.iter().map(|ty| ty.map_or("unknown".into(), |ty| ty.to_string())).collect();
        self.error(code, format!("function {name}({}) {fault}", types.join(", ")), at)
            .with_hint(format!("{hint} You might need to add explicit type casts."))
    }
}

/// Arguments that are given by position, and are not `*`.
pub fn plain_arguments(args: &[FunctionArg]) -> Result<Vec<&ast::Expr>> {
    let plain = args.iter().map(|arg| match name_and_value(arg)? {
        (None, expr) => Ok(expr),
        (Some(_), _) => Err(Error::unsupported("a named argument")),
    });
    plain.collect()
}

/// An argument that is not `*`, with the parameter that it names if it does.
pub fn name_and_value(arg: &FunctionArg) -> Result<(Option<&str>, &ast::Expr)> {
    match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok((None, expr)),
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), .. }
        | FunctionArg::ExprNamed { name: ast::Expr::Identifier(name), arg: FunctionArgExpr::Expr(expr), .. } => {
            Ok((Some(&name.value), expr))
        }
        _ => Err(Error::unsupported("* as an argument, other than in count(*),")),
    }
}
