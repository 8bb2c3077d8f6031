//! Where the shell's statements come from: a line editor with history, or a plain reader.

use std::io::BufRead;
use std::path::PathBuf;

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::failure::{Failure, Outcome};
use crate::home;
use crate::script::{Splitter, Statement};

const HELP: &str = "\
  SELECT …;      run a statement, which may span lines
  SUBSCRIBE …;   print a query's rows and then its changes, until Ctrl-C
  Ctrl-C         cancel what is running, or drop what you have typed
  Up, Ctrl-R     recall and search earlier statements
  \\q, Ctrl-D     leave";

pub struct Input {
    source: Source,
    splitter: Splitter,
    has_ended: bool,
}

enum Source {
    Reader(Box<dyn BufRead>),
    Keyboard(Box<Keyboard>),
}

enum Line {
    /// With its line ending.
    Text(String),
    Interrupted,
    End,
}

impl Input {
    pub fn reading(reader: impl BufRead + 'static) -> Self {
        Self::new(Source::Reader(Box::new(reader)))
    }

    pub fn typed() -> Outcome<Self> {
        Ok(Self::new(Source::Keyboard(Box::new(Keyboard::new()?))))
    }

    fn new(source: Source) -> Self {
        Self { source, splitter: Splitter::default(), has_ended: false }
    }

    pub fn next_statement(&mut self, prompt: &str) -> Outcome<Option<Statement>> {
        loop {
            let statement = self.splitter.pop();
            if statement.is_some() || self.has_ended {
                return Ok(statement);
            }
            match &mut self.source {
                Source::Keyboard(keyboard) => self.has_ended = !keyboard.read_entry(prompt, &mut self.splitter)?,
                Source::Reader(reader) => {
                    let mut line = String::new();
                    self.has_ended = reader.read_line(&mut line)? == 0;
                    if self.has_ended { self.splitter.finish() } else { self.splitter.push_line(&line) }
                }
            }
        }
    }

    /// Forgets those that have been typed and not yet run.
    pub fn drop_statements(&mut self) {
        self.splitter = Splitter::default();
    }

    /// Appends a line of a `COPY`'s data. They end with `\.` or with the input, and then this returns false.
    pub fn read_data(&mut self, data: &mut Vec<u8>) -> Outcome<bool> {
        let start = data.len();
        match &mut self.source {
            Source::Reader(reader) => drop(reader.read_until(b'\n', data)?),
            Source::Keyboard(keyboard) => match keyboard.read_line(r"data, or \. to end> ")? {
                Line::Text(line) => data.extend(line.bytes()),
                Line::Interrupted => return Err(Failure::new("canceled by user")),
                Line::End => {}
            },
        }
        self.splitter.skip_line();
        if data[start..].trim_ascii_end() == br"\." {
            data.truncate(start);
        }
        Ok(data.len() > start)
    }
}

struct Keyboard {
    editor: DefaultEditor,
    history: Option<PathBuf>,
}

impl Keyboard {
    fn new() -> Outcome<Self> {
        let config = rustyline::Config::builder().max_history_size(1000).map_err(Failure::new)?.build();
        let mut editor = DefaultEditor::with_config(config).map_err(Failure::new)?;
        let folder = home::user_folder().filter(|folder| home::create_private(folder).is_ok());
        let history = folder.map(|folder| folder.join("history"));
        // The shell is still useful without its history.
        let _ = history.as_ref().map(|path| editor.load_history(path));
        Ok(Self { editor, history })
    }

    /// Reads lines until they end between statements. Returns false when the user leaves.
    fn read_entry(&mut self, prompt: &str, splitter: &mut Splitter) -> Outcome<bool> {
        let continued = format!("{:>1$}", "-> ", prompt.len());
        let mut entry = String::new();
        while entry.is_empty() || !splitter.is_between_statements() {
            let line = match self.read_line(if entry.is_empty() { prompt } else { &continued })? {
                Line::Text(line) => line,
                Line::Interrupted => {
                    *splitter = Splitter::default();
                    return Ok(true);
                }
                Line::End => {
                    *splitter = Splitter::default();
                    return Ok(false);
                }
            };
            match line.trim().trim_end_matches(';') {
                r"\q" | "quit" | "exit" if entry.is_empty() => return Ok(false),
                r"\?" | "help" if entry.is_empty() => println!("  {HELP}"),
                command if entry.is_empty() && command.starts_with('\\') => {
                    eprintln!("error: unknown command\nhint: Type help for those that there are.");
                }
                _ => {
                    line.split_inclusive('\n').for_each(|line| splitter.push_line(line));
                    entry += &line;
                }
            }
        }
        let _ = self.editor.add_history_entry(entry.trim_end());
        let _ = self.history.as_ref().map(|path| self.editor.append_history(path));
        Ok(true)
    }

    fn read_line(&mut self, prompt: &str) -> Outcome<Line> {
        match self.editor.readline(prompt) {
            Ok(line) => Ok(Line::Text(line + "\n")),
            Err(ReadlineError::Interrupted) => Ok(Line::Interrupted),
            Err(ReadlineError::Eof) => Ok(Line::End),
            Err(cause) => Err(Failure::new(cause)),
        }
    }
}
