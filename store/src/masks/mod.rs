//! Finds the values of a session's variables in a page's text, without keeping those values.
//!
//! A value leaves only fingerprints: a length, 32 bits of a hash of the whole, and 16 of its first letters. Values and
//! pages are compared in a plain form, so a value is also found escaped, in another case, regrouped or cut short.

mod numbers;
mod plain;
mod sighting;

use std::collections::HashMap;

use drover_schemas::{Error, ErrorCode};
use serde::{Deserialize, Serialize};

use self::plain::{HEAD, Letter, Plain, hash_of, is_space, letters, literal, unescape};
pub use self::{
    numbers::number_in,
    sighting::{Sighting, apart},
};

const MOST_VALUES: usize = 1000;
/// With this many letters and digits, a value is also known without its punctuation.
const DISTINCT: usize = 6;

/// A stored format: the hash and the plain forms cannot change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Masks(Vec<(String, Mask)>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Mask {
    prints: Vec<Print>,
    /// Of a number: whether it is negative, and the print of its digits.
    number: Option<(bool, NumberPrint)>,
    grouping: Option<Grouping>,
}

/// Whether punctuation is left out, the length, and the hashes of the head and of the whole.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Print(bool, usize, u16, u32);

/// A length and a hash.
type NumberPrint = (usize, u32);

fn number_print(number: &str) -> NumberPrint {
    (number.len(), hash_of(number.bytes().map(u64::from)))
}

/// How spaces, hyphens and brackets divide a text that has no other punctuation, such as a card or phone number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Grouping {
    Undivided,
    /// A hash of the groups' lengths.
    Groups(u16),
}

impl Grouping {
    fn of(text: &[Letter]) -> Option<Self> {
        let groups = text.split(|(it, _)| is_space(*it) || "-()".contains(*it)).filter(|group| !group.is_empty());
        let hash = hash_of(groups.clone().map(|group| group.len() as u64));
        let grouping = if groups.clone().count() > 1 { Self::Groups(hash as u16) } else { Self::Undivided };
        groups.flatten().all(|(letter, _)| letter.is_alphanumeric()).then_some(grouping)
    }
}

impl Mask {
    fn of(value: &str) -> Self {
        let (readings, mut prints) = ([letters(value, literal), letters(value, unescape)], Vec::new());
        for bare in [false, true] {
            for plain in readings.iter().map(|letters| Plain::new(letters, bare)) {
                let length = plain.places.len();
                let hashes = plain.hash(0, length.min(HEAD)).zip(plain.hash(0, length));
                let print = hashes.map(|(head, whole)| Print(bare, length, head as u16, whole));
                // Even a value with no punctuation may be shown with some, as a card number is.
                prints.extend(print.filter(|_| length >= if bare { DISTINCT } else { 1 }));
            }
        }
        prints.dedup();
        let number = number_in(value.trim()).filter(|_| !numbers::is_code(value.trim()));
        let number = number.map(|it| (it.starts_with('-'), number_print(it.trim_start_matches('-'))));
        let grouping = Grouping::of(&readings[0]).filter(|_| !matches!(number, Some((true, _))));
        Self { prints, number, grouping }
    }

    /// Whether a text that has the whole of one of the prints is the value, and not just its letters and digits.
    fn is(&self, text: &[Letter], bare: bool) -> bool {
        if bare {
            let both = self.grouping.zip(Grouping::of(text));
            both.is_some_and(|(own, shown)| own == shown || [own, shown].contains(&Grouping::Undivided))
        } else {
            self.number.is_none() || !text.iter().any(|(letter, _)| is_space(*letter))
        }
    }
}

/// A session's masks, indexed for a search.
struct Finder {
    masks: Vec<(String, Mask)>,
    by_head: HashMap<(bool, usize, u16), Vec<(usize, Print)>>,
    by_number: HashMap<NumberPrint, Vec<(usize, bool)>>,
}

impl Finder {
    fn spellings(&self, text: &str, letters: &[Letter], bare: bool) -> Vec<Sighting> {
        let is_cut = |&(at, _): &(usize, &str)| !text[..at].ends_with('\\');
        let cuts: Vec<_> = text.match_indices(['…', '"']).filter(is_cut).map(|(at, _)| at).collect();
        let index = |at: usize| letters.partition_point(|(_, place)| place.start < at);
        let (plain, mut found) = (Plain::new(letters, bare), Vec::new());
        for (start, size) in (0..plain.places.len()).flat_map(|at| (1..=HEAD).map(move |size| (at, size))) {
            let prints = plain.hash(start, size).and_then(|head| self.by_head.get(&(bare, size, head as u16)));
            for &(id, Print(_, length, _, hash)) in prints.into_iter().flatten() {
                let ((name, mask), is_whole) = (&self.masks[id], plain.hash(start, length) == Some(hash));
                let place =
                    if is_whole { plain.whole(text, start, length) } else { plain.cut(text, &cuts, start, length) };
                let Some(place) = place else { continue };
                let is_value = is_whole && mask.is(&letters[index(place.start)..index(place.end)], bare);
                found.push(Sighting { place, name: name.clone(), id: is_value.then_some(id), number: None });
            }
        }
        found
    }

    fn numbers(&self, letters: &[Letter]) -> Vec<Sighting> {
        let mut found = Vec::new();
        for reading in if self.by_number.is_empty() { Vec::new() } else { numbers::readings(letters) } {
            for &(id, is_negative) in self.by_number.get(&number_print(&reading.number)).into_iter().flatten() {
                let minus = reading.minus.filter(|_| is_negative);
                let is_value = !reading.is_doubtful && minus.is_some() == is_negative;
                found.push(Sighting {
                    place: minus.unwrap_or(reading.place.start)..reading.place.end,
                    name: self.masks[id].0.clone(),
                    id: is_value.then_some(id),
                    number: is_value.then(|| format!("{}{}", minus.map_or("", |_| "-"), reading.number)),
                });
            }
        }
        found
    }
}

impl Masks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A value that is known already takes the new name.
    pub fn add(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let (mask, count) = (Mask::of(value), self.0.len());
        match self.0.iter_mut().find(|(_, known)| *known == mask) {
            Some((known, _)) => name.clone_into(known),
            None if count < MOST_VALUES => self.0.push((name.to_owned(), mask)),
            None => {
                let limit = format!("the session is at its limit of {MOST_VALUES} different values of `variables`");
                return Err(ErrorCode::PayloadTooLarge.because(limit));
            }
        }
        Ok(())
    }

    /// Something that gives each place where a text shows a value. Places may overlap.
    pub fn finder(&self) -> impl Fn(&str) -> Vec<Sighting> + use<> {
        let mut finder = Finder { masks: self.0.clone(), by_head: HashMap::new(), by_number: HashMap::new() };
        for (id, (_, mask)) in self.0.iter().enumerate() {
            for print in &mask.prints {
                finder.by_head.entry((print.0, print.1.min(HEAD), print.2)).or_default().push((id, *print));
            }
            if let Some((is_negative, print)) = mask.number {
                finder.by_number.entry(print).or_default().push((id, is_negative));
            }
        }
        move |text| {
            if finder.masks.is_empty() {
                return Vec::new();
            }
            let letters = letters(text, unescape);
            let spellings = [false, true].into_iter().flat_map(|bare| finder.spellings(text, &letters, bare));
            spellings.chain(finder.numbers(&letters)).collect()
        }
    }

    /// Something that puts a placeholder in the place of each value in a text, for good.
    pub fn masker(&self) -> impl Fn(&str) -> String + use<> {
        let find = self.finder();
        move |text| {
            let (mut masked, mut done) = (String::new(), 0);
            for Sighting { place, name, id, .. } in apart(text, find(text)) {
                masked.extend([&text[done..place.start], &Sighting::placeholder(&name, id.is_some())]);
                done = place.end;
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
            ("a long secret phrase", "link \"a long sec…\" href=/", "link \"%v#2%…\" href=/"),
            ("a long secret phrase", "textbox value=\"a long\" focused", "textbox value=\"%v#2%\" focused"),
            ("a long secret phrase", "link \"a long way\"", "link \"a long way\""),
            ("Straße 1", "STRASSE 1", "%v%"),
            ("12", "12 of 3120, 12", "%v% of 3120, %v%"),
            (" ", "a b", "a b"),
        ] {
            assert_eq!(masked(value, text), expected);
        }
    }

    #[test]
    fn a_number_or_an_accent_is_found_however_it_is_written() {
        for (value, text, expected) in [
            ("85000", "$85,000, 85'000 or /?n=85%2C000; not 185,000", "$%v%, %v% or /?n=%v%; not 185,000"),
            ("1250", "$1,250.00; 1.250; 3 1\u{202f}250,00; -1,250", "$%v%; %v%; 3 %v%; -%v%"),
            ("1250.50", "1250.5 or 1.250,50", "%v% or %v%"),
            ("1,234,567", "1234567 or 12,34,567", "%v% or %v%"),
            ("-1250", "−1,250 or 1,250", "%v% or %v#2%"),
            ("42", "42.00; 42,000; 42.5; SKU42; 042", "%v%; %v%,000; %v%.5; SKU42; 042"),
            ("007", "007 or 7", "%v% or 7"),
            ("München 12", "Mu\u{308}nchen 12, Mu%CC%88nchen+12", "%v%, %v%"),
            ("Jose\u{301}", "JOSÉ", "%v%"),
        ] {
            assert_eq!(masked(value, text), expected);
        }
    }

    #[test]
    fn what_only_has_the_same_digits_is_hidden_but_is_not_the_value() {
        for (value, same, others) in [
            ("1234.56", "1,234.56", &["123456", "12,345.6", "123.456", "1234-56"][..]),
            ("123456", "12-34-56", &["1234.56", "12, 34, 56"]),
            ("1250", "1 250", &["12 50"]),
            ("1.234", "1.2340", &["1,234"]),
            ("192.168.1.11", "192.168.1.11", &["192.168.11.1"]),
            ("1-12-2024", "1 12 2024", &["11-2-2024"]),
            ("(555) 123-4567 x", "555-123-4567 x", &["55-5123-4567 x"]),
        ] {
            assert_eq!(masked(value, same), "%v%", "{same}");
            others.iter().for_each(|other| assert_eq!(masked(value, other), "%v#2%", "{other}"));
        }
    }

    #[test]
    fn each_occurrence_has_its_own_placeholder_and_an_overlap_leaves_nothing() {
        assert_eq!(masked("4242424242424242", "4242 4242 4242 4242 / 4242-4242-4242-4242"), "%v% / %v%");
        assert_eq!(masked("111111", "111111 111111, 111111"), "%v% %v%, %v%");
        assert_eq!(masked("abXYZab", "abXYZabXYZab"), "%v%%v#2%");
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
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..<_>::default() })]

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
