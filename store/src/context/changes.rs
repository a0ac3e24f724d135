//! What a session has changed of its login, and how that is merged into a context.
//!
//! For each cookie or key that differs from what the session started from or last wrote back, its light state has one
//! further part, the *mark* of the old one. The base is thus committed with the state, and costs what the changes cost.

use bytes::Bytes;
use drover_schemas::context::part_name::segment;
use serde_json::{Value, json};

use crate::snapshot::Parts;

/// Before the name of a changed part.
const BASE: &str = "base/";
/// The length of a [`segment`].
const HALF: usize = 32;

fn under<'a>(parts: &'a Parts, prefix: &'a str) -> impl Iterator<Item = (&'a String, &'a Bytes)> {
    parts.range(prefix.to_owned()..).take_while(move |(name, _)| name.starts_with(prefix))
}

fn login_parts(parts: &Parts) -> impl Iterator<Item = (&String, &Bytes)> {
    under(parts, "cookie/").chain(under(parts, "local/"))
}

/// The cookies and localStorage among a session's parts.
pub fn login(parts: &Parts) -> Parts {
    login_parts(parts).map(|(name, part)| (name.clone(), part.clone())).collect()
}

/// A digest of a part's value, then one of its attributes. It is empty for no part, and leaves out what a restore may
/// alter, such as a cookie's order.
fn mark(name: &str, part: Option<&Bytes>) -> Bytes {
    let Some(part) = part else { return Bytes::new() };
    if !name.starts_with("cookie/") {
        return segment(&String::from_utf8_lossy(part)).into();
    }
    let cookie = &serde_json::from_slice::<Value>(part).unwrap_or_default()["cookie"];
    let expires = cookie["expires"].as_f64().map(f64::round);
    let attributes = json!([expires, cookie["httpOnly"], cookie["secure"], cookie["sameSite"]]);
    (segment(&cookie["value"]) + &segment(&attributes)).into()
}

fn value(mark: &[u8]) -> &[u8] {
    mark.get(..HALF).unwrap_or_default()
}

/// Gives a capture the base of the parts that came `before` it. Says whether the login differs from theirs.
pub fn carry_base(before: &Parts, captured: &mut Parts) -> bool {
    forget_base(captured);
    let mut base: Parts = under(before, BASE).map(|(name, mark)| (name.clone(), mark.clone())).collect();
    let altered = login_parts(captured).filter(|(name, part)| before.get(*name) != Some(part));
    let removed = login_parts(before).filter(|(name, _)| !captured.contains_key(*name));
    let mut differs = false;
    for (name, _) in altered.chain(removed) {
        let (key, was, is) = (format!("{BASE}{name}"), mark(name, before.get(name)), mark(name, captured.get(name)));
        differs |= was != is;
        let original = base.remove(&key).unwrap_or(was);
        if original != is {
            base.insert(key, original);
        }
    }
    captured.append(&mut base);
    differs
}

/// Makes the login as it is the base.
pub fn forget_base(parts: &mut Parts) {
    let names: Vec<_> = under(parts, BASE).map(|(name, _)| name.clone()).collect();
    for name in names {
        parts.remove(&name);
    }
}

pub fn has_changes(session: &Parts) -> bool {
    under(session, BASE).next().is_some()
}

/// Applies a session's changes to a context.
///
/// A new value always wins. A deletion, or a new expiry for the old value, speaks only of the value that the session
/// had, and so leaves alone one that somebody else has written since.
pub fn merge(session: &Parts, context: &mut Parts) {
    for (key, base) in under(session, BASE) {
        let name = &key[BASE.len()..];
        let is_untouched = || value(&mark(name, context.get(name))) == value(base);
        match session.get(name) {
            Some(part) if value(&mark(name, Some(part))) != value(base) || is_untouched() => {
                context.insert(name.to_owned(), part.clone());
            }
            None if is_untouched() => drop(context.remove(name)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn cookie(value: &str, expires: u32, order: u32) -> Parts {
        let part = json!({"cookie": {"value": value, "expires": expires}, "order": order});
        Parts::from([("cookie/d/c".to_owned(), part.to_string().into())])
    }

    /// The context after a session that started from `base` and ended with `mine` has written back to `theirs`.
    fn merged(base: &Parts, mut mine: Parts, mut theirs: Parts) -> Parts {
        carry_base(base, &mut mine);
        merge(&mine, &mut theirs);
        theirs
    }

    #[test]
    fn only_a_new_value_replaces_one_that_another_session_wrote() {
        let (base, rotated, gone) = (cookie("one", 1, 1), cookie("two", 1, 1), Parts::new());
        for stale in [cookie("one", 1, 9), cookie("one", 2, 1), gone.clone()] {
            assert_eq!(merged(&base, stale.clone(), rotated.clone()), rotated);
            assert_eq!(merged(&base, stale, gone.clone()), gone);
        }
        assert_eq!(merged(&base, cookie("three", 1, 1), rotated), cookie("three", 1, 1));
        assert_eq!(merged(&base, cookie("one", 2, 1), base.clone()), cookie("one", 2, 1));
        assert_eq!(merged(&base, gone.clone(), base.clone()), gone);
    }

    fn states() -> impl Strategy<Value = Parts> {
        prop::collection::btree_map("(local/|tab/)[a-d]", "[xy]".prop_map(Bytes::from), 0..6)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_write_back_holds_the_net_change_and_nothing_else(
            start in states(), steps in prop::collection::vec(states(), 1..5), theirs in states(),
        ) {
            let (start, theirs) = (login(&start), login(&theirs));
            let session = steps.into_iter().fold(start.clone(), |before, mut captured| {
                carry_base(&before, &mut captured);
                captured
            });
            prop_assert_eq!(has_changes(&session), login(&session) != start);
            let (mut alone, mut shared) = (start.clone(), theirs.clone());
            merge(&session, &mut alone);
            merge(&session, &mut shared);
            prop_assert_eq!(alone, login(&session));
            for name in shared.keys().chain(theirs.keys()).filter(|name| session.get(*name) == start.get(*name)) {
                prop_assert_eq!(shared.get(name), theirs.get(name));
            }
        }
    }
}
