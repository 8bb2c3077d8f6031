//! The protocol's messages on a socket.

use std::io;
use std::pin::{Pin, pin};

use bytes::{Buf, BytesMut};
use pgwire::messages::copy::CopyData;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage as Request, ProtocolVersion};
use tidewatch_engine::Size;
use tidewatch_engine::limits::too_large;
use tidewatch_types::{Error, SqlState, format};

use super::vigil::Vigil;
use crate::server::Shift;
use crate::socket::Socket;
use crate::tls::Stream;

/// The limit before a client has signed in.
const MAX_GREETING: usize = 10_000;

/// Why a request was not carried out.
pub enum Stop {
    /// The statement failed, and the connection goes on.
    Failed(Error),
    /// The connection cannot go on, and the client is told why.
    Fatal(Error),
    /// The client has gone.
    Gone,
}

pub type Step<T = ()> = Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<io::Error> for Stop {
    fn from(_: io::Error) -> Self {
        Self::Gone
    }
}

pub fn violation(message: impl ToString) -> Error {
    Error::new(SqlState::PROTOCOL_VIOLATION, message.to_string())
}

pub struct Wire {
    pub socket: Socket<Stream>,
    pub context: DecodeContext,
    pub vigil: Vigil,
    /// None until the client has signed in.
    max_message: Option<Size>,
    scratch: BytesMut,
}

impl Wire {
    pub fn new(socket: Socket<Stream>, shift: Shift) -> Self {
        let context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        Self { socket, context, vigil: Vigil::new(shift), max_message: None, scratch: BytesMut::new() }
    }

    pub fn is_encrypted(&self) -> bool {
        matches!(self.socket.stream(), Stream::Right(_))
    }

    pub fn trust(&mut self, max_message: Size) {
        self.max_message = Some(max_message);
        self.socket.trust();
    }

    pub async fn receive(&mut self) -> Step<Request> {
        Ok(self.receive_tagged().await?.1?)
    }

    /// The next message's first byte, and the message unless it is too long or its text is not UTF-8.
    ///
    /// Replies go out only when there is no more to do, so a batch of requests costs one read and one write.
    pub async fn receive_tagged(&mut self) -> Step<(u8, Result<Request, Error>)> {
        loop {
            self.flush_if_full().await?;
            if let (Some(most), [tag, rest @ ..]) = (self.max_message, &self.socket.input[..])
                && let Some(length) = length_of(rest).filter(|&length| length > most.0)
            {
                // A client reads no answer until it has sent it all.
                let tag = *tag;
                Box::pin(self.pass_on(1 + length, |_| Ok(()))).await?;
                let error = too_large("the message is too long", most, "Send data by COPY", "--max-message-size");
                // What is left of a COPY that failed is not wanted anyway.
                return Ok((tag, if tag == b'd' { Ok(Request::CopyData(CopyData::default())) } else { Err(error) }));
            }
            if let Some(request) = self.decode()? {
                return Ok(request);
            }
            self.wait_for_input().await?;
        }
    }

    /// Gives `take` the data of CopyData messages as it arrives, and returns the first message of another kind.
    pub async fn receive_copy_data(&mut self, mut take: impl FnMut(&[u8]) -> Result<(), Error>) -> Step<Request> {
        self.flush().await?;
        loop {
            while self.socket.input.len() < 5 {
                self.vigil.wait(self.socket.read_in_bulk()).await?;
            }
            let length = self.socket.input.strip_prefix(b"d").and_then(length_of);
            // It is never held whole, so it may be of any length.
            let Some(left) = length.and_then(|it| it.checked_sub(4)) else { return self.receive().await };
            self.socket.input.advance(5);
            self.pass_on(left, &mut take).await?;
        }
    }

    /// Gives `take` the next `left` bytes as they arrive. They are all read even after an error, so that the next
    /// message can be found.
    async fn pass_on(&mut self, mut left: usize, mut take: impl FnMut(&[u8]) -> Result<(), Error>) -> Step {
        let mut taken = Ok(());
        while left > 0 {
            if self.socket.input.is_empty() {
                self.vigil.wait(self.socket.read_in_bulk()).await?;
            }
            let length = left.min(self.socket.input.len());
            taken = taken.and_then(|()| take(&self.socket.input[..length]));
            self.socket.input.advance(length);
            left -= length;
        }
        Ok(taken?)
    }

    /// Whether the next message that matters is a Sync.
    ///
    /// This waits to see it, which holds nothing up: a client must send Sync or Flush to be owed a reply.
    pub async fn sync_is_next(&mut self) -> Step<bool> {
        while self.socket.input.is_empty() {
            self.vigil.wait(self.socket.read()).await?;
        }
        let mut rest = &self.socket.input[..];
        while let [b'H' | b'C', body @ ..] = rest {
            rest = length_of(body).and_then(|length| body.get(length..)).unwrap_or_default();
        }
        Ok(rest.first() == Some(&b'S'))
    }

    /// Sends what is owed, then waits for `work` unless the client goes away first.
    pub async fn wait_for<T>(&mut self, work: impl Future<Output = Result<T, Error>>) -> Step<T> {
        self.flush().await?;
        self.socket.trim();
        Ok(self.unless_gone(true, pin!(work)).await??)
    }

    /// Waits for `work`. If it `may_never_end`, it is given up when the client goes away. It comes pinned because a
    /// statement's future has kilobytes, which each move would copy.
    pub async fn unless_gone<T>(&mut self, may_never_end: bool, work: Pin<&mut impl Future<Output = T>>) -> Step<T> {
        tokio::select! {
            biased;
            done = work => Ok(done),
            _ = self.socket.closed(), if may_never_end => Err(Stop::Gone),
        }
    }

    pub async fn flush(&mut self) -> Step {
        self.vigil.wait(self.socket.flush()).await
    }

    pub async fn flush_if_full(&mut self) -> Step {
        if self.socket.is_full() { self.flush().await } else { Ok(()) }
    }

    /// Sends a message whose body is written in place.
    #[inline]
    pub fn write(&mut self, tag: u8, body: impl FnOnce(&mut Vec<u8>)) {
        self.socket.output.push(tag);
        measured(&mut self.socket.output, 4, body);
    }

    pub fn send(&mut self, message: impl Message) {
        // Only a message past the protocol's size limits fails to encode, and half of one must not be sent.
        if message.encode(&mut self.scratch).is_ok() {
            self.socket.output.extend_from_slice(&self.scratch);
        }
        self.scratch.clear();
    }

    pub fn send_error(&mut self, severity: &str, error: &Error) {
        self.send(ErrorResponse::new(fields(severity, error)));
    }

    pub fn send_notice(&mut self, severity: &str, notice: &Error) {
        self.send(NoticeResponse::new(fields(severity, notice)));
    }

    async fn wait_for_input(&mut self) -> Step {
        let held = self.socket.input.len();
        self.flush().await?;
        self.socket.trim();
        // A flush that was held up may have read ahead.
        if self.socket.input.len() == held { self.vigil.wait(self.socket.read()).await } else { Ok(()) }
    }

    fn decode(&mut self) -> Step<Option<(u8, Result<Request, Error>)>> {
        let input = &mut self.socket.input;
        let is_tagged = !self.context.awaiting_frontend_startup;
        let Some(length) = input.get(usize::from(is_tagged)..).and_then(length_of) else { return Ok(None) };
        if self.max_message.is_none() && length > MAX_GREETING {
            let limit = format!("The limit is {MAX_GREETING} bytes.");
            return Err(Stop::Fatal(violation("invalid message length").with_detail(limit)));
        }
        if input.len() < usize::from(is_tagged) + length {
            return Ok(None);
        }
        let (tag, checked) = (input[0], if is_tagged { check_text(&input[..=length]) } else { Ok(()) });
        let request = Request::decode(input, &self.context).map_err(|cause| Stop::Fatal(violation(cause)))?;
        Ok(request.map(|request| (tag, checked.map(|()| request))))
    }
}

/// Writes the length of what `write` adds in front of it. `own` is 4 if the length counts itself, as a message's does.
#[inline]
pub fn measured(out: &mut Vec<u8>, own: usize, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    write(out);
    let length = (out.len() - start - 4 + own) as u32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

fn length_of(bytes: &[u8]) -> Option<usize> {
    bytes.first_chunk().map(|length| u32::from_be_bytes(*length) as usize)
}

/// The decoder would replace bytes that are not UTF-8, and so run another statement than was sent.
fn check_text(message: &[u8]) -> Result<(), Error> {
    let strings = match message[0] {
        b'Q' => 1,
        b'P' => 2,
        _ => 0,
    };
    let body = message.get(5..).unwrap_or_default();
    body.split(|&byte| byte == 0).take(strings).try_for_each(|text| format::utf8(text).map(drop))
}

fn fields(severity: &str, error: &Error) -> Vec<(u8, String)> {
    let position = error.position.map(|position| position.to_string());
    let fields = [
        (b'S', Some(severity)),
        (b'V', Some(severity)),
        (b'C', Some(error.code.as_str())),
        (b'M', Some(&error.message)),
        (b'D', error.detail.as_deref()),
        (b'H', error.hint.as_deref()),
        (b'P', position.as_deref()),
        (b'W', error.context.as_deref()),
    ];
    // A zero byte quoted from bad input would end its field early.
    fields.into_iter().filter_map(|(tag, text)| Some((tag, text?.replace('\0', "\\0")))).collect()
}
