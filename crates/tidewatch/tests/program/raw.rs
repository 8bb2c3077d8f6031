//! A client that sends the protocol's messages one by one, and reports each reply as a short line of text.

use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use pgwire::api::client::Config;
use pgwire::api::client::auth::DefaultStartupHandler;
use pgwire::error::ErrorInfo;
use pgwire::messages::extendedquery::{Bind, Describe, Execute, Flush, Parse, Sync};
use pgwire::messages::simplequery::Query;
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Request};
use pgwire::tokio::client::PgWireClient;

use crate::soon;
use crate::support::{PASSWORD, Server};

pub struct Raw(pub PgWireClient);

impl Raw {
    pub async fn connect(server: &Server) -> Self {
        let mut config: Config = server.url().parse().unwrap();
        config.password(PASSWORD);
        Self(PgWireClient::connect(Arc::new(config), DefaultStartupHandler::new(), None).await.unwrap())
    }

    pub async fn send(&mut self, requests: impl IntoIterator<Item = Request>) {
        for request in requests {
            self.0.feed(request).await.unwrap();
        }
        soon(self.0.flush()).await.unwrap();
    }

    /// Sends `requests`, and returns the replies up to the next ReadyForQuery, joined by commas.
    pub async fn exchange(&mut self, requests: impl IntoIterator<Item = Request>) -> String {
        self.send(requests).await;
        self.until("ready").await
    }

    pub async fn until(&mut self, last: &str) -> String {
        let mut replies = vec![self.next().await];
        while replies.last().is_some_and(|reply| !reply.starts_with(last) && reply != "closed") {
            replies.push(self.next().await);
        }
        replies.join(", ")
    }

    pub async fn next(&mut self) -> String {
        let Some(Ok(reply)) = soon(self.0.next()).await else { return "closed".into() };
        match reply {
            Reply::ParseComplete(_) => "parsed".into(),
            Reply::BindComplete(_) => "bound".into(),
            Reply::RowDescription(_) => "columns".into(),
            Reply::DataRow(row) => values(&row.data).join("|"),
            Reply::PortalSuspended(_) => "suspended".into(),
            Reply::CommandComplete(complete) => complete.tag,
            Reply::EmptyQueryResponse(_) => "empty".into(),
            Reply::ErrorResponse(error) => ErrorInfo::from(error).code,
            Reply::NoticeResponse(_) => "notice".into(),
            Reply::ParameterStatus(status) => format!("{}={}", status.name, status.value),
            Reply::ReadyForQuery(ready) => format!("ready {}", ready.status as u8 as char),
            other => format!("{other:?}"),
        }
    }
}

fn values(mut data: &[u8]) -> Vec<String> {
    let mut values = Vec::new();
    while let Some((length, rest)) = data.split_first_chunk() {
        let (value, rest) = rest.split_at(i32::from_be_bytes(*length).max(0) as usize);
        values.push(String::from_utf8_lossy(value).into_owned());
        data = rest;
    }
    values
}

pub fn query(sql: &str) -> Request {
    Request::Query(Query::new(sql.into()))
}

pub fn parse(sql: &str) -> Request {
    Request::Parse(Parse::new(None, sql.into(), Vec::new()))
}

pub fn bind(parameters: &[&[u8]]) -> Request {
    let parameters = parameters.iter().map(|bytes| Some(bytes.to_vec().into())).collect();
    Request::Bind(Bind::new(None, None, Vec::new(), parameters, Vec::new()))
}

pub fn describe_portal(name: &str) -> Request {
    Request::Describe(Describe::new(b'P', Some(name.into())))
}

pub fn execute(limit: i32) -> Request {
    Request::Execute(Execute::new(None, limit))
}

pub fn flush() -> Request {
    Request::Flush(Flush::new())
}

pub fn sync() -> Request {
    Request::Sync(Sync::new())
}
