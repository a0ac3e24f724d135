//! Numbers as people write them: with groups of thousands, and a point or a comma before the fraction.

use std::ops::Range;

use super::plain::{HEAD, Letter};

/// The most runs of digits in a number on a page.
const MOST_RUNS: usize = 8;

/// A way to read some digits of a page.
pub(super) struct Reading {
    pub place: Range<usize>,
    /// Where the minus sign before them begins.
    pub minus: Option<usize>,
    /// As JSON writes it, with no sign and no needless zero.
    pub number: String,
    /// They more likely mean another number.
    pub is_doubtful: bool,
}

fn is_minus(letter: char) -> bool {
    "-−".contains(letter)
}

fn is_separator(letter: char) -> bool {
    ".,'’ \u{a0}\u{2009}\u{202f}".contains(letter)
}

/// What an unsigned `text` means if its fraction begins with `mark`.
fn read(text: &str, mark: char) -> Option<String> {
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, "0"));
    let separator = whole.chars().find(|it| is_separator(*it)).unwrap_or(mark);
    let groups: Vec<_> = whole.split(separator).collect();
    let is_digits = |run: &&str| !run.is_empty() && run.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = match groups.as_slice() {
        [first, middle @ .., last] => {
            // In India, all but the last group have two digits.
            let fits = |group: &&str| group.len() == 3 || (group.len() == 2 && separator == ',');
            first.len() <= 3 && !first.starts_with('0') && middle.iter().all(fits) && last.len() == 3
        }
        _ => true,
    };
    (is_grouped && groups.iter().all(is_digits) && is_digits(&fraction)).then(|| {
        let whole = groups.concat();
        let whole = &whole[whole.find(|digit| digit != '0').unwrap_or(whole.len() - 1)..];
        match fraction.trim_end_matches('0') {
            "" => whole.to_owned(),
            fraction => format!("{whole}.{fraction}"),
        }
    })
}

/// The number that `text` is, as JSON writes it. `1.250` and `1,250` are read as in English.
pub fn number_in(text: &str) -> Option<String> {
    let (sign, digits) = text.strip_prefix(is_minus).map_or(("", text), |digits| ("-", digits));
    read(digits, '.').or_else(|| read(digits, ',')).map(|number| format!("{sign}{number}"))
}

/// Digits with a zero in front are a code, which is not the same without that zero.
pub(super) fn is_code(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// Each way to read each number of a text. A space may end a number or be part of it, so places overlap.
pub(super) fn readings(letters: &[Letter]) -> Vec<Reading> {
    let is = |at: usize, test: fn(char) -> bool| letters.get(at).is_some_and(|(letter, _)| test(*letter));
    let is_digit = |at| is(at, |it| it.is_ascii_digit());
    let goes_on = |next, then| is_digit(next) || (is(next, |it| ".,".contains(it)) && is_digit(then));
    let mut found = Vec::new();
    for start in (0..letters.len()).filter(|&at| is_digit(at) && !goes_on(at.wrapping_sub(1), at.wrapping_sub(2))) {
        let run_end = |from: usize| (from..letters.len()).find(|&at| !is_digit(at)).unwrap_or(letters.len());
        let next_end = |&end: &usize| (is(end, is_separator) && is_digit(end + 1)).then(|| run_end(end + 1));
        let ends = std::iter::successors(Some(run_end(start)), next_end).take(MOST_RUNS);
        let before = start.wrapping_sub(1);
        for end in ends.filter(|&end| !goes_on(end, end + 1)) {
            let text: String = letters[start..end].iter().map(|(letter, _)| letter).collect();
            let is_in_word = [before, end].into_iter().any(|at| is(at, |it| it.is_ascii_alphanumeric()));
            if is_code(&text) || (text.len() < HEAD && is_in_word) {
                continue;
            }
            for (mark, other) in [('.', ','), (',', '.')] {
                let Some(number) = read(&text, mark) else { continue };
                // What may be a fraction may also be thousands. `42,000` is hardly ever 42, and `1,234` seldom 1.234.
                let may_be_thousands = text.contains(mark) && read(&text, other).is_some();
                if !may_be_thousands || number.contains('.') {
                    found.push(Reading {
                        place: letters[start].1.start..letters[end - 1].1.end,
                        minus: is(before, is_minus).then(|| letters[before].1.start),
                        number,
                        is_doubtful: may_be_thousands && mark == ',',
                    });
                }
            }
        }
    }
    found
}
