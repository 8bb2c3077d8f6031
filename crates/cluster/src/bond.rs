//! One process's links in one formation. They fail together, so that the loss of any process reaches all the others.

use std::fmt::Display;
use std::io;
use std::net::{Shutdown, TcpStream};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::link::Link;

const BEAT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Bond {
    /// Set before any link is closed.
    pub is_cut: Arc<AtomicBool>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    sockets: Vec<TcpStream>,
    /// Why it was first cut.
    cause: Option<String>,
}

/// Cuts a bond when it is dropped.
#[derive(Default)]
pub(crate) struct Tie(pub Arc<Bond>);

impl Bond {
    /// Has the link closed with the rest.
    pub fn hold(&self, link: &Link) -> io::Result<()> {
        let mut state = self.state.lock();
        state.sockets.push(link.socket().try_clone()?);
        state.cause.clone().map_or(Ok(()), |cause| Err(io::Error::other(cause)))
    }

    /// Likewise, and until then keeps it from falling silent. The other side must keep reading.
    pub fn keep_alive(self: &Arc<Self>, link: &Link) -> io::Result<()> {
        self.hold(link)?;
        let (bond, mut writer) = (self.clone(), link.writer.clone());
        crate::spawn("beat", move || while bond.wait(BEAT).is_none() && writer.beat().is_ok() {})
    }

    pub fn cut(&self, cause: impl Display) {
        self.is_cut.store(true, Ordering::Release);
        let mut state = self.state.lock();
        state.cause.get_or_insert_with(|| cause.to_string());
        state.sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        self.changed.notify_all();
    }

    /// Why it has been cut, unless it has not been within `time`.
    pub fn wait(&self, time: Duration) -> Option<String> {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |state| state.cause.is_none(), time);
        state.cause.clone()
    }
}

impl Deref for Tie {
    type Target = Arc<Bond>;

    fn deref(&self) -> &Arc<Bond> {
        &self.0
    }
}

impl Drop for Tie {
    fn drop(&mut self) {
        self.cut("the formation was given up");
    }
}
