//! Whatever befalls the server or its disk, nothing acknowledged is lost, nothing is doubled, and damage is named.
//!
//! In each round, writers and a growing file feed tables, windows, derived streams, rules and a webhook until a fault
//! strikes. The server then starts again, and all that it holds is compared with a [`model`].
//!
//! `TIDEWATCH_SEED` is the first round's seed, and `TIDEWATCH_ROUNDS` the number of rounds. A seed fixes the fault and
//! the transactions, but not how the threads interleave. `--nocapture` shows what each kind of fault led to.

mod damage;
mod history;
mod machine;
mod model;
mod power;
#[path = "preload/shadow.rs"]
mod shadow;
mod trial;

use std::collections::BTreeMap;

use fastrand::Rng;

use self::trial::Trial;
use crate::soon;
use crate::support::setting;

/// So many rounds share a data directory, so that each meets what the faults before it have left.
const ROUNDS_TO_A_DIRECTORY: usize = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Kill,
    PowerCut,
    FullDisk,
    FailedSync,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Journal,
    Checkpoint,
    /// Sealed blocks, and large states of queries.
    Streams,
    SmallFiles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    AtAnyMoment(Effect),
    /// In the middle of a write or a sync there.
    In(Place, Effect),
    AtStart(Effect),
    AtFirstStart(Effect),
    Damage(Place),
}

const EFFECTS: [Effect; 4] = [Effect::Kill, Effect::PowerCut, Effect::FullDisk, Effect::FailedSync];
const BUSY_PLACES: [Place; 3] = [Place::Journal, Place::Checkpoint, Place::Streams];

impl Effect {
    /// The name in a plan, and about how many calls a checkpoint has that it could strike.
    fn plan(self) -> (&'static str, usize) {
        match self {
            Self::Kill | Self::PowerCut => ("kill", 10),
            Self::FullDisk => ("write", 3),
            Self::FailedSync => ("sync", 7),
        }
    }

    /// The SQLSTATE that a writer gets, and the cause.
    fn error(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Kill | Self::PowerCut => None,
            Self::FullDisk => Some(("53100", "No space left on device")),
            Self::FailedSync => Some(("58030", "Input/output error")),
        }
    }
}

impl Place {
    fn prefix(self) -> &'static str {
        match self {
            Self::Journal => "journal",
            Self::Checkpoint => "checkpoint",
            Self::Streams => "streams",
            Self::SmallFiles => "",
        }
    }

    fn of(name: &str) -> Self {
        BUSY_PLACES.into_iter().find(|place| name.starts_with(place.prefix())).unwrap_or(Self::SmallFiles)
    }
}

/// Seeds take these in turn.
fn faults() -> Vec<Fault> {
    let of_effect =
        |effect| BUSY_PLACES.map(|place| Fault::In(place, effect)).into_iter().chain([Fault::AtStart(effect)]);
    let damage = BUSY_PLACES.into_iter().chain([Place::SmallFiles]).map(Fault::Damage);
    let untimed = [Effect::Kill, Effect::PowerCut].map(Fault::AtAnyMoment);
    EFFECTS.into_iter().flat_map(of_effect).chain(untimed).chain(damage).collect()
}

#[tokio::test]
async fn nothing_is_lost_doubled_or_passed_over() {
    let (faults, first, mut tally) = (faults(), setting("TIDEWATCH_SEED", 1), BTreeMap::<_, usize>::new());
    let seeds = Vec::from_iter(first..first + setting("TIDEWATCH_ROUNDS", faults.len() as u64));
    for seeds in seeds.chunks(ROUNDS_TO_A_DIRECTORY) {
        println!("a new directory, from TIDEWATCH_SEED={}", seeds[0]);
        let mut trial = Trial::new(!seeds[0]);
        let effect = EFFECTS[trial.random.usize(..EFFECTS.len())];
        *tally.entry((Fault::AtFirstStart(effect), trial.strike_at_start(effect))).or_default() += 1;
        let mut life = soon(trial.recover()).await;
        for &seed in seeds {
            let fault = faults[seed as usize % faults.len()];
            println!("round {seed}: {fault:?}");
            trial.random = Rng::with_seed(seed);
            let (recovered, outcome) = soon(trial.round(life, fault)).await;
            life = recovered;
            *tally.entry((fault, outcome)).or_default() += 1;
        }
    }
    tally.iter().for_each(|((fault, outcome), count)| println!("{count:5}  {fault:?}: {outcome}"));
}
