//! From a context's parts to a state file.

use std::collections::{BTreeMap, BTreeSet};

use drover_schemas::{Error, ErrorCode, SkipKind, Skipped};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::files::PROFILE;
use crate::snapshot::{Parts, Snapshot};

const MOST_HOSTS: usize = 100;

#[derive(Deserialize)]
struct Cookie {
    cookie: Value,
    #[serde(default)]
    order: u64,
}

/// Its texts stay raw, since they may hold half a surrogate pair.
#[derive(Deserialize, Serialize)]
struct Item<'a> {
    #[serde(skip_serializing)]
    origin: String,
    #[serde(skip_serializing)]
    partition: Option<String>,
    #[serde(borrow, rename(serialize = "name"))]
    key: &'a RawValue,
    #[serde(borrow)]
    value: &'a RawValue,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Origin<'a> {
    origin: String,
    local_storage: Vec<Item<'a>>,
}

#[derive(Serialize)]
struct State<'a> {
    cookies: Vec<Value>,
    origins: Vec<Origin<'a>>,
}

fn decoded<'a, T: Deserialize<'a>>(parts: &'a Parts, prefix: &'a str) -> impl Iterator<Item = Result<T, Error>> {
    parts.iter().filter(move |(name, _)| name.starts_with(prefix)).map(|(name, part)| {
        serde_json::from_slice(part)
            .map_err(|_| ErrorCode::SnapshotUnreadable.because(format!("part {name} of the context cannot be read")))
    })
}

/// How many cookies there are, and the first of the hosts.
pub(super) fn summary(parts: &Parts) -> (usize, Vec<String>) {
    let cookies: Vec<Cookie> = decoded(parts, "cookie/").flatten().collect();
    let domains =
        cookies.iter().filter_map(|it| Some(it.cookie["domain"].as_str()?.trim_start_matches('.').to_owned()));
    let origins: BTreeSet<_> = decoded::<Item>(parts, "local/").flatten().map(|item| item.origin).collect();
    let hosts = origins.iter().filter_map(|origin| Some(url::Url::parse(origin).ok()?.host_str()?.to_owned()));
    (cookies.len(), domains.chain(hosts).collect::<BTreeSet<_>>().into_iter().take(MOST_HOSTS).collect())
}

/// A Playwright `storageState`, and what that has no place for.
pub fn export(context: &Snapshot) -> Result<(Box<RawValue>, Vec<Skipped>), Error> {
    let mut cookies: Vec<Cookie> = decoded(context.parts(), "cookie/").collect::<Result<_, _>>()?;
    cookies.sort_by_key(|cookie| cookie.order);
    let (mut origins, mut partitioned) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for item in decoded::<Item>(context.parts(), "local/") {
        match item? {
            Item { origin, partition: Some(_), .. } => drop(partitioned.insert(origin)),
            item => origins.entry(item.origin.clone()).or_default().push(item),
        }
    }
    let origins = origins.into_iter().map(|(origin, mut local_storage)| {
        local_storage.sort_by_key(|item| item.key.get());
        Origin { origin, local_storage }
    });
    let state = State { cookies: cookies.iter().map(|it| spell(&it.cookie)).collect(), origins: origins.collect() };

    let skip = |kind, origin, what| Skipped { kind, origin, reason: format!("a state file has no place for {what}") };
    let framed = |origin| skip(SkipKind::LocalStorage, Some(origin), "the storage of a frame within another site");
    let files = context.paths(PROFILE).find(|saved| saved.path.iter().count() > 3);
    let files = files.map(|_| skip(SkipKind::File, None, "IndexedDB, OPFS, Cache Storage and service workers"));
    let state = serde_json::value::to_raw_value(&state).expect("a type with only string keys");
    Ok((state, partitioned.into_iter().map(framed).chain(files).collect()))
}

/// A cookie as Playwright spells it.
fn spell(stored: &Value) -> Value {
    let fields = ["name", "value", "domain", "path", "expires", "httpOnly", "secure"];
    let mut cookie: Value = fields.into_iter().map(|field| (field, stored[field].clone())).collect();
    cookie["sameSite"] = json!(stored["sameSite"].as_str().unwrap_or("Lax"));
    if let Some(partition) = stored.get("partitionKey") {
        cookie["partitionKey"] = partition["topLevelSite"].clone();
        cookie["_crHasCrossSiteAncestor"] = partition["hasCrossSiteAncestor"].clone();
    }
    cookie
}
