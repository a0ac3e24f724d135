//! Hides secrets from a model behind placeholders, and puts them back into what it answers.
//!
//! A veil serves one question. Each placeholder stands for exactly one text, and is none that the page has by itself, so
//! whatever the model copies comes back as the page had it.

use std::collections::{BTreeSet, HashMap, HashSet};

use drover_schemas::{action::Instruct, decode::clip};
use drover_store::masks::{Sighting, apart};

use super::{Failure, wrong_answer};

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
    /// Which secret it is, unless it only resembles one.
    pub id: Option<usize>,
    /// The number that it was read as, as JSON writes it.
    pub number: Option<String>,
}

pub struct Veil {
    find: Finder,
    /// What follows each `%` of the page.
    native: BTreeSet<String>,
    hidden: HashMap<String, Hidden>,
    /// By text, and by whether that is a secret itself.
    labels: HashMap<(String, bool), String>,
    /// Each secret's label, and how many of its spellings have been seen.
    stems: HashMap<(String, usize), (String, usize)>,
    /// The names whose plain label is taken.
    taken: HashSet<String>,
    /// The last number after each name's `#`.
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
        let (hidden, labels, stems, taken, namesakes, variables) = Default::default();
        Self { find, native, hidden, labels, stems, taken, namesakes, variables }
    }

    pub fn hides_nothing(&self) -> bool {
        self.hidden.is_empty()
    }

    fn is_native(&self, label: &str) -> bool {
        self.native.range(label.to_owned()..).next().is_some_and(|next| next.starts_with(label))
    }

    /// `name`, then `name~2` for another spelling of that secret, and `name#2` for anything else of that name.
    fn issue(&mut self, hidden: Hidden) -> String {
        let key = hidden.id.map(|id| (hidden.name.clone(), id));
        let (stem, mut spellings) = key.as_ref().and_then(|key| self.stems.remove(key)).unwrap_or_else(|| {
            if key.is_some() && self.taken.insert(hidden.name.clone()) {
                return (hidden.name.clone(), 0);
            }
            let count = self.namesakes.entry(hidden.name.clone()).or_insert(1);
            *count += 1;
            (format!("{}#{count}", hidden.name), 0)
        });
        let label = loop {
            spellings += 1;
            let label = if spellings == 1 { stem.clone() } else { format!("{stem}~{spellings}") };
            if !self.is_native(&label) {
                break label;
            }
        };
        self.stems.extend(key.map(|key| (key, (stem, spellings))));
        self.labels.entry((hidden.text.clone(), hidden.id.is_some())).or_insert_with(|| label.clone());
        self.hidden.insert(label.clone(), hidden);
        label
    }

    /// Gives a step's variable its placeholder. They come first, so that they keep their own names.
    pub fn declare(&mut self, name: &str, value: &str) -> String {
        let whole = (self.find)(value).into_iter().max_by_key(|it| (it.id.is_some(), it.place.len(), it.name == name));
        let id = whole.and_then(|it| it.id).or(Some(usize::MAX));
        let label = self.issue(Hidden { name: name.into(), text: value.into(), is_variable: true, id, number: None });
        self.variables.insert(name.into(), label.clone());
        format!("%{label}%")
    }

    pub fn hide(&mut self, text: &str, syntax: Syntax) -> String {
        let (mut shown, mut done) = (String::new(), 0);
        for Sighting { place, name, id, number } in apart(text, (self.find)(text)) {
            let piece = syntax.unescape(&text[place.clone()]);
            let known = self.labels.get(&(piece.clone(), id.is_some())).cloned();
            let label =
                known.unwrap_or_else(|| self.issue(Hidden { name, text: piece, is_variable: false, id, number }));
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

    pub fn veil(values: &[(&str, &str)], page: &str) -> Veil {
        let mut masks = Masks::default();
        values.iter().for_each(|(name, value)| masks.add(name, value).unwrap());
        Veil::new(Box::new(masks.finder()), &[page])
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
    fn what_only_resembles_a_value_never_has_its_placeholder() {
        let page = "Ref 123456, or 123.456; 1234.5…; total 1234.56 or 1,234.56";
        let mut veil = veil(&[("amt", "1234.56")], page);
        let shown = veil.hide(page, Syntax::Plain);
        assert_eq!(shown, "Ref %amt#2%, or %amt#3%; %amt#4%…; total %amt% or %amt~2%");
        assert_eq!(veil.lift(&shown).unwrap(), page);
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
