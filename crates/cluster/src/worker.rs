//! A worker process. It keeps nothing between formations, and may be in several at once: a server links the next while
//! the last still runs.

use std::convert::Infallible;
use std::io;
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::bond::Tie;
use crate::exchange::Mesh;
use crate::link::{Link, Linker, PATIENCE, Secret};
use crate::orders::Inbox;
use crate::protocol::{FormationId, Hello, Roster, VERSION};
use crate::tables::Line;

/// How many connections may be yet to prove themselves. More are closed.
const MOST_STRANGERS: usize = 256;
/// Accepting fails for want of file descriptors, and trying again at once would only spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
/// The server invites those who have answered once it has given up on the rest, and then the rest dial in.
const FORMING: Duration = PATIENCE.saturating_mul(4);

struct Worker {
    linker: Linker,
    /// For each formation that is being linked, where the links of the other processes go, with their places.
    forming: Mutex<HashMap<FormationId, mpsc::Sender<(usize, Link)>>>,
    strangers: AtomicUsize,
}

/// Works for whichever servers connect and have the secret.
pub fn work(listener: &TcpListener, secret: Secret) -> ! {
    let (sent, forming, strangers) = Default::default();
    let worker = Arc::new(Worker { linker: Linker { secret, sent }, forming, strangers });
    loop {
        let Ok((socket, from)) = listener.accept() else {
            std::thread::sleep(ACCEPT_PAUSE);
            continue;
        };
        let (own, from) = (worker.clone(), from.ip().to_string());
        let is_crowded = worker.strangers.fetch_add(1, Ordering::Relaxed) >= MOST_STRANGERS;
        if is_crowded || crate::spawn("worker", move || own.answer(socket, &from)).is_err() {
            worker.strangers.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

impl Worker {
    fn answer(&self, socket: TcpStream, from: &str) {
        let greeting = self.linker.accept(socket).and_then(|mut link| Ok((link.receive()?, link)));
        self.strangers.fetch_sub(1, Ordering::Relaxed);
        match greeting {
            Ok((Hello { formation, place: None }, link)) => self.serve(formation, link, from),
            Ok((Hello { formation, place: Some(place) }, mut link)) => {
                let waiting = self.forming.lock().get(&formation).cloned();
                if let Some(waiting) = waiting.filter(|_| link.send(&VERSION).is_ok()) {
                    _ = waiting.send((place, link));
                }
            }
            Err(cause) => tracing::warn!(client = from, %cause, "refused a connection"),
        }
    }

    fn serve(&self, formation: FormationId, mut link: Link, server: &str) {
        let (arrivals, arrived) = mpsc::channel();
        self.forming.lock().insert(formation, arrivals);
        let mesh = self.join(formation, &mut link, &arrived);
        self.forming.lock().remove(&formation);
        let told = link.send(&mesh.as_ref().map(drop).map_err(io::Error::to_string));
        let Err(cause) = mesh.and_then(|mesh| {
            tracing::info!(server, processes = mesh.links.len(), threads = mesh.threads, "joined a cluster");
            told.and_then(|()| self.follow(mesh, link))
        });
        tracing::info!(server, %cause, "left a cluster");
    }

    fn join(
        &self,
        formation: FormationId,
        link: &mut Link,
        arrived: &mpsc::Receiver<(usize, Link)>,
    ) -> io::Result<Mesh> {
        link.send(&VERSION)?;
        link.socket().set_read_timeout(Some(FORMING))?;
        let (Roster { addresses, place, threads }, tie) = (link.receive()?, Tie::default());
        link.socket().set_read_timeout(Some(PATIENCE))?;
        tie.hold(link)?;
        let names = Vec::from_iter(["the server".to_owned()].into_iter().chain(addresses));
        let mut links = Vec::from_iter(names.iter().map(|_| None));
        let hello = Hello { formation, place: Some(place) };
        let dialled = (1..place).map(|other| {
            let failed = |cause| io::Error::other(format!("it cannot reach {}: {cause}", names[other]));
            Ok((other, hello.say(&self.linker, &names[other]).map_err(failed)?))
        });
        let unheard = |_| io::Error::other("not all of the others have reached it");
        let accepted = (place..names.len()).map(|_| arrived.recv_timeout(FORMING).map_err(unheard));
        for linked in dialled.chain(accepted) {
            let (other, link) = linked?;
            tie.keep_alive(&link)?;
            links[other] = Some((names[other].clone(), link));
        }
        Ok(Mesh { tie, links, threads })
    }

    /// Takes the server's steps until the formation is cut, and says why it was.
    fn follow(&self, mesh: Mesh, link: Link) -> io::Result<Infallible> {
        let mut share = mesh.start()?;
        let line = Line::new(link, share.tie.0.clone());
        let mut inbox = Inbox::new(line.clone());
        let mut take_step = || {
            let report = share.dataflow.step(Arc::new(inbox.next()?)).ok_or(io::ErrorKind::ConnectionAborted)?;
            line.report(report, self.linker.sent.load(Ordering::Relaxed))
        };
        let cause = std::iter::repeat_with(&mut take_step).find_map(Result::err);
        cause.iter().for_each(|cause| share.tie.cut(format_args!("the server: {cause}")));
        Err(io::Error::other(share.tie.wait(Duration::ZERO).unwrap_or_default()))
    }
}
