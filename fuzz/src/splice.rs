//! Mutations of whole words and phrases. Those of bytes alone seldom get past a language's grammar.

use std::ops::Range;

use fastrand::Rng;

const EXTREMES: [&str; 12] =
    ["0", "-1", "NULL", "''", "'é'", "$1", "*", "()", "2147483647", "9223372036854775807", "1e-30", "'-infinity'"];

/// Puts a phrase of `donor` into `text`, where the same word comes before it if there is such a place.
pub fn cross(text: &str, donor: &str, seed: u32) -> Option<String> {
    let (mut rng, words, given) = (Rng::with_seed(seed.into()), words(text), words(donor));
    let places = Vec::from_iter((1..words.len()).filter(|&at| given.iter().any(|it| same(it, words[at - 1]))));
    let at = rng.choice(places)?;
    let from = rng.choice(Vec::from_iter((1..=given.len()).filter(|&from| same(given[from - 1], words[at - 1]))))?;
    let (old, new) = (phrase(&words, at, &mut rng), phrase(&given, from, &mut rng));
    Some([&words[..at], &given[new], &words[old.end..]].concat().concat())
}

/// Drops, replaces, doubles or nests a phrase.
pub fn mutate(text: &str, seed: u32) -> Option<String> {
    let (mut rng, words) = (Rng::with_seed(seed.into()), words(text));
    let mut any = |within: Range<usize>| rng.choice(within).map(|at| phrase(&words, at, &mut rng));
    let (outer, other) = (any(0..words.len())?, any(0..words.len())?);
    let inner = any(outer.clone()).filter(|inner| inner.end <= outer.end).unwrap_or(outer.clone());
    let part = |range: Range<usize>| words[range].concat();
    let new = match rng.u8(..16) {
        0 => format!("«{}»{}«{}»", part(outer.start..inner.start), part(inner.clone()), part(inner.end..outer.end)),
        1..3 => part(outer.clone()).repeat(2),
        3..6 => part(inner),
        6..10 => format!("{} ", rng.choice(EXTREMES)?),
        _ => part(other),
    };
    Some(part(0..outer.start) + &new + &part(outer.end..words.len()))
}

/// Each is a name, a number, a string or a sign, with the spaces after it.
fn words(mut text: &str) -> Vec<&str> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let next = || {
        let length = match text.chars().next()? {
            '\'' => text[1..].find('\'').map_or(1, |inside| inside + 2),
            first => (text.len() - text.trim_start_matches(is_letter).len()).max(first.len_utf8()),
        };
        let word;
        (word, text) = text.split_at(text.len() - text[length..].trim_start().len());
        Some(word)
    };
    std::iter::from_fn(next).collect()
}

fn same(a: &str, b: &str) -> bool {
    a.trim_end() == b.trim_end()
}

/// Some words from `start` on, with their brackets in pairs. It is one word, or ends before a comma or a keyword.
fn phrase(words: &[&str], start: usize, rng: &mut Rng) -> Range<usize> {
    let (mut depth, mut stops, is_single) = (0, rng.u8(..4).saturating_sub(1), rng.u8(..3) == 0);
    let is_end = |&at: &usize| {
        let word = words[at].trim_end();
        let is_stop = matches!(word, "," | ";") || word.bytes().all(|byte| byte.is_ascii_uppercase());
        if depth == 0 && at > start && (is_single || is_stop) {
            let Some(fewer) = stops.checked_sub(1).filter(|_| !is_single) else { return true };
            stops = fewer;
        }
        depth += i32::from(matches!(word, "(" | "[")) - i32::from(matches!(word, ")" | "]"));
        depth < 0
    };
    start..(start..words.len()).find(is_end).unwrap_or(words.len())
}

/// Writes a mutation into the fuzzer's buffer if it fits, and gives its length.
pub fn put(text: Option<String>, buffer: &mut [u8]) -> Option<usize> {
    let text = text?;
    buffer.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
    Some(text.len())
}

/// Makes a target use these mutations besides those of bytes.
#[macro_export]
macro_rules! splice_phrases {
    () => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            let text = str::from_utf8(&data[..size]).ok().filter(|_| !seed.is_multiple_of(3));
            let changed = text.and_then(|text| $crate::splice::mutate(text, seed));
            let put = $crate::splice::put(changed, &mut data[..most]);
            put.unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(data, size, most))
        });

        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_crossover!(|text: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
            let (text, donor) = (String::from_utf8_lossy(text), String::from_utf8_lossy(donor));
            $crate::splice::put($crate::splice::cross(&text, &donor, seed), out).unwrap_or(0)
        });
    };
}
