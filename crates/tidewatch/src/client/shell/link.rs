//! The shell's connection: sends a statement and prints the replies as they come.

use std::io::{self, IsTerminal};

use futures_util::{FutureExt, SinkExt, StreamExt};
use pgwire::api::client::ClientInfo;
use pgwire::error::ErrorInfo;
use pgwire::messages::copy::{CopyData, CopyDone, CopyFail};
use pgwire::messages::response::{ErrorResponse, TransactionStatus};
use pgwire::messages::simplequery::Query;
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Request};
use pgwire::tokio::client::PgWireClient;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::input::Input;
use super::table::Table;
use crate::client::connection_lost;
use crate::failure::{Failure, Outcome};
use crate::terminal::{self, emit, printable};

const COPY_CHUNK: usize = 64 << 10;

pub struct Link {
    client: PgWireClient,
    /// Set when Ctrl-C cancels the statement instead of ending the program.
    interrupts: Option<Signal>,
    /// The result that is arriving.
    table: Option<Table>,
    is_copying_out: bool,
    /// Whether the server has yet to finish answering.
    is_busy: bool,
}

impl Link {
    pub fn new(client: PgWireClient) -> Self {
        Self { client, interrupts: None, table: None, is_copying_out: false, is_busy: false }
    }

    pub fn survive_interrupts(&mut self) -> Outcome {
        self.interrupts = Some(signal(SignalKind::interrupt())?);
        Ok(())
    }

    /// Whether a statement that failed has left the connection unusable.
    pub fn is_broken(&self) -> bool {
        self.is_busy
    }

    pub fn prompt(&self) -> &'static str {
        match self.client.transaction_status() {
            TransactionStatus::Idle => "tidewatch> ",
            TransactionStatus::Transaction => "tidewatch*> ",
            TransactionStatus::Error => "tidewatch!> ",
        }
    }

    /// `input` supplies the data if the statement turns out to be a `COPY … FROM STDIN`.
    pub async fn run(&mut self, sql: &str, input: &mut Input) -> Outcome {
        if sql.contains('\0') {
            return Err(Failure::new("a statement cannot hold a zero byte"));
        }
        self.is_busy = true;
        self.send(Request::Query(Query::new(sql.into()))).await?;
        let mut outcome = Ok(());
        while self.is_busy {
            match self.receive().await {
                Ok(Reply::ErrorResponse(error)) => outcome = Err(ErrorInfo::from(error).into()),
                Ok(Reply::CopyInResponse(_)) => self.copy_in(input).await?,
                Ok(reply) => self.show(reply)?,
                // A server that ends the connection says why first.
                Err(lost) => return outcome.and(Err(lost)),
            }
        }
        outcome
    }

    fn show(&mut self, reply: Reply) -> io::Result<()> {
        match reply {
            Reply::RowDescription(description) => self.table = Some(Table::new(&description.fields)),
            Reply::DataRow(row) => self.table.as_mut().map_or(Ok(()), |table| table.push(&row.data))?,
            Reply::CopyOutResponse(_) => self.is_copying_out = true,
            Reply::CopyData(copy) if io::stdout().is_terminal() => {
                let line = String::from_utf8_lossy(&copy.data);
                let fields: Vec<_> = line.trim_end_matches('\n').split('\t').map(printable).collect();
                emit(format!("{}\n", fields.join("\t")).as_bytes())?;
            }
            Reply::CopyData(copy) => emit(&copy.data)?,
            Reply::CommandComplete(complete) => match self.table.take() {
                Some(table) => table.finish()?,
                None if std::mem::take(&mut self.is_copying_out) => {}
                None => emit(format!("{}\n", printable(&complete.tag)).as_bytes())?,
            },
            Reply::NoticeResponse(notice) => {
                let notice = ErrorInfo::from(ErrorResponse::new(notice.fields));
                eprintln!("{}: {}", printable(&notice.severity.to_lowercase()), printable(&notice.message));
            }
            Reply::ReadyForQuery(ready) => {
                self.table.take().as_mut().map_or(Ok(()), Table::print_if_live)?;
                self.client.set_transaction_status(ready.status);
                (self.is_copying_out, self.is_busy) = (false, false);
            }
            _ => {}
        }
        Ok(())
    }

    async fn receive(&mut self) -> Outcome<Reply> {
        let mut reply = self.client.next().now_or_never();
        while reply.is_none() {
            self.table.as_mut().map_or(Ok(()), Table::print_if_live)?;
            let interrupt = async { self.interrupts.as_mut()?.recv().await };
            tokio::select! {
                biased;
                Some(()) = interrupt => self.client.cancel().await.map_err(Failure::new)?,
                next = self.client.next() => reply = Some(next),
                () = terminal::output_closed(), if self.table.as_ref().is_some_and(Table::is_live) => {
                    std::process::exit(0);
                }
            }
        }
        reply.flatten().and_then(Result::ok).ok_or_else(connection_lost)
    }

    async fn copy_in(&mut self, input: &mut Input) -> Outcome {
        let last = match self.send_data(input).await {
            Ok(()) => Request::CopyDone(CopyDone::new()),
            Err(failure) => Request::CopyFail(CopyFail::new(failure.message.clone())),
        };
        self.send(last).await
    }

    async fn send_data(&mut self, input: &mut Input) -> Outcome {
        let mut more = true;
        while more {
            let mut data = Vec::new();
            while more && data.len() < COPY_CHUNK {
                more = input.read_data(&mut data)?;
            }
            self.send(Request::CopyData(CopyData::new(data.into()))).await?;
            // Ctrl-C also ends whatever feeds the pipe, and that must not pass for the end of the data.
            tokio::task::yield_now().await;
            if self.interrupts.as_mut().is_some_and(|signal| signal.recv().now_or_never().is_some()) {
                return Err(Failure::new("canceled by user"));
            }
        }
        Ok(())
    }

    async fn send(&mut self, request: Request) -> Outcome {
        self.client.send(request).await.map_err(|_| connection_lost())
    }
}
