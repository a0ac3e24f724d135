//! The worker's copy of one area's localStorage or sessionStorage, kept as the parts that store it.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::area::Area;
use super::format::{self, Item};
use super::text::Text;

/// The sum of the hashes of an area's items. A page and the worker compare these rather than the items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Digest(i32, i32);

impl Digest {
    /// Must agree with `StorageMirror` in mirror.js.
    fn of(key: &Text, value: &Text) -> Self {
        let (mut a, mut b) = (key.length() as u32 + 1, value.length() as u32 + 1);
        let mut mix = |unit: u16| {
            a = (a ^ u32::from(unit)).wrapping_mul(0x2c1b_3c6d);
            a ^= a >> 15;
            b = (b ^ u32::from(unit)).wrapping_mul(0x297a_2d39);
            b ^= b >> 13;
        };
        key.for_each_unit(&mut mix);
        value.for_each_unit(&mut mix);
        mix(0);
        mix(0);
        Self(a.cast_signed(), b.cast_signed())
    }
}

/// How an area in a page differs from the digest that the page was given.
#[derive(Deserialize)]
pub(super) struct Delta {
    pub digest: Digest,
    /// `set` is the whole area.
    pub whole: bool,
    /// The page saw the area change. Without that, a difference may mean that the page is the one behind.
    pub news: bool,
    set: Vec<(Text, Text)>,
    removed: Vec<Text>,
}

/// The items of one area, by the last segment of their parts' names.
#[derive(Default)]
pub(super) struct Items {
    parts: BTreeMap<String, (Bytes, Digest)>,
    digest: Digest,
}

impl Items {
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn parts(&self) -> impl Iterator<Item = (&str, &Bytes)> {
        self.parts.iter().map(|(name, (bytes, _))| (name.as_str(), bytes))
    }

    pub fn set(&mut self, area: &Area, key: Text, value: Text) {
        let item = Item { origin: area.origin.clone(), partition: area.partition.clone(), key, value };
        self.adopt(&item, format::encode(&item));
    }

    /// Takes in a stored part, and keeps its bytes.
    pub fn adopt(&mut self, item: &Item, bytes: Bytes) {
        self.remove(&item.key);
        let hash = Digest::of(&item.key, &item.value);
        self.digest = Digest(self.digest.0.wrapping_add(hash.0), self.digest.1.wrapping_add(hash.1));
        self.parts.insert(format::id(&item.key), (bytes, hash));
    }

    pub fn remove(&mut self, key: &Text) {
        if let Some((_, hash)) = self.parts.remove(&format::id(key)) {
            self.digest = Digest(self.digest.0.wrapping_sub(hash.0), self.digest.1.wrapping_sub(hash.1));
        }
    }

    /// Applies a page's answer to the question put with `asked`, unless the copy has moved on since.
    /// Returns whether the copy is now what the page had.
    pub fn apply(&mut self, area: &Area, asked: Digest, delta: Delta) -> bool {
        if self.digest == asked && self.digest != delta.digest {
            let before = if delta.whole { std::mem::take(self).parts } else { BTreeMap::new() };
            for key in &delta.removed {
                self.remove(key);
            }
            for (key, value) in delta.set {
                self.set(area, key, value);
            }
            // Whoever compares parts finds the unchanged ones at the same address.
            for (name, old) in before {
                if let Some(new) = self.parts.get_mut(&name).filter(|new| new.1 == old.1) {
                    *new = old;
                }
            }
        }
        self.digest == delta.digest
    }
}

/// Storage by area. It holds no empty area, so it does not grow with the sites that were visited.
#[derive(Default)]
pub(super) struct Areas(BTreeMap<Area, (String, Items)>);

impl Areas {
    pub fn digest(&self, area: &Area) -> Digest {
        self.0.get(area).map(|(_, items)| items.digest()).unwrap_or_default()
    }

    pub fn update<T>(&mut self, area: &Area, change: impl FnOnce(&mut Items) -> T) -> T {
        let (_, items) = self.0.entry(area.clone()).or_insert_with(|| (format::id(area), Items::default()));
        let result = change(items);
        if items.is_empty() {
            self.0.remove(area);
        }
        result
    }

    /// See [`Items::apply`].
    pub fn apply(&mut self, area: &Area, asked: Digest, delta: Delta) -> bool {
        self.digest(area) == delta.digest || self.update(area, |items| items.apply(area, asked, delta))
    }

    /// Every item, as `<prefix>/<area>/<key>`.
    pub fn parts<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (String, Bytes)> + 'a {
        self.0.values().flat_map(move |(area, items)| {
            items.parts().map(move |(key, bytes)| ([prefix, area, key].join("/"), bytes.clone()))
        })
    }
}
