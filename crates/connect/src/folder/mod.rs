//! The folder source. Each file is read once its writer has finished with it, and committed with its entry in the [`ledger`].

mod ledger;
mod listing;
mod writers;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use tidewatch_engine::sources::{Folder, Status, explain};
use tidewatch_types::{Error, Result};

use self::ledger::{Entry, Ledger};
use self::listing::{Filter, Found, Stamp};
use self::writers::Writers;
use crate::batch::{self, Batch};
use crate::link::Link;
use crate::read::unreadable;

const POLL: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);
/// Listing many files, or trying a large one again, waits for so many times as long as it took.
const REST: u32 = 20;

struct Watcher<'a> {
    link: &'a mut Link,
    folder: &'a Folder,
    ledger: Ledger,
    writers: Writers,
    /// The files that have yet to be read, and their length.
    waiting: BTreeMap<OsString, Waiting>,
    lag: u64,
    /// Those of them that could not be read.
    failing: BTreeSet<OsString>,
}

struct Waiting {
    stamp: Stamp,
    /// By our own clock, for that of a network's file system may be out.
    unchanged_since: Instant,
    /// With the time at which to try again.
    failure: Option<(Error, Instant)>,
}

/// Returns only when the source cannot go on.
pub async fn follow(link: &mut Link, folder: &Folder) -> Result<()> {
    let (path, filter) = (Path::new(&folder.path), Filter::new(folder, &link.intake.source().reading().format));
    let ledger = Ledger::load(link.intake.position())?;
    let mut watcher = Watcher {
        link,
        folder,
        ledger,
        writers: Writers::default(),
        waiting: BTreeMap::new(),
        lag: 0,
        failing: BTreeSet::new(),
    };
    let mut is_behind = true;
    loop {
        let began = Instant::now();
        watcher.writers.update(path);
        let files = listing::list(path, &filter, watcher.ledger.is_empty())?;
        let pause = POLL.max(began.elapsed() * REST).min(RETRY);
        let new = watcher.take_stock(&files);
        if std::mem::replace(&mut is_behind, !new.is_empty()) != is_behind {
            watcher.link.intake.set_behind(is_behind).await?;
        }
        for found in new {
            watcher.attend(found).await?;
        }
        let (parts, status) = (watcher.ledger.take_changes(), watcher.status());
        if !parts.is_empty() || status != watcher.link.intake.status() {
            watcher.link.deliver_status(parts, status).await?;
        }
        tokio::time::sleep(pause).await;
    }
}

impl Watcher<'_> {
    /// Gives the files that have yet to be read, oldest first.
    fn take_stock<'f>(&mut self, files: &'f [Found]) -> Vec<&'f Found> {
        self.ledger.reconcile(files, self.link.intake.now());
        let mut new: Vec<_> = files.iter().filter(|found| !self.ledger.has(found)).collect();
        new.sort_by_key(|found| (found.stamp.modified, &found.name));
        let mut before = std::mem::take(&mut self.waiting);
        for &Found { name, stamp } in &new {
            let unchanged = before.remove(name).filter(|waiting| waiting.stamp == *stamp);
            let changed = || Waiting { stamp: *stamp, unchanged_since: Instant::now(), failure: None };
            self.waiting.insert(name.clone(), unchanged.unwrap_or_else(changed));
        }
        self.lag = new.iter().map(|found| found.stamp.length).sum();
        self.failing.retain(|name| self.waiting.get(name).is_some_and(|waiting| waiting.failure.is_some()));
        new
    }

    /// Commits a file, if it is ready and can be read.
    async fn attend(&mut self, found: &Found) -> Result<()> {
        let (began, waiting) = (Instant::now(), &self.waiting[&found.name]);
        if waiting.unchanged_since.elapsed() < Duration::from_micros(self.folder.settle as u64)
            || waiting.failure.as_ref().is_some_and(|(_, retry)| began < *retry)
            || self.writers.has(&found.name)
        {
            return Ok(());
        }
        let outcome = self.read(found);
        // A writer may have come back since the folder was listed.
        let (folder, name) = (Path::new(&self.folder.path), found.key());
        self.writers.update(folder);
        if self.writers.has(&found.name) || Stamp::at(&folder.join(&found.name)) != Some(found.stamp) {
            return Ok(());
        }
        match outcome {
            Ok((batch, entry)) => {
                self.waiting.remove(&found.name);
                self.failing.remove(&found.name);
                self.lag -= found.stamp.length;
                self.ledger.put(name.clone(), entry);
                let (parts, status) = (self.ledger.take_changes(), self.status());
                batch.deliver(self.link, &folder.join(name).to_string_lossy(), parts, status).await
            }
            Err(error) => {
                let failure = Some((error, Instant::now() + RETRY.max(began.elapsed() * REST)));
                self.waiting.entry(found.name.clone()).and_modify(|waiting| waiting.failure = failure);
                self.failing.insert(found.name.clone());
                Ok(())
            }
        }
    }

    fn read(&self, found: &Found) -> Result<(Batch, Entry)> {
        let file = File::open(Path::new(&self.folder.path).join(&found.name)).map_err(unreadable)?;
        let content = batch::content(file, self.folder.max_size)?;
        let offset = self.ledger.read_already(found, &content);
        let unread = if offset == content.len() { &[] } else { &content[..] };
        Ok((Batch::read(self.link.intake.source(), unread, offset as u64)?, Entry::new(found.stamp, &content)))
    }

    fn status(&self) -> Status {
        let open = self.writers.names().filter(|name| self.waiting.contains_key(*name)).min();
        let open = open.map(|name| format!("waiting for {} to be closed", name.display()));
        let failure = self.failing.first().and_then(|name| Some((name, &self.waiting.get(name)?.failure.as_ref()?.0)));
        Status {
            position: open.or_else(|| self.ledger.last.clone()),
            lag: self.lag,
            error: failure.map(|(name, error)| format!("{}: {}", name.display(), explain(error))),
        }
    }
}
