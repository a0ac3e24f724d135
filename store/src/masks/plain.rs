//! The form in which values and pages are compared.

use std::ops::Range;

use unicode_normalization::char::compose;

/// The letters by which a value that was cut short is known.
pub(super) const HEAD: usize = 4;
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// A character, and where its text has it.
pub(super) type Letter = (char, Range<usize>);

/// The character that `text` starts with, as a URL's or JSON's escape or as itself, and the bytes that it takes.
pub(super) fn unescape(text: &str) -> Option<(char, usize)> {
    if ["\\n", "\\r", "\\t"].iter().any(|escape| text.starts_with(escape)) {
        return Some((' ', 2));
    }
    if text.starts_with("\\\\") {
        return Some(('\\', 2));
    }
    let escapes = text.as_bytes().as_chunks::<3>().0.iter().take(4);
    let bytes: Vec<u8> = escapes.map_while(|it| hex::decode(it.strip_prefix(b"%")?).ok()?.pop()).collect();
    match bytes.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
        Some(decoded) => Some((decoded, 3 * decoded.len_utf8())),
        None => literal(text),
    }
}

pub(super) fn literal(text: &str) -> Option<(char, usize)> {
    text.chars().next().map(|first| (first, first.len_utf8()))
}

/// The characters that `next` reads, with no backslashes, and each accent joined to its letter.
pub(super) fn letters(text: &str, next: fn(&str) -> Option<(char, usize)>) -> Vec<Letter> {
    let (mut letters, mut at) = (Vec::<Letter>::new(), 0);
    while let Some((character, size)) = next(&text[at..]) {
        if let Some((last, place)) = letters.last_mut().filter(|_| !character.is_ascii())
            && let Some(joined) = compose(*last, character)
        {
            (*last, place.end) = (joined, at + size);
        } else if character != '\\' {
            letters.push((character, at..at + size));
        }
        at += size;
    }
    letters
}

/// A form sends a space as `+`.
pub(super) fn is_space(letter: char) -> bool {
    letter.is_whitespace() || letter == '+'
}

/// Text in lower case, with no white space.
pub(super) struct Plain {
    /// Where each letter came from.
    pub places: Vec<Range<usize>>,
    /// The hash of each prefix.
    sums: Vec<u64>,
}

impl Plain {
    /// With `bare`, punctuation is left out too.
    pub fn new(letters: &[Letter], bare: bool) -> Self {
        let mut plain = Self { places: Vec::new(), sums: vec![0] };
        let counts = |it: &char| if bare { it.is_alphanumeric() } else { !is_space(*it) };
        for (character, place) in letters {
            // By way of capitals, so that `ß` equals `SS`.
            for letter in character.to_uppercase().flat_map(char::to_lowercase).filter(counts) {
                plain.sums.push(add(plain.sums[plain.places.len()], letter.into()));
                plain.places.push(place.clone());
            }
        }
        plain
    }

    pub fn hash(&self, start: usize, length: usize) -> Option<u32> {
        let before = self.sums[start].wrapping_mul(BASE.wrapping_pow(length as u32));
        Some(mix(self.sums.get(start + length)?.wrapping_sub(before)))
    }

    /// Where these letters are in `text`. A very short value is part of too many innocent words, and must stand alone.
    pub fn whole(&self, text: &str, start: usize, length: usize) -> Option<Range<usize>> {
        let (from, to) = (self.places[start].start, self.places[start + length - 1].end);
        let joined = |letter: usize, at| {
            self.places.get(letter).is_some_and(|it| it.start == at || it.end == at)
                && text[self.places[letter].clone()].starts_with(|it: char| it.is_ascii_alphanumeric())
        };
        let alone = !joined(start.wrapping_sub(1), from) && !joined(start + length, to);
        (length >= HEAD || alone).then_some(from..to)
    }

    /// What `text` has of a value of this length that begins at `start`, if it is cut short at one of `cuts`.
    pub fn cut(&self, text: &str, cuts: &[usize], start: usize, length: usize) -> Option<Range<usize>> {
        let from = self.places[start].start;
        let reach = self.places.get(start + length - 1).map_or(text.len(), |last| last.start);
        let cut = *cuts.get(cuts.partition_point(|&cut| cut <= from))?;
        // A field may have taken only the start of what was typed.
        let is_cut = text[cut..].starts_with('…') || text[..from].ends_with("value=\"");
        (length > HEAD && cut <= reach && is_cut).then_some(from..cut)
    }
}

fn add(sum: u64, next: u64) -> u64 {
    sum.wrapping_mul(BASE).wrapping_add(next)
}

fn mix(sum: u64) -> u32 {
    ((sum ^ (sum >> 29)).wrapping_mul(BASE) >> 32) as u32
}

pub(super) fn hash_of(parts: impl Iterator<Item = u64>) -> u32 {
    mix(parts.fold(1, add))
}
