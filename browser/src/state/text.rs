//! A JavaScript string, which unlike a Rust one may hold half a surrogate pair. Compressed storage values do.

use std::fmt::{self, Write};

use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer, ser};
use serde_json::value::RawValue;

/// In JSON it is a string, with a lone surrogate as its `\u` escape.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Text {
    Unicode(String),
    Utf16(Vec<u16>),
}

impl Text {
    pub fn for_each_unit(&self, each: impl FnMut(u16)) {
        match self {
            Self::Unicode(text) => text.encode_utf16().for_each(each),
            Self::Utf16(units) => units.iter().copied().for_each(each),
        }
    }

    /// The length that JavaScript gives.
    pub fn length(&self) -> usize {
        match self {
            Self::Unicode(text) if text.is_ascii() => text.len(),
            Self::Unicode(text) => text.encode_utf16().count(),
            Self::Utf16(units) => units.len(),
        }
    }

    /// serde_json hands out a lone surrogate as the three bytes that UTF-8 would give it.
    fn from_wtf8(mut bytes: &[u8]) -> Option<Self> {
        if let Ok(text) = str::from_utf8(bytes) {
            return Some(Self::Unicode(text.to_owned()));
        }
        let mut units = Vec::new();
        while let Some(chunk) = bytes.utf8_chunks().next() {
            units.extend(chunk.valid().encode_utf16());
            bytes = match bytes[chunk.valid().len()..] {
                [] => break,
                [0xED, high, low, ref rest @ ..] => {
                    units.push(0xD000 | (u16::from(high & 0x3F) << 6) | u16::from(low & 0x3F));
                    rest
                }
                _ => return None,
            };
        }
        Some(Self::Utf16(units))
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let units = match self {
            Self::Unicode(text) => return serializer.serialize_str(text),
            Self::Utf16(units) => units,
        };
        let mut json = String::from('"');
        for unit in units {
            write!(json, "\\u{unit:04x}").map_err(ser::Error::custom)?;
        }
        json.push('"');
        RawValue::from_string(json).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Wtf8;

        impl Visitor<'_> for Wtf8 {
            type Value = Text;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string")
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Text, E> {
                Text::from_wtf8(bytes).ok_or_else(|| E::custom("a string is not UTF-8"))
            }
        }

        deserializer.deserialize_bytes(Wtf8)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::state::seeded(256))]

        #[test]
        fn any_utf16_round_trips(units in prop::collection::vec(prop_oneof![any::<u16>(), 0xD800..0xE000_u16, 0..128_u16], 0..12)) {
            let json = serde_json::to_string(&Text::Utf16(units.clone())).unwrap();
            let text: Text = serde_json::from_str(&json).unwrap();
            let mut back = Vec::new();
            text.for_each_unit(|unit| back.push(unit));
            prop_assert_eq!(text.length(), units.len());
            prop_assert_eq!(matches!(text, Text::Unicode(_)), String::from_utf16(&units).is_ok());
            prop_assert_eq!(back, units);
        }
    }
}
