//! API keys.

use std::{collections::HashMap, str::FromStr};

pub use drover_schemas::Grant;
use ring::digest::{SHA256, digest};

/// Keys are looked up by their hashes, so the time that a lookup takes tells nothing about them.
#[derive(Default)]
pub struct ApiKeys(HashMap<Vec<u8>, Grant>);

fn hash(key: &[u8]) -> Vec<u8> {
    digest(&SHA256, key).as_ref().to_vec()
}

impl ApiKeys {
    pub fn grant(&self, key: &[u8]) -> Option<&Grant> {
        self.0.get(&hash(key))
    }
}

impl FromStr for ApiKeys {
    /// Names an entry by its place, and never repeats it.
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut keys = HashMap::new();
        for (entry, place) in list.split([',', '\n']).map(str::trim).filter(|entry| !entry.is_empty()).zip(1..) {
            let (key, namespace, operator) = match entry.split(':').map(str::trim).collect::<Vec<_>>()[..] {
                [key] => (key, "default", false),
                [key, namespace] => (key, namespace, false),
                [key, namespace, "operator"] => (key, namespace, true),
                _ => return Err(format!("entry {place} is not KEY, KEY:NAMESPACE or KEY:NAMESPACE:operator")),
            };
            if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(format!("the key of entry {place} must be printable ASCII, without spaces"));
            }
            let namespace = namespace.parse().map_err(|_| {
                format!("the namespace of entry {place} must be 1 to 64 ASCII letters, digits, `-` and `_`")
            })?;
            if keys.insert(hash(key.as_bytes()), Grant { namespace, operator }).is_some() {
                return Err(format!("entry {place} repeats an earlier key"));
            }
        }
        Ok(Self(keys))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_an_operators_only_if_it_says_so() {
        let keys: ApiKeys = "a, b:shop,\r\nc:ops:operator,".parse().unwrap();
        let grant = |key: &str| keys.grant(key.as_bytes()).map(|grant| (grant.namespace.as_str(), grant.operator));
        assert_eq!(
            ["a", "b", "c", ""].map(grant),
            [Some(("default", false)), Some(("shop", false)), Some(("ops", true)), None]
        );
    }

    #[test]
    fn a_bad_entry_is_named_by_its_place_alone() {
        for list in ["a,sesame:x.y", "a,sesame:x:admin", "sesame,sesame", "a,:x"] {
            let refusal = list.parse::<ApiKeys>().err().unwrap();
            assert!(refusal.contains("entry 2") && !refusal.contains("sesame"), "{refusal}");
        }
    }
}
