//! A mixed load for a long time: do memory and disk level off, and does memory return when the subscribers leave?
//!
//! The writer runs throughout. It is alone at first, then has subscribers for the time that is asked for, and is then
//! alone again until their queries have stopped lingering.

mod links;
mod queries;
mod visitors;
mod writer;

use std::cell::RefCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::time::sleep;

use self::visitors::Tally;
use self::writer::Writer;
use super::deliveries::Receiver;
use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql;

/// Longer than the streams' retention.
const WARM_UP: Duration = Duration::from_secs(90);
/// For the allocator, once the last query has gone.
const REST: Duration = Duration::from_secs(30);
/// Queries linger for five minutes.
const LONGEST_LINGER: Duration = Duration::from_secs(7 * 60);
const SAMPLE_EVERY: Duration = Duration::from_secs(1);
const SHOW_EVERY: usize = 30;

struct Sample {
    at: Instant,
    memory: f64,
    disk: f64,
}

#[derive(Default)]
struct Samples(RefCell<Vec<Sample>>);

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let (server, mut receiver) = (Tidewatch::start(settings).await?, Receiver::start(true).await?);
    let writer = Writer::start(&server, &receiver).await?;
    let (samples, tally, length) = (Samples::default(), Tally::default(), settings.soak_time());

    let phases = async {
        eprintln!("  the writer alone");
        sleep(WARM_UP).await;
        eprintln!("  subscribers come and go");
        let (came, cpu) = (Instant::now(), server.process.cpu()?);
        visitors::run(&server, &writer, &tally, came + length).await?;
        let load = (server.process.cpu()? - cpu).div_duration_f64(came.elapsed());
        eprintln!("  the subscribers have left");
        await_no_queries(&server).await?;
        sleep(REST).await;
        writer.stop();
        Ok((came, load))
    };
    let (came, load) = tokio::select! {
        outcome = async { tokio::try_join!(phases, writer.run()) } => outcome?.0,
        error = samples.take(&server) => return error,
    };
    let ended = Instant::now();
    let deliveries = writer.check(&server, &mut receiver).await?;

    let third = |number: u32| came + length * number / 3..came + length * (number + 1) / 3;
    let memory = |period| samples.median(period, |sample| sample.memory);
    let [before, middle, last, after] =
        [came - REST / 2..came, third(1), third(2), ended - REST / 2..ended].map(memory);
    report.add(Measure::bytes("memory before the subscribers", before));
    report.add(Measure::bytes("in the middle third of their time", middle));
    report.add(Measure::bytes("in the last third", last));
    report.add(Measure::times("growth from the one to the other", last / middle).at_most(1.1, 1.05));
    report.add(Measure::bytes("at its peak", server.process.peak_resident_bytes()?));
    report.add(Measure::bytes("once they have left", after));
    let kept = (after - before) / (last - before);
    report.add(Measure::times("of what they added, the part that stays", kept).at_most(0.5, 0.25));

    // Files are compacted and deleted in turns, so it is the peaks that should be level.
    let [middle, last] = [third(1), third(2)].map(|period| samples.peak(period, |sample| sample.disk));
    report.add(Measure::bytes("data directory at most, in the middle third", middle));
    report.add(Measure::bytes("in the last third", last));
    report.add(Measure::times("growth from the one to the other", last / middle).at_most(1.2, 1.05));
    report.add(Measure::times("cores that the server used", load));
    report.add(Measure::count("rows published", writer.trades() as usize));
    report.add(Measure::count("webhooks, each received", deliveries));
    tally.report(report);
    Ok(())
}

async fn await_no_queries(server: &Tidewatch) -> Result<()> {
    // The materialized view's stays.
    const TEMPLATES: &str = "SELECT count(*) FROM tidewatch.templates";
    let left = Instant::now();
    loop {
        let templates = sql::number(&server.client, TEMPLATES).await?;
        if templates <= 1 {
            return Ok(());
        }
        ensure!(left.elapsed() < LONGEST_LINGER, "{templates} templates outlast their subscribers");
        sleep(5 * SAMPLE_EVERY).await;
    }
}

impl Samples {
    /// Ends only if the server does.
    async fn take(&self, server: &Tidewatch) -> Result<()> {
        let start = Instant::now();
        for number in 0.. {
            let (memory, disk) = (server.process.resident_bytes()?, server.disk_bytes());
            if number % SHOW_EVERY == 0 {
                let seconds = start.elapsed().as_secs();
                eprintln!("  {seconds:5} s  memory {:6.1} MB  disk {:6.1} MB", memory / 1e6, disk / 1e6);
            }
            self.0.borrow_mut().push(Sample { at: Instant::now(), memory, disk });
            sleep(SAMPLE_EVERY).await;
        }
        Ok(())
    }

    fn sorted(&self, period: Range<Instant>, figure: fn(&Sample) -> f64) -> Vec<f64> {
        let mut figures: Vec<_> = self.0.borrow().iter().filter(|it| period.contains(&it.at)).map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures
    }

    fn median(&self, period: Range<Instant>, figure: fn(&Sample) -> f64) -> f64 {
        let figures = self.sorted(period, figure);
        figures.get(figures.len() / 2).copied().unwrap_or(f64::NAN)
    }

    fn peak(&self, period: Range<Instant>, figure: fn(&Sample) -> f64) -> f64 {
        self.sorted(period, figure).pop().unwrap_or(f64::NAN)
    }
}
