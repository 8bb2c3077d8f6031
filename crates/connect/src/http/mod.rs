//! The HTTP source. Polls fall due by the database's clock. One that fails is tried again, by the real time, until it works.

mod request;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tidewatch_engine::sources::{Part, Poll, Status};
use tidewatch_types::{Error, Result, Type, Value, Zone, format};

use self::request::{Answer, Service, Setback, Validators};
use crate::batch::{self, Batch};
use crate::link::Link;

/// How often the clock is looked at, since it may be set.
const GLANCE: Duration = Duration::from_millis(50);
/// The pause after a failure doubles from the first of these to the second.
const RETRY: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];
const PART: &str = "poll";

/// The last poll that worked.
#[derive(Serialize, Deserialize)]
struct Position {
    /// A hash of what was asked for. The rest means nothing for another request.
    request: String,
    /// When it fell due.
    time: i64,
    validators: Validators,
}

/// Returns only when the source cannot go on.
pub async fn follow(link: &mut Link, poll: &Poll) -> Result<()> {
    let (service, request) = (Service::new(poll)?, identity(poll));
    let stored = link.intake.position().into_iter().find(|part| part.name == PART).and_then(|part| part.state);
    let mut last = stored.and_then(|it| serde_json::from_str::<Position>(&it).ok()).filter(|it| it.request == request);
    link.intake.set_behind(false).await?;
    loop {
        let due = wait(link, &service, last.as_ref().map(|last| last.time), poll.every).await;
        link.intake.set_behind(true).await?;
        let (now, batch, validators) =
            persist(link, &service, poll, last.take().map(|it| it.validators).unwrap_or_default()).await?;
        // A poll that is nearly on time keeps to the beat.
        let time = if (0..=poll.every / 10).contains(&(now - due)) { due } else { now };
        let position = last.insert(Position { request: request.clone(), time, validators });
        let parts = vec![Part { name: PART.into(), state: serde_json::to_string(position).ok() }];
        let name = format!("poll at {}", format::to_text(Type::TimestampTz, &Value::Int(now), &Zone::utc()));
        let described = if batch.is_some() { name.clone() } else { format!("{name}, not modified") };
        let status = Status { position: Some(described), ..Status::default() };
        match batch {
            Some(batch) => batch.deliver(link, &name, parts, status).await?,
            None => link.deliver_status(parts, status).await?,
        }
        link.intake.set_behind(false).await?;
    }
}

/// Returns the time at which the next poll fell due, once it has.
async fn wait(link: &Link, service: &Service<'_>, last: Option<i64>, every: i64) -> i64 {
    let now = link.intake.now();
    // The clock may have been set back.
    let due = last.map_or(now, |last| last.min(now).saturating_add(every));
    while let left @ 1.. = due.saturating_sub(link.intake.now()) {
        tokio::time::sleep(GLANCE.min(Duration::from_micros(left as u64))).await;
        service.tidy();
    }
    due
}

/// Asks until there is an answer that can be read. Gives the time of that request, and its batch unless nothing is new.
async fn persist(
    link: &mut Link,
    service: &Service<'_>,
    poll: &Poll,
    known: Validators,
) -> Result<(i64, Option<Batch>, Validators)> {
    let mut pause = RETRY[0];
    loop {
        let now = link.intake.now();
        let read = |body: &[u8]| {
            let batch = Batch::read(link.intake.source(), &batch::content(body, poll.max_size)?, 0)?;
            Ok::<_, Error>(Some(batch))
        };
        let Setback { error, retry_after } = match service.ask(&known).await {
            Ok(Answer::NotModified) => return Ok((now, None, known)),
            Ok(Answer::Body(body, validators)) => match read(&body) {
                Ok(batch) => return Ok((now, batch, validators)),
                Err(error) => service.blame(error).into(),
            },
            Err(setback) => setback,
        };
        let status = Status { error: Some(link.explain(error)), ..link.intake.status() };
        link.deliver_status(Vec::new(), status).await?;
        tokio::time::sleep(pause.min(Duration::from_micros(poll.every as u64)).max(retry_after)).await;
        pause = RETRY[1].min(2 * pause);
    }
}

fn identity(poll: &Poll) -> String {
    let body = poll.body.as_ref().map_or("", |body| body.reveal());
    let hash = Sha256::new().chain_update(poll.url.reveal()).chain_update("\n").chain_update(body).finalize();
    hash[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
