//! The arguments that calls are tried with: those of `values.txt`, and made-up patterns and pictures.

use std::collections::HashMap;

use fastrand::Rng;
use tidewatch_types::Type;

use super::calls::{Call, type_name};

/// How many patterns, and pictures of each kind, are made up.
const MADE_UP: usize = 1500;

/// Lists of SQL literals, each under the name of a type or of what an argument is for.
pub struct Values(HashMap<&'static str, Vec<String>>);

impl Values {
    pub fn new(random: &mut Rng) -> Self {
        let mut lists = HashMap::<_, Vec<_>>::new();
        for line in include_str!("values.txt").lines().filter(|line| !line.is_empty() && !line.starts_with("--")) {
            let (names, literals) = line.split_once(": ").unwrap();
            for name in names.split(' ') {
                lists.entry(name).or_default().extend(literals.split(" ; ").map(String::from));
            }
        }
        let mut values = Self(lists);
        values.make_up("regex", |values| values.regex(random, 2));
        values.make_up("similar", |values| values.joined("similar-piece", 5, random));
        values.make_up("time-picture", |values| values.joined("time-piece", 4, random));
        values.make_up("number-picture", |values| values.joined("number-piece", 6, random));
        values
    }

    fn make_up(&mut self, name: &str, mut make: impl FnMut(&Self) -> String) {
        let made: Vec<_> = (0..MADE_UP).map(|_| format!("'{}'", make(self))).collect();
        self.0.get_mut(name).unwrap().extend(made);
    }

    fn piece(&self, name: &str, random: &mut Rng) -> &str {
        random.choice(&self.0[name]).unwrap().trim_matches('\'')
    }

    fn joined(&self, name: &str, most: usize, random: &mut Rng) -> String {
        (0..random.usize(1..=most)).map(|_| self.piece(name, random)).collect()
    }

    fn regex(&self, random: &mut Rng, depth: usize) -> String {
        let quantified = |random: &mut Rng| {
            let atom = match random.usize(..if depth > 0 { 10 } else { 6 }) {
                0 => return self.piece("regex-constraint", random).to_owned(),
                1..6 => self.piece("regex-atom", random).to_owned(),
                6..9 => format!("({})", self.regex(random, depth - 1)),
                _ => format!("(?:{})", self.regex(random, depth - 1)),
            };
            atom + if random.bool() { self.piece("regex-quantifier", random) } else { "" }
        };
        let branches = if random.usize(..3) == 0 { 2 } else { 1 };
        let branch = |_| (0..random.usize(1..=3)).map(|_| quantified(random)).collect::<String>();
        (0..branches).map(branch).collect::<Vec<_>>().join("|")
    }

    /// Every combination of arguments in a random order, or a sample if there are more than `most`.
    pub fn cases(&self, call: &Call, most: usize, random: &mut Rng) -> Vec<Vec<String>> {
        let lists: Vec<_> = (0..call.types.len()).map(|at| self.arguments(call, at, random)).collect();
        let count = lists.iter().fold(1_usize, |count, list| count.saturating_mul(list.len()));
        let mut numbers: Vec<_> =
            if count <= most { (0..count).collect() } else { (0..most).map(|_| random.usize(..count)).collect() };
        numbers.sort_unstable();
        numbers.dedup();
        random.shuffle(&mut numbers);
        let case = |number| {
            let digit = |rest: &mut usize, list: &Vec<String>| {
                Some(list[std::mem::replace(rest, *rest / list.len()) % list.len()].clone())
            };
            lists.iter().scan(number, digit).collect()
        };
        numbers.into_iter().map(case).collect()
    }

    fn arguments(&self, call: &Call, at: usize, random: &mut Rng) -> Vec<String> {
        let ty = call.types[at];
        let mut literals = match (purpose(call, at), ty) {
            (Some(purpose), _) => self.0[purpose].clone(),
            (None, Type::Array(element)) => self.arrays(*element, random),
            (None, _) => self.of_type(ty).to_vec(),
        };
        // Text is also cast from what the other type holds.
        if let Some(target) = call.name.split('"').nth(1).filter(|_| ty == Type::Text) {
            literals.extend(self.0[target].iter().cloned());
        }
        literals.push("NULL".into());
        literals.iter().map(|literal| format!("{literal}::{}", type_name(ty))).collect()
    }

    fn of_type(&self, ty: Type) -> &[String] {
        self.0.get(ty.catalog_name().as_str()).unwrap_or_else(|| panic!("values.txt has nothing of type {ty}"))
    }

    fn arrays(&self, element: Type, random: &mut Rng) -> Vec<String> {
        let mut array = |length| {
            let mut element =
                |_| random.choice(self.of_type(element)).filter(|_| random.usize(..6) > 0).map_or("NULL", |e| e);
            format!("ARRAY[{}]", (0..length).map(&mut element).collect::<Vec<_>>().join(", "))
        };
        [0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 9].map(&mut array).into()
    }
}

/// The list for an argument of which most values of its type would be an error.
fn purpose(call: &Call, at: usize) -> Option<&'static str> {
    let (name, ty, count) = (call.name.as_str(), call.types[at], call.types.len());
    let is_regex = name.starts_with("regexp_")
        || (matches!(name, "~" | "!~" | "~*" | "!~*" | "substring") && call.types.get(1) == Some(&Type::Text));
    let is_time = |ty| matches!(ty, Type::Timestamp | Type::TimestampTz | Type::Interval);
    Some(match (name, at, ty) {
        ("substring", 1, Type::Text) if count == 3 => "similar",
        ("substring", 2, Type::Text) | ("similar_to_escape" | "like_escape", 1, _) => "escape",
        ("similar_to_escape", ..) => "similar",
        (_, 0, _) if is_regex => "subject",
        (_, 1, _) if is_regex => "regex",
        ("regexp_replace", 2, _) => "replacement",
        (_, _, Type::Text) if is_regex => "flags",
        _ if is_regex => "count",
        ("~~" | "!~~" | "~~*" | "!~~*", 1, _) | ("like_escape", ..) => "like",
        ("repeat" | "lpad" | "rpad", 1, _) => "width",
        ("format", 0, _) => "format",
        ("format", _, Type::Int4) => "width",
        ("encode" | "decode", 1, _) => "encoding",
        ("decode", ..) => "encoded",
        ("convert_to" | "convert_from", 1, _) => "charset",
        ("date_trunc" | "date_part" | "extract", 0, _) => "unit",
        ("date_trunc" | "timezone" | "make_timestamptz", _, Type::Text) => "zone",
        ("make_date" | "make_timestamp" | "make_timestamptz", 0, _) => "year",
        ("make_time" | "make_timestamp" | "make_timestamptz" | "make_interval", _, Type::Float8) => "second",
        ("make_date" | "make_time" | "make_timestamp" | "make_timestamptz" | "make_interval", ..) => "field",
        ("to_date" | "to_timestamp", 0, Type::Text) => "time-text",
        ("to_date" | "to_timestamp", 1, _) => "time-picture",
        ("to_char", 1, _) if is_time(call.types[0]) => "time-picture",
        ("to_number", 0, _) => "number-text",
        ("to_char" | "to_number", 1, _) => "number-picture",
        ("factorial", ..) => "width",
        _ => return None,
    })
}
