//! Hides secrets from a model behind placeholders, and puts them back into what it answers.
//!
//! A veil serves one question. Each placeholder stands for exactly one text, and is none that the page has by itself, so
//! whatever the model copies comes back as the page had it.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use drover_schemas::{action::Instruct, decode::clip};

use super::{Failure, wrong_answer};

/// Where a text shows a secret.
pub struct Sighting {
    pub place: Range<usize>,
    pub name: String,
    /// Tells secrets of one name apart.
    pub id: usize,
}

pub type Finder = Box<dyn Fn(&str) -> Vec<Sighting> + Send + Sync>;

/// How a text escapes its characters.
#[derive(Clone, Copy)]
pub enum Syntax {
    Plain,
    Json,
    Markdown,
}

/// What a placeholder stands for.
pub struct Hidden {
    pub name: String,
    pub text: String,
    /// It is the value that the step gives `name`, and not only something that the page shows.
    pub is_variable: bool,
}

pub struct Veil {
    find: Finder,
    /// What follows each `%` of the page.
    native: BTreeSet<String>,
    hidden: HashMap<String, Hidden>,
    labels: HashMap<String, String>,
    /// Each secret's label, and how many of its spellings have been seen.
    stems: HashMap<(String, usize), (String, usize)>,
    namesakes: HashMap<String, usize>,
    variables: HashMap<String, String>,
}

/// The start of `text` that may be a placeholder's label.
fn label_at(text: &str) -> &str {
    &text[..text.find(|c: char| !c.is_ascii_alphanumeric() && !"_#~".contains(c)).unwrap_or(text.len())]
}

impl Syntax {
    fn unescape(self, piece: &str) -> String {
        match self {
            Self::Plain => piece.to_owned(),
            Self::Json => serde_json::from_str(&format!("\"{piece}\"")).unwrap_or_else(|_| piece.to_owned()),
            Self::Markdown => {
                let mut rest = piece.chars().peekable();
                let next = || {
                    let first = rest.next()?;
                    Some(rest.next_if(|next| first == '\\' && next.is_ascii_punctuation()).unwrap_or(first))
                };
                std::iter::from_fn(next).collect()
            }
        }
    }
}

impl Veil {
    /// `page` is all the text that the model will be shown of it.
    pub fn new(find: Finder, page: &[&str]) -> Self {
        let native = page.iter().flat_map(|text| text.split('%').skip(1)).map(|it| label_at(it).to_owned()).collect();
        let (hidden, labels, stems, namesakes, variables) = Default::default();
        Self { find, native, hidden, labels, stems, namesakes, variables }
    }

    pub fn hides_nothing(&self) -> bool {
        self.hidden.is_empty()
    }

    fn is_native(&self, label: &str) -> bool {
        self.native.range(label.to_owned()..).next().is_some_and(|next| next.starts_with(label))
    }

    /// `name`, then `name#2` for another secret of that name, and `name~2` for another spelling of one.
    fn issue(&mut self, id: usize, hidden: Hidden) -> String {
        let key = (hidden.name.clone(), id);
        let (stem, mut spellings) = self.stems.remove(&key).unwrap_or_else(|| {
            let count = self.namesakes.entry(hidden.name.clone()).or_default();
            *count += 1;
            (if *count == 1 { hidden.name.clone() } else { format!("{}#{count}", hidden.name) }, 0)
        });
        let label = loop {
            spellings += 1;
            let label = if spellings == 1 { stem.clone() } else { format!("{stem}~{spellings}") };
            if !self.is_native(&label) {
                break label;
            }
        };
        self.stems.insert(key, (stem, spellings));
        self.labels.entry(hidden.text.clone()).or_insert_with(|| label.clone());
        self.hidden.insert(label.clone(), hidden);
        label
    }

    /// Gives a step's variable its placeholder. They come first, so that they keep their own names.
    pub fn declare(&mut self, name: &str, value: &str) -> String {
        let whole = (self.find)(value).into_iter().max_by_key(|it| it.place.len());
        let hidden = Hidden { name: name.into(), text: value.into(), is_variable: true };
        let label = self.issue(whole.map_or(usize::MAX, |it| it.id), hidden);
        self.variables.insert(name.into(), label.clone());
        format!("%{label}%")
    }

    pub fn hide(&mut self, text: &str, syntax: Syntax) -> String {
        let (mut shown, mut done) = (String::new(), 0);
        let mut sightings = (self.find)(text);
        sightings.sort_by_key(|it| (it.place.start, std::cmp::Reverse(it.place.end)));
        let mut sightings = sightings.into_iter().peekable();
        while let Some(Sighting { mut place, name, id }) = sightings.next() {
            while let Some(overlapping) = sightings.next_if(|next| next.place.start < place.end) {
                place.end = place.end.max(overlapping.place.end);
            }
            let piece = syntax.unescape(&text[place.clone()]);
            let known = self.labels.get(&piece).cloned();
            let label = known.unwrap_or_else(|| self.issue(id, Hidden { name, text: piece, is_variable: false }));
            shown.extend([&text[done..place.start], "%", &label, "%"]);
            done = place.end;
        }
        shown + &text[done..]
    }

    /// A step's instruction, in which each `%name%` is a declared variable.
    pub fn hide_instruction(&mut self, request: &Instruct) -> String {
        let (text, mut shown, mut done) = (request.instruction.expose(), String::new(), 0);
        for (place, _) in request.placeholders(text) {
            shown += &self.hide(&text[done..place.start], Syntax::Plain);
            let name = text[place.clone()].trim_matches('%');
            shown.extend(["%", self.variables.get(name).map_or(name, String::as_str), "%"]);
            done = place.end;
        }
        shown + &self.hide(&text[done..], Syntax::Plain)
    }

    /// A text of the model's, with what each placeholder stands for in its place.
    pub fn lift(&self, text: &str) -> Result<String, Failure> {
        self.replace(text, |hidden, _| hidden.text.clone())
    }

    /// Puts `with(hidden, offset)` in the place of each placeholder, once: a secret that looks like one stays as it is.
    pub fn replace(&self, text: &str, with: impl Fn(&Hidden, usize) -> String) -> Result<String, Failure> {
        let (mut replaced, mut done) = (String::new(), 0);
        for (at, _) in text.match_indices('%') {
            let label = label_at(&text[at + 1..]);
            let end = at + label.len() + 2;
            if at < done || !text[end - 1..].starts_with('%') {
                continue;
            }
            if let Some(hidden) = self.hidden.get(label) {
                replaced.extend([&text[done..at], &with(hidden, at)]);
                done = end;
            } else if Instruct::is_name(label) && !self.is_native(label) {
                let label = clip(label);
                return Err(wrong_answer(format_args!("has %{label}%, which is neither a variable nor on the page")));
            }
        }
        Ok(replaced + &text[done..])
    }
}

#[cfg(test)]
pub(super) mod tests {
    use drover_store::masks::Masks;
    use proptest::prelude::*;

    use super::*;
    use crate::model::finder_of;

    pub fn veil(values: &[(&str, &str)], page: &str) -> Veil {
        let mut masks = Masks::default();
        values.iter().for_each(|(name, value)| masks.add(name, value).unwrap());
        Veil::new(finder_of(&masks), &[page])
    }

    #[test]
    fn each_value_and_each_spelling_has_a_placeholder_that_the_page_does_not() {
        let page = "first, FIRST, second, first; 42.5 %qty%";
        let mut veil = veil(&[("code", "first"), ("code", "second"), ("qty", "42")], page);
        assert_eq!(veil.declare("code", "second"), "%code%");
        assert_eq!(veil.hide(page, Syntax::Plain), "%code#2%, %code#2~2%, %code%, %code#2%; %qty~2%.5 %qty%");
        assert_eq!(veil.lift("%qty% %qty~2% 5% caf%C3%A9").unwrap(), "%qty% 42 5% caf%C3%A9");
        assert!(veil.lift("%nope%").is_err() && veil.lift("%code#3%").is_err());
    }

    #[test]
    fn an_escaped_value_comes_back_as_it_reads() {
        let mut veil = veil(&[("v", "a*b \"c\" d")], "");
        assert_eq!(veil.hide(r#"a\*b "c" d"#, Syntax::Markdown), "%v%");
        assert_eq!(veil.hide(r#"value="a*b \"c\" d""#, Syntax::Json), r#"value="%v%""#);
        assert_eq!(veil.lift("%v%").unwrap(), "a*b \"c\" d");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..<_>::default() })]

        #[test]
        fn whatever_a_page_says_comes_back_and_shows_no_value(page in "(%|%v%|%v~2%|v|#2|~2| |é|wool|WOOL|olive|%w){0,14}") {
            let mut veil = veil(&[("v", "wool"), ("v", "olive"), ("w", "%v% wool")], &page);
            let shown = veil.hide(&page, Syntax::Plain);
            prop_assert!(!shown.to_lowercase().contains("wool") && !shown.contains("olive"));
            prop_assert_eq!(veil.lift(&shown).unwrap(), page);
        }
    }
}
