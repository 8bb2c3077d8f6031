//! A blocking client that shows what a driver hides: command tags, and each value exactly as it was sent.

use std::fmt;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::IsNull;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::{DataRowBody, ErrorResponseBody, Message};
use postgres_protocol::message::frontend;

use crate::support::{PASSWORD, Server};

/// A value in its text or binary form, or NULL.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell(pub Option<Vec<u8>>);

pub type Row = Vec<Cell>;

/// What one statement gave. A `COPY … TO STDOUT` gives all its data as one cell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// Each column's name and type OID.
    pub columns: Vec<(String, u32)>,
    pub rows: Vec<Row>,
    pub tag: String,
}

/// Two failures are equal if a program could not tell them apart: their messages may differ.
pub struct Failure {
    pub code: String,
    pub position: Option<String>,
    pub message: String,
    pub hint: Option<String>,
}

/// A reply for each statement of a request.
pub type Outcome = Result<Vec<Reply>, Failure>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Binary,
}

/// A statement for the extended protocol.
#[derive(Default)]
pub struct Call<'a> {
    pub sql: &'a str,
    pub parameters: &'a [Cell],
    /// The server infers those that are not given.
    pub parameter_types: &'a [u32],
    pub parameter_format: Format,
    pub result_format: Format,
}

trait Socket: Read + Write {}

impl<T: Read + Write> Socket for T {}

pub struct Client {
    socket: Box<dyn Socket>,
    input: BytesMut,
}

impl Client {
    pub fn of(server: &Server) -> Self {
        let socket = TcpStream::connect(server.sql).unwrap();
        socket.set_nodelay(true).and_then(|()| socket.set_read_timeout(Some(Duration::from_secs(60)))).unwrap();
        Self::new(socket, "tidewatch", PASSWORD).unwrap()
    }

    /// Signs in as `admin`.
    pub fn new(socket: impl Read + Write + 'static, database: &str, password: &str) -> Result<Self, Failure> {
        let mut client = Self { socket: Box::new(socket), input: BytesMut::new() };
        let mut scram = ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported());
        client.write(|out| frontend::startup_message([("user", "admin"), ("database", database)], out));
        loop {
            match client.read() {
                Message::AuthenticationSasl(_) => {
                    client.write(|out| frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), out));
                }
                Message::AuthenticationSaslContinue(body) => {
                    scram.update(body.data()).unwrap();
                    client.write(|out| frontend::sasl_response(scram.message(), out));
                }
                Message::ErrorResponse(body) => return Err(Failure::from(body)),
                Message::ReadyForQuery(_) => return Ok(client),
                _ => {}
            }
        }
    }

    /// Runs statements that must succeed, and gives the last one's rows.
    pub fn rows(&mut self, sql: &str) -> Vec<Row> {
        let replies = self.run(sql, &[]).unwrap_or_else(|failure| panic!("{sql}\nfailed: {failure:?}"));
        replies.into_iter().next_back().unwrap_or_default().rows
    }

    /// Runs statements in the simple protocol. A `COPY … FROM STDIN` among them gets `data`.
    pub fn run(&mut self, sql: &str, data: &[u8]) -> Outcome {
        self.send(sql);
        self.finish(data)
    }

    /// Sends statements without waiting. Each call is answered by one of [`receive`](Self::receive).
    pub fn send(&mut self, sql: &str) {
        self.write(|out| frontend::query(sql, out));
    }

    pub fn receive(&mut self) -> Outcome {
        self.finish(&[])
    }

    pub fn call(&mut self, call: Call<'_>) -> Outcome {
        let write_cell = |cell: &Cell, out: &mut BytesMut| {
            out.extend(cell.0.iter().flatten());
            Ok(if cell.0.is_some() { IsNull::No } else { IsNull::Yes })
        };
        let (given, wanted) = ([call.parameter_format as i16], [call.result_format as i16]);
        self.write(|out| {
            frontend::parse("", call.sql, call.parameter_types.iter().copied(), out)?;
            assert!(frontend::bind("", "", given, call.parameters, write_cell, wanted, out).is_ok());
            frontend::describe(b'P', "", out)?;
            frontend::execute("", 0, out).map(|()| frontend::sync(out))
        });
        self.receive()
    }

    fn finish(&mut self, data: &[u8]) -> Outcome {
        let (mut replies, mut reply, mut failure) = (Vec::new(), Reply::default(), None);
        loop {
            match self.read() {
                Message::RowDescription(body) => {
                    reply.columns = body.fields().map(|f| Ok((f.name().to_owned(), f.type_oid()))).collect().unwrap();
                }
                Message::DataRow(body) => reply.rows.push(cells(&body)),
                Message::CopyInResponse(_) => self.write(|out| {
                    // Chunks that end in mid-value.
                    data.chunks(7).try_for_each(|chunk| frontend::CopyData::new(chunk).map(|data| data.write(out)))?;
                    frontend::copy_done(out);
                    Ok(())
                }),
                Message::CopyOutResponse(_) => reply.rows.push(vec![Cell::default()]),
                Message::CopyData(body) => reply.rows[0][0].0.get_or_insert_default().extend(body.data()),
                Message::CommandComplete(body) => {
                    replies.push(Reply { tag: body.tag().unwrap().to_owned(), ..std::mem::take(&mut reply) });
                }
                Message::ErrorResponse(body) => failure = Some(Failure::from(body)),
                Message::ReadyForQuery(_) => return failure.map_or(Ok(replies), Err),
                _ => {}
            }
        }
    }

    fn write(&mut self, encode: impl FnOnce(&mut BytesMut) -> std::io::Result<()>) {
        let mut messages = BytesMut::new();
        encode(&mut messages).and_then(|()| self.socket.write_all(&messages)).expect("the request is sent");
    }

    fn read(&mut self) -> Message {
        loop {
            if let Some(message) = Message::parse(&mut self.input).expect("the message is well formed") {
                return message;
            }
            let mut chunk = [0; 16 << 10];
            let length = match self.socket.read(&mut chunk) {
                // A read with a timeout is not restarted after a signal, such as the end of another test's server.
                Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
                read => read.expect("the server answers"),
            };
            assert!(length > 0, "the server closed the connection");
            self.input.extend_from_slice(&chunk[..length]);
        }
    }
}

fn cells(body: &DataRowBody) -> Row {
    body.ranges().map(|range| Ok(Cell(range.map(|range| body.buffer()[range].to_vec())))).collect().unwrap()
}

pub fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_unstable();
    rows
}

impl Cell {
    /// Empty for NULL.
    pub fn text(&self) -> &str {
        std::str::from_utf8(self.0.as_deref().unwrap_or_default()).unwrap()
    }
}

impl fmt::Debug for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(bytes) => write!(f, "'{}'", bytes.escape_ascii()),
            None => f.write_str("NULL"),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}: {}", self.code, self.position.as_deref().unwrap_or("no position"), self.message)
    }
}

impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        (&self.code, &self.position) == (&other.code, &other.position)
    }
}

impl From<ErrorResponseBody> for Failure {
    fn from(body: ErrorResponseBody) -> Self {
        let field = |tag| {
            let field = body.fields().find(|field| Ok(field.type_() == tag)).unwrap()?;
            Some(String::from_utf8_lossy(field.value_bytes()).into_owned())
        };
        Self { code: field(b'C').unwrap(), position: field(b'P'), message: field(b'M').unwrap(), hint: field(b'H') }
    }
}
