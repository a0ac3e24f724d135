//! The operator's encryption keys: the first seals and signs, and all of them open and verify.

use std::{cell::RefCell, fmt, str::FromStr, sync::Arc};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::{aead, hmac};
use serde::{Deserialize, Serialize};

const VERSION: u8 = 1;
const ID_LEN: usize = 4;
const SALT_LEN: usize = 24;
const HEADER_LEN: usize = 1 + ID_LEN + SALT_LEN;

const STORED: u8 = 0;
const ZSTD: u8 = 1;
/// Shorter messages rarely shrink by more than zstd's frame adds.
const COMPRESS_FROM: usize = 128;

/// Names a key without revealing anything about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyId(u32);

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

/// A list of keys that could not be parsed. It never quotes the input.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("encryption key {position} is not 64 hexadecimal digits (make one with `openssl rand -hex 32`)")]
pub struct InvalidKey {
    position: usize,
}

/// Why sealed bytes did not open.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    #[error("it was encrypted with key {0}, which is not among the encryption keys")]
    UnknownKey(KeyId),
    #[error("it is in encryption format {0}, and this Drover reads format {VERSION}")]
    UnknownFormat(u8),
    #[error("it is damaged")]
    Damaged,
}

struct Key {
    id: KeyId,
    sealing: hmac::Key,
    signing: hmac::Key,
}

impl Key {
    fn derive(secret: &[u8; 32]) -> Self {
        let root = hmac::Key::new(hmac::HMAC_SHA256, secret);
        let derive = |purpose: &str| hmac::sign(&root, purpose.as_bytes());
        let mut id = [0; ID_LEN];
        id.copy_from_slice(&derive("drover key id").as_ref()[..ID_LEN]);
        Self {
            id: KeyId(u32::from_be_bytes(id)),
            sealing: hmac::Key::new(hmac::HMAC_SHA256, derive("drover seal").as_ref()),
            signing: hmac::Key::new(hmac::HMAC_SHA256, derive("drover sign").as_ref()),
        }
    }

    /// Each message has an AES key of its own, so a busy fleet never nears GCM's limit on random nonces.
    fn cipher(&self, header: &[u8]) -> (aead::LessSafeKey, aead::Nonce) {
        let secret = hmac::sign(&self.sealing, header);
        let key = aead::UnboundKey::new(&aead::AES_256_GCM, secret.as_ref()).expect("SHA-256 gives 32 bytes");
        (aead::LessSafeKey::new(key), aead::Nonce::assume_unique_for_key([0; aead::NONCE_LEN]))
    }
}

/// One or more keys, parsed from 64-digit hexadecimal numbers with commas or white space between them.
#[derive(Clone)]
pub struct Keyring {
    /// Never empty.
    keys: Arc<[Key]>,
}

impl FromStr for Keyring {
    type Err = InvalidKey;

    fn from_str(list: &str) -> Result<Self, InvalidKey> {
        let words = list.split(|c: char| c == ',' || c == '\u{feff}' || c.is_whitespace()).filter(|w| !w.is_empty());
        let keys = words.zip(1..).map(|(word, position)| {
            let mut secret = [0; 32];
            hex::decode_to_slice(word, &mut secret).map_err(|_| InvalidKey { position })?;
            Ok(Key::derive(&secret))
        });
        let keys: Arc<[Key]> = keys.collect::<Result<_, _>>()?;
        if keys.is_empty() { Err(InvalidKey { position: 1 }) } else { Ok(Self { keys }) }
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.ids()).finish()
    }
}

impl Keyring {
    /// The key that seals.
    pub fn current(&self) -> KeyId {
        self.keys[0].id
    }

    /// Whether what `id` sealed can be opened.
    pub fn holds(&self, id: KeyId) -> bool {
        self.keys.iter().any(|key| key.id == id)
    }

    /// The key that `sealed` needs, if it is none of these.
    pub fn lacks(&self, sealed: &[u8]) -> Option<KeyId> {
        Self::sealed_with(sealed).filter(|id| sealed[0] == VERSION && !self.holds(*id))
    }

    /// The names of the keys, in their order.
    pub fn ids(&self) -> Vec<String> {
        self.keys.iter().map(|key| key.id.to_string()).collect()
    }

    /// The key that `sealed` claims to be sealed with.
    pub fn sealed_with(sealed: &[u8]) -> Option<KeyId> {
        Some(KeyId(u32::from_be_bytes(*sealed.get(1..)?.first_chunk()?)))
    }

    /// Compresses and encrypts `plain`. It opens only with the same `aad`, which should say what and whose it is.
    pub fn seal(&self, aad: impl AsRef<[u8]>, plain: impl AsRef<[u8]>) -> Vec<u8> {
        let (key, plain) = (&self.keys[0], plain.as_ref());
        let compressed = compress(plain);
        let (encoding, body) = compressed.as_deref().map_or((STORED, plain), |body| (ZSTD, body));

        let mut sealed = Vec::with_capacity(HEADER_LEN + body.len() + 1 + aead::MAX_TAG_LEN);
        sealed.push(VERSION);
        sealed.extend_from_slice(&key.id.0.to_be_bytes());
        sealed.extend_from_slice(&rand::random::<[u8; SALT_LEN]>());
        let (cipher, nonce) = key.cipher(&sealed);
        sealed.extend_from_slice(body);
        sealed.push(encoding);
        let tag = cipher
            .seal_in_place_separate_tag(nonce, aead::Aad::from(aad), &mut sealed[HEADER_LEN..])
            .expect("a message is shorter than GCM's 64 GiB");
        sealed.extend_from_slice(tag.as_ref());
        sealed
    }

    /// Undoes [`Self::seal`].
    pub fn open(&self, aad: impl AsRef<[u8]>, sealed: impl AsRef<[u8]>) -> Result<Vec<u8>, OpenError> {
        let (header, body) = sealed.as_ref().split_at_checked(HEADER_LEN).ok_or(OpenError::Damaged)?;
        if header[0] != VERSION {
            return Err(OpenError::UnknownFormat(header[0]));
        }
        let id = Self::sealed_with(header).ok_or(OpenError::Damaged)?;
        let key = self.keys.iter().find(|key| key.id == id).ok_or(OpenError::UnknownKey(id))?;
        let (cipher, nonce) = key.cipher(header);
        let mut body = body.to_vec();
        let len = cipher.open_in_place(nonce, aead::Aad::from(aad), &mut body).map_err(|_| OpenError::Damaged)?.len();
        body.truncate(len);
        match body.pop() {
            Some(STORED) => Ok(body),
            Some(ZSTD) => decompress(&body).ok_or(OpenError::Damaged),
            _ => Err(OpenError::Damaged),
        }
    }

    /// A signature of `message` that is safe in a URL.
    pub fn sign(&self, message: impl AsRef<[u8]>) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.keys[0].signing, message.as_ref()))
    }

    /// Whether any of the keys made `signature`, compared in constant time.
    pub fn verify(&self, message: impl AsRef<[u8]>, signature: &str) -> bool {
        BASE64_URL_SAFE_NO_PAD
            .decode(signature)
            .is_ok_and(|tag| self.keys.iter().any(|key| hmac::verify(&key.signing, message.as_ref(), &tag).is_ok()))
    }
}

thread_local! {
    // Making a context costs more than compressing a small message.
    static COMPRESSOR: RefCell<Option<zstd::bulk::Compressor<'static>>> = RefCell::new(zstd::bulk::Compressor::new(1).ok());
    static DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

/// `None` where compression gains nothing.
fn compress(plain: &[u8]) -> Option<Vec<u8>> {
    if plain.len() < COMPRESS_FROM {
        return None;
    }
    COMPRESSOR.with_borrow_mut(|zstd| zstd.as_mut()?.compress(plain).ok()).filter(|body| body.len() < plain.len())
}

/// The frame has been authenticated, so the size that it states can be believed.
fn decompress(frame: &[u8]) -> Option<Vec<u8>> {
    let size = usize::try_from(zstd::zstd_safe::get_frame_content_size(frame).ok()??).ok()?;
    DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(frame, size).ok())
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

    use super::*;

    fn keyring(digits: &[&str]) -> Keyring {
        digits.iter().map(|digit| digit.repeat(64)).collect::<Vec<_>>().join(",").parse().unwrap()
    }

    #[test]
    fn the_first_key_writes_and_all_read() {
        let (old, both, new) = (keyring(&["a"]), keyring(&["b", "a"]), keyring(&["b"]));
        assert_eq!(both.open("x", old.seal("x", "before")).unwrap(), b"before");
        assert_eq!(new.open("x", both.seal("x", "after")).unwrap(), b"after");
        assert_eq!(new.open("x", old.seal("x", "before")), Err(OpenError::UnknownKey(old.current())));
        assert!(both.verify("url", &old.sign("url")) && new.verify("url", &both.sign("url")));
        assert!(!new.verify("url", &old.sign("url")));
    }

    #[test]
    fn a_seal_or_signature_holds_for_its_own_subject_only() {
        let keys = keyring(&["a"]);
        assert_eq!(keys.open("theirs", keys.seal("mine", "text")), Err(OpenError::Damaged));
        assert!(!keys.verify("theirs", &keys.sign("mine")));
        assert!(!keys.verify("mine", "") && !keys.verify("mine", "not base64!"));
    }

    #[test]
    fn sealing_compresses_and_never_repeats_itself() {
        let (keys, plain) = (keyring(&["a"]), "cookie ".repeat(1000));
        assert!(keys.seal("", &plain).len() < 200);
        assert_ne!(keys.seal("", &plain), keys.seal("", &plain));
    }

    #[test]
    fn a_bad_key_is_named_by_position_and_never_quoted() {
        let good = "a".repeat(64);
        assert_eq!(format!("{good},secret").parse::<Keyring>().unwrap_err(), InvalidKey { position: 2 });
        assert_eq!(" , ".parse::<Keyring>().unwrap_err(), InvalidKey { position: 1 });
        let from_a_file: Keyring = format!("\u{feff}{good}\r\n").parse().unwrap();
        assert_eq!(from_a_file.current(), keyring(&["A"]).current());
        assert!(!format!("{from_a_file:?}").contains("aaaaaaaa"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn anything_round_trips_and_any_damage_is_detected(plain in vec(0..4u8, 0..600), at: Index, bit in 0..8u8) {
            let keys = keyring(&["a"]);
            let mut sealed = keys.seal("aad", &plain);
            prop_assert_eq!(keys.open("aad", &sealed).unwrap(), plain);
            let at = at.index(sealed.len());
            prop_assert!(keys.open("aad", &sealed[..at]).is_err());
            sealed[at] ^= 1u8 << bit;
            prop_assert!(keys.open("aad", &sealed).is_err());
        }
    }
}
