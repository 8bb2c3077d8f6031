//! Cuts SQL into tokens by PostgreSQL's rules, without allocating.
//!
//! Shapes are made from these tokens and the parser is fed them, so the two cannot disagree about what is a literal.

use super::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    QuotedName,
    Literal(Class),
    Parameter,
    Operator,
    /// `::`, `:=`, or any single character that is part of nothing else.
    Punctuation,
    /// Not a token, for the reason given.
    Malformed(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub start: usize,
    pub end: usize,
}

pub struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), at: 0 }
    }

    /// The byte that is `ahead` of the next, or 0 past the end.
    fn peek(&self, ahead: usize) -> u8 {
        self.text.get(self.at + ahead).copied().unwrap_or(0)
    }

    fn skip_while(&mut self, test: impl Fn(u8) -> bool) {
        while self.text.get(self.at).is_some_and(|&byte| test(byte)) {
            self.at += 1;
        }
    }

    fn take(&mut self, length: usize, kind: TokenKind) -> TokenKind {
        self.at += length;
        kind
    }

    /// Reads a token, or returns `None` having passed white space or a comment.
    fn token(&mut self, first: u8) -> Option<TokenKind> {
        Some(match (first, self.peek(1)) {
            (b' ' | b'\t' | b'\n' | b'\r' | b'\x0c', _) => {
                self.at += 1;
                return None;
            }
            (b'-', b'-') => {
                self.skip_while(|byte| !is_newline(byte));
                return None;
            }
            (b'/', b'*') => return self.block_comment(),
            (b'\'', _) => self.string(false),
            (b'e' | b'E', b'\'') => {
                self.at += 1;
                self.string(true)
            }
            (b'"', _) => self.quoted_name(),
            (b'0'..=b'9', _) | (b'.', b'0'..=b'9') => self.number(),
            (b'$', b'0'..=b'9') => {
                self.at += 1;
                self.skip_while(|byte| byte.is_ascii_digit());
                self.without_junk(TokenKind::Parameter, "trailing junk after parameter")
            }
            (b'$', _) => self.dollar_string(),
            (b':', b':' | b'=') => self.take(2, TokenKind::Punctuation),
            _ if starts_word(first) => {
                self.skip_while(|byte| starts_word(byte) || byte.is_ascii_digit() || byte == b'$');
                TokenKind::Word
            }
            _ if is_operator(first) => self.operator(),
            _ => self.take(1, TokenKind::Punctuation),
        })
    }

    fn block_comment(&mut self) -> Option<TokenKind> {
        let mut depth = 0;
        while self.at < self.text.len() {
            match (self.peek(0), self.peek(1)) {
                (b'/', b'*') => depth += 1,
                (b'*', b'/') => depth -= 1,
                _ => {
                    self.at += 1;
                    continue;
                }
            }
            self.at += 2;
            if depth == 0 {
                return None;
            }
        }
        Some(TokenKind::Malformed("unterminated /* comment"))
    }

    /// Passes from an opening quote to just after its closing one, if it has one.
    fn quoted(&mut self, quote: u8, backslashes: bool) -> bool {
        self.at += 1;
        while let Some(&byte) = self.text.get(self.at) {
            let escapes = if byte == quote { self.peek(1) == quote } else { backslashes && byte == b'\\' };
            self.at += if escapes { 2 } else { 1 };
            if byte == quote && !escapes {
                return true;
            }
        }
        self.at = self.text.len();
        false
    }

    fn string(&mut self, backslashes: bool) -> TokenKind {
        while self.quoted(b'\'', backslashes) {
            match continuation(&self.text[self.at..]) {
                Some(gap) => self.at += gap,
                None => return TokenKind::Literal(Class::String),
            }
        }
        TokenKind::Malformed("unterminated quoted string")
    }

    fn quoted_name(&mut self) -> TokenKind {
        let start = self.at;
        match self.quoted(b'"', false) {
            true if self.at - start == 2 => TokenKind::Malformed("zero-length delimited identifier"),
            true => TokenKind::QuotedName,
            false => TokenKind::Malformed("unterminated quoted identifier"),
        }
    }

    fn dollar_string(&mut self) -> TokenKind {
        let rest = &self.text[self.at..];
        let tag = rest[1..].iter().take_while(|&&byte| starts_word(byte) || byte.is_ascii_digit()).count();
        if self.peek(1 + tag) != b'$' {
            return self.take(1, TokenKind::Punctuation);
        }
        let (delimiter, body) = rest.split_at(tag + 2);
        match memchr::memmem::find(body, delimiter) {
            Some(length) => self.take(length + 2 * delimiter.len(), TokenKind::Literal(Class::String)),
            None => self.take(rest.len(), TokenKind::Malformed("unterminated dollar-quoted string")),
        }
    }

    fn number(&mut self) -> TokenKind {
        let mut magnitude = 0u64;
        while self.peek(0).is_ascii_digit() {
            magnitude = magnitude.saturating_mul(10).saturating_add(u64::from(self.peek(0) - b'0'));
            self.at += 1;
        }
        let integer_end = self.at;
        if self.peek(0) == b'.' {
            self.at += 1;
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        let sign = usize::from(matches!(self.peek(1), b'+' | b'-'));
        if matches!(self.peek(0), b'e' | b'E') && self.peek(1 + sign).is_ascii_digit() {
            self.at += 1 + sign;
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        let class = if self.at == integer_end { Class::of_integer(magnitude) } else { Class::Decimal };
        self.without_junk(TokenKind::Literal(class), "trailing junk after numeric literal")
    }

    fn without_junk(&mut self, kind: TokenKind, complaint: &'static str) -> TokenKind {
        if !starts_word(self.peek(0)) {
            return kind;
        }
        self.skip_while(starts_word);
        TokenKind::Malformed(complaint)
    }

    /// An operator stops at a comment. One made only of SQL's own characters gives up trailing signs, as in `a<-1`.
    fn operator(&mut self) -> TokenKind {
        const LONGEST: usize = 63;
        let start = self.at;
        while is_operator(self.peek(0)) && !matches!(&[self.peek(0), self.peek(1)], b"--" | b"/*") {
            self.at += 1;
        }
        if self.at - start > LONGEST {
            return TokenKind::Malformed("operator too long");
        }
        if self.text[start..self.at].iter().all(|byte| b"+-*/<>=".contains(byte)) {
            while self.at - start > 1 && matches!(self.text[self.at - 1], b'+' | b'-') {
                self.at -= 1;
            }
        }
        TokenKind::Operator
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    #[inline]
    fn next(&mut self) -> Option<Token> {
        loop {
            let start = self.at;
            if let Some(kind) = self.token(*self.text.get(start)?) {
                return Some(Token { kind, start, end: self.at });
            }
        }
    }
}

/// The distance to the quote that continues a string. Strings parted only by white space with a newline are one.
pub fn continuation(rest: &[u8]) -> Option<usize> {
    let (mut at, mut newline) = (0, false);
    loop {
        match *rest.get(at)? {
            b'\'' => return newline.then_some(at),
            b'-' if rest.get(at + 1) == Some(&b'-') => at += rest[at..].iter().position(|&byte| is_newline(byte))?,
            byte if byte.is_ascii_whitespace() => (at, newline) = (at + 1, newline || is_newline(byte)),
            _ => return None,
        }
    }
}

fn is_newline(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

fn is_operator(byte: u8) -> bool {
    matches!(
        byte,
        b'+' | b'-'
            | b'*'
            | b'/'
            | b'<'
            | b'>'
            | b'='
            | b'~'
            | b'!'
            | b'@'
            | b'#'
            | b'%'
            | b'^'
            | b'&'
            | b'|'
            | b'`'
            | b'?'
    )
}
