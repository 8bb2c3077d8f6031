//! Keeps one thread at work for each source and each sink that is defined.

use std::time::Duration;

use tidewatch_engine::Database;
use tidewatch_engine::sinks::Sinks;
use tidewatch_engine::sources::{Connector, Part, Sources};
use tidewatch_types::Result;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::link::Link;
use crate::{file, folder, http, kafka, postgres, sending};

/// Defaults and checks are evaluated by recursion.
const STACK_BYTES: usize = 16 << 20;
/// How long a sink that is stopped has to finish the parcel that it is sending.
const GRACE: Duration = Duration::from_secs(2);

/// The sources and sinks of a database, at work. They stop soon after it is dropped, and keep the database open until then.
#[must_use = "sources and sinks stop when this is dropped"]
pub struct Running {
    stops: [oneshot::Sender<()>; 2],
    supervisors: [JoinHandle<()>; 2],
}

/// Runs the sources and sinks that are defined, now and later. It needs a tokio runtime, and fails with `55006` if the
/// database's are running already.
pub fn start(database: &Database) -> Result<Running> {
    let (sources, sinks) = (database.sources(beginning)?, database.sinks()?);
    sources.survey_with(|connector| Box::pin(postgres::shapes(connector)));
    let ((stop_sources, sources_stopped), (stop_sinks, sinks_stopped)) = (oneshot::channel(), oneshot::channel());
    let supervisors =
        [tokio::spawn(supervise(sources, sources_stopped)), tokio::spawn(supervise_sinks(sinks, sinks_stopped))];
    Ok(Running { stops: [stop_sources, stop_sinks], supervisors })
}

impl Running {
    /// Returns once no source will commit again, and no sink send.
    pub async fn stop(self) {
        drop(self.stops);
        for supervisor in self.supervisors {
            supervisor.await.ok();
        }
    }
}

fn beginning(connector: &Connector) -> Result<Vec<Part>> {
    match connector {
        Connector::File { path, from_end } => file::beginning(path, *from_end),
        Connector::Folder(_) | Connector::Http(_) | Connector::Kafka(_) | Connector::Postgres(_) => Ok(Vec::new()),
    }
}

/// Returns only when the source cannot go on. An asynchronous connector is run with [`Link::host`].
fn follow(link: &mut Link) -> Result<()> {
    match link.intake.source().connector().clone() {
        Connector::File { path, from_end } => file::follow(link, &path, from_end),
        Connector::Kafka(source) => link.host(async |link| kafka::follow(link, &source).await),
        Connector::Postgres(publication) => link.host(async |link| postgres::follow(link, &publication).await),
        Connector::Folder(folder) => link.host(async |link| folder::follow(link, &folder).await),
        Connector::Http(poll) => link.host(async |link| http::follow(link, &poll).await),
    }
}

async fn supervise(mut sources: Sources, mut stopped: oneshot::Receiver<()>) {
    let (mut crew, mut slots) = (Crew(Vec::new()), postgres::Slots::default());
    while let Ok((defined, abandoned)) = sources.list().await {
        crew.keep_only(&defined).await;
        slots.give_up(abandoned);
        for source in crew.lacks(defined).into_iter().filter(|source| !source.is_paused()) {
            let (link, leash) = Link::new(sources.intake(source.clone()));
            crew.start("source", source.name(), source, leash, move || link.work(follow));
        }
        tokio::select! {
            () = sources.changed() => {}
            _ = &mut stopped => break,
        }
    }
    crew.keep_only(&[]).await;
    slots.finish().await;
}

async fn supervise_sinks(mut sinks: Sinks, mut stopped: oneshot::Receiver<()>) {
    let mut crew = Crew(Vec::new());
    loop {
        let defined = sinks.list();
        crew.keep_only(&defined).await;
        for sink in crew.lacks(defined) {
            let (outlet, runtime, (leash, let_go)) =
                (sinks.outlet(sink.clone()), Handle::current(), oneshot::channel());
            crew.start("sink", sink.name(), sink, leash, move || runtime.block_on(sending::work(outlet, let_go)));
        }
        tokio::select! {
            () = sinks.changed() => {}
            _ = &mut stopped => break,
        }
    }
    sinks.wind_down();
    tokio::time::timeout(GRACE, crew.ended()).await.ok();
    crew.keep_only(&[]).await;
}

/// Threads, each at work for one definition until its leash is dropped.
struct Crew<Definition, Leash>(Vec<(Definition, Leash, oneshot::Receiver<()>)>);

impl<Definition: PartialEq, Leash> Crew<Definition, Leash> {
    /// Returns once the others have ended.
    async fn keep_only(&mut self, defined: &[Definition]) {
        let others = self.0.extract_if(.., |(definition, ..)| !defined.contains(definition));
        for ended in others.map(|(_, _leash, ended)| ended).collect::<Vec<_>>() {
            ended.await.ok();
        }
    }

    /// Waits for them all to end by themselves.
    async fn ended(&mut self) {
        while let Some((.., ended)) = self.0.last_mut() {
            ended.await.ok();
            self.0.pop();
        }
    }

    fn lacks(&self, mut defined: Vec<Definition>) -> Vec<Definition> {
        defined.retain(|wanted| self.0.iter().all(|(definition, ..)| definition != wanted));
        defined
    }

    fn start(&mut self, noun: &str, name: String, it: Definition, leash: Leash, work: impl FnOnce() + Send + 'static) {
        let (ending, ended) = oneshot::channel();
        let thread = std::thread::Builder::new().name(noun.into()).stack_size(STACK_BYTES).spawn(move || {
            work();
            drop(ending);
        });
        match thread {
            Ok(_) => self.0.push((it, leash, ended)),
            Err(cause) => tracing::error!(kind = noun, name, %cause, "could not start a thread"),
        }
    }
}
