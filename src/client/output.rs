//! All that a client command writes. Text from a page, a name or a file must not command the terminal.

use std::io::{self, IsTerminal, Write};

use serde_json::Value;

const REPLACEMENT: &str = "\u{fffd}";

/// A result, on stdout.
pub fn print(text: &str) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    writeln!(io::stdout().lock(), "{}", printable(text).trim_end_matches('\n'))
}

/// What happened beside the result, on stderr.
pub fn remark(text: &str) {
    let _ = writeln!(io::stderr().lock(), "{}", printable(text));
}

/// One line of JSON, on stdout.
pub fn print_json(json: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", escaped(serde_json::to_string(json)?))
}

/// JSON leaves the controls from DEL on as they are. They can stand only in strings, where an escape means the same.
fn escaped(json: String) -> String {
    let is_raw = |c: char| matches!(c, '\u{7f}'..='\u{9f}');
    if !json.contains(is_raw) {
        return json;
    }
    json.chars().fold(String::with_capacity(json.len()), |mut all, c| {
        if is_raw(c) {
            all.push_str(&format!("\\u{:04x}", u32::from(c)))
        } else {
            all.push(c)
        }
        all
    })
}

/// Bytes of a file or of a command: exactly as they are, unless they go to a terminal.
pub fn pass_on(mut to: impl Write + IsTerminal, bytes: &[u8]) -> io::Result<()> {
    if to.is_terminal() {
        let is_command = |c: char| c.is_control() && !matches!(c, '\n' | '\t' | '\r');
        to.write_all(String::from_utf8_lossy(bytes).replace(is_command, REPLACEMENT).as_bytes())?;
    } else {
        to.write_all(bytes)?;
    }
    to.flush()
}

fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), REPLACEMENT)
}

/// Text that shares its line with other text, which it can neither break nor turn around.
pub fn one_line(text: &str) -> String {
    let turns = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    printable(text).replace(['\n', '\t', '\u{2028}', '\u{2029}'], " ").replace(turns, REPLACEMENT)
}

/// A string without its quotes, nothing for `null`, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The items of a list, or none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Tells what happened to the session beside what was asked for.
pub fn lifecycle(reply: &Value) {
    for change in items(&reply["lifecycle"]["settings"]["changes"]) {
        let (name, effect) = (plain(&change["name"]), plain(&change["effect"]));
        let pending = if change["applied"] == false && effect != "ignored" { ", at the next start" } else { "" };
        remark(&format!("{name}: {} -> {} ({effect}{pending})", change["from"], change["to"]));
    }
    skipped("not restored", &reply["lifecycle"]["restored"]["skipped"]);
}

/// Tells what was left out.
pub fn skipped(how: &str, list: &Value) {
    for skipped in items(list) {
        let [kind, origin, reason] = ["kind", "origin", "reason"].map(|field| plain(&skipped[field]));
        remark(&one_line(&format!("{how}: {kind} {origin}: {reason}")));
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_text_commands_the_terminal_and_json_keeps_its_meaning(text in "[\\x00-\\xff\u{202e}東]{0,40}") {
            prop_assert!(!printable(&text).contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
            let turns = one_line(&text).contains('\u{202e}');
            prop_assert!(!one_line(&text).contains(char::is_control) && !turns);
            let json = escaped(serde_json::to_string(&text).unwrap());
            prop_assert!(!json.contains(char::is_control));
            prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        }
    }
}
