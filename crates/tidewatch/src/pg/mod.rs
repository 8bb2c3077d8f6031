//! The PostgreSQL protocol.
//!
//! The pgwire crate supplies the messages and SCRAM. The loop is ours, because a subscription's rows must be sent as
//! they come, and its client watched while they don't.

mod cancel;
mod connection;
mod copy;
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
use crate::server::{HTTP_PORT_PARAMETER, SIGN_IN_DEADLINE, Server, sign_in_timed_out};

pub async fn serve(stream: TcpStream, server: Arc<Server>) {
    let (mut wire, mut shift) = (Wire::new(stream), server.shift());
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
    session.set_process_id(registration.message().pid);
    wire.send(registration.message());
    Connection::new(wire, session).run().await
}
