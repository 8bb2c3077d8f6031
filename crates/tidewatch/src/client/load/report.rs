//! What was loaded and what was not. The outcome goes to standard output, and all else to standard error.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use indicatif::{HumanCount, ProgressBar};
use tidewatch_connect::read::{Fault, Place};
use tidewatch_engine::sources::explain;

use super::target::{Definition, Name, Target};
use crate::failure::{Failure, Outcome};
use crate::terminal::{emit, printable, shortened};

/// How many records are named on the terminal, and how many fields.
pub const MOST_SHOWN: usize = 10;
/// How many characters of a cause are shown there.
const LONGEST_CAUSE: usize = 500;

pub struct Report {
    pub progress: ProgressBar,
    relation: String,
    definition: Option<Definition>,
    rejects: Option<(PathBuf, BufWriter<File>)>,
    stored: u64,
    rejected: u64,
    /// What was stored at the last commit, if there was one, and how far that went if it was not the last.
    committed: Option<u64>,
    reached: Option<String>,
    /// Whether a commit was asked for and never answered.
    is_in_doubt: bool,
    notes: Vec<String>,
}

impl Report {
    pub fn new(relation: &Name, rejects: Option<&Path>) -> Outcome<Self> {
        // The option must not wipe out a file that was meant as input.
        let create = |path: &Path| match File::create_new(path) {
            Ok(file) => Ok((path.into(), BufWriter::new(file))),
            Err(cause) => Err(Failure::file("create", path, cause)),
        };
        Ok(Self {
            progress: ProgressBar::hidden(),
            relation: printable(&relation.to_string()).into(),
            definition: None,
            rejects: rejects.map(create).transpose()?,
            stored: 0,
            rejected: 0,
            committed: None,
            reached: None,
            is_in_doubt: false,
            notes: Vec::new(),
        })
    }

    pub fn begin(&mut self, progress: ProgressBar, definition: Option<Definition>) {
        self.notes.extend(definition.iter().flat_map(|definition| definition.remarks.clone()));
        (self.progress, self.definition) = (progress, definition);
    }

    pub fn add(&mut self, rows: usize) {
        self.stored += rows as u64;
        self.progress.set_message(format!(", {}", counted(self.stored, "row")));
    }

    pub fn reject(&mut self, input: &str, faults: &[Fault]) -> Outcome {
        for Fault { line, record, error } in faults {
            let cause = explain(error);
            if self.rejected < MOST_SHOWN as u64 {
                self.say(&format!("{input}, line {line}: {}", shortened(&cause, LONGEST_CAUSE)));
            }
            if let Some((path, file)) = &mut self.rejects {
                let object = serde_json::json!({"file": input, "line": line, "record": record, "code": error.code.as_str(), "error": cause});
                writeln!(file, "{object}").map_err(|cause| Failure::file("write", path, cause))?;
            }
            self.rejected += 1;
        }
        Ok(())
    }

    pub fn has_only_faults(&self) -> bool {
        self.stored == 0 && self.rejected > 0
    }

    pub fn warn(&self, notices: Vec<String>) {
        notices.iter().for_each(|notice| self.say(&format!("warning: {notice}")));
    }

    /// Notes the fields that had no column, and the columns that had no field.
    pub fn note_fields(&mut self, input: &str, fields: &[(String, Option<usize>)], target: &Target) {
        self.notes.extend(fields.is_empty().then(|| format!("{input} has no records")));
        let left_out = fields.iter().filter(|(_, column)| column.is_none()).map(|(name, _)| name.as_str());
        let is_unfilled = |at: &usize| !fields.is_empty() && fields.iter().all(|(_, column)| *column != Some(*at));
        let unfilled = (0..target.columns.len()).filter(is_unfilled).map(|at| target.columns[at].field.name.as_str());
        self.notes.extend(
            listed(left_out).map(|names| format!("{input} has fields with no column, which were left out: {names}")),
        );
        self.notes.extend(
            listed(unfilled)
                .map(|names| format!("{input} has no field for these columns, which got their defaults: {names}")),
        );
    }

    /// No record may be skipped for good until it is in the file of rejects.
    pub fn before_commit(&mut self) -> Outcome {
        self.rejects
            .iter_mut()
            .try_for_each(|(path, file)| file.flush().map_err(|cause| Failure::file("write", path, cause)))
    }

    pub fn after_commit(&mut self, outcome: &Outcome) {
        match outcome {
            Ok(()) => self.committed = Some(self.stored),
            Err(failure) => self.is_in_doubt = failure.code.as_ref().is_none_or(|code| code.starts_with("57P")),
        }
    }

    pub fn reach(&mut self, input: &str, end: Option<Place>) {
        self.reached = end.map(|end| format!(", up to line {} of {input}", end.lines));
    }

    pub fn end(self, outcome: Outcome) -> Outcome {
        self.progress.finish_and_clear();
        let rows = counted(self.committed.unwrap_or(0), "row");
        if let Err(mut failure) = outcome {
            let loaded = match (self.committed, self.is_in_doubt) {
                (None, false) => "Nothing was loaded.".into(),
                (None, true) => "The commit was not answered: either all was loaded, or nothing.".into(),
                (Some(_), is_in_doubt) => {
                    let doubt = if is_in_doubt { ", and perhaps one more part" } else { "" };
                    format!("Loaded {rows}{}{doubt}.", self.reached.unwrap_or_default())
                }
            };
            failure.detail = Some(failure.detail.take().map_or(loaded.clone(), |detail| format!("{detail}\n{loaded}")));
            return Err(failure);
        }
        self.notes.iter().for_each(|note| self.say(&format!("note: {note}")));
        let lines = self.definition.iter().flat_map(|definition| definition.sql.lines().map(printable));
        let made = if self.definition.is_some() { Vec::from_iter(lines).join("\n") + ";\n" } else { String::new() };
        let skipped = match (self.rejected, &self.rejects) {
            (0, _) => String::new(),
            (count, Some((path, _))) => format!(" Skipped {}: see {}.", counted(count, "record"), path.display()),
            (count, None) if count > MOST_SHOWN as u64 => {
                format!(" Skipped {}: --rejects lists all.", counted(count, "record"))
            }
            (count, None) => format!(" Skipped {}.", counted(count, "record")),
        };
        Ok(emit(format!("{made}Loaded {rows} into {}.{skipped}\n", self.relation).as_bytes())?)
    }

    fn say(&self, line: &str) {
        self.progress.suspend(|| eprintln!("{}", printable(line)));
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

fn listed<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    let shown: Vec<_> = names.by_ref().take(MOST_SHOWN).collect();
    let more = Some(names.count()).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
    (!shown.is_empty()).then(|| shown.join(", ") + &more.unwrap_or_default())
}
