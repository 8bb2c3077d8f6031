//! The PostgreSQL protocol.
//!
//! The pgwire crate supplies the messages and SCRAM. The loop is ours, because a subscription's rows must be sent as
//! they come, and its client watched while they don't.

mod cancel;
mod connection;
mod copy;
mod encryption;
mod extended;
mod rows;
mod startup;
mod wire;

use std::convert::Infallible;
use std::sync::Arc;

use pgwire::messages::startup::ParameterStatus;
use tokio::net::TcpStream;
use tokio::time::timeout;

pub use self::cancel::Backends;
use self::connection::Connection;
use self::wire::{Step, Stop, Wire};
use crate::server::{HTTP_PORT_PARAMETER, Protocol, SIGN_IN_DEADLINE, Server, TLS_PARAMETER, sign_in_timed_out};
use crate::tls::Stream;

pub async fn serve(stream: TcpStream, server: Arc<Server>) {
    let wire = match &server.tls {
        Some(tls) => timeout(SIGN_IN_DEADLINE, encryption::negotiate(stream, tls)).await,
        None => Ok(Ok(Wire::new(Stream::Left(stream)))),
    };
    let (Ok(Ok(mut wire)), mut shift) = (wire, server.shift(Protocol::Sql)) else { return };
    let stop = tokio::select! {
        biased;
        Err(stop) = converse(&mut wire, &server) => stop,
        reason = shift.over() => Stop::Fatal(reason),
    };
    if let Stop::Failed(error) | Stop::Fatal(error) = stop {
        wire.send_error("FATAL", &error);
    }
    wire.socket.finish().await;
}

async fn converse(wire: &mut Wire, server: &Server) -> Step<Infallible> {
    let (identity, settings) =
        timeout(SIGN_IN_DEADLINE, startup::sign_in(wire, server)).await.map_err(|_| sign_in_timed_out())??;
    let mut session = server.database.session_as(&identity);
    settings.into_iter().try_for_each(|(name, value)| session.set(&name, &value))?;
    let registration = server.backends.register(session.canceller());
    wire.send(ParameterStatus::new(HTTP_PORT_PARAMETER.into(), server.addresses.http.port().to_string()));
    wire.send(ParameterStatus::new(TLS_PARAMETER.into(), if wire.is_encrypted() { "on" } else { "off" }.into()));
    session.set_process_id(registration.message().pid);
    wire.send(registration.message());
    Connection::new(wire, session).run().await
}
