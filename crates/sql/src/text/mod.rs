//! Statements as text: where each ends, and its shape and literals. Nothing here parses.

mod lexer;
mod literal;
mod relative;

use std::borrow::Cow;
use std::ops::Range;

use tidewatch_types::{Error, Result, SqlState};

pub use lexer::{Lexer, Token, TokenKind};
pub use literal::{Class, NAME_LENGTH, clip, name_value, string_value};
pub use relative::Relative;

/// The longest statement that has a shape. A longer one is bulk data, which is unlikely to come again.
const LONGEST_SHAPE: usize = 64 * 1024;

/// A shape marks a literal by this plus its class. UTF-8 has no such bytes.
const LITERAL_MARK: u8 = 0xf8;
const CURSOR_MARK: u8 = 0xff;

/// One statement's text, without the comments, white space and semicolon around it.
#[derive(Clone, Debug, Default)]
pub struct Source<'a> {
    text: Cow<'a, str>,
    /// The number of characters before it in its script, from whose start errors are placed.
    preceding: usize,
    shape: Option<Vec<u8>>,
    literals: Vec<Literal>,
    cursor: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Literal {
    pub class: Class,
    pub range: Range<usize>,
}

/// The statements of a text, in order. Empty ones are left out, and nothing follows an error.
pub struct Script<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
    /// An offset in bytes, and the number of characters before it.
    counted: (usize, usize),
}

impl<'a> Script<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, lexer: Lexer::new(text), counted: (0, 0) }
    }

    fn characters_before(&mut self, offset: usize) -> usize {
        self.counted = (offset, self.counted.1 + self.text[self.counted.0..offset].chars().count());
        self.counted.1
    }

    fn malformed(&mut self, token: Token, complaint: &str) -> Error {
        self.lexer = Lexer::new("");
        let message = format!("{complaint} at or near \"{}\"", &self.text[token.start..token.end]);
        Error::new(SqlState::SYNTAX_ERROR, message).with_position(Some(self.characters_before(token.start) + 1))
    }

    fn statement(&mut self, first: Token) -> Result<Source<'a>> {
        let (text, start) = (self.text, first.start);
        let is_one_of = |token: Token, words: &[&str]| {
            words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(&text.as_bytes()[token.start..token.end]))
        };
        let mut seeks_cursor = is_one_of(first, &["declare", "fetch", "close"]);
        let (mut literals, mut cursor, mut end, mut depth) = (Vec::new(), 0..0, start, 0usize);
        let (creates, mut previous, mut blocks) = (is_one_of(first, &["create"]), first, 0usize);
        let mut next = Some(first);
        while let Some(token) = next {
            let range = token.start - start..token.end - start;
            match token.kind {
                TokenKind::Literal(class) => literals.push(Literal { class, range }),
                TokenKind::Malformed(complaint) => return Err(self.malformed(token, complaint)),
                TokenKind::Punctuation => match text.as_bytes()[token.start] {
                    b';' if depth == 0 && blocks == 0 => break,
                    b'(' => depth += 1,
                    b')' => depth = depth.saturating_sub(1),
                    _ => {}
                },
                // A function's body may have semicolons between `BEGIN ATOMIC` and its own `END`.
                TokenKind::Word if creates => {
                    let opens = is_one_of(previous, &["begin"]) && is_one_of(token, &["atomic"]);
                    blocks += usize::from(opens || blocks > 0 && is_one_of(token, &["case"]));
                    blocks = blocks.saturating_sub(usize::from(is_one_of(token, &["end"])));
                }
                TokenKind::Word if seeks_cursor && is_one_of(token, &["all", "forward", "from", "in", "next"]) => {}
                TokenKind::Word | TokenKind::QuotedName if seeks_cursor && token.start > start => {
                    (cursor, seeks_cursor) = (range, false);
                }
                _ => {}
            }
            (end, previous) = (token.end, token);
            next = self.lexer.next();
        }
        let text = &text[start..end];
        let shape = (text.len() <= LONGEST_SHAPE).then(|| shape(text.as_bytes(), &literals, &cursor));
        Ok(Source { text: text.into(), preceding: self.characters_before(start), shape, literals, cursor })
    }
}

impl<'a> Iterator for Script<'a> {
    type Item = Result<Source<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let first = self.lexer.find(|token| self.text.as_bytes()[token.start] != b';')?;
        Some(self.statement(first))
    }
}

fn shape(text: &[u8], literals: &[Literal], cursor: &Range<usize>) -> Vec<u8> {
    let mut shape = Vec::with_capacity(text.len());
    let mut copied = 0;
    let mut replace = |range: &Range<usize>, mark: u8| {
        shape.extend_from_slice(&text[copied..range.start]);
        shape.push(mark);
        copied = range.end;
    };
    let (before, after) = literals.split_at(literals.partition_point(|literal| literal.range.start < cursor.start));
    before.iter().for_each(|literal| replace(&literal.range, LITERAL_MARK + literal.class as u8));
    if !cursor.is_empty() {
        replace(cursor, CURSOR_MARK);
    }
    after.iter().for_each(|literal| replace(&literal.range, LITERAL_MARK + literal.class as u8));
    shape.extend_from_slice(&text[copied..]);
    shape
}

impl<'a> Source<'a> {
    /// The statement of a text that may hold no more than one.
    pub fn single(text: &'a str) -> Result<Option<Self>> {
        let mut script = Script::new(text);
        let first = script.next().transpose()?;
        match script.next().transpose()? {
            None => Ok(first),
            Some(_) => {
                Err(Error::new(SqlState::SYNTAX_ERROR, "cannot insert multiple commands into a prepared statement"))
            }
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text with a mark for each literal and for a cursor's name, or `None` if it is too long to be worth caching.
    pub fn shape(&self) -> Option<&[u8]> {
        self.shape.as_deref()
    }

    /// The cursor that a `DECLARE`, `FETCH` or `CLOSE` names.
    pub fn cursor(&self) -> Cow<'_, str> {
        name_value(&self.text[self.cursor.clone()])
    }

    pub fn into_owned(self) -> Source<'static> {
        let Self { text, preceding, shape, literals, cursor } = self;
        Source { text: text.into_owned().into(), preceding, shape, literals, cursor }
    }

    /// The statement that starts at an offset and runs to this one's end.
    pub(crate) fn tail(&self, offset: usize) -> Result<Source<'static>> {
        let tail = Source::single(&self.text[offset..])?.ok_or_else(|| self.syntax_error(offset))?;
        Ok(Source { preceding: self.position(offset) - 1, ..tail.into_owned() })
    }

    pub(crate) fn literals(&self) -> &[Literal] {
        &self.literals
    }

    /// A literal as it is written.
    pub(crate) fn spelling(&self, literal: usize) -> &str {
        &self.text[self.literals[literal].range.clone()]
    }

    /// Which literal starts at an offset.
    pub(crate) fn literal_at(&self, offset: usize) -> Option<usize> {
        self.literals.binary_search_by_key(&offset, |literal| literal.range.start).ok()
    }

    /// Turns an offset in bytes into a position as errors give it.
    pub(crate) fn position(&self, offset: usize) -> usize {
        self.preceding + clip(&self.text, offset).chars().count() + 1
    }

    /// Gives an error a place, unless it has one.
    #[cold]
    pub(crate) fn place(&self, error: Error, offset: usize) -> Error {
        let position = error.position.unwrap_or_else(|| self.position(offset));
        error.with_position(Some(position))
    }

    /// Complains of the token at an offset.
    pub(crate) fn syntax_error(&self, offset: usize) -> Error {
        let rest = self.text.get(offset..).unwrap_or_default();
        let message = match Lexer::new(rest).next() {
            Some(token) => format!("syntax error at or near \"{}\"", &rest[token.start..token.end]),
            None => "syntax error at end of input".into(),
        };
        self.place(Error::new(SqlState::SYNTAX_ERROR, message), offset.min(self.text.len()))
    }
}
