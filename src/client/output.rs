//! Replies as text for people.

use std::io::Write;

use serde_json::Value;

pub fn print(text: &str) -> std::io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    writeln!(std::io::stdout().lock(), "{}", text.trim_end_matches('\n'))
}

/// Text from a page must not command the terminal.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

/// A string without its quotes, nothing for `null`, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// One line for each of `rows`, with the given headings and JSON pointers as columns.
pub fn table(rows: &Value, columns: &[(&str, &str)]) -> String {
    let cells = |row: &Value| {
        let cell = |(_, pointer): &(&str, &str)| {
            row.pointer(pointer).map(plain).unwrap_or_default().replace(['\n', '\t'], " ")
        };
        columns.iter().map(cell).collect()
    };
    let headings = columns.iter().map(|(heading, _)| (*heading).to_owned()).collect();
    aligned(std::iter::once(headings).chain(rows.as_array().into_iter().flatten().map(cells)).collect())
}

/// One page of a list, and how to get the next.
pub fn page(page: &Value, columns: &[(&str, &str)]) -> String {
    if let Some(next) = page["next"].as_str() {
        let count = page["total"].as_u64().map_or("more may match".into(), |total| format!("{total} in all"));
        eprintln!("{count}; for the next page, add --after {next}");
    }
    table(&page["data"], columns)
}

/// A line for each field of `object` that says something.
pub fn fields(object: &Value) -> String {
    let says_something = |(_, value): &(&String, &Value)| !matches!(plain(value).as_str(), "" | "[]" | "{}");
    let fields = object.as_object().into_iter().flatten().filter(says_something);
    aligned(fields.map(|(name, value)| vec![name.clone(), plain(value)]).collect())
}

fn aligned(rows: Vec<Vec<String>>) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let padded = |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count());
        row.iter().zip(&widths).map(padded).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// Tells, on stderr, what happened to the session beside what was asked for.
pub fn lifecycle(reply: &Value) {
    let list = |pointer| reply.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
    for change in list("/lifecycle/settings/changes") {
        let (name, effect) = (plain(&change["name"]), plain(&change["effect"]));
        let pending = if change["applied"] == false && effect != "ignored" { ", at the next start" } else { "" };
        eprintln!("{name}: {} -> {} ({effect}{pending})", change["from"], change["to"]);
    }
    skipped("not restored", &reply["lifecycle"]["restored"]["skipped"]);
}

/// Tells, on stderr, what was left out.
pub fn skipped(how: &str, list: &Value) {
    for skipped in list.as_array().into_iter().flatten() {
        let [kind, origin, reason] = ["kind", "origin", "reason"].map(|field| plain(&skipped[field]));
        eprintln!("{}", printable(&format!("{how}: {kind} {origin}: {reason}")));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn columns_line_up_and_a_cell_stays_on_its_line() {
        let rows = json!([{"a": "café", "b": {"c": 1}}, {"a": "x\ny"}]);
        assert_eq!(table(&rows, &[("A", "/a"), ("C", "/b/c")]), "A     C\ncafé  1\nx y\n");
    }

    #[test]
    fn escape_sequences_do_not_reach_the_terminal() {
        assert_eq!(printable("a\u{1b}[2J\r\n\u{9b}b"), "a\u{fffd}[2J\n\u{fffd}b");
    }
}
