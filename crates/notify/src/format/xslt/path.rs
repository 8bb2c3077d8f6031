//! XPath expressions, with what XSLT adds to them: patterns, templates in attributes, and some functions.

use std::cell::Cell;
use std::rc::Rc;

use sxd_xpath::context::Evaluation;
use sxd_xpath::function::{self, Function};
use sxd_xpath::{Factory, Value, XPath};

use super::Result;

/// The library parses and evaluates by recursion.
const MAX_BYTES: usize = 1000;
const MAX_DEPTH: usize = 16;

const MAX_STEPS: usize = 1_000_000;
/// Making or copying this much text counts as a step.
const STEP_BYTES: usize = 256;

/// The words that may stand before a parenthesis.
const FUNCTIONS: &str = "and boolean ceiling comment concat contains count current div false floor format-number last \
    local-name mod name node normalize-space not number or position round starts-with string string-length substring \
    substring-after substring-before sum text translate true";

/// The library has no way to be told these, so they are variables whose names no stylesheet is likely to have.
pub const POSITION: &str = "xslt.position";
pub const LAST: &str = "xslt.last";
pub const CURRENT: &str = "xslt.current";
/// The function that counts a step, and is true.
pub const STEP: &str = "xslt.step";

/// Part of the value of a literal element's attribute.
pub enum Piece<'a> {
    Text(&'a str),
    Path(&'a str),
}

/// The characters outside strings, each with its offset and how many predicates enclose it.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut quote, mut depth) = (None, 0_usize);
    text.char_indices().filter_map(move |(at, c)| {
        match c {
            _ if quote.is_some() => return quote.take_if(|quote| *quote == c).and(None),
            '"' | '\'' => quote = Some(c),
            '[' => depth += 1,
            ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        Some((at, c, depth))
    })
}

pub fn compile(text: &str) -> Result<XPath> {
    let (mut rewritten, mut copied, mut parentheses) = (String::new(), 0, 0_usize);
    for (at, c, predicates) in unquoted(text) {
        parentheses = (parentheses + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        if text.len() > MAX_BYTES || parentheses + predicates > MAX_DEPTH {
            return Err(format!("an expression is over {MAX_BYTES} bytes long, or nested over {MAX_DEPTH} deep"));
        } else if c == ':' && !text[..at].ends_with(':') && !text[at..].starts_with("::") {
            return Err(format!("the prefix in \"{text}\" is not supported"));
        } else if c == '[' && predicates > 1 {
            // Predicates within predicates multiply the work, so each node that one tests is counted.
            rewritten += &format!("{}[{STEP}()]", &text[copied..at]);
            copied = at;
            continue;
        } else if c != '(' {
            continue;
        }
        let before = text[..at].trim_end();
        let word = &before[before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '-').len()..];
        let name = word.trim_start_matches(|c: char| !c.is_alphabetic());
        let variable = match name {
            "position" if predicates == 0 => POSITION,
            "last" if predicates == 0 => LAST,
            "current" => CURRENT,
            _ if name.is_empty() || FUNCTIONS.split(' ').any(|known| known == name) => continue,
            _ => return Err(format!("the function {name}() is not supported")),
        };
        rewritten += &format!("{}(${variable}", &text[copied..before.len() - name.len()]);
        copied = at + 1;
    }
    let path = Factory::new().build((rewritten + &text[copied..]).trim());
    path.ok().flatten().ok_or_else(|| format!("\"{text}\" is no XPath expression"))
}

/// For each alternative of a pattern, the path to all that it matches, and its default priority.
pub fn alternatives(pattern: &str) -> Vec<(String, f64)> {
    let bars = unquoted(pattern).filter(|&(_, c, depth)| c == '|' && depth == 0).map(|(at, ..)| at);
    let mut start = 0;
    let each = bars.chain([pattern.len()]).map(|end| {
        let text = pattern[std::mem::replace(&mut start, end + 1)..end].trim();
        let priority = match text {
            _ if text.contains(['/', '[']) => 0.5,
            _ if text.ends_with(['*', ')']) => -0.5,
            _ => 0.0,
        };
        (if text.starts_with('/') { text.into() } else { format!("//{text}") }, priority)
    });
    each.collect()
}

pub fn pieces(mut value: &str) -> Result<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while let Some(at) = value.find(['{', '}']) {
        let (brace, rest) = value[at..].split_at(1);
        if let Some(rest) = rest.strip_prefix(brace) {
            pieces.push(Piece::Text(&value[..=at]));
            value = rest;
        } else {
            let end = unquoted(rest).find(|&(_, c, _)| c == '}').filter(|_| brace == "{");
            let (end, ..) = end.ok_or("a brace in an attribute has no partner")?;
            pieces.extend([Piece::Text(&value[..at]), Piece::Path(&rest[..end])]);
            value = &rest[end + 1..];
        }
    }
    pieces.push(Piece::Text(value));
    Ok(pieces)
}

/// The work that a stylesheet has done. Clones count together.
#[derive(Clone, Default)]
pub struct Steps(Rc<Cell<usize>>);

impl Steps {
    /// Counts one, and more for the bytes of text that it handles.
    pub fn take(&self, bytes: usize) -> Result {
        self.0.set(self.0.get() + 1 + bytes / STEP_BYTES);
        if self.0.get() > MAX_STEPS { Err(format!("the stylesheet took over {MAX_STEPS} steps")) } else { Ok(()) }
    }
}

impl Function for Steps {
    fn evaluate<'d>(
        &self,
        _: &Evaluation<'_, 'd>,
        _: Vec<Value<'d>>,
    ) -> std::result::Result<Value<'d>, function::Error> {
        self.take(0).map(|()| true.into()).map_err(function::Error::Other)
    }
}

pub struct FormatNumber;

impl Function for FormatNumber {
    fn evaluate<'d>(
        &self,
        _: &Evaluation<'_, 'd>,
        arguments: Vec<Value<'d>>,
    ) -> std::result::Result<Value<'d>, function::Error> {
        match &arguments[..] {
            [number, picture] => Ok(format_number(number.number(), &picture.string()).into()),
            _ => Err(function::Error::Other("format-number() takes a number and a pattern".into())),
        }
    }
}

fn format_number(number: f64, picture: &str) -> String {
    let (sign, picture) = match picture.split_once(';') {
        Some((_, negative)) if number < 0.0 => ("", negative),
        halves => (if number < 0.0 { "-" } else { "" }, halves.map_or(picture, |(positive, _)| positive)),
    };
    let is_digit = |c| matches!(c, '#' | '0' | ',' | '.');
    let (prefix, rest) = picture.split_at(picture.find(is_digit).unwrap_or(picture.len()));
    let (digits, suffix) = rest.split_at(rest.find(|c| !is_digit(c)).unwrap_or(rest.len()));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if !number.is_finite() {
        return Value::Number(number).string();
    }
    let scaled = number.abs() * if picture.contains('%') { 100.0 } else { 1.0 };
    // A half rounds up, as it does in .NET.
    let places = fraction.len().min(20);
    let unit = 10_f64.powi(places as i32);
    let shown = format!("{:.places$}", (scaled * unit).round() / unit);
    let (units, decimals) = shown.split_once('.').unwrap_or((&shown, ""));
    let decimals = &decimals[..decimals.trim_end_matches('0').len().max(fraction.matches('0').count().min(places))];
    let least = whole.matches('0').count().max(usize::from(decimals.is_empty())).min(100);
    let mut units = format!("{:0>least$}", units.trim_start_matches('0'));
    if let Some(group) = whole.rsplit_once(',').map(|(_, last)| last.len()).filter(|&group| group > 0) {
        (1..units.len()).rev().skip(group - 1).step_by(group).for_each(|at| units.insert(at, ','));
    }
    format!("{sign}{prefix}{units}{}{decimals}{suffix}", if decimals.is_empty() { "" } else { "." })
}
