//! A live query as JSON lines: one for each row and change, and a marker when a snapshot or a commit is complete.

use std::fmt::Write;

use serde_json::json;
use tokio::sync::mpsc;

use super::follow::{Event, Message, Row};
use crate::failure::Outcome;
use crate::terminal::{emit, is_command, output_closed};

pub async fn show(mut events: mpsc::Receiver<Event>) -> Outcome {
    let mut lines = Lines::default();
    let mut closed = std::pin::pin!(output_closed());
    let mut is_connected = true;
    loop {
        let event = tokio::select! {
            Some(event) = events.recv() => event,
            () = &mut closed => return Ok(()),
        };
        let was_connected = std::mem::replace(&mut is_connected, !matches!(event, Event::Reconnecting));
        match event {
            Event::Snapshot(snapshot) => lines.snapshot(snapshot),
            Event::Commit(commit) => lines.commit(commit),
            Event::Reconnecting if was_connected => eprintln!("warning: the connection was lost; reconnecting"),
            Event::Reconnecting | Event::Current(_) => {}
            Event::Failed(failure) => return Err(failure),
        }
        emit(lines.take().as_bytes())?;
    }
}

#[derive(Default)]
struct Lines {
    /// The columns' names in JSON, once a snapshot has given them.
    names: Option<Vec<String>>,
    out: String,
}

impl Lines {
    fn snapshot(&mut self, snapshot: Message) {
        let names = snapshot.columns.iter().map(|column| json!(column.name).to_string()).collect();
        if self.names.replace(names).is_some() {
            self.marker(snapshot.commit, "reset");
        }
        for (key, row) in snapshot.keys.iter().zip(&snapshot.rows) {
            self.start_row(snapshot.commit, "snapshot", key, row);
            self.out += "}\n";
        }
        self.marker(snapshot.commit, "ready");
    }

    fn commit(&mut self, commit: Message) {
        for change in &commit.changes {
            self.start_row(commit.commit, &change.op, &change.key, &change.row);
            if let Some(old) = &change.old {
                self.object("old", old);
                let _ = write!(self.out, r#","changed":{}"#, json!(change.changed));
            }
            self.out += "}\n";
        }
        self.marker(commit.commit, "commit");
    }

    fn marker(&mut self, commit: u64, op: &str) {
        let _ = writeln!(self.out, r#"{{"commit":{commit},"op":"{op}"}}"#);
    }

    fn start_row(&mut self, commit: u64, op: &str, key: &str, row: &Row) {
        let _ = write!(self.out, r#"{{"commit":{commit},"op":{},"key":{}"#, json!(op), json!(key));
        self.object("row", row);
    }

    fn object(&mut self, label: &str, row: &Row) {
        let _ = write!(self.out, r#","{label}":{{"#);
        for (at, (name, value)) in self.names.iter().flatten().zip(row).enumerate() {
            self.out.extend([if at == 0 { "" } else { "," }, name, ":", value.get()]);
        }
        self.out.push('}');
    }

    /// JSON leaves some control characters as they are, and a pipe may end at a terminal.
    fn take(&mut self) -> String {
        let mut safe = String::with_capacity(self.out.len());
        for c in self.out.drain(..) {
            if c != '\n' && is_command(c) {
                let _ = write!(safe, r"\u{:04x}", u32::from(c));
            } else {
                safe.push(c);
            }
        }
        safe
    }
}
