//! A signed-in connection: the loop over its messages, simple queries, and recovery from errors.

use std::convert::Infallible;
use std::io::Write;
use std::pin::pin;

use hashbrown::HashMap;
use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::response::{EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use tidewatch_engine::{Prepared, Reply, Rows, Session, Status, Tag};
use tidewatch_types::{Error, SqlState};

use super::extended::{Portal, no_statement};
use super::rows::{self, Formats};
use super::wire::{Step, Stop, Wire, violation};
use crate::door::Visitor;

pub struct Connection<'a> {
    pub(super) wire: &'a mut Wire,
    visitor: &'a Visitor,
    pub(super) session: Session,
    /// The unnamed statement and the unnamed portal are under the empty name.
    pub(super) statements: HashMap<String, Prepared>,
    pub(super) portals: HashMap<String, Portal>,
    /// Set by an error in the extended protocol, after which all is ignored up to the next Sync.
    is_skipping: bool,
}

impl<'a> Connection<'a> {
    pub fn new(wire: &'a mut Wire, visitor: &'a Visitor, session: Session) -> Self {
        Self { wire, visitor, session, statements: HashMap::new(), portals: HashMap::new(), is_skipping: false }
    }

    pub async fn run(mut self) -> Step<Infallible> {
        self.ready();
        loop {
            self.wire.vigil.patience = self.session.patience(false);
            let (tag, request) = self.wire.receive_tagged().await?;
            if self.is_skipping && !matches!(tag, b'S' | b'X') {
                continue;
            }
            let step = match request {
                Ok(request) => self.handle(request).await,
                Err(error) => Err(error.into()),
            };
            match step {
                Ok(()) => {}
                Err(Stop::Failed(error)) if error.code != SqlState::ADMIN_SHUTDOWN => self.fail(&error),
                Err(stop) => return Err(stop),
            }
            if matches!(tag, b'Q' | b'S') {
                self.ready();
            }
        }
    }

    async fn handle(&mut self, request: Request) -> Step {
        match request {
            Request::Query(query) => self.query(&query.query).await,
            Request::Parse(parse) => Ok(self.parse(parse)?),
            Request::Bind(bind) => Ok(self.bind(bind)?),
            Request::Describe(describe) => Ok(self.describe(describe)?),
            Request::Execute(execute) => self.execute(execute).await,
            Request::Close(close) => Ok(self.close(close)?),
            Request::Flush(_) => self.wire.flush().await,
            Request::Sync(_) => Ok(self.session.sync().await?),
            // What is left of a COPY that failed.
            Request::CopyData(_) | Request::CopyDone(_) | Request::CopyFail(_) => Ok(()),
            Request::Terminate(_) => Err(Stop::Gone),
            _ => Err(Stop::Fatal(violation("invalid frontend message type"))),
        }
    }

    async fn query(&mut self, sql: &str) -> Step {
        self.statements.remove("");
        self.portals.remove("");
        let mut script = self.session.script(sql);
        let (mut is_empty, may_wait) = (true, script.may_wait());
        loop {
            let reply = self.wire.unless_gone(may_wait, pin!(self.session.next_reply(&mut script))).await?;
            let Some(reply) = reply else { break };
            is_empty = false;
            if let Some(mut rows) = self.answer(reply?).await? {
                let formats = Formats::default();
                rows::describe(self.wire, rows.columns(), std::iter::empty(), &formats);
                self.send_rows(&mut rows, &formats, usize::MAX).await?;
            }
        }
        if is_empty {
            self.wire.send(EmptyQueryResponse::new());
        }
        Ok(())
    }

    /// Sees a statement through, unless it has rows: the two protocols send those differently.
    pub(super) async fn answer(&mut self, reply: Reply) -> Step<Option<Rows>> {
        self.send_notices();
        match reply {
            Reply::Rows(rows) => return Ok(Some(rows)),
            Reply::Empty => self.wire.send(EmptyQueryResponse::new()),
            Reply::Done(tag) => {
                self.forget_what_ended(tag)?;
                self.complete(tag);
            }
            Reply::CopyIn(copy) => self.copy_in(copy).await?,
            Reply::CopyOut(copy) => self.copy_out(copy).await?,
        }
        Ok(None)
    }

    /// A subscription pins nothing while its reader dawdles, and has its own limit on that.
    pub(super) fn begin_transfer(&mut self, is_subscription: bool) {
        self.wire.vigil.patience = self.session.patience(true).filter(|_| !is_subscription);
    }

    pub(super) fn complete(&mut self, tag: Tag) {
        self.wire.write(b'C', |out| drop(write!(out, "{tag}\0")));
    }

    /// SQL can end things that the protocol made: statements by `DEALLOCATE`, and portals with their transaction.
    fn forget_what_ended(&mut self, tag: Tag) -> Result<(), Error> {
        if matches!(tag.command, "COMMIT" | "ROLLBACK") && self.session.status() == Status::Idle {
            self.portals.clear();
        }
        for name in self.session.take_deallocated() {
            match name {
                Some(name) => drop(self.statements.remove(&name).ok_or_else(|| no_statement(&name))?),
                None => self.statements.retain(|name, _| name.is_empty()),
            }
        }
        Ok(())
    }

    fn fail(&mut self, error: &Error) {
        self.visitor.note(error);
        self.session.fail();
        self.send_notices();
        self.wire.send_error("ERROR", error);
        self.is_skipping = true;
    }

    fn ready(&mut self) {
        self.is_skipping = false;
        self.send_notices();
        for (name, value) in self.session.take_reports() {
            self.wire.send(ParameterStatus::new(name.into(), value));
        }
        let status = match self.session.status() {
            Status::Idle => TransactionStatus::Idle,
            Status::InTransaction => TransactionStatus::Transaction,
            Status::Failed => TransactionStatus::Error,
        };
        if status == TransactionStatus::Idle {
            self.portals.clear();
        }
        self.wire.send(ReadyForQuery::new(status));
    }

    fn send_notices(&mut self) {
        for notice in self.session.take_notices() {
            self.wire.send_notice(notice.severity, &notice.report);
        }
    }
}
