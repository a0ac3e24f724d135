//! Makes a script smaller. Chrome copies and compares its whole text for every document that runs it.

/// Drops indentation and the lines that are only comments, and escapes what is not ASCII, for which V8 would keep two
/// bytes of every character. It is for Drover's own scripts, in which no line of a string looks like a comment.
pub(crate) fn compact(script: &str) -> String {
    let (mut kept, mut in_comment) = (String::with_capacity(script.len()), false);
    for line in script.lines().map(str::trim) {
        if in_comment || line.starts_with("/*") {
            let code = line.split_once("*/").map(|(_, code)| code);
            in_comment = code.is_none();
            push_line(&mut kept, code.unwrap_or_default());
        } else if !line.starts_with("//") {
            push_line(&mut kept, line);
        }
    }
    kept
}

fn push_line(kept: &mut String, line: &str) {
    for unit in line.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => kept.push(byte.into()),
            _ => kept.push_str(&format!("\\u{unit:04x}")),
        }
    }
    kept.extend((!line.is_empty()).then_some('\n'));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_is_left() {
        let script = "// About\n\n/**\n * More\n */\nclass A {\n  /** One */\n  *each() {\n    /** @type {B} */ (b).c = \"//…\";\n  }\n}";
        assert_eq!(compact(script), "class A {\n*each() {\n (b).c = \"//\\u2026\";\n}\n}\n");
    }
}
