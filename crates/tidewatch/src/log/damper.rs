//! Keeps the log from being flooded. In each minute, only so many events of one kind are written, and fewer for any one
//! client. The rest are counted, and the count is logged.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;
use std::{fmt, io, thread};

use parking_lot::Mutex;
use tracing::callsite::Identifier;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;

const PERIOD: Duration = Duration::from_secs(60);
const MOST_OF_A_KIND: u64 = 200;
const MOST_FOR_A_CLIENT: u64 = 10;

/// This period's events, by the place in the code that made them.
static KINDS: LazyLock<Mutex<HashMap<Identifier, Kind>>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Kind {
    message: String,
    written: u64,
    written_for: HashMap<String, u64>,
    left_out: u64,
}

pub struct Damper(());

impl Damper {
    pub fn start() -> io::Result<Self> {
        let keep_time = || loop {
            thread::sleep(PERIOD);
            report_left_out();
        };
        thread::Builder::new().name("log".into()).spawn(keep_time).map(|_| Self(()))
    }
}

/// Logs how many events have been left out, and begins another period.
pub fn report_left_out() {
    let kinds = std::mem::take(&mut *KINDS.lock());
    for Kind { message, left_out, .. } in kinds.into_values().filter(|kind| kind.left_out > 0) {
        tracing::warn!(like = message, count = left_out, "events were left out");
    }
}

impl<S: Subscriber> Layer<S> for Damper {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        // Whoever turns these on wants them all.
        if *event.metadata().level() == Level::DEBUG {
            return true;
        }
        let (mut message, mut client) = (String::new(), None);
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
            "message" => message = format!("{value:?}"),
            "client" => client = Some(format!("{value:?}")),
            _ => {}
        });
        let mut kinds = KINDS.lock();
        let kind = kinds.entry(event.metadata().callsite()).or_insert_with(|| Kind { message, ..Kind::default() });
        let has_room = kind.written < MOST_OF_A_KIND
            && client.is_none_or(|client| {
                let count = kind.written_for.entry(client).or_default();
                *count += 1;
                *count <= MOST_FOR_A_CLIENT
            });
        kind.written += u64::from(has_room);
        kind.left_out += u64::from(!has_room);
        has_room
    }
}
