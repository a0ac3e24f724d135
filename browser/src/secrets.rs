//! Keeps what was typed into password and card fields out of what Drover shows and stores.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use crate::events::shorten;
use crate::model::push_bounded;

/// The most bytes of a page's text that an event or an error message carries.
const MAX_TEXT_BYTES: usize = 4096;
const REDACTED: &str = "[redacted]";
/// What begins an escaped byte in a URL, in a URL within a URL, and one level further in.
const ESCAPES: [&str; 3] = ["%", "%25", "%2525"];

/// The latest secrets. A page may log them, throw them or put them in a URL.
#[derive(Default)]
pub(crate) struct Secrets {
    /// Those that password and card fields were given.
    pub typed: Texts,
    /// Those that a caller named. They may be ordinary words, which a page's address has to keep.
    pub named: Texts,
}

#[derive(Default, Clone)]
pub(crate) struct Texts(VecDeque<Arc<str>>);

impl Secrets {
    /// A page's text as it may be shown: short, and with no secret in it.
    pub fn clean(&self, text: &str) -> String {
        shorten(&self.hide(shorten(text, 2 * MAX_TEXT_BYTES)), MAX_TEXT_BYTES)
    }

    pub fn hide(&self, text: String) -> String {
        let all = self.typed.longest_first().into_iter().chain(self.named.longest_first());
        all.fold(text, |text, secret| replace(&text, secret, in_prose(secret)))
    }
}

impl Texts {
    pub fn add(&mut self, text: &str) {
        // Anything shorter is part of too many innocent words.
        let is_cvv = text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_digit());
        if !is_cvv && !(4..=1024).contains(&text.len()) {
            return;
        }
        // A field holds each line break as LF, and a form sends it as CRLF.
        let held = text.replace("\r\n", "\n").replace('\r', "\n");
        for spelling in [text, &held, &held.replace('\n', "\r\n")] {
            if !self.0.iter().any(|known| **known == *spelling) {
                push_bounded(&mut self.0, 48, spelling.into());
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One secret may be the beginning of another.
    fn longest_first(&self) -> Vec<&str> {
        let mut texts: Vec<&str> = self.0.iter().map(AsRef::as_ref).collect();
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        texts
    }

    /// Each place where a text shows a secret, with that secret's number. Places may overlap.
    pub fn places_in(&self, text: &str) -> Vec<(Range<usize>, usize)> {
        let of = |(number, secret): (usize, &Arc<str>)| {
            places(text, secret, in_prose(secret)).into_iter().map(move |place| (place, number))
        };
        self.0.iter().enumerate().flat_map(of).collect()
    }

    /// Redacts values in the query and the fragment. Host and path stay: the password `admin` is not in `/admin`.
    pub fn hide_in_url(&self, url: &str) -> String {
        let Some(at) = url.find(['?', '#']).filter(|_| !self.is_empty()) else { return url.to_owned() };
        let (address, rest) = url.split_at(at);
        let hide = |rest: String, secret| replace(&rest, secret, is_value);
        let mut rest = self.longest_first().into_iter().fold(rest.to_owned(), hide);
        // The value in which a long URL was cut may be the first half of a secret.
        if let Some(cut) = rest.find('…')
            && let Some(equals) = rest[..cut].rfind('=')
        {
            rest.replace_range(equals + 1..cut, "");
        }
        address.to_owned() + &rest
    }

    /// The same for each URL in a text.
    pub fn hide_in_urls(&self, text: &mut String) {
        if !self.is_empty() && text.contains(['?', '#']) {
            *text = text.split_inclusive(char::is_whitespace).map(|word| self.hide_in_url(word)).collect();
        }
    }

    /// The same for each string in a value.
    pub fn hide_in_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.hide_in_urls(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in_json(item)),
            Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| match field {
                // Chrome calls a page that has no title by its URL, with the spaces decoded.
                Value::String(title) if name == "title" => *title = self.hide_in_url(title),
                _ => self.hide_in_json(field),
            }),
            _ => {}
        }
    }
}

/// Whether `secret` counts between these two parts of a text. A short one does only as a whole word.
fn in_prose(secret: &str) -> impl Fn(&[u8], &[u8]) -> bool {
    |before, after| secret.len() > 3 || !before.last().into_iter().chain(after.first()).any(u8::is_ascii_alphanumeric)
}

/// Whether what stands between these two parts of a URL is a whole value.
fn is_value(before: &[u8], after: &[u8]) -> bool {
    let follows = |mark: u8| {
        let escaped = |escape: &str| {
            let start = before.len().checked_sub(escape.len() + 2);
            start.is_some_and(|start| strip_escaped(&before[start..], mark, escape).is_some())
        };
        before.last() == Some(&mark) || ESCAPES.into_iter().any(escaped)
    };
    b"=?:\"".iter().copied().any(follows) && !after.first().is_some_and(u8::is_ascii_alphanumeric)
}

fn replace(text: &str, secret: &str, counts: impl Fn(&[u8], &[u8]) -> bool) -> String {
    let (mut hidden, mut copied) = (String::new(), 0);
    for place in places(text, secret, counts) {
        hidden.extend([&text[copied..place.start], REDACTED]);
        copied = place.end;
    }
    hidden + &text[copied..]
}

/// Each spelling of `secret` whose surroundings `counts` accepts.
fn places(text: &str, secret: &str, counts: impl Fn(&[u8], &[u8]) -> bool) -> Vec<Range<usize>> {
    let (bytes, mut found) = (text.as_bytes(), Vec::<Range<usize>>::new());
    for at in memchr::memchr3_iter(secret.as_bytes()[0], b'%', b'+', bytes) {
        if found.last().is_some_and(|last| at < last.end) {
            continue;
        }
        let strip = |escape| secret.chars().try_fold(&bytes[at..], |rest, next| strip_char(rest, next, escape));
        let ends = ESCAPES.into_iter().filter_map(strip).filter(|after| counts(&bytes[..at], after));
        found.extend(ends.map(<[u8]>::len).min().map(|left| at..text.len() - left));
    }
    found
}

/// What follows `character` at the start of `text`. Forms, scripts and Chrome each escape a different set.
fn strip_char<'a>(text: &'a [u8], character: char, escape: &str) -> Option<&'a [u8]> {
    let strip = |spelling: &str| {
        let step = |rest: &'a [u8], byte| strip_escaped(rest, byte, escape).or_else(|| rest.strip_prefix(&[byte]));
        spelling.bytes().try_fold(text, step)
    };
    strip(character.encode_utf8(&mut [0; 4])).or_else(|| match character {
        // A form's `+` is escaped one time fewer than the rest.
        ' ' => text.strip_prefix(b"+").or_else(|| ESCAPES.iter().find_map(|it| strip_escaped(text, b'+', it))),
        _ if character.is_ascii() => None,
        // A form on a page that declares no charset sends Latin-1, and a character reference for the rest.
        _ => match u8::try_from(character) {
            Ok(byte) => strip_escaped(text, byte, escape),
            Err(_) => strip(&format!("&#{};", u32::from(character))),
        },
    })
}

fn strip_escaped<'a>(text: &'a [u8], byte: u8, escape: &str) -> Option<&'a [u8]> {
    let ([high, low], rest) = text.strip_prefix(escape.as_bytes())?.split_first_chunk()?;
    let digit = |digit: &u8| char::from(*digit).to_digit(16);
    (digit(high)? * 16 + digit(low)? == u32::from(byte)).then_some(rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn texts(secrets: &[&str]) -> Texts {
        let mut texts = Texts::default();
        secrets.iter().for_each(|secret| texts.add(secret));
        texts
    }

    #[test]
    fn a_secret_of_several_lines_is_found_as_a_form_sends_it() {
        assert_eq!(texts(&["one\ntwo"]).hide_in_url("/?a=one%0D%0Atwo"), "/?a=[redacted]");
    }

    #[test]
    fn a_url_loses_its_secret_values_and_nothing_else() {
        let typed = texts(&["admin", "admin (é✓)!"]);
        for (url, shown) in [
            ("http://admin/admin?a=admins&b=sysadmin#/admin", "http://admin/admin?a=admins&b=sysadmin#/admin"),
            ("/?a=admin&b=1#c=admin", "/?a=[redacted]&b=1#c=[redacted]"),
            ("/?a=admin%20(%c3%a9%e2%9c%93)!", "/?a=[redacted]"),
            ("/?a=admin+%28%E9%26%2310003%3B%29%21", "/?a=[redacted]"),
            ("/?a={%22b%22:%22admin%22}", "/?a={%22b%22:%22[redacted]%22}"),
            ("/?a=1&b=adm…", "/?a=1&b=…"),
        ] {
            assert_eq!(typed.hide_in_url(url), shown);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..<_>::default() })]

        #[test]
        fn a_secret_is_found_however_often_it_was_encoded(secret in "[ %+25&=aé✓]{4,9}|\\PC{4,9}", depth in 1..=3) {
            let encode = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            let nested = |value: &str| (1..depth).fold(format!("/?p={value}"), |url, _| format!("/?n={}", encode(&url)));
            prop_assert_eq!(texts(&[&secret]).hide_in_url(&nested(&encode(&secret))), nested("") + REDACTED);
            let secrets = Secrets { typed: texts(&[&secret]), ..Secrets::default() };
            prop_assert_eq!(secrets.hide(secret), REDACTED);
        }
    }
}
