//! Names, strings and lists as Tidewatch SQL writes them.

use tidewatch_types::format::quote_identifier;

/// A T-SQL name, in which case does not count. It keeps its spelling if it needs no quotes.
pub fn name(written: &str) -> String {
    let folded = written.to_lowercase();
    let quoted = quote_identifier(&folded);
    if quoted == folded && written.is_ascii() { written.into() } else { quoted.into() }
}

pub fn same(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// In parentheses, an item to a line.
pub fn block(items: &[String]) -> String {
    format!("(\n  {}\n)", items.join(",\n  "))
}

/// A `WITH` clause, or nothing if there are no options.
pub fn with(options: &[(&str, String)]) -> String {
    let items: Vec<_> = options.iter().map(|(option, value)| format!("{option} = {}", literal(value))).collect();
    match &items[..] {
        [] => String::new(),
        [only] if !only.contains('\n') => format!(" WITH ({only})"),
        _ => format!(" WITH {}", block(&items)),
    }
}

/// One line, whatever the text holds.
pub fn comment(text: &str) -> String {
    format!("-- {}\n", text.replace(char::is_control, " "))
}
