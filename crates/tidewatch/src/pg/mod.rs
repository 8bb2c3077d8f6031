//! The PostgreSQL protocol.
//!
//! The pgwire crate supplies the messages and SCRAM. The loop is ours, because a subscription's rows must be sent as
//! they come, and its client watched while they don't.

mod cancel;
mod connection;
mod copy;
mod encryption;
mod extended;
mod hangup;
mod rows;
mod startup;
mod vigil;
mod wire;

use std::convert::Infallible;
use std::sync::Arc;

use pgwire::messages::startup::ParameterStatus;
use tidewatch_engine::terminated;
use tokio::net::TcpStream;
use tokio::time::timeout;

pub use self::cancel::Backends;
use self::connection::Connection;
use self::wire::{Step, Stop, Wire};
use crate::door::Visitor;
use crate::server::{HTTP_PORT_PARAMETER, Protocol, SIGN_IN_DEADLINE, Server, TLS_PARAMETER, sign_in_timed_out};
use crate::socket::Socket;
use crate::tls::Stream;

pub async fn serve(stream: TcpStream, visitor: Arc<Visitor>, server: Arc<Server>) {
    let socket = match &server.tls {
        Some(tls) => timeout(SIGN_IN_DEADLINE, encryption::negotiate(stream, tls)).await,
        None => Ok(Ok(Socket::new(Stream::Left(stream)))),
    };
    let Ok(Ok(socket)) = socket else { return };
    let mut wire = Wire::new(socket, server.shift(Protocol::Sql));
    if let Err(Stop::Failed(error) | Stop::Fatal(error)) = converse(&mut wire, &visitor, &server).await {
        visitor.note(&error);
        wire.send_error("FATAL", &error);
    }
    wire.socket.finish().await;
}

async fn converse(wire: &mut Wire, visitor: &Visitor, server: &Server) -> Step<Infallible> {
    let (identity, settings) =
        timeout(SIGN_IN_DEADLINE, startup::sign_in(wire, visitor, server)).await.map_err(|_| sign_in_timed_out())??;
    let mut session = server.database.session_as(&identity);
    settings.into_iter().try_for_each(|(name, value)| session.set(&name, &value))?;
    session.canceller().watch_client(hangup::probe(wire.socket.stream()));
    let registration = server.backends.register(session.canceller());
    if *server.stopping.borrow() {
        return Err(terminated().into());
    }
    wire.send(ParameterStatus::new(HTTP_PORT_PARAMETER.into(), server.addresses.http.port().to_string()));
    wire.send(ParameterStatus::new(TLS_PARAMETER.into(), if wire.is_encrypted() { "on" } else { "off" }.into()));
    session.set_process_id(registration.message().pid);
    wire.send(registration.message());
    Connection::new(wire, visitor, session).run().await
}
