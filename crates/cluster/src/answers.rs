//! The server's thread for one worker process: it passes each step on, and answers questions until the report comes.

use std::io::{self, Write};
use std::iter::Peekable;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use foldhash::HashMap;
use tidewatch_dataflow::{Report, Retained, Step, Tables, Work};
use tidewatch_types::TableId;
use tidewatch_types::key::KeyRange;

use crate::bond::Tie;
use crate::link::Link;
use crate::orders::{tables_of, take_pipelines};
use crate::protocol::{Page, Question, Reply, Stretch};

/// An answer's pages end once they come to this much, but each has at least one entry.
const ANSWER_BYTES: usize = 8 << 20;

/// A worker process that has joined a formation.
pub(crate) struct Member {
    pub address: String,
    pub link: Link,
    pub bytes_sent: Arc<AtomicU64>,
}

pub(crate) struct Proxy {
    pub orders: mpsc::Sender<(Arc<Step>, Arc<Vec<u8>>)>,
    pub reports: mpsc::Receiver<Report>,
}

/// Where a process's workers stand among all.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub process: usize,
    pub processes: usize,
    pub threads: usize,
}

struct Answerer {
    member: Member,
    place: Place,
    cursors: HashMap<u64, Peekable<Retained>>,
    last_cursor: u64,
}

impl Proxy {
    /// It cuts the bond when it ends, for whatever reason.
    pub fn start(member: Member, place: Place, tie: Tie) -> io::Result<Self> {
        let ((orders, inbox), (outbox, reports)) = (mpsc::channel::<(Arc<Step>, Arc<Vec<u8>>)>(), mpsc::channel());
        // A step may take any time. It is timely's link that shows whether the process is alive.
        member.link.socket().set_read_timeout(None)?;
        crate::spawn("proxy", move || {
            let mut answerer = Answerer { member, place, cursors: HashMap::default(), last_cursor: 0 };
            for (step, order) in inbox {
                match answerer.pass_on(&step, &order) {
                    Ok(report) => _ = outbox.send(report),
                    Err(cause) => return tie.cut(format_args!("{}: {cause}", answerer.member.address)),
                }
            }
        })?;
        Ok(Self { orders, reports })
    }
}

impl Answerer {
    fn pass_on(&mut self, step: &Step, order: &[u8]) -> io::Result<Report> {
        self.member.link.writer.write_all(order)?;
        if let Work::Control(control) = &step.work {
            let Place { process, processes, threads } = self.place;
            self.member.link.send(&take_pipelines(control, processes * threads, |it| it / threads == process))?;
        }
        loop {
            match self.member.link.receive()? {
                Reply::Ask(question) => self.answer(step, question)?,
                Reply::Done { report, closed, bytes_sent } => {
                    closed.iter().for_each(|cursor| drop(self.cursors.remove(cursor)));
                    self.member.bytes_sent.store(bytes_sent, Ordering::Relaxed);
                    return Ok(*report);
                }
            }
        }
    }

    fn answer(&mut self, step: &Step, question: Question) -> io::Result<()> {
        let unknown = || io::Error::other("it asked about what it was never given");
        let tables = |version| tables_of(step, version).ok_or_else(unknown);
        let (cursor, mut rows) = match question {
            Question::Scan { version, table, index, ranges, most } => {
                return self.member.link.send(&pages(tables(version)?, table, &index, &ranges, most));
            }
            Question::EntryKeys { version, table, index, rows } => {
                return self.member.link.send(&tables(version)?.entry_keys(table, &index, rows));
            }
            Question::Cancelled => return self.member.link.send(&step.tables.check_cancelled()),
            Question::Open { version, stream, columns, times } => {
                self.last_cursor += 1;
                (self.last_cursor, tables(version)?.retained(stream, &columns, times).peekable())
            }
            Question::Next(cursor) => (cursor, self.cursors.remove(&cursor).ok_or_else(unknown)?),
        };
        let stretch = Stretch { batch: rows.next(), cursor: rows.peek().map(|_| cursor) };
        self.cursors.extend(stretch.cursor.zip(Some(rows)));
        self.member.link.send(&stretch)
    }
}

fn pages(tables: &dyn Tables, table: TableId, index: &[usize], ranges: &[KeyRange], most: usize) -> Option<Vec<Page>> {
    let mut bytes = 0;
    let page = |range| {
        let mut page = Page { entries: Vec::new(), next: None };
        let exists = tables.scan(table, index, range, &mut |key, row| {
            if page.entries.len() >= if bytes < ANSWER_BYTES { most } else { 1 } {
                page.next = Some(key.clone());
                return false;
            }
            bytes += key.len() + row.len();
            page.entries.push((key.clone(), row.clone()));
            true
        });
        exists.then_some(page)
    };
    ranges.iter().map(page).collect()
}
