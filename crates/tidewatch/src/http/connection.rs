//! One HTTP connection: its TLS, its requests, and an end that loses no answer.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::header::EXPECT;
use futures_util::TryFutureExt;
use http_body_util::BodyExt;
use hyper::Request;
use hyper::body::{Frame, Incoming, SizeHint};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tidewatch_types::Error;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::problem::{Problem, malformed};
use crate::door::Visitor;
use crate::server::{Protocol, SIGN_IN_DEADLINE, Server};
use crate::tls::{self, Stream};

const MAX_HEAD: usize = 64 << 10;
/// For how long the rest of a refused request is read.
const DRAIN: Duration = Duration::from_secs(5);

pub async fn serve(stream: TcpStream, visitor: Arc<Visitor>, server: Arc<Server>, routes: Router) {
    let Ok(Ok((stream, routes))) = timeout(SIGN_IN_DEADLINE, encrypt(stream, &server, routes)).await else { return };
    let (mut http, mut shift, routes) =
        (http1::Builder::new(), server.shift(Protocol::Http), TowerToHyperService::new(routes));
    http.timer(TokioTimer::new()).header_read_timeout(SIGN_IN_DEADLINE).max_buf_size(MAX_HEAD);
    let service = service_fn(move |mut request: Request<Incoming>| {
        let (is_coming, visitor) = (!request.headers().contains_key(EXPECT), visitor.clone());
        request.extensions_mut().insert(visitor.clone());
        let answer = routes.call(request.map(|body| Drained { body: Body::new(body), is_coming }));
        answer.inspect_ok(move |response| {
            response.extensions().get::<Error>().into_iter().for_each(|it| visitor.note(it))
        })
    });
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service).with_upgrades());
    // An error here is one client's broken request or lost connection.
    tokio::select! {
        _ = &mut connection => return,
        _ = shift.over() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

/// A client that should have used TLS gets routes that only say so.
async fn encrypt(stream: TcpStream, server: &Server, routes: Router) -> io::Result<(Stream, Router)> {
    match &server.tls {
        Some(tls) if tls::is_handshake(&stream).await? => Ok((tls::accept(&tls.http, stream).await?, routes)),
        Some(_) => {
            let refuse = async || Problem::from(malformed("the server requires TLS").with_hint("Use https or wss."));
            Ok((Stream::Left(stream), Router::new().fallback(refuse)))
        }
        None => Ok((Stream::Left(stream), routes)),
    }
}

/// A body that is read to its end even if its route has no use for it. Closing with input unread would reset the
/// connection, and a client that was still sending would never see why it was refused.
struct Drained {
    body: Body,
    /// False while the client waits to be asked for it, and once it has ended.
    is_coming: bool,
}

impl HttpBody for Drained {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let polled = Pin::new(&mut self.body).poll_frame(cx);
        self.is_coming = !matches!(polled, Poll::Ready(None | Some(Err(_))));
        polled
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Drained {
    fn drop(&mut self) {
        if self.is_coming && !self.body.is_end_stream() {
            let mut rest = std::mem::take(&mut self.body);
            tokio::spawn(timeout(DRAIN, async move { while let Some(Ok(_)) = rest.frame().await {} }));
        }
    }
}
