//! A connection with a buffer each way, shared by both protocols. Every wait here may be abandoned and begun again.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};

/// Output is written out once it reaches this size, so that a large result moves at its reader's pace.
const OUTPUT_CHUNK: usize = 128 << 10;
const READ_CHUNK: usize = 64 << 10;
const BULK_CHUNK: usize = 256 << 10;
/// How much a signed-in client may send without reading the replies. Past this, it must read to go on.
const READ_AHEAD: usize = 256 << 20;
/// The largest buffer that a quiet connection keeps.
const IDLE_CAPACITY: usize = 4 << 10;
/// How long a connection that we end is given to read why.
pub const LINGER: Duration = Duration::from_millis(500);

pub struct Socket<S> {
    stream: S,
    pub input: BytesMut,
    pub output: Vec<u8>,
    /// How much of `output` has gone.
    written: usize,
    read_ahead: usize,
    /// Whether the client has said all that it will. It may still be listening.
    input_ended: bool,
    /// Whether a buffer has grown past what a quiet connection keeps.
    has_grown: bool,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Socket<S> {
    pub fn new(stream: S) -> Self {
        let (input, output) = (BytesMut::new(), Vec::new());
        Self { stream, input, output, written: 0, read_ahead: 0, input_ended: false, has_grown: false }
    }

    pub fn stream(&self) -> &S {
        &self.stream
    }

    /// Lets a client that has signed in write ahead of its reading.
    pub fn trust(&mut self) {
        self.read_ahead = READ_AHEAD;
    }

    /// Waits for more input.
    pub async fn read(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.poll_read(cx)).await
    }

    /// Like [`read`](Self::read), for when much may come. Once much has, it reads straight into a large buffer.
    pub async fn read_in_bulk(&mut self) -> io::Result<()> {
        if !self.has_grown || self.input_ended {
            return self.read().await;
        }
        // Reads that never have to wait would keep the thread's other connections waiting.
        tokio::task::yield_now().await;
        self.input.reserve(BULK_CHUNK);
        self.input_ended = !matches!(self.stream.read_buf(&mut self.input).await, Ok(1..));
        if self.input_ended { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    /// Writes all the output. While that is held up it reads, or a client that writes first would deadlock with us.
    pub async fn flush(&mut self) -> io::Result<()> {
        poll_fn(|cx| {
            let flushed = self.poll_flush(cx);
            if flushed.is_pending() {
                let _ = self.poll_read_ahead(cx);
            }
            flushed
        })
        .await
    }

    pub fn is_full(&self) -> bool {
        self.output.len() >= OUTPUT_CHUNK
    }

    pub async fn flush_if_full(&mut self) -> io::Result<()> {
        if self.is_full() { self.flush().await } else { Ok(()) }
    }

    /// Returns once the client has gone, keeping whatever it sends before then.
    pub async fn closed(&mut self) -> io::Error {
        poll_fn(|cx| self.poll_read_ahead(cx)).await
    }

    /// Sends the last words. Closing with input unread would reset the connection, and they might be lost.
    pub async fn finish(&mut self) {
        let farewell = async {
            self.flush().await?;
            self.stream.shutdown().await?;
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await
        };
        let _ = tokio::time::timeout(LINGER, farewell).await;
    }

    /// Gives back the memory that a burst needed.
    pub fn trim(&mut self) {
        if self.has_grown && self.input.is_empty() && self.output.is_empty() {
            (self.input, self.output, self.has_grown) = (BytesMut::new(), Vec::new(), false);
        }
    }

    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.input_ended {
            // Reading by way of the stack means that a connection holds no buffer while it waits.
            let mut space = [const { MaybeUninit::uninit() }; READ_CHUNK];
            let mut chunk = ReadBuf::uninit(&mut space);
            let read = ready!(Pin::new(&mut self.stream).poll_read(cx, &mut chunk));
            self.input.extend_from_slice(chunk.filled());
            self.has_grown |= self.input.len() > IDLE_CAPACITY;
            self.input_ended = read.is_err() || chunk.filled().is_empty();
        }
        Poll::Ready(if self.input_ended { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(()) })
    }

    fn poll_read_ahead(&mut self, cx: &mut Context<'_>) -> Poll<io::Error> {
        while self.input.len() < self.read_ahead {
            if let Err(error) = ready!(self.poll_read(cx)) {
                return Poll::Ready(error);
            }
        }
        Poll::Pending
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.has_grown |= self.output.len() > IDLE_CAPACITY;
        while self.written < self.output.len() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, &self.output[self.written..]))? {
                0 => return Poll::Ready(Err(ErrorKind::WriteZero.into())),
                length => self.written += length,
            }
        }
        self.output.clear();
        self.written = 0;
        Pin::new(&mut self.stream).poll_flush(cx)
    }
}
