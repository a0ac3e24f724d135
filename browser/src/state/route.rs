//! Plans the stubs through which a tab gets back its history and storage. Each costs a navigation.

use std::collections::BTreeMap;

use drover_schemas::{SkipKind, Skipped};

use super::area::{Area, web_origin};
use super::format::{History, Seeds};
use super::shared::skipped;
use super::stub::Order;

pub(super) const BLANK: &str = "about:blank";

/// One stub, and the storage to write from it.
pub(super) struct Stop {
    pub url: String,
    pub seeds: BTreeMap<Area, Order>,
}

impl Stop {
    fn new(url: &str) -> Self {
        Self { url: url.to_owned(), seeds: BTreeMap::new() }
    }

    /// Takes the areas that this stop can reach.
    fn claim(&mut self, local: &mut Seeds, session: &mut Seeds) {
        for (area, items) in local.extract_if(.., |area, _| area.is_reachable_from(&self.url)) {
            self.seeds.entry(area).or_default().local = items;
        }
        for (area, items) in session.extract_if(.., |area, _| area.is_reachable_from(&self.url)) {
            self.seeds.entry(area).or_default().session = items;
        }
    }
}

/// How a tab gets from its last stub to its page.
#[derive(Debug, PartialEq)]
pub(super) enum Finish {
    /// The current entry is the last and needs no stub.
    Navigate(String),
    /// The current entry's stub is loaded again, from the site.
    Reload,
    /// A POST made the page, so its stub stays.
    KeepStub,
    Blank,
}

pub(super) struct Route {
    /// For the sessionStorage of origins that the history does not have.
    pub detours: Vec<Stop>,
    pub entries: Vec<Stop>,
    /// Beyond `entries` with [`Finish::Navigate`].
    pub current: usize,
    pub finish: Finish,
}

/// The history without the entries that no GET brings back.
pub(super) fn restorable(mut history: History, skips: &mut Vec<Skipped>) -> History {
    let saved = std::mem::take(&mut history.entries);
    let current = history.index.min(saved.len().saturating_sub(1));
    history.index = 0;
    for (index, mut url) in saved.iter().map(String::as_str).enumerate() {
        // A `data:` page has no stub: opening it runs it.
        let runs_last = index == current && index + 1 == saved.len() && url.starts_with("data:");
        if url.is_empty() || url.starts_with("about:") {
            url = BLANK;
        } else if web_origin(url).is_none() && !runs_last {
            let scheme = url.split(':').next().unwrap_or_default();
            let kind = if index == current { SkipKind::Tab } else { SkipKind::History };
            skips.push(skipped(kind, url, format!("a {scheme}: page cannot be loaded again")));
            if index != current {
                continue;
            }
            url = BLANK;
        }
        if index == current {
            history.index = history.entries.len();
        }
        history.entries.push(url.to_owned());
    }
    if history.entries.is_empty() {
        history.entries.push(BLANK.to_owned());
    }
    history
}

/// Plans one tab from a [`restorable`] history, and takes from `local` what lies on its way.
/// With `needs_stub` the current entry gets a stub even if nothing is written there.
pub(super) fn plan(history: &History, needs_stub: bool, mut session: Seeds, local: &mut Seeds) -> Route {
    let mut entries: Vec<Stop> = history.entries.iter().map(|url| Stop::new(url)).collect();
    for stop in &mut entries {
        stop.claim(local, &mut session);
    }
    let mut detours = Vec::new();
    while let Some(area) = session.keys().next().cloned() {
        detours.push(stop_for(&area, local, &mut session));
    }

    let (current, url) = (history.index, &history.entries[history.index]);
    let follows_twin = current == 0 || history.entries[current - 1].split('#').next() == Some(url);
    // A fragment would scroll the page, where a reload leaves that to the restore.
    let plain = entries[current].seeds.is_empty() && !follows_twin && !url.contains('#') && !needs_stub;
    let finish = if url == BLANK {
        Finish::Blank
    } else if history.posted || history.redacted {
        Finish::KeepStub
    } else if url.starts_with("data:") || (plain && current + 1 == entries.len()) {
        entries.pop();
        Finish::Navigate(url.clone())
    } else {
        Finish::Reload
    };
    Route { detours, entries, current, finish }
}

/// The stops, for hidden tabs, that write the localStorage which lay on no tab's way.
pub(super) fn leftovers(mut local: Seeds) -> Vec<Stop> {
    let mut stops = Vec::new();
    while let Some(area) = local.keys().next().cloned() {
        stops.push(stop_for(&area, &mut local, &mut Seeds::new()));
    }
    stops
}

fn stop_for(area: &Area, local: &mut Seeds, session: &mut Seeds) -> Stop {
    let mut stop = Stop::new(&format!("{}/", area.top()));
    stop.claim(local, session);
    // An area with a malformed origin is reachable from nowhere. It gets its stop all the same, and fails there.
    for (seeds, is_local) in [(local, true), (session, false)] {
        if let Some(items) = seeds.remove(area) {
            let order = stop.seeds.entry(area.clone()).or_default();
            *(if is_local { &mut order.local } else { &mut order.session }) = items;
        }
    }
    stop
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::state::text::Text;

    fn history(entries: &[&str], index: usize) -> History {
        History { entries: entries.iter().map(|&url| url.to_owned()).collect(), index, ..History::default() }
    }

    fn seeds(areas: &[(&str, Option<&str>)]) -> Seeds {
        let item = || vec![(Text::Unicode("k".into()), Text::Unicode("v".into()))];
        let area =
            |&(origin, top): &(&str, Option<&str>)| Area { origin: origin.into(), partition: top.map(Into::into) };
        areas.iter().map(|name| (area(name), item())).collect()
    }

    #[test]
    fn a_login_needs_no_stub_beyond_its_history() {
        let mut local = seeds(&[("https://www.a.test", None), ("https://b.test", Some("https://a.test"))]);
        let history = history(&[BLANK, "https://www.a.test/login", "https://www.a.test/account"], 2);
        let route = plan(&history, false, seeds(&[("https://www.a.test", None)]), &mut local);
        assert_eq!(route.finish, Finish::Navigate("https://www.a.test/account".into()));
        assert_eq!((route.entries[1].seeds.len(), route.detours.len(), local.len()), (2, 0, 0));
    }

    #[test]
    fn entries_that_no_get_brings_back_are_dropped_and_reported() {
        let mut skips = Vec::new();
        let kept = restorable(history(&["blob:https://a.test/1", "https://a.test/", "chrome://gpu/"], 2), &mut skips);
        assert_eq!((kept.entries, kept.index), (vec!["https://a.test/".to_owned(), BLANK.to_owned()], 1));
        assert_eq!(skips.iter().map(|skip| skip.kind).collect::<Vec<_>>(), [SkipKind::History, SkipKind::Tab]);
    }

    const URLS: [&str; 7] = [BLANK, "", "https://a.test/", "https://a.test/#x", "http://b.test/", "data:,", "file:///"];
    const AREAS: [(&str, Option<&str>); 5] = [
        ("https://a.test", None),
        ("https://a.test", Some("https://a.test")),
        ("http://b.test", Some("https://a.test")),
        ("https://c.test", None),
        ("nonsense", None),
    ];

    proptest! {
        #![proptest_config(crate::state::seeded(256))]

        #[test]
        fn every_area_is_written_exactly_once(
            urls in prop::collection::vec(prop::sample::select(&URLS[..]), 0..5),
            index in 0..6_usize,
            local in prop::sample::subsequence(&AREAS[..], 0..=5),
            session in prop::sample::subsequence(&AREAS[..], 0..=5),
        ) {
            let mut left = seeds(&local);
            let route = plan(&restorable(history(&urls, index), &mut Vec::new()), false, seeds(&session), &mut left);
            let stops = route.detours.into_iter().chain(route.entries).chain(leftovers(left));
            let orders: Vec<Order> = stops.flat_map(|stop| stop.seeds.into_values()).collect();
            prop_assert_eq!(orders.iter().map(|order| order.local.len()).sum::<usize>(), local.len());
            prop_assert_eq!(orders.iter().map(|order| order.session.len()).sum::<usize>(), session.len());
        }
    }
}
