//! Replies laid out for people.

use indicatif::HumanBytes;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use super::output::{items, one_line, plain, remark};

/// Each column's heading, and the JSON pointer to its value in a row.
pub type Columns = &'static [(&'static str, &'static str)];

/// A cell is cut here, so that one long title does not push the other columns off the screen. The last one never is.
const WIDEST: usize = 80;

pub fn rows(rows: &[Value], columns: Columns) -> String {
    let cells = |row: &Value| {
        columns
            .iter()
            .map(|(_, pointer)| row.pointer(pointer).map(|it| cell(pointer, it)).unwrap_or_default())
            .collect()
    };
    let headings = columns.iter().map(|(heading, _)| (*heading).to_owned()).collect();
    aligned(std::iter::once(headings).chain(rows.iter().map(cells)).collect())
}

pub fn row(row: &Value, columns: Columns) -> String {
    rows(std::slice::from_ref(row), columns)
}

/// One page of a list, and how to get the next.
pub fn page(page: &Value, columns: Columns) -> String {
    if let Some(next) = page["next"].as_str() {
        let total = page["total"].as_u64().map_or("more may match".into(), |total| format!("{total} in all"));
        remark(&format!("{total}; for the next page, add --after {next}"));
    }
    rows(items(&page["data"]), columns)
}

/// A line for each field of `object` that says something, with those of its objects as `outer.inner`.
pub fn fields(object: &Value) -> String {
    fn gather(path: &str, object: &Value, lines: &mut Vec<Vec<String>>) {
        for (name, value) in object.as_object().into_iter().flatten() {
            let name = format!("{path}{name}");
            if value.is_object() {
                gather(&format!("{name}."), value, lines);
            } else if !value.is_null()
                && (value.as_array().is_none_or(|list| !list.is_empty()) || name.contains("allowed"))
            {
                lines.push(vec![one_line(&name), cell(&name, value)]);
            }
        }
    }
    let mut lines = Vec::new();
    gather("", object, &mut lines);
    aligned(lines)
}

/// A field's name tells a size or a time from other numbers and text.
pub fn cell(name: &str, value: &Value) -> String {
    let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending)) && !name.contains("userMetadata");
    one_line(&match value {
        Value::Number(_) if ends(&["size", "Bytes"]) => HumanBytes(value.as_u64().unwrap_or_default()).to_string(),
        Value::String(time) if ends(&["At", "/at", "mtime"]) && time.ends_with('Z') => {
            time.split_once('.').map_or_else(|| time.clone(), |(seconds, _)| format!("{seconds}Z"))
        }
        other => plain(other),
    })
}

pub fn aligned(mut rows: Vec<Vec<String>>) -> String {
    let padded = rows.first().map_or(0, Vec::len).saturating_sub(1);
    for column in 0..padded {
        for cell in rows.iter_mut().map(|row| &mut row[column]) {
            if let Some((end, _)) = cell.char_indices().nth(WIDEST) {
                cell.replace_range(end.., "…");
            }
        }
        let width = rows.iter().map(|row| row[column].width()).max().unwrap_or_default();
        for cell in rows.iter_mut().map(|row| &mut row[column]) {
            cell.push_str(&" ".repeat(width + 2 - cell.width()));
        }
    }
    rows.iter().map(|row| row.concat().trim_end().to_owned() + "\n").collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn columns_line_up_and_a_cell_stays_on_its_line() {
        let list = [json!({"a": "東京é", "b": {"size": 2048}}), json!({"a": "x\ny"})];
        assert_eq!(rows(&list, &[("A", "/a"), ("B", "/b/size")]), "A      B\n東京é  2.00 KiB\nx y\n");
    }

    #[test]
    fn fields_leave_out_what_is_empty_but_for_a_list_that_allows_nothing() {
        let session = json!({"name": null, "args": [], "allowedDomains": [], "a": {"endAt": "2027-01-02T03:04:05.6Z"}});
        assert_eq!(fields(&session), "allowedDomains  []\na.endAt         2027-01-02T03:04:05Z\n");
    }
}
