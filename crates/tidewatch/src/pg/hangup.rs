//! Notices that a client has gone while its connection's task is busy with its statement.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

use crate::tls::Stream;

/// Says whether the client has hung up. It may be asked only while the stream is open.
pub fn probe(stream: &Stream) -> impl Fn() -> bool + Send + Sync + use<> {
    let socket = match stream {
        Stream::Left(plain) => plain.as_raw_fd(),
        Stream::Right(encrypted) => encrypted.get_ref().0.as_raw_fd(),
    };
    move || has_hung_up(socket).unwrap_or(false)
}

/// A peek would not see past what the client said last.
fn has_hung_up(socket: RawFd) -> io::Result<bool> {
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(1));
    poll.registry().register(&mut SourceFd(&socket), Token(0), Interest::READABLE)?;
    poll.poll(&mut events, Some(Duration::ZERO))?;
    Ok(events.iter().any(|event| event.is_read_closed()))
}
