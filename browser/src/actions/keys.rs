//! Names of keys, and the events of a US keyboard.

use chromiumoxide::cdp::browser_protocol::input::{DispatchKeyEventParams, DispatchKeyEventType};
use chromiumoxide::keys::{KeyDefinition, USKEYBOARD_LAYOUT};
use drover_schemas::action::Modifier;

const SHIFT: i64 = 8;

/// Each character that Shift changes, but for letters, and below it what it becomes.
const UNSHIFTED: &str = "`1234567890-=[]\\;',./";
const SHIFTED: &str = "~!@#$%^&*()_+{}|:\"<>?";

/// Other names that people and models use, in lower case.
const ALIASES: &[(&str, &[&str])] = &[
    ("Control", &["ctrl", "controlormeta", "control_l"]),
    ("Meta", &["cmd", "command", "super", "win"]),
    ("Alt", &["option", "alt_l"]),
    ("Enter", &["return", "numpadenter", "kp_enter", "\n", "\r"]),
    ("Tab", &["\t"]),
    ("Escape", &["esc"]),
    ("Delete", &["del"]),
    ("ArrowUp", &["up"]),
    ("ArrowDown", &["down"]),
    ("ArrowLeft", &["left"]),
    ("ArrowRight", &["right"]),
    ("PageUp", &["page_up", "pgup"]),
    ("PageDown", &["page_down", "pgdn"]),
    ("+", &["plus"]),
];

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Key {
    /// As `KeyboardEvent.key`.
    name: String,
    code: &'static str,
    key_code: i64,
}

impl Key {
    /// A key by its name, its code, or the character that it types.
    pub fn named(name: &str) -> Option<Self> {
        let lower = name.to_lowercase();
        let name = ALIASES.iter().find(|(_, aliases)| aliases.contains(&lower.as_str())).map_or(name, |(name, _)| name);
        let find = |test: &dyn Fn(&KeyDefinition) -> bool| {
            let found = USKEYBOARD_LAYOUT.iter().filter(|key| test(key));
            found.min_by_key(|key| key.code.starts_with("Numpad"))
        };
        let Some(character) = single(name) else {
            let key = find(&|key| key.key.eq_ignore_ascii_case(name))
                .or_else(|| find(&|key| key.code.eq_ignore_ascii_case(name)))?;
            // The table has the number pad as it is without Num Lock.
            let digit = name.strip_prefix("Numpad").and_then(|digit| digit.parse::<u8>().ok());
            let (name, key_code) =
                digit.map_or((key.key.into(), key.key_code), |it| (it.to_string(), 96 + i64::from(it)));
            return Some(Self { name, code: if key.code == "undefined" { "" } else { key.code }, key_code });
        };
        let base = swap(character, SHIFTED, UNSHIFTED).to_ascii_lowercase().to_string();
        let (code, key_code) = find(&|key| key.key == base).map_or(("", 0), |key| (key.code, key.key_code));
        (!character.is_control()).then(|| Self { name: character.into(), code, key_code })
    }

    pub fn modifier(modifier: Modifier) -> Option<Self> {
        Self::named(match modifier {
            Modifier::Alt => "Alt",
            Modifier::Control => "Control",
            Modifier::Meta => "Meta",
            Modifier::Shift => "Shift",
        })
    }

    /// Its bit among the modifiers of an event, if it is one.
    pub fn bit(&self) -> i64 {
        ["Alt", "Control", "Meta", "Shift"].iter().position(|name| *name == self.name).map_or(0, |at| 1 << at)
    }

    /// Whether a US keyboard has it.
    pub fn is_on_keyboard(&self) -> bool {
        self.key_code != 0
    }

    /// `modifiers` are those that are down once the event has happened.
    pub fn event(&self, down: bool, mut modifiers: i64) -> DispatchKeyEventParams {
        let shortcut = modifiers & !SHIFT != 0;
        let name = match single(&self.name) {
            Some(it) if modifiers & SHIFT != 0 => swap(it, UNSHIFTED, SHIFTED).to_ascii_uppercase().into(),
            // `Control+A` means the A key, and not Shift as well.
            Some(it) if shortcut => it.to_ascii_lowercase().into(),
            Some(it) if it.is_ascii_uppercase() || (SHIFTED.contains(it) && !self.code.starts_with("Numpad")) => {
                modifiers |= SHIFT;
                it.into()
            }
            _ => self.name.clone(),
        };
        let text =
            if name == "Enter" { Some('\r') } else { single(&name) }.filter(|_| down && !shortcut).map(String::from);
        let kind = match (down, &text) {
            (true, Some(_)) => DispatchKeyEventType::KeyDown,
            (true, None) => DispatchKeyEventType::RawKeyDown,
            (false, _) => DispatchKeyEventType::KeyUp,
        };
        let side = if self.code.ends_with("Right") { 2 } else { 1 };
        DispatchKeyEventParams {
            modifiers: Some(modifiers),
            unmodified_text: text.clone(),
            text,
            key: Some(name),
            code: Some(self.code.into()),
            windows_virtual_key_code: Some(self.key_code),
            is_keypad: Some(self.code.starts_with("Numpad")),
            location: (self.bit() != 0).then_some(side),
            ..DispatchKeyEventParams::new(kind)
        }
    }
}

fn single(name: &str) -> Option<char> {
    name.parse().ok()
}

fn swap(character: char, from: &str, to: &str) -> char {
    from.find(character).and_then(|at| to[at..].chars().next()).unwrap_or(character)
}

/// The names in a combination such as `Control+A` or `Control++`.
pub(super) fn split_combination(combination: &str) -> Vec<&str> {
    match combination.strip_suffix('+') {
        Some("") => vec!["+"],
        Some(rest) if rest.ends_with('+') => rest.split_terminator('+').chain(["+"]).collect(),
        _ => combination.split('+').collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn down(name: &str, modifiers: i64) -> (String, String, Option<String>) {
        let event = Key::named(name).unwrap().event(true, modifiers);
        (event.key.unwrap(), event.code.unwrap(), event.text)
    }

    #[test]
    fn every_printable_ascii_character_has_a_key_of_the_main_block() {
        for character in (' '..='~').map(String::from) {
            let (key, code, text) = down(&character, 0);
            assert!(!code.is_empty() && !code.starts_with("Numpad"), "{character}: {code}");
            assert_eq!((&key, text.as_ref()), (&character, Some(&character)));
        }
    }

    #[test]
    fn names_codes_and_modifiers_give_what_a_keyboard_would() {
        assert_eq!(down("left", 0), ("ArrowLeft".into(), "ArrowLeft".into(), None));
        assert_eq!(down("Digit1", SHIFT), ("!".into(), "Digit1".into(), Some("!".into())));
        assert_eq!(down("A", 2), ("a".into(), "KeyA".into(), None));
        assert_eq!(down("Numpad4", 0).2.as_deref(), Some("4"));
        assert_eq!(down("Space", 0).2.as_deref(), Some(" "));
        assert_eq!((Key::named("Entr"), Key::named("")), (None, None));
    }

    #[test]
    fn a_plus_can_be_part_of_a_combination() {
        assert_eq!(["+", "Control++", "a+b"].map(split_combination), [vec!["+"], vec!["Control", "+"], vec!["a", "b"]]);
    }
}
