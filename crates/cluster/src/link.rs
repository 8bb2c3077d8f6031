//! A TCP connection between two processes that know the same secret.
//!
//! It speaks the Noise protocol's `NNpsk0` pattern, so each side proves that it has the secret without sending it, and
//! each connection has keys of its own. A frame is two bytes of length and then a Noise message. An empty one is a beat.

use std::fmt;
use std::io::{self, BufReader, Cursor, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use snow::resolvers::{DefaultResolver, FallbackResolver, RingResolver};
use snow::{Builder, HandshakeState, StatelessTransportState};

/// A peer that is silent for this long is lost.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

const PATTERN: &str = "Noise_NNpsk0_25519_AESGCM_SHA256";
const TAG_BYTES: usize = 16;
/// Each of the handshake's two messages is a public key and a tag.
const HANDSHAKE_BYTES: usize = 32 + TAG_BYTES;
const MOST_FRAME_BYTES: usize = u16::MAX as usize - TAG_BYTES;

/// What the processes of a cluster know one another by.
#[derive(Clone)]
pub struct Secret([u8; 32]);

impl Secret {
    /// Whoever overhears a handshake can try guesses at leisure.
    pub const LEAST_LENGTH: usize = 32;

    /// None if it is too short.
    pub fn new(text: &str) -> Option<Self> {
        (text.len() >= Self::LEAST_LENGTH).then(|| Self(Sha256::digest(text).into()))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

/// Makes one process's links.
#[derive(Clone)]
pub(crate) struct Linker {
    pub secret: Secret,
    /// The bytes written to all of them.
    pub sent: Arc<AtomicU64>,
}

pub(crate) struct Link {
    pub reader: Reader,
    pub writer: Writer,
}

pub(crate) struct Reader {
    socket: BufReader<TcpStream>,
    cipher: Arc<StatelessTransportState>,
    frames: u64,
    sealed: Vec<u8>,
    opened: Cursor<Vec<u8>>,
}

/// Clones write to the same link, a whole frame at a time.
#[derive(Clone)]
pub(crate) struct Writer(Arc<Mutex<Sealer>>);

struct Sealer {
    socket: TcpStream,
    cipher: Arc<StatelessTransportState>,
    frames: u64,
    sealed: Vec<u8>,
    sent: Arc<AtomicU64>,
}

impl Linker {
    pub fn dial(&self, address: &str) -> io::Result<Link> {
        let mut connected = Err(io::Error::other("the name has no address"));
        for address in address.to_socket_addrs()? {
            connected = connected.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
        }
        self.shake_hands(connected?, |builder| builder.build_initiator()).map_err(|cause| match cause.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => stranger(),
            _ => cause,
        })
    }

    pub fn accept(&self, socket: TcpStream) -> io::Result<Link> {
        self.shake_hands(socket, |builder| builder.build_responder())
    }

    fn shake_hands(
        &self,
        mut socket: TcpStream,
        side: fn(Builder<'_>) -> Result<HandshakeState, snow::Error>,
    ) -> io::Result<Link> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let resolver = Box::new(FallbackResolver::new(Box::new(RingResolver), Box::new(DefaultResolver)));
        let builder = Builder::with_resolver(PATTERN.parse().map_err(garbled)?, resolver);
        let mut handshake = builder.psk(0, &self.secret.0).and_then(side).map_err(garbled)?;
        // The library wants room for a tag that it does not write.
        let mut message = [0; HANDSHAKE_BYTES + TAG_BYTES];
        while !handshake.is_handshake_finished() {
            if handshake.is_my_turn() {
                let length = handshake.write_message(&[], &mut message).map_err(garbled)?;
                socket.write_all(&message[..length])?;
            } else {
                socket.read_exact(&mut message[..HANDSHAKE_BYTES]).map_err(silent)?;
                handshake.read_message(&message[..HANDSHAKE_BYTES], &mut []).map_err(|_| stranger())?;
            }
        }
        let cipher = Arc::new(handshake.into_stateless_transport_mode().map_err(garbled)?);
        let (frames, sent) = (0, self.sent.clone());
        let sealer = Sealer { socket: socket.try_clone()?, cipher: cipher.clone(), frames, sealed: Vec::new(), sent };
        let socket = BufReader::with_capacity(2 * MOST_FRAME_BYTES, socket);
        let reader = Reader { socket, cipher, frames, sealed: Vec::new(), opened: Cursor::default() };
        Ok(Link { reader, writer: Writer(Arc::new(Mutex::new(sealer))) })
    }
}

impl Link {
    pub fn socket(&self) -> &TcpStream {
        self.reader.socket.get_ref()
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.writer.write_all(&encode(message))
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let (mut length, mut message) = ([0; 8], Vec::new());
        self.reader.read_exact(&mut length)?;
        (&mut self.reader).take(u64::from_le_bytes(length)).read_to_end(&mut message)?;
        postcard::from_bytes(&message).map_err(garbled)
    }
}

/// A message as [`Link::receive`] takes it: its length, and then itself.
pub(crate) fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_extend(message, vec![0; 8]).expect("a message is plain data");
    let length = bytes.len() as u64 - 8;
    bytes[..8].copy_from_slice(&length.to_le_bytes());
    bytes
}

/// It has no end but an error.
impl Read for Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.opened.position() == self.opened.get_ref().len() as u64 {
            self.open_frame().map_err(silent)?;
        }
        self.opened.read(out)
    }
}

impl Reader {
    fn open_frame(&mut self) -> io::Result<()> {
        let mut length = [0; 2];
        self.socket.read_exact(&mut length)?;
        self.sealed.resize(u16::from_be_bytes(length).into(), 0);
        self.socket.read_exact(&mut self.sealed)?;
        let mut opened = std::mem::take(&mut self.opened).into_inner();
        opened.resize(self.sealed.len(), 0);
        let length = self.cipher.read_message(self.frames, &self.sealed, &mut opened).map_err(garbled)?;
        opened.truncate(length);
        (self.opened, self.frames) = (Cursor::new(opened), self.frames + 1);
        Ok(())
    }
}

impl Writer {
    /// Shows that this process is alive.
    pub fn beat(&mut self) -> io::Result<()> {
        self.write(&[]).map(drop)
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(MOST_FRAME_BYTES)];
        let Sealer { socket, cipher, frames, sealed, sent } = &mut *self.0.lock();
        sealed.resize(2 + bytes.len() + TAG_BYTES, 0);
        let length = cipher.write_message(*frames, bytes, &mut sealed[2..]).map_err(garbled)?;
        sealed[..2].copy_from_slice(&(length as u16).to_be_bytes());
        *frames += 1;
        sent.fetch_add(sealed.len() as u64, Ordering::Relaxed);
        socket.write_all(sealed).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn stranger() -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, "the other side does not have this cluster's secret")
}

fn garbled(cause: impl fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("a message could not be read: {cause}"))
}

/// Says in plain words why a read gave nothing.
fn silent(cause: io::Error) -> io::Error {
    match cause.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            io::Error::new(ErrorKind::TimedOut, format!("nothing was heard for {} s", PATIENCE.as_secs()))
        }
        ErrorKind::UnexpectedEof => io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed"),
        _ => cause,
    }
}
