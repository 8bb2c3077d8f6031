//! A made-up site, which logs about a request a second. Once an hour, one of its quieter pages is in the news.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use tempfile::TempDir;

/// Times are in seconds.
const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const HISTORY: i64 = 26 * HOUR;
const SURGE: i64 = 12 * MINUTE;
/// How far into a surge the demo starts.
const SURGE_SO_FAR: i64 = 8 * MINUTE;
const ROTATION_BYTES: u64 = 64 << 20;

/// Each with its requests in an hour.
const PAGES: [(&str, u32); 12] = [
    ("/", 1200),
    ("/tides/today", 900),
    ("/tides/week", 400),
    ("/search", 300),
    ("/harbours", 150),
    ("/harbours/brest", 120),
    ("/harbours/halifax", 100),
    ("/harbours/hobart", 90),
    ("/blog/king-tides", 80),
    ("/blog/reading-a-chart", 70),
    ("/blog/why-two-a-day", 60),
    ("/about", 50),
];
/// So many of the first pages are too busy for a surge to show.
const BUSY_PAGES: usize = 4;
const REFERRERS: [&str; 3] = ["-", "https://tides.example/", "https://search.example/?q=tides"];
const AGENTS: [&str; 3] = [
    "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Mobile/15E148 Safari/604.1",
    "curl/8.14.1",
];

pub struct Site {
    /// It goes, with the log, when the demo stops.
    folder: TempDir,
    random: fastrand::Rng,
    first_surge: i64,
    /// The first second that is not yet in the log.
    next: i64,
}

impl Site {
    /// Starts with more than a day's log, so that there are daily rates at once.
    pub fn open() -> io::Result<Self> {
        let (folder, next) = (TempDir::with_prefix("tidewatch-weblog-")?, Timestamp::now().as_second() - HISTORY);
        let mut site = Self { folder, random: fastrand::Rng::with_seed(1), first_surge: next - SURGE_SO_FAR, next };
        site.log_until_now().map(|()| site)
    }

    pub fn log(&self) -> PathBuf {
        self.folder.path().join("access.log")
    }

    pub async fn serve(mut self) -> Infallible {
        loop {
            tokio::time::sleep(Duration::from_millis(250)).await;
            if let Err(cause) = self.log_until_now() {
                tracing::warn!(%cause, "the demo could not write its log, and has stopped");
                return std::future::pending().await;
            }
        }
    }

    fn log_until_now(&mut self) -> io::Result<()> {
        let path = self.log();
        if path.metadata().is_ok_and(|metadata| metadata.len() > ROTATION_BYTES) {
            fs::rename(&path, path.with_extension("log.1"))?;
        }
        let mut log = BufWriter::new(File::options().create(true).append(true).open(path)?);
        while self.next <= Timestamp::now().as_second() {
            self.log_second(&mut log)?;
            self.next += 1;
        }
        log.flush()
    }

    fn log_second(&mut self, log: &mut impl Write) -> io::Result<()> {
        let (time, age) = (Timestamp::from_second(self.next).map_err(io::Error::other)?, self.next - self.first_surge);
        let mut pages: Vec<_> = PAGES.iter().filter(|(_, rate)| self.random.u32(..HOUR as u32) < *rate).collect();
        if age % HOUR < SURGE {
            let quiet = &PAGES[BUSY_PAGES..];
            pages.extend([&quiet[(age / HOUR) as usize * 3 % quiet.len()]; 2]);
        }
        for (uri, _) in pages {
            let (status, bytes) = match self.random.u32(..100) {
                0..3 => (503, 197),
                3..8 => (404, 153),
                _ => (200, self.random.u32(2_000..40_000)),
            };
            let (host, time) = (self.random.u8(1..255), time.strftime("%d/%b/%Y:%H:%M:%S +0000"));
            let [referrer, agent] = [REFERRERS, AGENTS].map(|choices| choices[self.random.usize(..choices.len())]);
            writeln!(
                log,
                "203.0.113.{host} - - [{time}] \"GET {uri} HTTP/1.1\" {status} {bytes} \"{referrer}\" \"{agent}\""
            )?;
        }
        Ok(())
    }
}
