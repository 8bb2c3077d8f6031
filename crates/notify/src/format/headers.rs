//! The `headers` template, which has a `Name: value` on each line. Only its own text can end a line or name a header.

/// Put before each value that the template prints, to tell it from the template's own text.
const MARK: char = '\u{1}';

/// With a space for each control character and line separator.
pub fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}

/// What the template prints for a value.
pub fn marked(value: &str) -> String {
    format!("{MARK}{}", one_line(&value.replace(MARK, "")))
}

pub fn parse(rendered: &str) -> Result<Vec<(String, String)>, String> {
    let lines = rendered.lines().map(str::trim).filter(|line| line.chars().any(|c| c != MARK));
    lines.map(parse_line).collect()
}

fn parse_line(line: &str) -> Result<(String, String), String> {
    let (name, value) = line.split_once(':').ok_or("each line must be \"Name: value\"")?;
    if name.contains(MARK) {
        return Err("a header's name must be written in the template, not taken from a value".into());
    }
    if !(1..=76).contains(&name.len()) || !name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(&c)) {
        return Err(format!("{name:?} is not a header's name"));
    }
    Ok((name.into(), one_line(value.replace(MARK, "").trim())))
}
