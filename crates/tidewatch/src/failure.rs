//! Why a command failed, in words for the person who ran it.

use std::fmt::{self, Write};
use std::ops::{Deref, DerefMut};
use std::path::Path;

use unicode_width::UnicodeWidthStr;

use crate::script::Statement;
use crate::terminal::{printable, shortened};

pub type Outcome<T = ()> = Result<T, Failure>;

/// How many characters of a long line are shown on each side of an error.
const EXCERPT_REACH: usize = 60;

#[derive(Debug)]
pub struct Failure(Box<Facts>);

#[derive(Debug, Default)]
pub struct Facts {
    pub message: String,
    /// The SQLSTATE, when it was the server that refused.
    pub code: Option<String>,
    pub detail: Option<String>,
    pub hint: Option<String>,
    pub context: Option<String>,
    /// The place in the statement's text, in characters from 1.
    pub position: Option<usize>,
    /// Lines that show the place, ready to print.
    pub excerpt: String,
}

impl Failure {
    pub fn new(message: impl fmt::Display) -> Self {
        Facts { message: message.to_string(), ..Facts::default() }.into()
    }

    pub fn file(verb: &str, path: &Path, cause: std::io::Error) -> Self {
        Self::new(format_args!("could not {verb} {}: {cause}", path.display()))
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Shows where in `statement` the failure lies, and where that is in the file, if it came from one.
    pub fn within(mut self, statement: &Statement, file: Option<&Path>) -> Self {
        let text = &statement.text;
        let offset = |position: usize| text.char_indices().nth(position.saturating_sub(1)).map_or(text.len(), |c| c.0);
        let (before, after) = text.split_at(self.position.map_or(0, offset));
        let line = statement.line + before.matches('\n').count();
        if let Some(file) = file {
            let _ = write!(self.excerpt, "\n --> {}:{line}", printable(&file.to_string_lossy()));
        }
        if self.position.is_some() {
            self.excerpt += &point_between(before, after, line);
        }
        self
    }
}

/// The line on which `before` meets `after`, with a caret under the place.
fn point_between(before: &str, after: &str, line: usize) -> String {
    let left = before.rsplit('\n').next().unwrap_or_default();
    let right = after.lines().next().unwrap_or_default();
    let left = left.char_indices().nth_back(EXCERPT_REACH).map_or(left.into(), |(at, _)| format!("…{}", &left[at..]));
    let right = shortened(right, EXCERPT_REACH).into_owned();
    let [left, right] = [left, right].map(|side| printable(&side.replace('\t', "    ")).into_owned());
    let (margin, indent) = (line.to_string().len(), left.width());
    format!("\n  {line} | {left}{right}\n  {:margin$} | {:indent$}^", "", "")
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.message))?;
        if let Some(code) = &self.code {
            write!(f, " (SQLSTATE {})", printable(code))?;
        }
        f.write_str(&self.excerpt)?;
        for (label, text) in [("detail", &self.detail), ("context", &self.context), ("hint", &self.hint)] {
            for line in text.iter().flat_map(|text| text.lines()) {
                write!(f, "\n{label}: {}", printable(line))?;
            }
        }
        Ok(())
    }
}

impl From<Facts> for Failure {
    fn from(facts: Facts) -> Self {
        Self(Box::new(facts))
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

impl From<tidewatch_types::Error> for Failure {
    fn from(error: tidewatch_types::Error) -> Self {
        Self::from(Facts {
            message: error.message.clone(),
            code: Some(error.code.to_string()),
            detail: error.detail.clone(),
            hint: error.hint.clone(),
            context: error.context.clone(),
            position: error.position,
            excerpt: String::new(),
        })
    }
}

impl Deref for Failure {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.0
    }
}

impl DerefMut for Failure {
    fn deref_mut(&mut self) -> &mut Facts {
        &mut self.0
    }
}
