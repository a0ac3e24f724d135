//! Reads the entries of a LevelDB's files, which is how Chrome keeps localStorage and IndexedDB.
//!
//! The newest write of each key is told by its sequence number, so the files can come in any order and the database's
//! own order of keys is never needed. LevelDB's libraries need that order, and Chrome's is a private one.

use std::{borrow::Cow, collections::BTreeMap, path::Path};

const LOG_BLOCK: usize = 32 << 10;
const FOOTER: usize = 48;
const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
/// The most that the keys of a database, or one block, may unpack to.
const LARGEST: usize = 256 << 20;

/// A database's entries, with each value as `keep` made it.
pub struct Entries<T> {
    newest: BTreeMap<Vec<u8>, (u64, Option<T>)>,
    keep: fn(&[u8], &[u8]) -> Option<T>,
    room: usize,
}

/// Whether a file of a database's folder holds entries.
pub fn holds_entries(path: &Path) -> bool {
    let is_numbered = path.file_stem().and_then(|stem| stem.to_str()?.parse::<u64>().ok()).is_some();
    is_numbered && path.extension().is_some_and(|kind| kind == "log" || kind == "ldb")
}

impl<T> Entries<T> {
    /// `keep` gets a key and its value. An entry for which it gives `None` is left out.
    pub fn new(keep: fn(&[u8], &[u8]) -> Option<T>) -> Self {
        Self { newest: BTreeMap::new(), keep, room: LARGEST }
    }

    /// `None` if the file is malformed. A log may end in the middle of a write.
    pub fn add(&mut self, path: &Path, content: &[u8]) -> Option<()> {
        if path.extension()? == "log" { self.add_log(content) } else { self.add_table(content) }
    }

    pub fn into_live(self) -> impl Iterator<Item = (Vec<u8>, T)> {
        self.newest.into_iter().filter_map(|(key, (_, value))| Some((key, value?)))
    }

    fn note(&mut self, key: &[u8], sequence: u64, value: Option<&[u8]>) -> Option<()> {
        self.room = self.room.checked_sub(key.len() + 1)?;
        if self.newest.get(key).is_none_or(|(known, _)| *known < sequence) {
            self.newest.insert(key.to_vec(), (sequence, value.and_then(|value| (self.keep)(key, value))));
        }
        Some(())
    }

    fn add_log(&mut self, content: &[u8]) -> Option<()> {
        let mut batch = Vec::new();
        for mut block in content.chunks(LOG_BLOCK) {
            while let Some(&[.., low, high, kind]) = block.split_off(..7) {
                let Some(fragment) = block.split_off(..usize::from(u16::from_le_bytes([low, high]))) else { break };
                // A record is whole (1), or has a first (2), any middle (3) and a last fragment (4).
                if matches!(kind, 1 | 2) {
                    batch.clear();
                }
                batch.extend_from_slice(fragment);
                if matches!(kind, 1 | 4) {
                    self.add_batch(&batch)?;
                }
            }
        }
        Some(())
    }

    fn add_batch(&mut self, mut batch: &[u8]) -> Option<()> {
        let mut sequence = u64::from_le_bytes(*batch.split_off(..12)?.first_chunk()?);
        while let Some(kind) = batch.split_off_first() {
            let key = sized(&mut batch)?;
            let value = if *kind == 1 { Some(sized(&mut batch)?) } else { None };
            self.note(key, sequence, value)?;
            sequence = sequence.checked_add(1)?;
        }
        Some(())
    }

    fn add_table(&mut self, table: &[u8]) -> Option<()> {
        // A table without its footer was being written, and its entries are still in other files.
        let Some(mut footer) = table.last_chunk::<FOOTER>().map(|it| &it[..]).filter(|it| it.ends_with(&MAGIC)) else {
            return Some(());
        };
        let _meta_index = (varint(&mut footer)?, varint(&mut footer)?);
        each_entry(&block(table, &mut footer)?, |_, mut handle| {
            each_entry(&block(table, &mut handle)?, |key, value| {
                let (key, tag) = key.split_last_chunk::<8>()?;
                self.note(key, u64::from_le_bytes(*tag) >> 8, (tag[0] == 1).then_some(value))
            })
        })
    }
}

pub(super) fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let length = bytes.iter().take(9).position(|byte| *byte < 0x80)? + 1;
    Some(bytes.split_off(..length)?.iter().rev().fold(0, |sum, byte| (sum << 7) | usize::from(byte & 0x7f)))
}

fn sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = varint(bytes)?;
    bytes.split_off(..length)
}

/// The block whose offset and size `handle` begins with.
fn block<'a>(table: &'a [u8], handle: &mut &[u8]) -> Option<Cow<'a, [u8]>> {
    let (offset, size) = (varint(handle)?, varint(handle)?);
    match table.get(offset..)?.split_at_checked(size)? {
        (plain, [0, ..]) => Some(plain.into()),
        (packed, [1, ..]) if snap::raw::decompress_len(packed).ok()? <= LARGEST => {
            snap::raw::Decoder::new().decompress_vec(packed).ok().map(Cow::from)
        }
        _ => None,
    }
}

fn each_entry(block: &[u8], mut each: impl FnMut(&[u8], &[u8]) -> Option<()>) -> Option<()> {
    let (body, restarts) = block.split_last_chunk()?;
    let mut body = &body[..body.len().checked_sub(4 * u32::from_le_bytes(*restarts) as usize)?];
    let mut key = Vec::new();
    while !body.is_empty() {
        let (shared, own, size) = (varint(&mut body)?, varint(&mut body)?, varint(&mut body)?);
        key.truncate(shared);
        key.extend_from_slice(body.split_off(..own)?);
        each(&key, body.split_off(..size)?)?;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn live(files: &[(&str, &[u8])]) -> Option<Vec<(Vec<u8>, Vec<u8>)>> {
        let mut entries = Entries::new(|_, value| Some(value.to_vec()));
        files.iter().try_for_each(|(name, content)| entries.add(Path::new(name), content))?;
        Some(entries.into_live().collect())
    }

    fn record(sequence: u64, writes: &[u8]) -> Vec<u8> {
        [&[0, 0, 0, 0, 12 + writes.len() as u8, 0, 1][..], &sequence.to_le_bytes(), &[0; 4], writes].concat()
    }

    #[test]
    fn the_newest_write_wins_in_any_order_of_files_and_a_torn_one_is_left_out() {
        let older = record(1, b"\x01\x01a\x01x\x01\x01b\x01x");
        let newer = [record(3, b"\x00\x01a\x01\x01b\x01y"), record(5, b"\x01\x01b\x01z")[..20].to_vec()].concat();
        let expected = Some(vec![(b"b".to_vec(), b"y".to_vec())]);
        assert_eq!(live(&[("1.log", &older), ("2.log", &newer)]), expected);
        assert_eq!(live(&[("2.log", &newer), ("1.log", &older)]), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_file_gives_more_entries_than_it_has_bytes(bytes in prop::collection::vec(prop_oneof![0..9_u8, any::<u8>()], 0..120)) {
            let table = [&bytes[..], &MAGIC].concat();
            for file in [("1.log", &bytes[..]), ("1.ldb", &table[..])] {
                prop_assert!(live(&[file]).is_none_or(|entries| entries.len() <= bytes.len()));
            }
        }
    }
}
