//! A profile's localStorage, which is one LevelDB for all origins. Chrome itself cannot be asked to list them.

use std::{collections::BTreeMap, path::Path};

use anyhow::Context;
use drover_schemas::{
    SkipKind, Skipped,
    context::{ItemValue, StateItem, StateOrigin},
};
use drover_store::context::leveldb::{Entries, holds_entries};

use super::Found;

pub fn read(folder: &Path) -> anyhow::Result<Found> {
    let mut entries = Entries::new(|_, value| Some(value.to_vec()));
    for file in std::fs::read_dir(folder)? {
        let path = file?.path();
        if holds_entries(&path) {
            entries.add(&path, &std::fs::read(&path)?).with_context(|| format!("{} is damaged", path.display()))?;
        }
    }
    let (mut origins, mut found) = (BTreeMap::<String, Vec<StateItem>>::new(), Found::default());
    for (key, value) in entries.into_live() {
        // An item's key is `_`, its storage key, a zero, and its own name.
        let Some(key) = key.strip_prefix(b"_") else { continue };
        let Some(end) = key.iter().position(|byte| *byte == 0) else { continue };
        let area = String::from_utf8_lossy(&key[..end]);
        let name = units(&key[end + 1..]).and_then(|name| String::from_utf16(&name).ok());
        let (origin, reason) = match (area.split_once("/^"), name, units(&value)) {
            _ if !area.starts_with("http") => continue,
            (Some((origin, _)), ..) => (origin, "the storage of a frame within another site is not imported"),
            (None, Some(name), Some(value)) => {
                origins.entry(area.into_owned()).or_default().push(StateItem { name, value: text(&value) });
                continue;
            }
            _ => (&*area, "an item cannot be read"),
        };
        let skip = Skipped { kind: SkipKind::LocalStorage, origin: Some(origin.into()), reason: reason.into() };
        if found.skipped.last() != Some(&skip) {
            found.skipped.push(skip);
        }
    }
    let origin = |(origin, items)| StateOrigin { origin, local_storage: Some(items), ..StateOrigin::default() };
    found.state.origins = Some(origins.into_iter().map(origin).collect());
    Ok(found)
}

/// The first byte says whether the rest is UTF-16 or Latin-1.
fn units(stored: &[u8]) -> Option<Vec<u16>> {
    match stored.split_first()? {
        (0, bytes) => Some(bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect()),
        (1, bytes) => Some(bytes.iter().copied().map(u16::from).collect()),
        _ => None,
    }
}

fn text(units: &[u16]) -> ItemValue {
    let escaped = || units.iter().map(|unit| format!("\\u{unit:04x}")).collect::<String>();
    String::from_utf16(units).map_or_else(
        |_| ItemValue::Escaped { literal: format!("\"{}\"", escaped()).into() },
        |text| ItemValue::Text(text.into()),
    )
}
