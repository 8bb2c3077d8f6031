//! Cuts a script into statements as its lines arrive, knowing only quotes, comments, parentheses and functions' bodies.

use std::collections::VecDeque;

use crate::failure::{Failure, Outcome};

#[derive(Debug, PartialEq)]
pub struct Statement {
    pub text: String,
    /// The line of the script on which it starts, from 1.
    pub line: usize,
}

impl Statement {
    pub fn whole(text: impl Into<String>) -> Self {
        Self { text: text.into(), line: 1 }
    }

    /// Refuses what would end the one transaction in which a file is applied.
    pub fn check_stays_in_transaction(&self) -> Outcome {
        let mut words = self.text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
        let verb = words.next().unwrap_or_default().to_ascii_uppercase();
        let ends = match verb.as_str() {
            "BEGIN" | "START" | "COMMIT" | "END" | "ABORT" => true,
            "ROLLBACK" => !words.take(2).any(|word| word.eq_ignore_ascii_case("to")),
            _ => false,
        };
        if ends {
            return Err(Failure::new(format_args!(
                "{verb} cannot be used in a file that is applied as one transaction"
            ))
            .with_hint("Remove it, or run the file statement by statement: tidewatch sql < FILE"));
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Splitter {
    complete: VecDeque<Statement>,
    /// The statement being read. Space and comments before its first word are dropped.
    partial: Option<Statement>,
    inside: Inside,
    parentheses: usize,
    /// How many `END`s are owed: that of a `BEGIN ATOMIC`, and those of the `CASE`s in it.
    ends: usize,
    follows_begin: bool,
    lines: usize,
}

#[derive(Default, PartialEq)]
enum Inside {
    #[default]
    Code,
    Quote {
        end: String,
        backslashes: bool,
    },
    Comment {
        depth: usize,
    },
}

impl Splitter {
    pub fn split(script: &str) -> impl Iterator<Item = Statement> + use<> {
        let mut splitter = Self::default();
        script.split_inclusive('\n').for_each(|line| splitter.push_line(line));
        splitter.finish();
        splitter.complete.into_iter()
    }

    /// Takes a line with its line ending.
    pub fn push_line(&mut self, mut line: &str) {
        self.lines += 1;
        while !line.is_empty() {
            let was_code = self.inside == Inside::Code;
            let (token, rest) = line.split_at(self.scan(line));
            line = rest;
            let is_blank = token.trim().is_empty() || token.starts_with("--") || token == "/*" || token == ";";
            if was_code && !is_blank && self.partial.is_none() {
                self.partial = Some(Statement { text: String::new(), line: self.lines });
            }
            if was_code && !is_blank {
                self.follow_body(token);
            }
            if was_code && token == ";" && self.parentheses == 0 && self.ends == 0 {
                self.complete.extend(self.partial.take());
            } else if let Some(partial) = &mut self.partial {
                partial.text += token;
            }
        }
    }

    fn follow_body(&mut self, token: &str) {
        let is = |word: &str| token.eq_ignore_ascii_case(word);
        if self.follows_begin && is("ATOMIC") || self.ends > 0 && is("CASE") {
            self.ends += 1;
        }
        self.ends = self.ends.saturating_sub(usize::from(is("END")));
        self.follows_begin = is("BEGIN");
    }

    /// Counts a line that is not SQL, such as the data of a `COPY`.
    pub fn skip_line(&mut self) {
        self.lines += 1;
    }

    /// Ends the script, whose last statement needs no semicolon.
    pub fn finish(&mut self) {
        // The server is left to word the error for a comment that never ends.
        let open_comment = matches!(self.inside, Inside::Comment { .. });
        let last = self.partial.take().or(open_comment.then(|| Statement { text: "/*".into(), line: self.lines }));
        self.complete.extend(last.map(|last| Statement { text: last.text.trim_end().into(), ..last }));
        self.inside = Inside::Code;
    }

    pub fn pop(&mut self) -> Option<Statement> {
        self.complete.pop_front()
    }

    pub fn is_between_statements(&self) -> bool {
        self.partial.is_none() && self.inside == Inside::Code
    }

    /// Follows the first token of `text`, and returns its length.
    fn scan(&mut self, text: &str) -> usize {
        let first = text.chars().next().map_or(0, char::len_utf8);
        match &mut self.inside {
            Inside::Code => self.scan_code(text).unwrap_or(first),
            Inside::Quote { backslashes: true, .. } if ["\\\\", "\\'", "''"].iter().any(|e| text.starts_with(e)) => 2,
            Inside::Quote { end, .. } if text.starts_with(end.as_str()) => {
                let length = end.len();
                self.inside = Inside::Code;
                length
            }
            Inside::Comment { depth: 1 } if text.starts_with("*/") => {
                self.inside = Inside::Code;
                2
            }
            Inside::Comment { depth } if text.starts_with("/*") || text.starts_with("*/") => {
                *depth = if text.starts_with('/') { *depth + 1 } else { *depth - 1 };
                2
            }
            _ => first,
        }
    }

    /// `None` for a token of one character.
    fn scan_code(&mut self, text: &str) -> Option<usize> {
        let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii();
        let quote = |end: &str, backslashes| Inside::Quote { end: end.into(), backslashes };
        let (inside, length) = match text.as_bytes() {
            [b'-', b'-', ..] => return Some(text.len()),
            [b'/', b'*', ..] => (Inside::Comment { depth: 1 }, 2),
            [b'\'' | b'"', ..] => (quote(&text[..1], false), 1),
            [b'e' | b'E', b'\'', ..] => (quote("'", true), 2),
            [b'$', next, ..] if !next.is_ascii_digit() => {
                let rest = text[1..].trim_start_matches(in_word).strip_prefix('$')?;
                let tag = &text[..text.len() - rest.len()];
                (quote(tag, false), tag.len())
            }
            [bracket @ (b'(' | b')'), ..] => {
                self.parentheses = self.parentheses.saturating_add_signed(if *bracket == b'(' { 1 } else { -1 });
                return None;
            }
            _ if text.starts_with(in_word) => return text.find(|c| !in_word(c) && c != '$').or(Some(text.len())),
            _ => return None,
        };
        self.inside = inside;
        Some(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(script: &str) -> Vec<(usize, String)> {
        Splitter::split(script).map(|statement| (statement.line, statement.text)).collect()
    }

    #[test]
    fn statements_know_their_lines() {
        let found = split("-- one;\nSELECT 1; SELECT\n2;;\n/* a\n/* b; */ ; */ SELECT 3\n");
        assert_eq!(found, [(2, "SELECT 1".into()), (2, "SELECT\n2".into()), (5, "SELECT 3".into())]);
    }

    #[test]
    fn a_semicolon_within_quotes_comments_or_parentheses_ends_nothing() {
        let statements =
            ["a ';''' \";\"", r"a E'''\';\\'", r"date'\'", "a $$;$$ $x$ $$; $x$", "a$b$ $1", "a (b; c)", "a -- ;\né"];
        for statement in statements {
            assert_eq!(split(&format!("{statement}; z"))[0].1, statement);
        }
    }

    #[test]
    fn a_function_ends_with_its_body() {
        let function = "CREATE FUNCTION f() RETURNS int begin /* */ ATOMIC SELECT CASE WHEN 'end' THEN 1 END; END";
        let found = split(&format!("BEGIN; {function}; END; z"));
        assert_eq!(Vec::from_iter(found.iter().map(|it| &it.1)), ["BEGIN", function, "END", "z"]);
    }
}
