//! The rounds that one data directory goes through.

use std::fs::File;
use std::time::Duration;

use fastrand::Rng;

use super::damage::Damage;
use super::history::{History, Load, PROGRESS, WRITERS};
use super::machine::{self, Failure, Life, Machine};
use super::{Effect, Fault, Place, power};
use crate::receivers::{Answer, Receiver};

/// A fault that has not struck by the end of this never will.
const ENDLESS: Load = Load { most: 300, padded: 120 };

pub struct Trial {
    machine: Machine,
    history: History,
    pub random: Rng,
}

impl Trial {
    pub fn new(seed: u64) -> Self {
        let hook = Receiver::http(|_| Answer::Status(204));
        let machine = Machine::new(&include_str!("schema.sql").replace("$HOOK", &hook.url("/")));
        let history = History::new(File::create(machine.path("lines.jsonl")).unwrap(), hook);
        Self { machine, history, random: Rng::with_seed(seed) }
    }

    /// Gives the server that has recovered, and says what the fault led to.
    pub async fn round(&mut self, life: Life, fault: Fault) -> (Life, String) {
        let outcome = match fault {
            Fault::AtAnyMoment(effect) => {
                self.kill_at_any_moment(life).await;
                self.aftermath(effect, "struck")
            }
            Fault::In(place, effect) => self.strike_in(life, place, effect).await,
            Fault::AtStart(effect) | Fault::AtFirstStart(effect) => {
                self.kill_at_any_moment(life).await;
                self.strike_at_start(effect)
            }
            Fault::Damage(place) => return self.damage(life, place).await,
        };
        (self.recover().await, outcome)
    }

    pub async fn recover(&mut self) -> Life {
        let life = self.machine.start().unwrap_or_else(|log| panic!("the server did not start: {log}"));
        self.history.check(life.client).await.unwrap();
        life
    }

    async fn kill_at_any_moment(&mut self, mut life: Life) {
        let (mut events, shown) = (life.client.subscribe(PROGRESS).await, &mut Default::default());
        let total = self.history.certain().iter().sum::<usize>() + self.random.usize(..12);
        let moment = Duration::from_micros(self.random.u64(..1000) << self.random.u8(..5));
        let writing = self.history.write(life.client, ENDLESS, self.random.fork());
        let killing = async {
            self.history.watch(&mut events, shown, |shown| shown.iter().sum::<usize>() >= total).await;
            tokio::time::sleep(moment).await;
            life.process.child.kill().unwrap();
            self.history.watch(&mut events, shown, |_| false).await;
        };
        let (failures, ()) = tokio::join!(writing, killing);
        assert!(failures.iter().all(|failure| matches!(failure, Failure::Unanswered)), "{failures:?}");
        drop(life);
        self.machine.log();
    }

    async fn strike_in(&mut self, mut life: Life, place: Place, effect: Effect) -> String {
        let (client, (name, calls)) = (life.client, effect.plan());
        let (mut events, shown) = (client.subscribe(PROGRESS).await, &mut Default::default());
        let (calls, load) = match place {
            Place::Checkpoint => (3 * calls, ENDLESS),
            Place::Streams => (calls.min(7), Load { padded: 6, ..ENDLESS }),
            _ => (10, ENDLESS),
        };
        self.machine.plan(name, &format!("data/{}", place.prefix()), self.random.usize(..calls), self.random.u32(..));
        let failures = self.history.write(client, load, self.random.fork()).await;
        assert_eq!(failures.len(), WRITERS, "each writer goes on until the fault strikes");
        for failure in &failures {
            let is_right = match (failure, effect.error()) {
                (Failure::Refused(code, message), Some(error)) => code == error.0 && message.contains(error.1),
                (failure, error) => matches!((failure, error), (Failure::Unanswered, None)),
            };
            assert!(is_right, "{failure:?}");
        }
        if let Some((_, cause)) = effect.error() {
            let acknowledged = self.history.certain();
            self.history.watch(&mut events, shown, |shown| shown == acknowledged).await;
            assert_eq!(*shown, acknowledged);
            self.check_still_reads(&life, cause).await;
            let signal = ["KILL", "TERM"][self.random.usize(..2)];
            assert_eq!(life.process.signal(signal).success(), signal == "TERM");
        } else {
            self.history.watch(&mut events, shown, |_| false).await;
        }
        drop(life);
        self.machine.log();
        let struck = self.machine.mend().expect("something else went wrong");
        println!("  {struck}");
        self.aftermath(effect, &format!("struck a {}", struck.split(' ').next().unwrap()))
    }

    /// Writes have stopped, and health says why. Queries go on, and new subscriptions start, on a new index too.
    async fn check_still_reads(&self, Life { client, .. }: &Life, cause: &str) {
        let (status, health) = client.get("/healthz").answer().await;
        let told = machine::text(&health["causes"]);
        assert!(status == 503 && told.starts_with("writes: ") && told.contains(cause), "{health}");
        self.history.check_stopped(*client).await.unwrap();
        let firsts = self.history.certain().iter().filter(|&&count| count > 0).count();
        let snapshot = client.subscribe("SELECT writer FROM entries WHERE n = 1").await.next().await;
        assert_eq!(snapshot["rows"].as_array().map(Vec::len), Some(firsts), "{snapshot}");
        let streaming = "SELECT STREAM count(*) FROM lines GROUP BY FLOOR(ROWTIME TO MINUTE)";
        assert_eq!(client.subscribe(streaming).await.next().await["type"], "snapshot");
    }

    pub fn strike_at_start(&mut self, effect: Effect) -> String {
        let (name, calls) = effect.plan();
        self.machine.plan(name, "", self.random.usize(..calls * 3 + 2), self.random.u32(..));
        let refusal = self.machine.start().err();
        let struck = self.machine.mend();
        println!("  {struck:?}");
        let outcome = match (refusal, effect.error()) {
            (None, _) => "it was ready first, and was killed",
            (Some(log), Some((_, cause))) if log.contains(cause) => "it refused to start",
            (Some(_), None) if struck.is_some() => "struck",
            (Some(log), _) => panic!("{log}"),
        };
        self.aftermath(effect, outcome)
    }

    /// What a failed sync was for may never reach the disk, so the power is cut after that too.
    fn aftermath(&mut self, effect: Effect, outcome: &str) -> String {
        let is_cut = effect == Effect::PowerCut || effect == Effect::FailedSync && self.random.bool();
        let has_lost = is_cut && power::cut(&self.machine.path(""), &mut self.random);
        format!("{outcome}{}", if has_lost { ", and what was not synced was lost in part" } else { "" })
    }

    /// A refusal must do no harm, so the server is right again once the byte is.
    async fn damage(&mut self, life: Life, place: Place) -> (Life, String) {
        if place == Place::Streams {
            assert!(self.history.write(life.client, Load { most: 1, padded: 1 }, self.random.fork()).await.is_empty());
        }
        self.kill_at_any_moment(life).await;
        let damage = Damage::inflict(&self.machine, |name| Place::of(name) == place, &mut self.random);
        let life = match self.machine.start() {
            Ok(life) => life,
            Err(log) => {
                damage.assert_named_in(&log);
                damage.undo();
                return (self.recover().await, "it was named at the start".into());
            }
        };
        let checked = self.history.check(life.client).await;
        // It may be in a block that a later round reads.
        if place == Place::Streams {
            damage.undo();
        }
        let Err(failure) = checked else { return (life, "nothing needed the byte, and all answers were right".into()) };
        let Failure::Refused(code, message) = failure else { panic!("{}", self.machine.log()) };
        assert_eq!(code, "XX001", "{message}");
        [message, self.machine.log()].iter().for_each(|told| damage.assert_named_in(told));
        self.history.check(life.client).await.unwrap();
        (life, "it was named at the read".into())
    }
}
