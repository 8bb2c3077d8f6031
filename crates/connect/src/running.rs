//! Keeps one thread at work for each source that is defined.

use tidewatch_engine::Database;
use tidewatch_engine::sources::{Connector, Intake, Part, Source, Sources};
use tidewatch_types::Result;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::link::{Leash, Link};
use crate::{file, postgres};

/// Defaults and checks are evaluated by recursion.
const STACK_BYTES: usize = 16 << 20;

/// The sources of a database, at work. They stop soon after it is dropped, and keep the database open until then.
#[must_use = "sources stop when this is dropped"]
pub struct Running {
    stop: oneshot::Sender<()>,
    supervisor: JoinHandle<()>,
}

/// Runs the sources that are defined, now and later. It needs a tokio runtime, and fails with `55006` if the database's
/// sources are running already.
pub fn start(database: &Database) -> Result<Running> {
    let (stop, stopped) = oneshot::channel();
    let sources = database.sources(beginning)?;
    sources.survey_with(|connector| Box::pin(postgres::shapes(connector)));
    Ok(Running { stop, supervisor: tokio::spawn(supervise(sources, stopped)) })
}

impl Running {
    /// Returns once no source will commit again.
    pub async fn stop(self) {
        drop(self.stop);
        self.supervisor.await.ok();
    }
}

fn beginning(connector: &Connector) -> Result<Vec<Part>> {
    match connector {
        Connector::File { path, from_end } => file::beginning(path, *from_end),
        Connector::Postgres(_) => Ok(Vec::new()),
    }
}

/// Returns only when the source cannot go on. An asynchronous connector is run with [`Link::host`].
fn follow(link: &mut Link) -> Result<()> {
    match link.intake.source().connector().clone() {
        Connector::File { path, from_end } => file::follow(link, &path, from_end),
        Connector::Postgres(publication) => link.host(async |link| postgres::follow(link, &publication).await),
    }
}

async fn supervise(mut sources: Sources, mut stopped: oneshot::Receiver<()>) {
    let (mut workers, mut slots) = (Vec::<Worker>::new(), postgres::Slots::default());
    while let Ok(mut defined) = sources.list().await {
        end(workers.extract_if(.., |worker| !defined.contains(&worker.source)).collect()).await;
        slots.keep_only(defined.iter().map(Source::connector));
        defined.retain(|source| workers.iter().all(|worker| worker.source != *source));
        workers.extend(defined.into_iter().filter_map(|source| Worker::start(sources.intake(source))));
        tokio::select! {
            () = sources.changed() => {}
            _ = &mut stopped => break,
        }
    }
    end(workers).await;
    slots.finish().await;
}

async fn end(workers: Vec<Worker>) {
    let (leashes, endings): (Vec<_>, Vec<_>) = workers.into_iter().map(|it| (it.leash, it.ended)).unzip();
    drop(leashes);
    for ended in endings {
        ended.await.ok();
    }
}

struct Worker {
    source: Source,
    leash: Leash,
    ended: oneshot::Receiver<()>,
}

impl Worker {
    fn start(intake: Intake) -> Option<Self> {
        let (source, (link, leash), (ending, ended)) = (intake.source().clone(), Link::new(intake), oneshot::channel());
        let thread = std::thread::Builder::new().name("source".into()).stack_size(STACK_BYTES).spawn(move || {
            link.work(follow);
            drop(ending);
        });
        thread.inspect_err(|cause| tracing::error!("could not start source {}: {cause}", source.name())).ok()?;
        Some(Self { source, leash, ended })
    }
}
