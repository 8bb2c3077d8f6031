//! Running statements, and deciding when their replies may be given.
//!
//! A script's statements in an implicit transaction are run ahead, and their replies held back until it is committed.
//! If it meets a conflict it is run again under the committer's lock, and the client sees only the second replies.

use std::collections::VecDeque;

use tidewatch_sql::Source;
use tidewatch_types::{Error, Layout, Result, SqlState, Type, Value, Zone, cast, format};

use super::block::Block;
use super::cursors::is_fetch;
use super::{Prepared, Session, Then};
use crate::job::Job;
use crate::{CopyIn, Outcome, Reply, Tag};

/// The statements of one text, on their way through [`Session::next_reply`].
pub struct Script {
    statements: VecDeque<Source<'static>>,
    replies: VecDeque<Result<Reply>>,
    may_wait: bool,
}

impl Script {
    /// Whether any of its statements [may wait](Prepared::may_wait).
    pub fn may_wait(&self) -> bool {
        self.may_wait
    }
}

impl Session {
    /// Takes any number of statements, as PostgreSQL's simple protocol does. Nothing runs until a reply is asked for.
    pub fn script(&mut self, sql: &str) -> Script {
        self.caller.canceller.reset();
        let split = |()| -> Result<VecDeque<_>> {
            tidewatch_sql::Script::new(sql).map(|source| source.map(Source::into_owned)).collect()
        };
        match self.limits().check_statement(sql).and_then(split) {
            Ok(statements) => {
                Script { may_wait: statements.iter().any(is_fetch), statements, replies: VecDeque::new() }
            }
            Err(error) => {
                self.fail();
                Script { statements: VecDeque::new(), replies: [Err(error)].into(), may_wait: false }
            }
        }
    }

    /// The next statement's reply, which must be read to its end before another is asked for. There is none after the
    /// last statement, or after an error.
    pub async fn next_reply(&mut self, script: &mut Script) -> Option<Result<Reply>> {
        while script.replies.is_empty() {
            let source = script.statements.pop_front()?;
            let then = if script.statements.is_empty() { Then::Sync } else { Then::More };
            let stepped = match self.prepare_source(source, &[]) {
                Ok(prepared) if prepared.parameters().is_empty() => self.step(&prepared, Vec::new(), then, true).await,
                Ok(_) => Err(Error::new(SqlState::UNDEFINED_PARAMETER, "there is no parameter $1")),
                Err(error) => Err(error),
            };
            if stepped.is_err() || !self.history.can_hold_replies() || self.block != Block::Implicit {
                script.replies.extend(self.history.release_replies().map(Ok));
            }
            if let Err(error) = stepped {
                self.fail();
                script.statements.clear();
                script.replies.push_back(Err(error));
            }
        }
        script.replies.pop_front()
    }

    /// Runs a prepared statement, with a value of the right type for each parameter.
    pub async fn run(&mut self, prepared: &Prepared, parameters: Vec<Value<'static>>, then: Then) -> Result<Reply> {
        self.caller.canceller.reset();
        let stepped = self.step(prepared, parameters, then, then == Then::Sync).await;
        self.only_reply(stepped)
    }

    /// Stores the rows of a `COPY` whose data has all been written.
    pub async fn finish_copy(&mut self, copy: CopyIn) -> Result<Tag> {
        let (then, steps) = (copy.then, self.history.len());
        let stepped = async {
            let loaded = copy.finish()?;
            self.time_work();
            let reply = self.write(Job::Copy(loaded), "COPY FROM").await?;
            self.hold(reply, steps, then, true).await
        };
        let stepped = stepped.await;
        Ok(self.only_reply(stepped)?.outcome()?.tag)
    }

    /// Runs SQL to its end, and returns all that its last statement gave. With no parameters it may be a script.
    /// A parameter is converted to the type that the statement wants, and text is read as a literal would be.
    pub async fn execute(&mut self, sql: &str, parameters: &[Value<'_>]) -> Result<Outcome> {
        let executed = async {
            if !parameters.is_empty() {
                let prepared = self.prepare(sql, &[])?;
                check_count(&prepared, parameters.len())?;
                let values = parameters.iter().zip(prepared.parameters());
                let values = values.map(|(value, &ty)| convert(value, ty, self.zone())).collect::<Result<_>>()?;
                return whole(self.run(&prepared, values, Then::Sync).await?);
            }
            let (mut script, mut last) = (self.script(sql), whole(Reply::Empty)?);
            while let Some(reply) = self.next_reply(&mut script).await {
                last = whole(reply?)?;
            }
            Ok(last)
        };
        executed.await.inspect_err(|_| self.fail())
    }

    /// Runs one statement, and leaves its reply last among those that are held.
    async fn step(
        &mut self,
        prepared: &Prepared,
        parameters: Vec<Value<'static>>,
        then: Then,
        waits: bool,
    ) -> Result<()> {
        check_count(prepared, parameters.len())?;
        self.time_work();
        self.open_block(then);
        let steps = self.history.len();
        let reply = if prepared.is_empty() { Reply::Empty } else { self.dispatch(prepared, parameters, then).await? };
        self.hold(reply, steps, then, waits).await
    }

    /// `steps` is the history's length before the statement. If the reply `waits` for the commit, it may be replaced.
    async fn hold(&mut self, mut reply: Reply, steps: usize, then: Then, waits: bool) -> Result<()> {
        let is_open_ended = reply.is_open_ended();
        let is_replaceable = waits && self.block == Block::Implicit && !is_open_ended;
        if is_replaceable {
            reply.complete()?;
        }
        let earlier = self.history.hold_reply(reply, is_replaceable.then_some(steps));
        if then == Then::Sync && !is_open_ended {
            self.commit_implicit().await.inspect_err(|_| self.history.keep_replies(earlier))?;
        }
        Ok(())
    }

    fn only_reply(&mut self, stepped: Result<()>) -> Result<Reply> {
        let reply = self.history.release_replies().next_back();
        stepped.map(|()| reply.unwrap_or(Reply::Empty)).inspect_err(|_| self.fail())
    }
}

fn check_count(prepared: &Prepared, given: usize) -> Result<()> {
    let wanted = prepared.parameters().len();
    if given == wanted {
        return Ok(());
    }
    Err(Error::new(
        SqlState::PROTOCOL_VIOLATION,
        format!("{given} parameters were given, but the statement has {wanted}"),
    ))
}

fn whole(mut reply: Reply) -> Result<Outcome> {
    if reply.is_open_ended() || matches!(reply, Reply::CopyOut(_)) {
        return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, "COPY and SUBSCRIBE cannot be run with execute")
            .with_hint("Use Database::subscribe, or Session::script."));
    }
    reply.outcome()
}

fn convert(value: &Value<'_>, ty: Type, zone: &Zone) -> Result<Value<'static>> {
    let from = match value {
        Value::Null => return Ok(Value::Null),
        Value::Text(text) => {
            return format::parse_text(ty, format::utf8(text.as_bytes())?, zone).map(Value::into_owned);
        }
        Value::Array(_) if ty.layout() == Layout::Array => ty,
        Value::Array(_) => Type::Text.array(),
        Value::Int(_) if matches!(ty, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz) => ty,
        Value::Int(_) => Type::Int8,
        Value::Bool(_) => Type::Bool,
        Value::Float(_) => Type::Float8,
        Value::Numeric(_) => Type::Numeric,
        Value::Bytes(bytes) if ty == Type::Uuid => return format::parse_binary(ty, bytes).map(Value::into_owned),
        Value::Bytes(_) => Type::Bytea,
        Value::Jsonb(_) => Type::Jsonb,
        Value::Interval(_) => Type::Interval,
    };
    if cast::context(from, ty).is_none() || (from.layout() == Layout::Array) != (ty.layout() == Layout::Array) {
        return Err(Error::new(SqlState::DATATYPE_MISMATCH, format!("a parameter of type {ty} was given as {from}")));
    }
    cast::convert(from, ty, value.clone(), zone).map(Value::into_owned)
}
