//! The Kafka source. A task for each leader fetches ahead, and the source's own thread unpacks, reads and commits.

mod gathering;
mod position;

use std::time::Duration;

use tidewatch_engine::kafka::KafkaSource;
use tidewatch_engine::sources::{Delivery, Lanes, Status};
use tidewatch_types::Result;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::gathering::Gathering;
use self::position::Position;
use super::client::{Cluster, Fetched, Isolation, Leader};
use crate::link::Link;

/// How long a broker that has nothing new holds a fetch. It answers as soon as a record comes.
const FETCH_WAIT: Duration = Duration::from_millis(250);
/// How often to look for new partitions.
const CHECK_PERIOD: Duration = Duration::from_secs(1);

type Answers = mpsc::Sender<Result<Vec<Fetched>>>;

pub async fn follow(link: &mut Link, source: &KafkaSource) -> Result<()> {
    super::persist(async |has_worked| {
        link.intake.set_behind(true).await?;
        let cluster = Cluster::reach(&source.topic, false).await?;
        let (mut leaders, mut gathering) = (cluster.leaders().await?, Gathering::new(link.intake.source())?);
        let position = Position::find(&link.intake, source, &cluster, &mut leaders, &mut gathering).await?;

        let ((sender, mut answers), mut tasks) = (mpsc::channel(leaders.len()), JoinSet::new());
        for leader in leaders {
            let from = leader.partitions.iter().map(|&partition| (partition, position.next(partition))).collect();
            tasks.spawn(keep_fetching(leader, from, sender.clone()));
        }
        tasks.spawn(keep_checking(cluster, sender));

        let shown = (link.intake.status(), None);
        let mut reader = Reader { link, source, position, gathering, shown, is_behind: true };
        loop {
            let mut outcome = Ok(());
            let first = answers.recv().await.expect("a task tells why it ends");
            // What has come meanwhile shares a commit, but a steady flow must not put that off.
            let waiting = std::iter::from_fn(|| answers.try_recv().ok()).take(tasks.len());
            for answer in [first].into_iter().chain(waiting) {
                outcome = async { reader.take(answer?).await }.await;
                if outcome.is_err() {
                    break;
                }
            }
            reader.commit().await?;
            *has_worked = reader.position.is_heard();
            outcome?;
        }
    })
    .await
}

async fn keep_fetching(mut leader: Leader, mut from: Vec<(usize, i64)>, answers: Answers) {
    loop {
        let answer = leader.fetch(&from, Isolation::Committed, FETCH_WAIT).await;
        from.iter_mut().zip(answer.iter().flatten()).for_each(|((_, offset), fetched)| *offset = fetched.next);
        // Each partition takes its turn at being served first.
        from.rotate_left(1);
        let has_failed = answer.is_err();
        if answers.send(answer).await.is_err() || has_failed {
            return;
        }
    }
}

async fn keep_checking(mut cluster: Cluster, answers: Answers) {
    loop {
        tokio::time::sleep(CHECK_PERIOD).await;
        if let Err(error) = cluster.check().await {
            answers.send(Err(error)).await.ok();
            return;
        }
    }
}

struct Reader<'a> {
    link: &'a mut Link,
    source: &'a KafkaSource,
    position: Position,
    gathering: Gathering,
    /// The status, and the partitions that the watermark waits for, as last committed.
    shown: (Status, Option<Vec<usize>>),
    is_behind: bool,
}

impl Reader<'_> {
    async fn take(&mut self, answer: Vec<Fetched>) -> Result<()> {
        answer.iter().for_each(|fetched| self.position.set_end(fetched.partition, fetched.end));
        for mut fetched in answer {
            let partition = fetched.partition;
            while let Some((records, next)) = fetched.next_batch() {
                match records {
                    Ok(records) => records.into_iter().for_each(|record| self.gathering.add(partition, record)),
                    Err(error) => {
                        self.gathering.lose(self.source, partition, self.position.next(partition)..next, error)?
                    }
                }
                self.position.advance(partition, next, self.link.intake.now());
                if self.gathering.is_full() {
                    self.commit().await?;
                }
            }
            self.position.hear(partition, self.link.intake.now().saturating_sub(self.source.partition_idle));
        }
        Ok(())
    }

    /// Does nothing if nothing has changed.
    async fn commit(&mut self) -> Result<()> {
        let (lag, is_heard) = (self.position.lag(), self.position.is_heard());
        // The last failure stands until every partition has been read from.
        let error = self.shown.0.error.clone().filter(|_| !is_heard);
        let (status, awaited) = (Status { position: Some(self.position.show()), lag, error }, self.position.awaited());
        let (parts, shown) = (self.position.take_changes(), (status.clone(), Some(awaited.clone())));
        if !parts.is_empty() || shown != self.shown {
            let (records, rejections, origins) = self.gathering.take();
            self.link
                .intake
                .set_lanes(Lanes { of_records: origins.iter().map(|origin| origin.partition).collect(), awaited });
            let delivery = Delivery { records, rejections, parts, status };
            self.link.deliver(delivery, |row, error| self.gathering.reject(&origins[row], error)).await?;
            self.shown = shown;
        }
        if self.is_behind != (lag > 0 || !is_heard) {
            self.is_behind = !self.is_behind;
            self.link.intake.set_behind(self.is_behind).await?;
        }
        Ok(())
    }
}
