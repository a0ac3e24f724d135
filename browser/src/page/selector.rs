//! Reads selectors. The page's helpers run them, and check the CSS and XPath in them.

use serde::Serialize;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Selector {
    /// The ref that it starts from, or else it starts from the main frame's document.
    pub start: Option<u64>,
    /// Each is looked for inside the one before.
    pub parts: Vec<Part>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "engine", rename_all = "camelCase")]
pub(crate) enum Part {
    Css {
        query: String,
    },
    Xpath {
        query: String,
    },
    Text {
        pattern: Pattern,
    },
    Label {
        pattern: Pattern,
    },
    Role {
        role: String,
        name: Option<Pattern>,
        states: Vec<(String, String)>,
    },
    /// A document's own number for a ref.
    Ref {
        local: u64,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pattern {
    pub text: String,
    pub whole: bool,
    pub match_case: bool,
}

impl Pattern {
    pub fn loose(text: &str) -> Self {
        Self { text: text.to_owned(), whole: false, match_case: false }
    }
}

const STATES: [&str; 6] = ["checked", "disabled", "expanded", "level", "pressed", "selected"];

impl Selector {
    pub fn parse(source: &str) -> Result<Self, String> {
        let mut selector = Self { start: None, parts: Vec::new() };
        for (index, piece) in split(source).into_iter().map(str::trim).enumerate() {
            match piece.strip_prefix('@') {
                Some(_) if index > 0 => return Err("a ref can only come first".into()),
                Some(name) => {
                    let number = name.strip_prefix('e').and_then(|number| number.parse().ok());
                    selector.start = Some(number.ok_or("a ref looks like @e12")?);
                }
                None => selector.parts.push(part(piece)?),
            }
        }
        Ok(selector)
    }
}

/// Splits at each `>>` outside quotes. An apostrophe inside a word, as in `text=Don't`, opens none.
fn split(source: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut at) = (Vec::new(), 0, 0);
    while let Some(next) = source[at..].chars().next() {
        let rest = &source[at..];
        let in_word = source[..at].ends_with(|c: char| c.is_alphanumeric() || c == '\\');
        if rest.starts_with(">>") {
            pieces.push(&source[start..at]);
            at += 2;
            start = at;
        } else if let Some((_, after)) = quoted(rest).filter(|_| !in_word) {
            at = source.len() - after.len();
        } else {
            at += next.len_utf8();
        }
    }
    pieces.push(&source[start..]);
    pieces
}

/// The text between the quotes that `source` starts with, and what follows them.
fn quoted(source: &str) -> Option<(String, &str)> {
    let mut chars = source.chars();
    let quote = chars.next().filter(|c| matches!(c, '"' | '\''))?;
    let mut text = String::new();
    loop {
        match chars.next()? {
            '\\' => text.push(chars.next()?),
            c if c == quote => return Some((text, chars.as_str())),
            c => text.push(c),
        }
    }
}

fn part(piece: &str) -> Result<Part, String> {
    let named = piece.split_once('=').filter(|(engine, _)| engine.chars().all(|c| c.is_ascii_lowercase() || c == '-'));
    let (engine, body) = match named {
        Some((engine, body)) => (engine, body.trim()),
        None if piece.trim_start_matches('(').starts_with("//") || piece.starts_with("..") => ("xpath", piece),
        None => ("css", piece),
    };
    if body.is_empty() {
        return Err("it has an empty part".into());
    }
    let pattern = || match quoted(body) {
        Some((text, "")) if text.trim().is_empty() => Err("its text is empty"),
        Some((text, "")) => Ok(Pattern { text, whole: true, match_case: true }),
        _ => Ok(Pattern::loose(body)),
    };
    match engine {
        "css" => Ok(Part::Css { query: body.to_owned() }),
        "xpath" => Ok(Part::Xpath { query: body.to_owned() }),
        "text" => Ok(Part::Text { pattern: pattern()? }),
        "label" => Ok(Part::Label { pattern: pattern()? }),
        "role" => role(body),
        _ => Err(format!("`{engine}=` is none of css=, text=, label=, role= and xpath=")),
    }
}

fn role(body: &str) -> Result<Part, String> {
    const SHAPE: &str = "a role looks like role=button[name=\"Save\"]";
    let (role, mut rest) = body.split_at(body.find('[').unwrap_or(body.len()));
    let role = role.trim().to_ascii_lowercase();
    if role.is_empty() || !role.chars().all(|c| c.is_ascii_lowercase() || c == '-') {
        return Err(SHAPE.into());
    }
    let (mut name, mut states) = (None, Vec::new());
    while !rest.is_empty() {
        let inside = rest.strip_prefix('[').ok_or(SHAPE)?;
        let (key, after) = inside.split_at(inside.find(['=', ']']).ok_or(SHAPE)?);
        let given = after.strip_prefix('=').map_or("true]", str::trim_start);
        let (value, tail) = quoted(given).unwrap_or_else(|| {
            let (value, tail) = given.split_at(given.find(']').unwrap_or(0));
            (value.trim().to_owned(), tail)
        });
        let (flag, tail) = if after.starts_with('=') { tail } else { after }.split_once(']').ok_or(SHAPE)?;
        match (key.trim(), flag.trim()) {
            (key @ ("name" | "name*"), flag @ ("" | "i" | "s")) if after.starts_with('=') => {
                name = Some(Pattern { text: value, whole: key == "name", match_case: flag == "s" });
            }
            (key, "") if STATES.contains(&key) => states.push((key.to_owned(), value)),
            _ => return Err(format!("{SHAPE}, and may also test {}", STATES.join(", "))),
        }
        rest = tail.trim_start();
    }
    Ok(Part::Role { role, name, states })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn parts_are_split_outside_quotes_only() {
        let Selector { start, parts } = Selector::parse("@e7 >> text=Don't >> a[title='x >> y']>>//b").unwrap();
        let (css, xpath) = (Part::Css { query: "a[title='x >> y']".into() }, Part::Xpath { query: "//b".into() });
        assert_eq!((start, parts), (Some(7), vec![Part::Text { pattern: Pattern::loose("Don't") }, css, xpath]));
    }

    #[test]
    fn a_role_takes_a_name_and_states() {
        let parts = Selector::parse("role=Heading[level=2] [name*='a]b' s][expanded]").unwrap().parts;
        let name = Some(Pattern { text: "a]b".into(), whole: false, match_case: true });
        let states = vec![("level".into(), "2".into()), ("expanded".into(), "true".into())];
        assert_eq!(parts, [Part::Role { role: "heading".into(), name, states }]);
    }

    #[test]
    fn nonsense_is_refused() {
        for source in ["", "a >>", "@12", "a >> @e1", "txt=a", "text=", "role=a[nme=b]", "role=a[name='b'", "role=[]"] {
            assert!(Selector::parse(source).is_err(), "{source}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_survives_quoting(text in "x[ é'\"\\\\>\\[\\]=@a]{0,12}") {
            let quoted = format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
            let parts = Selector::parse(&format!("text={quoted} >> role=a[name={quoted} s]")).unwrap().parts;
            let pattern = Pattern { text, whole: true, match_case: true };
            let role = Part::Role { role: "a".into(), name: Some(pattern.clone()), states: vec![] };
            prop_assert_eq!(parts, [Part::Text { pattern }, role]);
        }

        #[test]
        fn nothing_panics(source in "(role=|text=|@e|name|>>|[ é'\"\\\\\\[\\]=*a1]){0,12}") {
            let _ = Selector::parse(&source);
        }
    }
}
