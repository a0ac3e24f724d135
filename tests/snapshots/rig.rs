//! A page that keeps numbered notes in a cookie and in files, and a view of the store's folder.

use std::{collections::BTreeMap, fs, path::PathBuf};

use drover_testkit::{Cluster, Session, Site, eventually};
use serde_json::{Value, json};

const PAGE: &str = "<script>
    const folder = () => navigator.storage.getDirectory();
    const noise = size => new Blob(Array.from({length: size / 5e4}, () => crypto.getRandomValues(new Uint8Array(5e4))));
    async function store(name, size) {
        document.cookie = 'last=' + name;
        const file = await (await folder()).getFileHandle(name, {create: true});
        await noise(size).stream().pipeTo(await file.createWritable());
    }
    async function stored() {
        const files = await Array.fromAsync((await folder()).values(), file => file.getFile());
        const sizes = await Promise.all(files.map(async file => [file.name, (await file.arrayBuffer()).byteLength]));
        return {cookie: document.cookie, ...Object.fromEntries(sizes)};
    }
    function download(name, size) {
        Object.assign(document.createElement('a'), {href: URL.createObjectURL(noise(size)), download: name}).click();
    }
</script>";

/// Too large to travel in a manifest.
pub const PACKED: u64 = 300_000;

pub async fn site() -> Site {
    Site::pages(&[("/", PAGE)]).await
}

/// A session with no autosave, so that the store changes only when the test acts.
pub async fn open(cluster: &Cluster, site: &Site) -> Session {
    let session = cluster.create(json!({"autosaveIntervalMs": 0})).await;
    session.goto(&site.url("/")).await;
    session
}

/// Writes browser storage, and names the file in a cookie.
pub fn store(name: &str, size: u64) -> Value {
    json!([{"action": "evaluate", "expression": format!("store('{name}', {size})")}])
}

/// Writes to the workspace.
pub fn download(name: &str, size: u64) -> Value {
    let expression = format!("download('{name}', {size})");
    json!([{"action": "evaluate", "expression": expression}, {"action": "wait", "download": true}])
}

pub async fn until(session: &Session, field: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    eventually(field, async || Some(session.get().await).filter(|record| record[field] == value)).await
}

/// The session's objects, with their content.
pub fn objects(cluster: &Cluster, session: &Session) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(cluster.store_dir().join("snapshots/sessions").join(&session.id));
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect()
}

/// Waits until the store holds what the session's record says that it needs, and no more. Gives that many bytes.
pub async fn without_garbage(cluster: &Cluster, session: &Session) -> u64 {
    eventually("the garbage to go", async || {
        let needed = session.get().await["usage"]["storedBytes"].as_u64().expect("a number");
        let stored: usize = objects(cluster, session).values().map(Vec::len).sum();
        // A running session's count includes its journal, which is in Redis.
        (stored as u64 <= needed).then_some(needed)
    })
    .await
}

/// Replaces every process with one that has these keys.
pub async fn restart_with_keys(cluster: &mut Cluster, keys: &[&str]) -> drover_testkit::Client {
    for node in cluster.workers.iter().chain(&cluster.dispatchers).filter(|node| node.is_running()) {
        node.terminate().await;
    }
    cluster.set_flag("encryption-key", &keys.join(","));
    cluster.add_dispatcher().await;
    cluster.add_worker().await;
    let client = cluster.client(cluster.dispatchers.len() - 1);
    eventually("the new worker", async || (client.list_workers().await.len() == 1).then_some(())).await;
    client
}
