//! Tells clients of downloads. Only Drover's own session may ask Chrome for them: one that did would take the download
//! folder with it when it left.

use std::sync::{Arc, Weak};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Shared;
use crate::browser::Core;
use crate::cdp::decode;
use crate::model::Model;

/// A download is told of as completed only once it is in the workspace.
pub(crate) fn tell_of_download(core: &Arc<Core>, model: &Model, method: &str, params: &RawValue) {
    if model.clients.is_empty() || !method.starts_with("Browser.download") {
        return;
    }
    let (Ok(mut params), clients) = (decode::<Value>(params), model.clients.clone()) else { return };
    if params["state"] != "completed" {
        return tell(&clients, &json!({"method": method, "params": params}));
    }
    let (waiter, method) = (core.clone(), method.to_owned());
    core.spawn(async move {
        let filed = waiter.until(|model| match model.downloads.iter().find(|it| params["guid"] == *it.guid) {
            Some(download) => download.ended.as_ref().map(|_| download.info.path.clone()),
            None => Some(None),
        });
        match filed.await {
            Ok(Some(path)) => params["filePath"] = waiter.options.inner_workspace.join(path).to_string_lossy().into(),
            _ => params["state"] = "canceled".into(),
        }
        tell(&clients, &json!({"method": method, "params": params}));
    });
}

fn tell(clients: &[Weak<Shared>], event: &Value) {
    for client in clients.iter().filter_map(Weak::upgrade).filter(|client| client.state.lock().wants_downloads) {
        client.arrive(client.root.as_str().into(), event.to_string().into());
    }
}
