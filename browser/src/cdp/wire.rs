//! The bytes on the pipe: JSON messages, each ended by a NUL.

use std::borrow::Cow;

use bytes::{Bytes, BytesMut};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio_util::codec::Decoder;

use super::CdpError;

/// Enough of an oversized message's start to hold its id, and of its end to hold its session.
const HEAD_BYTES: usize = 32;
const TAIL_BYTES: usize = 64;

#[derive(Debug, PartialEq)]
pub(super) enum Message {
    Whole(Bytes),
    /// A message past the limit, which was thrown away as it came. A reply has an id.
    Oversized {
        id: Option<i64>,
        session: Option<String>,
    },
}

pub(super) struct Framing {
    limit: usize,
    searched: usize,
    /// Set while a message is thrown away, with its id.
    skipping: Option<Option<i64>>,
}

impl Framing {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, searched: 0, skipping: None }
    }
}

impl Decoder for Framing {
    type Item = Message;
    type Error = std::io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> std::io::Result<Option<Message>> {
        let end = memchr::memchr(0, &buffer[self.searched..]).map(|at| self.searched + at);
        if self.skipping.is_none() && end.unwrap_or(buffer.len()) > self.limit {
            self.skipping = Some(leading_id(buffer));
        }
        let Some(end) = end else {
            if self.skipping.is_some() {
                *buffer = BytesMut::from(&buffer[buffer.len().saturating_sub(TAIL_BYTES)..]);
            }
            self.searched = buffer.len();
            buffer.reserve(16 << 10);
            return Ok(None);
        };
        self.searched = 0;
        let message = buffer.split_to(end + 1).freeze().slice(..end);
        if end > 1 << 20 {
            // Or else the connection would keep the memory of its largest message.
            *buffer = BytesMut::from(&buffer[..]);
        }
        Ok(Some(match self.skipping.take() {
            Some(id) => Message::Oversized { id, session: trailing_session(&message).map(str::to_owned) },
            None => Message::Whole(message),
        }))
    }
}

fn leading_id(message: &[u8]) -> Option<i64> {
    let rest = message[..message.len().min(HEAD_BYTES)].strip_prefix(b"{\"id\":")?;
    std::str::from_utf8(rest.split(|&byte| byte == b',').next()?).ok()?.parse().ok()
}

/// The session of a message, read from its end, where Chrome puts it. The browser's own messages have none.
pub(super) fn trailing_session(message: &[u8]) -> Option<&str> {
    let rest = message.strip_suffix(b"\"}")?;
    let start = memchr::memrchr(b'"', rest)? + 1;
    rest[..start].ends_with(b",\"sessionId\":\"").then(|| std::str::from_utf8(&rest[start..]).ok())?
}

/// Decodes a part of a message. Half a surrogate pair, which a page's strings may hold, becomes U+FFFD.
pub fn decode<T: DeserializeOwned>(raw: &RawValue) -> Result<T, CdpError> {
    serde_json::from_str(raw.get())
        .or_else(|_| serde_json::from_str(&well_formed(raw.get())))
        .map_err(|error| CdpError::Malformed(error.to_string()))
}

/// JSON text with each escaped lone surrogate replaced, so that any parser takes it.
pub(crate) fn well_formed(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut fixed = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(found) = json.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        at += match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => 12,
            Some(0xD800..=0xDFFF) => {
                fixed.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    fixed
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_the_outer_session_is_a_messages_session() {
        assert_eq!(trailing_session(br#"{"id":1,"result":{},"sessionId":"AB"}"#), Some("AB"));
        assert_eq!(trailing_session(br#"{"id":1,"result":{"a":1,"sessionId":"AB"}}"#), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_utf16_decodes_as_its_lossy_text(
            units in prop::collection::vec(prop_oneof![0xD7FE..0xE001u16, Just(0x5C), Just(0x75)], 0..12),
        ) {
            let escape = |unit: &u16| match unit {
                0x5C => "\\\\".to_owned(),
                0x75 => "u".to_owned(),
                _ => format!("\\u{unit:04x}"),
            };
            let raw = RawValue::from_string(format!("\"{}\"", units.iter().map(escape).collect::<String>())).unwrap();
            prop_assert_eq!(decode::<String>(&raw).unwrap(), String::from_utf16_lossy(&units));
        }

        #[test]
        fn messages_survive_any_split_and_an_oversized_neighbour(
            sizes in prop::collection::vec(0..100usize, 0..8),
            chunk in 1..200usize,
        ) {
            let sent: Vec<_> = sizes.iter().map(|&size| format!(r#"{{"id":-{size},{},"sessionId":"S{size}"}}"#, "x".repeat(size))).collect();
            let (mut framing, mut buffer, mut received) = (Framing::new(60), BytesMut::new(), Vec::new());
            for part in sent.iter().map(|message| format!("{message}\0")).collect::<String>().as_bytes().chunks(chunk) {
                buffer.extend_from_slice(part);
                received.extend(std::iter::from_fn(|| framing.decode(&mut buffer).unwrap()));
            }
            let expected = sent.into_iter().zip(sizes).map(|(message, id)| match message.len() {
                ..=60 => Message::Whole(message.into()),
                _ => Message::Oversized { id: Some(-(id as i64)), session: Some(format!("S{id}")) },
            });
            prop_assert_eq!(received, expected.collect::<Vec<_>>());
        }
    }
}
