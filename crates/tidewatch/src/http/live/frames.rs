//! WebSocket frames on a [`Socket`].
//!
//! Tungstenite reads the client's frames and answers its pings, from the socket's buffers. Our own messages are
//! written straight into the output buffer, so they cost no allocation and leave no second buffer behind.

use std::io::{self, ErrorKind, Read, Write};

use bytes::Buf;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tidewatch_engine::Size;
use tidewatch_engine::limits::too_large;
use tidewatch_types::{Error, Result, SqlState};
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig, WebSocketContext};
use tokio_tungstenite::tungstenite::{self, Bytes, Message};

use crate::http::json::Json;
use crate::socket::Socket;

/// The limit before a client has signed in.
const MAX_GREETING: usize = 16 << 10;
/// Every socket keeps this for good. It is filled from memory, so being small costs no system calls.
const READ_BUFFER: usize = 1 << 10;

pub enum Incoming {
    Message(Bytes),
    /// No whole message is in the buffer.
    Nothing,
    Closed,
}

pub struct Frames {
    pub socket: Socket<TokioIo<Upgraded>>,
    protocol: WebSocketContext,
    /// None until the client has signed in.
    max_message: Option<Size>,
}

impl Frames {
    pub fn new(stream: Upgraded) -> Self {
        let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER).write_buffer_size(0);
        let protocol = WebSocketContext::new(Role::Server, Some(config));
        let mut frames = Self { socket: Socket::new(TokioIo::new(stream)), protocol, max_message: None };
        frames.limit(MAX_GREETING);
        frames
    }

    pub fn trust(&mut self, max_message: Size) {
        self.max_message = Some(max_message);
        self.limit(max_message.0);
        self.socket.trust();
    }

    /// Takes a message that has already arrived. After an error the socket cannot go on.
    pub fn next(&mut self) -> Result<Incoming> {
        loop {
            match self.protocol.read(&mut Buffers(&mut self.socket)) {
                Ok(Message::Text(text)) => return Ok(Incoming::Message(text.into())),
                Ok(Message::Binary(bytes)) => return Ok(Incoming::Message(bytes)),
                Ok(Message::Close(_)) => return Ok(Incoming::Closed),
                Ok(_) => {}
                Err(tungstenite::Error::Io(_)) => return Ok(Incoming::Nothing),
                Err(cause @ tungstenite::Error::Capacity(_)) => {
                    return Err(match self.max_message {
                        Some(most) => too_large("the message is too long", most, "Send less", "--max-request-size"),
                        None => Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, cause.to_string()),
                    });
                }
                Err(cause) => return Err(Error::new(SqlState::PROTOCOL_VIOLATION, cause.to_string())),
            }
        }
    }

    /// Queues our half of the closing handshake.
    pub fn close(&mut self, code: CloseCode) {
        let _ = self.protocol.close(&mut Buffers(&mut self.socket), Some(CloseFrame { code, reason: "".into() }));
    }

    fn limit(&mut self, bytes: usize) {
        self.protocol
            .set_config(|config| (config.max_message_size, config.max_frame_size) = (Some(bytes), Some(bytes)));
    }
}

/// Makes a text message of what `write` writes.
#[inline]
pub fn message<T>(out: &mut Vec<u8>, write: impl FnOnce(&mut Json) -> T) -> T {
    let start = out.len();
    let outcome = write(&mut Json(out));
    seal(out, start);
    outcome
}

fn seal(out: &mut Vec<u8>, start: usize) {
    let header = FrameHeader { opcode: OpCode::Data(Data::Text), ..FrameHeader::default() };
    let length = (out.len() - start) as u64;
    let (end, room) = (out.len(), header.len(length));
    out.resize(end + room, 0);
    out.copy_within(start..end, start + room);
    header.format(length, &mut &mut out[start..]).expect("there is room for the header");
}

/// The socket's buffers as a stream that never waits.
struct Buffers<'a, S>(&'a mut Socket<S>);

impl<S> Read for Buffers<'_, S> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.0.input.is_empty() {
            return Err(ErrorKind::WouldBlock.into());
        }
        (&mut self.0.input).reader().read(into)
    }
}

impl<S> Write for Buffers<'_, S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
