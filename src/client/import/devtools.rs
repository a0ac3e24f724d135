//! Reading a login out of a Chrome, over CDP.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, anyhow};
use drover_browser::cdp::{self, Connection, Ignored};
use drover_schemas::{
    SkipKind, Skipped,
    context::{StateCookie, StateOrigin, StorageState},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::{Found, Sites, file::with_literals};

const PATIENCE: Duration = Duration::from_secs(60);
pub const LARGEST_MESSAGE: usize = 256 << 20;
/// The fields that an import takes of Chrome's cookies, whatever others a later Chrome adds.
const COOKIE_FIELDS: [&str; 10] = [
    "name",
    "value",
    "domain",
    "path",
    "expires",
    "httpOnly",
    "secure",
    "sameSite",
    "partitionKey",
    "partitionKeyOpaque",
];

async fn call<T: DeserializeOwned>(
    chrome: &Connection,
    tab: Option<&str>,
    method: &str,
    params: Value,
) -> anyhow::Result<T> {
    let reply = tokio::time::timeout(PATIENCE, chrome.call(tab, method, params)).await;
    reply.with_context(|| format!("Chrome did not answer {method}"))?.with_context(|| method.to_owned())
}

pub async fn cookies(chrome: &Connection) -> anyhow::Result<Vec<StateCookie>> {
    let listed: Value = call(chrome, None, "Storage.getCookies", json!({})).await?;
    let known = |cookie: &Value| COOKIE_FIELDS.into_iter().map(|field| (field, cookie[field].clone())).collect();
    let cookies = listed["cookies"].as_array().into_iter().flatten().map(known);
    cookies.map(serde_json::from_value).collect::<Result<_, _>>().context("Chrome's cookies cannot be read")
}

/// Chrome cannot list the origins that have localStorage. These are read: those of its open tabs, and with
/// `--domains`, those of the named hosts and of their cookies.
pub async fn read_running(address: &str, sites: &Sites) -> anyhow::Result<Found> {
    let connecting = tokio::time::timeout(PATIENCE, connect(address)).await.map_err(anyhow::Error::from).flatten();
    let (chrome, _tasks) =
        connecting.context("--cdp: no Chrome answers there; start it with --remote-debugging-port")?;
    let cookies = cookies(&chrome).await?;
    let targets: Value = call(&chrome, None, "Target.getTargets", json!({})).await?;
    let tabs = targets["targetInfos"].as_array().into_iter().flatten().filter(|target| target["type"] == "page");
    let mut urls: Vec<String> = tabs.filter_map(|tab| Some(tab["url"].as_str()?.to_owned())).collect();
    if !sites.named().is_empty() {
        let of_cookies = cookies.iter().filter_map(StateCookie::host);
        let hosts = sites.named().iter().map(ToString::to_string).chain(of_cookies);
        urls.extend(hosts.flat_map(|host| [format!("https://{host}"), format!("https://www.{host}")]));
    }
    let web = urls.iter().filter_map(|url| Url::parse(url).ok()).filter(|url| matches!(url.scheme(), "http" | "https"));
    let origins: BTreeSet<_> = web.map(|url| url.origin().ascii_serialization()).collect();

    let tab: Value =
        call(&chrome, None, "Target.createTarget", json!({"url": "about:blank", "background": true})).await?;
    let found = read_origins(&chrome, &tab["targetId"], origins.into_iter().filter(|it| sites.has_origin(it))).await;
    call::<Ignored>(&chrome, None, "Target.closeTarget", json!({"targetId": tab["targetId"]})).await?;
    let Found { state, skipped } = found?;
    Ok(Found { state: StorageState { cookies: Some(cookies), ..state }, skipped })
}

/// Takes a tab to an empty page of each origin, which no site is asked for.
async fn read_origins(
    chrome: &Connection,
    target: &Value,
    origins: impl Iterator<Item = String>,
) -> anyhow::Result<Found> {
    let attached: Value =
        call(chrome, None, "Target.attachToTarget", json!({"targetId": target, "flatten": true})).await?;
    let tab = attached["sessionId"].as_str().context("Chrome opened no tab")?;
    let (replies, id) = (chrome.clone(), tab.to_owned());
    let _stubs = chrome.listen(tab, move |method, params| {
        if let ("Fetch.requestPaused", Ok(paused)) = (method, cdp::decode::<Value>(params)) {
            let headers = json!([{"name": "content-type", "value": "text/html"}]);
            let page =
                json!({"requestId": paused["requestId"], "responseCode": 200, "responseHeaders": headers, "body": ""});
            drop(replies.call::<Ignored>(Some(&id), "Fetch.fulfillRequest", page));
        }
    });
    for (method, params) in [
        ("Network.enable", json!({})),
        ("Network.setBypassServiceWorker", json!({"bypass": true})),
        ("Fetch.enable", json!({})),
    ] {
        call::<Ignored>(chrome, Some(tab), method, params).await?;
    }
    let mut found = Found::default();
    for origin in origins {
        match read_origin(chrome, tab, &origin).await {
            Ok(read) => found.state.origins.get_or_insert_default().push(read),
            Err(error) => {
                found.skipped.push(Skipped {
                    kind: SkipKind::LocalStorage,
                    origin: Some(origin),
                    reason: format!("{error:#}"),
                });
            }
        }
    }
    Ok(found)
}

async fn read_origin(chrome: &Connection, tab: &str, origin: &str) -> anyhow::Result<StateOrigin> {
    #[derive(Deserialize)]
    struct Items {
        entries: Vec<(Box<RawValue>, Box<RawValue>)>,
    }
    call::<Ignored>(chrome, Some(tab), "Page.navigate", json!({"url": origin})).await?;
    let area = json!({"storageId": {"securityOrigin": origin, "isLocalStorage": true}});
    let Items { entries } = call(chrome, Some(tab), "DOMStorage.getDOMStorageItems", area).await?;
    let item = |(name, value): &(Box<RawValue>, Box<RawValue>)| {
        serde_json::from_value(json!({"name": with_literals(name, 0)?, "value": with_literals(value, 0)?}))
    };
    let items = entries.iter().map(item).collect::<Result<_, _>>().map_err(|_| anyhow!("a key is not Unicode text"))?;
    // The import reports these as skipped, by origin.
    let databases: Value = call(chrome, Some(tab), "IndexedDB.requestDatabaseNames", json!({"securityOrigin": origin}))
        .await
        .unwrap_or_default();
    let indexed_db = databases["databaseNames"].as_array().cloned();
    Ok(StateOrigin { origin: origin.into(), local_storage: Some(items), indexed_db, ..StateOrigin::default() })
}

async fn connect(address: &str) -> anyhow::Result<(Connection, [AbortOnDropHandle<()>; 2])> {
    let mut url = match address {
        port if port.parse::<u16>().is_ok() => format!("http://127.0.0.1:{port}"),
        url if url.contains("://") => url.to_owned(),
        host => format!("http://{host}"),
    };
    if url.starts_with("http") {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let asked = http.get(Url::parse(&url)?.join("/json/version")?).send().await;
        let version: Value = asked.map_err(reqwest::Error::without_url)?.json().await?;
        url = version["webSocketDebuggerUrl"].as_str().context("it names no webSocketDebuggerUrl")?.to_owned();
    }
    let (socket, (near, far)) = (tokio_tungstenite::connect_async(url).await?.0, tokio::io::duplex(256 << 10));
    let (messages, commands) = tokio::io::split(near);
    let (chrome, pipe) = Connection::open(commands, messages, LARGEST_MESSAGE);
    Ok((chrome, [pipe, AbortOnDropHandle::new(tokio::spawn(drover_worker::bridge(far, socket)))]))
}
