//! What a client may not ask of Chrome.
//!
//! The jail and the egress proxy hold whatever gets past these. They keep a client from ending the browser or breaking
//! Drover's hold on it, and they say at once what would otherwise fail in silence.

use std::path::{Component, Path};

use serde_json::Value;
use url::Url;

/// How the names of Drover's isolated worlds begin.
pub(super) const OWN_WORLDS: &str = "drover-";

/// Why no call of this method is passed on.
pub(super) fn forbidden(method: &str) -> Option<&'static str> {
    Some(match method.split_once('.')? {
        ("Target", "sendMessageToTarget") => "attach with `flatten: true`, and give each message its `sessionId`",
        ("Target", "exposeDevToolsProtocol" | "openDevTools" | "setRemoteLocations") | ("Tethering" | "Cast", _) => {
            "it would open another way into the browser"
        }
        ("Browser", "crash" | "crashGpuProcess" | "executeBrowserCommand") => "the browser belongs to the session",
        ("Extensions", "loadUnpacked") | ("PWA", _) => "nothing can be installed in a running browser",
        _ => return None,
    })
}

/// Whether [`check`] has a say on this method. Its parameters are then passed on as they were understood here.
pub(super) fn is_checked(method: &str) -> bool {
    matches!(
        method,
        "Page.navigate"
            | "Page.createIsolatedWorld"
            | "Page.addScriptToEvaluateOnNewDocument"
            | "Runtime.addBinding"
            | "Fetch.continueRequest"
            | "Network.continueInterceptedRequest"
            | "Network.loadNetworkResource"
            | "DOM.setFileInputFiles"
            | "Input.dispatchDragEvent"
    ) || method.starts_with("Target.")
}

/// `workspace` is the path that Chrome sees, and `exists` is asked about paths relative to it.
pub(super) fn check(params: &Value, workspace: &Path, exists: impl Fn(&Path) -> bool) -> Result<(), String> {
    let text = |name: &str| params[name].as_str().filter(|text| !text.is_empty());
    if text("url").is_some_and(|url| !Url::parse(url).is_ok_and(|url| may_open(&url))) {
        return Err("only whole http, https, data, blob and chrome-extension URLs and about:blank are allowed".into());
    }
    if text("proxyServer").or(text("proxyBypassList")).is_some() {
        return Err("a browser context cannot have a proxy of its own; give the session's `proxy` setting".into());
    }
    if text("worldName").or(text("executionContextName")).is_some_and(|name| name.starts_with(OWN_WORLDS)) {
        return Err(format!("world names that begin with `{OWN_WORLDS}` are reserved"));
    }
    let files = [&params["files"], &params["data"]["files"]].into_iter().filter_map(Value::as_array).flatten();
    for file in files {
        let inside = file.as_str().and_then(|file| Path::new(file).strip_prefix(workspace).ok());
        if !inside.is_some_and(|path| path.components().all(|it| matches!(it, Component::Normal(_))) && exists(path)) {
            return Err(format!("{file} is not a file in {}; put it there first", workspace.display()));
        }
    }
    Ok(())
}

fn may_open(url: &Url) -> bool {
    matches!(
        (url.scheme(), url.path()),
        ("http" | "https" | "data" | "blob" | "chrome-extension", _) | ("about", "blank")
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn passes(params: Value) -> bool {
        check(&params, Path::new("/workspace"), |path| !path.ends_with("missing")).is_ok()
    }

    #[test]
    fn a_local_url_is_refused_however_it_is_spelt() {
        for url in
            ["file:///etc", " FILE:/etc", "fi\tle:///", "/etc", "view-source:file:///", "about:quit", "chrome://quit"]
        {
            assert!(!passes(json!({"url": url})), "{url}");
        }
        for url in ["", "about:blank#a", "https://a.test", "data:,a"] {
            assert!(passes(json!({"url": url})), "{url}");
        }
    }

    #[test]
    fn only_files_that_are_in_the_workspace_can_be_given_to_a_page() {
        for file in ["/etc/passwd", "/workspace/../etc", "/workspaces/a", "a", "/workspace/missing"] {
            assert!(!passes(json!({"files": ["/workspace/a", file]})), "{file}");
            assert!(!passes(json!({"data": {"files": [file]}})), "{file}");
        }
        assert!(passes(json!({"files": ["/workspace/downloads/a.csv"]})));
    }
}
