//! The places where a text shows a secret, and which of them count where they overlap.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use super::plain::{letters, unescape};

#[derive(Clone)]
pub struct Sighting {
    pub place: Range<usize>,
    pub name: String,
    /// Tells secrets of one name apart. `None` if the text only resembles the secret: it is cut short, or has the same
    /// digits. It may give the secret away, but must not pass for it.
    pub id: Option<usize>,
    /// The number that the text was read as, as JSON writes it.
    pub number: Option<String>,
}

impl Sighting {
    /// What stands for it in a result.
    pub fn placeholder(name: &str, is_value: bool) -> String {
        if is_value { format!("%{name}%") } else { format!("%{name}#2%") }
    }

    fn splits_digits(&self, text: &str) -> bool {
        let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
        [self.place.start, self.place.end].into_iter().any(|at| is_digit(at.wrapping_sub(1)) && is_digit(at))
    }
}

/// Sightings in order, which do not overlap, and still cover each letter and digit that these do.
pub fn apart(text: &str, mut sightings: Vec<Sighting>) -> Vec<Sighting> {
    sightings.sort_by_key(|it| (it.place.start, Reverse(it.place.end), it.id.is_none(), it.number.is_none()));
    let (mut sightings, mut kept) = (sightings.into_iter().peekable(), Vec::new());
    while let Some(first) = sightings.next() {
        let (Range { start: mut done, mut end }, name) = (first.place.clone(), first.name.clone());
        let mut rivals = vec![first];
        while let Some(next) = sightings.next_if(|next| next.place.start < end) {
            end = end.max(next.place.end);
            rivals.push(next);
        }
        rivals.sort_by_key(|it| it.splits_digits(text));
        let mut chosen = BTreeMap::<usize, Sighting>::new();
        for rival in rivals {
            if chosen.range(..rival.place.end).next_back().is_none_or(|(_, it)| it.place.end <= rival.place.start) {
                chosen.insert(rival.place.start, rival);
            }
        }
        let rest = |place: Range<usize>| {
            let tells = letters(&text[place.clone()], unescape).iter().any(|(letter, _)| letter.is_alphanumeric());
            tells.then(|| Sighting { place, name: name.clone(), id: None, number: None })
        };
        for sighting in chosen.into_values() {
            kept.extend(rest(done..sighting.place.start));
            done = sighting.place.end;
            kept.push(sighting);
        }
        kept.extend(rest(done..end));
    }
    kept
}
