//! timely's channels, over links.
//!
//! timely's threads panic if a connection fails. So they are never told: a failure cuts the bond, what they write from
//! then on is dropped, and what they read ends as if the peer had finished.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;

use parking_lot::Mutex;
use tidewatch_dataflow::Dataflow;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::{CommsGuard, initialize_networking_from_sockets};
use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::networking::MessageHeader;
use timely::communication::{Allocator, Hooks};

use crate::bond::{Bond, Tie};
use crate::link::{Link, Reader, Writer};

const READ_BYTES: usize = 64 << 10;

/// One process's place in a formation.
pub(crate) struct Mesh {
    pub tie: Tie,
    /// For each process in order, its name and the link to it. This process has none.
    pub links: Vec<Option<(String, Link)>>,
    /// How many workers each process has.
    pub threads: usize,
}

/// This process's part of a dataflow. Its fields are dropped in this order, for each waits for the one before.
pub(crate) struct Share {
    pub tie: Tie,
    pub dataflow: Dataflow,
    _carriers: Carriers,
}

/// timely's threads that send and receive.
struct Carriers(Option<CommsGuard>);

impl Mesh {
    pub fn alone(threads: usize) -> Self {
        Self { tie: Tie::default(), links: vec![None], threads }
    }

    pub fn start(self) -> io::Result<Share> {
        let Self { tie, links, threads } = self;
        if links.len() == 1 {
            let dataflow = Dataflow::new(threads).map_err(io::Error::other)?;
            return Ok(Share { tie, dataflow, _carriers: Carriers(None) });
        }
        let (own, hooks) = (links.iter().position(Option::is_none).unwrap_or_default(), Hooks::default());
        let streams = links.into_iter().map(|link| link.map(|(peer, link)| Channel::new(peer, link, &tie))).collect();
        let within = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), None);
        let (channels, guard) = initialize_networking_from_sockets(within, streams, own, threads, hooks)?;
        let carriers = Carriers(Some(guard));
        let dataflow = Dataflow::among(channels.into_iter().map(|it| || Allocator::Tcp(it.build())), &tie.is_cut);
        Ok(Share { tie, dataflow: dataflow.map_err(io::Error::other)?, _carriers: carriers })
    }
}

/// The guard waits for its threads, and panics if they did, which must not happen to a thread that is unwinding.
impl Drop for Carriers {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|guard| _ = crate::spawn("carriers", move || drop(guard)));
    }
}

#[derive(Clone)]
struct Channel {
    peer: Arc<str>,
    bond: Arc<Bond>,
    incoming: Arc<Mutex<Incoming>>,
    writer: Writer,
}

/// Gives only whole messages, so that the end can come after any of them.
struct Incoming {
    reader: Option<Reader>,
    bytes: Vec<u8>,
    /// Places in `bytes`: how far they have been given, how far they are whole messages, and how far they have come.
    given: usize,
    whole: usize,
    filled: usize,
}

impl Channel {
    fn new(peer: String, Link { reader, writer }: Link, bond: &Arc<Bond>) -> Self {
        let incoming = Incoming { reader: Some(reader), bytes: Vec::new(), given: 0, whole: 0, filled: 0 };
        Self { peer: peer.into(), bond: bond.clone(), incoming: Arc::new(Mutex::new(incoming)), writer }
    }

    fn fail(&self, cause: &io::Error) {
        self.bond.cut(format_args!("{}: {cause}", self.peer));
    }
}

impl Incoming {
    /// Reads until there is a whole message.
    fn fill(&mut self, reader: &mut Reader) -> io::Result<()> {
        self.bytes.copy_within(self.whole..self.filled, 0);
        (self.given, self.whole, self.filled) = (0, 0, self.filled - self.whole);
        self.bytes.truncate(self.filled + READ_BYTES);
        self.bytes.shrink_to(4 * READ_BYTES);
        while self.whole == 0 {
            self.bytes.resize(self.bytes.len().max(self.filled + READ_BYTES), 0);
            self.filled += reader.read(&mut self.bytes[self.filled..])?;
            while let Some(header) = MessageHeader::try_read(&self.bytes[self.whole..self.filled]) {
                if header.length == 0 {
                    return Err(io::Error::other("it has left"));
                }
                self.whole += header.required_bytes();
            }
        }
        Ok(())
    }

    /// A header with no message ends a stream.
    fn end(&mut self) -> io::Result<()> {
        self.bytes.clear();
        let last = MessageHeader { channel: 0, source: 0, target_lower: 0, target_upper: 0, length: 0, seqno: 0 };
        (self.given, self.whole) = (0, last.header_bytes());
        last.write_to(&mut self.bytes)
    }
}

impl Read for Channel {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let incoming = &mut *self.incoming.lock();
        if let Some(mut reader) = incoming.reader.take_if(|_| incoming.given == incoming.whole) {
            match incoming.fill(&mut reader) {
                Ok(()) => incoming.reader = Some(reader),
                Err(cause) => {
                    self.fail(&cause);
                    incoming.end()?;
                }
            }
        }
        let count = (&incoming.bytes[incoming.given..incoming.whole]).read(out)?;
        incoming.given += count;
        Ok(count)
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(self.writer.write(bytes).inspect_err(|cause| self.fail(cause)).unwrap_or(bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A link always blocks, and only its bond closes it.
impl Stream for Channel {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        Ok(())
    }
}
