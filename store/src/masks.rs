//! Finds the values of a session's variables in a page's text, without keeping those values.
//!
//! A value leaves only fingerprints: a length, 32 bits of a hash of the whole, and 16 of its first letters. Values and
//! pages are compared in a plain form, so a value is also found escaped, in another case, regrouped or cut short.

use std::{collections::HashMap, ops::Range};

use drover_schemas::{Error, ErrorCode};
use serde::{Deserialize, Serialize};

const MOST_VALUES: usize = 1000;
/// The letters by which a value that was cut short is known.
const HEAD: usize = 4;
/// With this many letters and digits, a value is also known without its punctuation.
const DISTINCT: usize = 6;
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// A stored format: the hash and the plain forms cannot change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Masks(Vec<(String, Vec<Print>)>);

/// Whether punctuation is left out, the length, and the hashes of the head and of the whole.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Print(bool, usize, u16, u32);

/// Text in lower case, with no white space and no backslashes.
struct Plain {
    /// Where each letter came from.
    places: Vec<Range<usize>>,
    /// The hash of each prefix.
    sums: Vec<u64>,
}

/// The character that `text` starts with, as a URL's or JSON's escape or as itself, and the bytes that it takes.
fn unescape(text: &str) -> Option<(char, usize)> {
    if ["\\n", "\\r", "\\t"].iter().any(|escape| text.starts_with(escape)) {
        return Some((' ', 2));
    }
    if text.starts_with("\\\\") {
        return Some(('\\', 2));
    }
    let escapes = text.as_bytes().chunks_exact(3).take(4);
    let bytes: Vec<u8> = escapes.map_while(|it| hex::decode(it.strip_prefix(b"%")?).ok()?.pop()).collect();
    match bytes.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
        Some(decoded) => Some((decoded, 3 * decoded.len_utf8())),
        None => literal(text),
    }
}

fn literal(text: &str) -> Option<(char, usize)> {
    text.chars().next().map(|first| (first, first.len_utf8()))
}

impl Plain {
    fn new(text: &str, bare: bool, next: fn(&str) -> Option<(char, usize)>) -> Self {
        let (mut plain, mut at) = (Self { places: Vec::new(), sums: vec![0] }, 0);
        while let Some((character, size)) = next(&text[at..]) {
            let counts =
                |it: &char| if bare { it.is_alphanumeric() } else { !it.is_whitespace() && !"+\\".contains(*it) };
            // By way of capitals, so that `ß` equals `SS`.
            for letter in character.to_uppercase().flat_map(char::to_lowercase).filter(counts) {
                plain.sums.push(plain.sums[plain.places.len()].wrapping_mul(BASE).wrapping_add(letter.into()));
                plain.places.push(at..at + size);
            }
            at += size;
        }
        plain
    }

    fn hash(&self, start: usize, length: usize) -> Option<u32> {
        let before = self.sums[start].wrapping_mul(BASE.wrapping_pow(length as u32));
        let sum = self.sums.get(start + length)?.wrapping_sub(before);
        Some(((sum ^ (sum >> 29)).wrapping_mul(BASE) >> 32) as u32)
    }

    /// Where a value is, whole or cut short, if its head is at `start`.
    fn find(
        &self,
        text: &str,
        cuts: &[usize],
        start: usize,
        Print(_, length, _, whole): Print,
    ) -> Option<Range<usize>> {
        let from = self.places[start].start;
        if self.hash(start, length) == Some(whole) {
            let to = self.places[start + length - 1].end;
            let in_word = |letter: char| letter.is_ascii_alphanumeric();
            let joined = |letter: usize, at| {
                self.places.get(letter).is_some_and(|it| it.start == at || it.end == at)
                    && text[self.places[letter].clone()].starts_with(in_word)
            };
            // A very short value is part of too many innocent words.
            let alone = !joined(start.wrapping_sub(1), from) && !joined(start + length, to);
            return (length >= HEAD || alone).then_some(from..to);
        }
        let reach = self.places.get(start + length - 1).map_or(text.len(), |last| last.start);
        let cut = *cuts.get(cuts.partition_point(|&cut| cut <= from))?;
        // A field may have taken only the start of what was typed.
        let is_cut = text[cut..].starts_with('…') || text[..from].ends_with("value=\"");
        (length > HEAD && cut <= reach && is_cut).then_some(from..cut)
    }
}

impl Masks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A value that is known already takes the new name.
    pub fn add(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let mut prints = Vec::new();
        for bare in [false, true] {
            for plain in [Plain::new(value, bare, literal), Plain::new(value, bare, unescape)] {
                let length = plain.places.len();
                let hashes = plain.hash(0, length.min(HEAD)).zip(plain.hash(0, length));
                let print = hashes.map(|(head, whole)| Print(bare, length, head as u16, whole));
                let is_new = |new: &Print| !prints.iter().any(|old: &Print| (old.1, old.3) == (new.1, new.3));
                // Even a value with no punctuation may be shown with some, as a card number is.
                let wanted = print.filter(|new| if bare { length >= DISTINCT } else { length > 0 && is_new(new) });
                prints.extend(wanted);
            }
        }
        prints.dedup();
        let count = self.0.len();
        match self.0.iter_mut().find(|(_, known)| *known == prints) {
            Some((known, _)) => name.clone_into(known),
            None if count < MOST_VALUES => self.0.push((name.to_owned(), prints)),
            None => {
                let limit = format!("the session is at its limit of {MOST_VALUES} different values of `variables`");
                return Err(ErrorCode::PayloadTooLarge.because(limit));
            }
        }
        Ok(())
    }

    /// Something that gives each place where a text shows a value, with the value's name and number. Places may overlap.
    pub fn finder(&self) -> impl Fn(&str) -> Vec<(Range<usize>, String, usize)> + use<> {
        let names: Vec<_> = self.0.iter().map(|(name, _)| name.clone()).collect();
        let mut by_head: HashMap<_, Vec<_>> = HashMap::new();
        for (number, (_, prints)) in self.0.iter().enumerate() {
            for print in prints {
                by_head.entry((print.0, print.1.min(HEAD), print.2)).or_default().push((number, *print));
            }
        }
        move |text| {
            let is_cut = |&(at, _): &(usize, &str)| !text[..at].ends_with('\\');
            let cuts: Vec<_> = text.match_indices(['…', '"']).filter(is_cut).map(|(at, _)| at).collect();
            let mut found = Vec::new();
            for bare in [false, true].into_iter().filter(|_| !by_head.is_empty()) {
                let plain = Plain::new(text, bare, unescape);
                for (start, length) in (0..plain.places.len()).flat_map(|at| (1..=HEAD).map(move |size| (at, size))) {
                    let prints = plain.hash(start, length).and_then(|head| by_head.get(&(bare, length, head as u16)));
                    for &(number, print) in prints.into_iter().flatten() {
                        let place = plain.find(text, &cuts, start, print);
                        found.extend(place.map(|place| (place, names[number].clone(), number)));
                    }
                }
            }
            found
        }
    }

    /// Something that puts `%name%` in the place of each value in a text, for good.
    pub fn masker(&self) -> impl Fn(&str) -> String + use<> {
        let find = self.finder();
        move |text| {
            let mut found = find(text);
            found.sort_by_key(|(place, ..)| (place.start, std::cmp::Reverse(place.end)));
            let (mut masked, mut done) = (String::new(), 0);
            for (place, name, _) in found {
                if place.start >= done {
                    masked.extend([&text[done..place.start], "%", &name, "%"]);
                }
                done = done.max(place.end);
            }
            masked + &text[done..]
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn masked(value: &str, text: &str) -> String {
        let mut masks = Masks::default();
        masks.add("v", value).unwrap();
        masks.masker()(text)
    }

    #[test]
    fn a_value_is_found_however_a_page_shows_it() {
        for (value, text, expected) in [
            ("ada@example.com", "Hello, ADA@EXAMPLE.COM! example.com", "Hello, %v%! example.com"),
            ("p&ss wörd!", "/in?pw=p%26ss+w%C3%B6rd%21&x=1", "/in?pw=%v%&x=1"),
            ("4242424242424242", "card 4242-4242 4242-4242.", "card %v%."),
            ("a long secret phrase", "link \"a long sec…\" href=/", "link \"%v%…\" href=/"),
            ("a long secret phrase", "textbox value=\"a long\" focused", "textbox value=\"%v%\" focused"),
            ("a long secret phrase", "link \"a long way\"", "link \"a long way\""),
            ("Straße 1", "STRASSE 1", "%v%"),
            ("12", "12 of 3120, 12", "%v% of 3120, %v%"),
            (" ", "a b", "a b"),
        ] {
            assert_eq!(masked(value, text), expected);
        }
    }

    #[test]
    fn past_the_limit_a_new_value_is_refused_and_none_is_forgotten() {
        let mut masks = Masks::default();
        (0..MOST_VALUES).for_each(|number| masks.add("v", &format!("value-{number}")).unwrap());
        assert_eq!(masks.add("v", "another").unwrap_err().code, ErrorCode::PayloadTooLarge);
        masks.add("w", "value-0").unwrap();
        assert_eq!(masks.masker()("value-0"), "%w%");
    }

    proptest! {
        #[test]
        fn no_spelling_of_a_value_is_left(value in "[a-z]{2}[ -~é東\n]{0,30}[a-z0-9]{2}") {
            let in_url: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
            let quoted = serde_json::to_string(&value).unwrap();
            for spelling in [&value, &in_url, &quoted[1..quoted.len() - 1]] {
                prop_assert_eq!(masked(&value, &format!("« {spelling} »")), "« %v% »");
            }
        }
    }
}
