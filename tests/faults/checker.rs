//! Holds what clients were told against the site's own log.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use drover_testkit::Request;
use serde_json::Value;

/// What one client has been told so far.
#[derive(Default)]
pub struct History {
    pub acknowledged: Vec<u64>,
    /// Writes that were answered `outcome_unknown`, or with an action that failed.
    pub uncertain: usize,
    pub violations: Vec<Violation>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Violation {
    LostWrite {
        store: String,
        n: u64,
    },
    /// The site heard of a write this often. Once is right, and so is never for one that was not acknowledged.
    WrongClicks {
        client: usize,
        n: u64,
        times: usize,
    },
    /// An older browser of the session acted after a newer one had had a write acknowledged.
    TwoOwners {
        client: usize,
        older: u64,
        newer: u64,
    },
    /// An error that no fault excuses.
    Refusal(String),
}

impl History {
    /// Checks a read that began after every acknowledged write, and that looked for `files`.
    pub fn read(&mut self, stores: &Value, files: &[u64]) {
        for store in ["cookie", "localStorage", "indexedDB", "files"] {
            let held: BTreeSet<u64> =
                stores[store].as_array().into_iter().flatten().filter_map(Value::as_u64).collect();
            // The cookie keeps the latest 200.
            let oldest = held.first().copied().filter(|_| store == "cookie" && held.len() == 200).unwrap_or(0);
            let due = if store == "files" { files } else { &self.acknowledged };
            if let Some(&n) = due.iter().find(|n| **n >= oldest && !held.contains(n)) {
                self.violations.push(Violation::LostWrite { store: store.into(), n });
            }
        }
    }
}

/// One request of a counter page.
#[derive(Clone, Copy)]
pub struct Heard {
    client: usize,
    load: u64,
    click: Option<u64>,
}

impl Heard {
    pub fn of(request: &Request) -> Option<Self> {
        let number = |name| request.param(name)?.parse::<u64>().ok();
        Some(Self { client: number("client")? as usize, load: number("load")?, click: number("n") })
    }
}

pub fn violations(histories: &[&History], log: &[Heard]) -> Vec<Violation> {
    let mut found: Vec<_> = histories.iter().flat_map(|history| history.violations.clone()).collect();
    let acknowledged =
        |(client, history): (usize, &&History)| history.acknowledged.iter().map(|n| (client, *n)).collect::<Vec<_>>();
    let acknowledged: BTreeSet<_> = histories.iter().enumerate().flat_map(acknowledged).collect();
    let mut clicks: BTreeMap<_, usize> = acknowledged.iter().map(|write| (*write, 0)).collect();
    let mut owners = HashMap::new();
    for &Heard { client, load, click } in log {
        let owner = owners.entry(client).or_insert(0);
        if load < *owner {
            found.push(Violation::TwoOwners { client, older: load, newer: *owner });
        }
        if let Some(n) = click {
            *clicks.entry((client, n)).or_default() += 1;
            if acknowledged.contains(&(client, n)) {
                *owner = load.max(*owner);
            }
        }
    }
    let wrong = clicks.into_iter().filter(|(_, times)| *times != 1);
    found.extend(wrong.map(|((client, n), times)| Violation::WrongClicks { client, n, times }));
    found.dedup();
    found
}

#[test]
fn a_click_that_came_twice_or_never_is_a_violation() {
    let history = History { acknowledged: vec![1, 2, 3], ..History::default() };
    let log = [1, 2, 2, 4].map(|n| Heard { client: 0, load: 1, click: Some(n) });
    let wrong = |n, times| Violation::WrongClicks { client: 0, n, times };
    assert_eq!(violations(&[&history], &log), [wrong(2, 2), wrong(3, 0)]);
}
