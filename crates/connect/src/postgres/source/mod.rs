//! The PostgreSQL source. Its tables are always as upstream's were at one place in its log, which is its [`position`].
//!
//! Only rows come by the [`stream`]. For all else there is one remedy, a [`copy`] of the tables concerned: a new table, a
//! change to one that a [`survey`] finds, an edit that does not fit, a lost [`slot`]. The copy is of a later place in the
//! log. It is committed when the stream gets there, and if one of its tables cannot follow that far, the others wait too.

mod copy;
mod pgoutput;
mod position;
mod slot;
mod stream;
mod survey;

use std::time::Duration;

use tidewatch_engine::sources::{Connector, Publication, Shape, Status};
use tidewatch_types::{Error, Result, SqlState};
use tokio::time::{Instant, sleep, timeout};

use self::copy::Copier;
pub use self::pgoutput::Decoder;
pub use self::position::Position;
use self::position::lsn_part;
use self::slot::Slot;
pub use self::slot::Slots;
use self::stream::Stream;
use self::survey::Survey;
use super::connection::{Connection, Purpose};
use super::wire::malformed;
use crate::link::Link;

/// How long `CREATE SOURCE` waits to learn the tables.
const PATIENCE: Duration = Duration::from_secs(10);
/// A copy that has failed is tried again after this long, or so many times as long as it took, to spare upstream.
const RETRY: Duration = Duration::from_secs(1);
const REST: u32 = 3;

struct Follower<'a> {
    link: &'a mut Link,
    publication: &'a Publication,
    /// Since when a copy has been under way.
    copying: Option<Instant>,
    /// Why the tables are not current. It is shown until a copy has mended that.
    trouble: Option<String>,
}

/// The tables that a new source will have.
pub async fn shapes(connector: Connector) -> Result<Vec<Shape>> {
    let Connector::Postgres(publication) = connector else { return Ok(Vec::new()) };
    let asking = async {
        let mut connection = survey::connect(&publication, Purpose::Replication).await?;
        let survey = Survey::take(&mut connection, &publication).await?;
        copy::lock(&mut connection, &publication, survey.tables.iter()).await?;
        Ok(survey.tables.iter().map(|table| table.shape(None)).collect())
    };
    let late = |_| Err(Error::new(SqlState::CONNECTION_FAILURE, "PostgreSQL is slow to answer"));
    timeout(PATIENCE, asking).await.unwrap_or_else(late)
}

/// Returns only when the source cannot go on.
pub async fn follow(link: &mut Link, publication: &Publication) -> Result<()> {
    let mut follower = Follower { link, publication, copying: None, trouble: None };
    loop {
        let Err(error) = follower.follow_until_copy().await else { continue };
        let Some(began) = follower.copying.take().filter(|_| error.code != SqlState::CONNECTION_FAILURE) else {
            return Err(error);
        };
        let cause = follower.link.explain(error);
        follower.complain(cause).await?;
        sleep(RETRY.max(began.elapsed() * REST)).await;
    }
}

impl Follower<'_> {
    async fn follow_until_copy(&mut self) -> Result<()> {
        self.link.intake.settle().await?;
        let (publication, mut position) = (self.publication, Position::load(self.link.intake.position())?);
        let mut connection = survey::connect(publication, Purpose::Replication).await?;
        let survey = Survey::take(&mut connection, publication).await?;
        // A stream cannot be read from before its publication was made, or given its name.
        let cluster = connection.value("IDENTIFY_SYSTEM").await?.ok_or_else(malformed)?;
        let upstream = format!("{cluster} {} {} {}", publication.slot, survey.publication, publication.name);
        self.check_slot(&mut connection, &mut position, &upstream, &survey).await?;

        let mut copy = None;
        if position.lsn.is_none() || !position.has_all(&survey) {
            self.copying = Some(Instant::now());
            let (link, connection, trouble) = (&mut *self.link, &mut connection, self.trouble.clone());
            let copier = Copier { link, connection, publication, position: &position, upstream: &upstream, trouble };
            copy = Some(copier.copy(&survey).await?);
        }
        let mut stream = Stream::new(self.link, connection, publication, position, copy, survey.end);
        if !stream.start().await? {
            return Ok(());
        }
        (self.copying, self.trouble) = (None, None);
        stream.follow().await
    }

    /// Unless the slot goes on from the position, it leaves neither.
    async fn check_slot(
        &mut self,
        connection: &mut Connection,
        position: &mut Position,
        upstream: &str,
        survey: &Survey,
    ) -> Result<()> {
        let name = &self.publication.slot;
        let slot = slot::find(connection, name).await?;
        let fate = match (position.lsn.filter(|_| position.upstream.as_deref() == Some(upstream)), &slot) {
            (None, _) => None,
            (Some(lsn), Slot::From(from)) if *from <= lsn && lsn.0 <= survey.end => return Ok(()),
            (_, Slot::From(_)) => Some("is not at the source's position"),
            (_, Slot::Lost) => Some("has lost the log that it needs"),
            // Without a data directory, the slot lasts only as long as its connection.
            (_, Slot::Missing) => self.link.intake.is_durable().then_some("was dropped"),
        };
        if let Some(fate) = fate {
            self.complain(format!("replication slot {name} {fate}, so the tables are being copied again")).await?;
        }
        // Otherwise, after a crash, the new slot would be taken to go on from the old position.
        if position.lsn.take().is_some() {
            self.link.deliver_status(vec![lsn_part(None)], self.link.intake.status()).await?;
        }
        if matches!(slot, Slot::Missing) { Ok(()) } else { slot::remove(connection, name).await }
    }

    async fn complain(&mut self, cause: String) -> Result<()> {
        self.trouble = Some(cause);
        self.link.intake.settle().await?;
        self.link.deliver_status(Vec::new(), Status { error: self.trouble.clone(), ..self.link.intake.status() }).await
    }
}
