//! The files that follow from the types: the schemas, and the manual's tables of codes.

use std::{collections::BTreeMap, fs, path::Path};

use drover_schemas::{ErrorCode, action::ActionCode, documents};
use strum::IntoEnumIterator;

const HERE: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_schema_files_are_what_the_types_generate() {
    let here = Path::new(HERE);
    let schemas = documents::json_schemas().into_iter().map(|(name, schema)| (here.join("json").join(name), schema));
    let whole = [
        (here.join("openapi.json"), documents::openapi("http://127.0.0.1:7070")),
        (here.join("asyncapi.json"), documents::asyncapi()),
    ];
    let generated: BTreeMap<_, _> = schemas.chain(whole).map(|(path, json)| (path, format!("{json:#}\n"))).collect();
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        let _ = fs::remove_dir_all(here.join("json"));
        fs::create_dir(here.join("json")).unwrap();
        generated.iter().for_each(|(path, text)| fs::write(path, text).unwrap());
    }
    let stored = fs::read_dir(here.join("json")).unwrap().map(|entry| entry.unwrap().path());
    let stale: Vec<_> = stored
        .chain(generated.keys().cloned())
        .filter(|path| fs::read_to_string(path).ok().as_ref() != generated.get(path))
        .collect();
    assert!(stale.is_empty(), "{stale:?} are stale: run this test with UPDATE_SCHEMAS=1");
}

/// The rows of the table under a heading of `docs/errors.md`, sorted, without their last two cells.
fn documented(heading: &str) -> Vec<Vec<String>> {
    let page = fs::read_to_string(Path::new(HERE).join("../docs/errors.md")).expect("the page");
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).expect(heading);
    let rows = section.lines().filter_map(|line| line.strip_circumfix("| `", '|')).map(|row| {
        let mut cells: Vec<_> = row.split('|').map(|cell| cell.trim().replace('`', "")).collect();
        let advice = cells.split_off(cells.len() - 2);
        assert!(advice.iter().all(|cell| !cell.is_empty()), "no cause, or nothing to do: {row}");
        cells
    });
    sorted(rows)
}

fn sorted(rows: impl Iterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort();
    rows
}

#[test]
fn the_manual_has_every_code_with_its_cause_and_what_to_do() {
    let commands = ErrorCode::iter().map(|code| {
        let retryable = if code.retryable() { "yes" } else { "no" };
        vec![<&str>::from(code).into(), code.http_status().to_string(), retryable.into()]
    });
    assert_eq!(documented("Commands"), sorted(commands));
    assert_eq!(documented("Actions"), sorted(ActionCode::iter().map(|code| vec![code.to_string()])));
}
