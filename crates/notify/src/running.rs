//! Keeps one thread at work for each channel that is defined, so that none can delay another, or a writer.

use std::time::Duration;

use tidewatch_engine::Database;
use tidewatch_engine::outbox::{Channel, Outbox};
use tidewatch_types::Result;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::sender::{GRACE, Sender};

/// Templates, and the lists that they nest, are handled by recursion. Only the pages that are used take memory.
const STACK_BYTES: usize = 256 << 20;
/// Every message is news, so the definitions are looked at no more often than this.
const PAUSE: Duration = Duration::from_millis(10);

/// The channels of a database, at work. They stop soon after it is dropped, and keep the database open until then.
#[must_use = "channels stop when this is dropped"]
pub struct Running {
    database: Database,
    stop: oneshot::Sender<()>,
    supervisor: JoinHandle<()>,
}

/// Sends messages by the channels that are defined, now and later. It needs a tokio runtime, and fails with `55006` if
/// the database's channels are running already.
pub fn start(database: &Database) -> Result<Running> {
    let (stop, stopped) = oneshot::channel();
    Ok(Running { database: database.clone(), stop, supervisor: tokio::spawn(supervise(database.outbox()?, stopped)) })
}

impl Running {
    /// Gives the attempts that are under way two seconds to end, and returns once their outcomes are committed. The
    /// other messages stay pending.
    pub async fn stop(self) {
        drop(self.stop);
        self.supervisor.await.ok();
        self.database.execute("FLUSH", &[]).await.ok();
    }
}

async fn supervise(outbox: Outbox, mut stopped: oneshot::Receiver<()>) {
    let (mut watch, mut workers) = (outbox.watch(), Vec::<Worker>::new());
    // Nothing is sent on this. It closes when the last thread ends.
    let (alive, mut all_ended) = mpsc::channel::<()>(1);
    loop {
        let mut defined = outbox.channels();
        workers.retain(|worker| defined.contains(&worker.channel));
        defined.retain(|channel| workers.iter().all(|worker| worker.channel != *channel));
        workers.extend(defined.into_iter().filter_map(|channel| Worker::start(&outbox, channel, alive.clone())));
        tokio::select! {
            () = async { tokio::time::sleep(PAUSE).await; watch.changed(None).await } => {}
            _ = &mut stopped => break,
        }
    }
    drop((workers, alive));
    tokio::time::timeout(2 * GRACE, all_ended.recv()).await.ok();
}

struct Worker {
    channel: (String, Channel),
    /// The thread stops when this is dropped.
    _leash: oneshot::Sender<()>,
}

impl Worker {
    fn start(outbox: &Outbox, channel: (String, Channel), alive: mpsc::Sender<()>) -> Option<Self> {
        let (_leash, stopped) = oneshot::channel();
        let (outbox, (name, settings)) = (outbox.clone(), channel.clone());
        let thread = tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
            std::thread::Builder::new().name("channel".into()).stack_size(STACK_BYTES).spawn(move || {
                runtime.block_on(Sender::new(outbox, name, settings).run(stopped));
                // A name's lookup cannot be cancelled, and is not worth waiting for.
                runtime.shutdown_background();
                drop(alive);
            })
        });
        thread.inspect_err(|cause| tracing::error!(channel = channel.0, %cause, "could not start a thread")).ok()?;
        Some(Self { channel, _leash })
    }
}
