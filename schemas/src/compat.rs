//! The fields and routes of `boxline-sdk` 1.1.0 that Drover spells differently, or lacks.

use serde_json::{Map, Value, json};

use crate::{Error, ErrorCode};

type Fields = Map<String, Value>;

/// The routes below `/v1/` that only the hosted service has. `*` stands for one segment.
const LACKING_ROUTES: [&str; 23] = [
    "agent",
    "api-keys",
    "auth",
    "contexts/*/login",
    "crawl",
    "extensions",
    "extract",
    "fetch",
    "pdf",
    "pricing",
    "project",
    "screenshot",
    "search",
    "secrets",
    "sessions/*/pages",
    "sessions/*/proxy",
    "sessions/*/recording",
    "sessions/*/scripts",
    "sessions/*/shell",
    "stats",
    "tasks",
    "usage",
    "webhooks",
];

/// Whether `path` is, or is below, a route of the hosted service that Drover lacks.
pub fn is_lacking_route(path: &str) -> bool {
    let Some(path) = path.strip_prefix("/v1/") else { return false };
    LACKING_ROUTES.iter().any(|route| {
        let mut given = path.split('/');
        route.split('/').all(|wanted| given.next().is_some_and(|segment| wanted == "*" || wanted == segment))
    })
}

/// Brings a request into Drover's own spelling. An option that Drover lacks is dropped if it is off, and else refused.
pub(crate) fn translate(subject: &str, fields: &mut Fields) -> Result<(), Error> {
    match subject {
        "session.create" | "session.{id}.update" => session(fields, subject == "session.create"),
        "session.list" => {
            off(fields, "sort", json!("created_desc"), "another order than newest first")?;
            if fields.get("offset").and_then(Value::as_str) == Some("0") {
                fields.remove("offset");
            }
            off(fields, "offset", json!(0), "offsets: page with `after`")
        }
        "session.{id}.exec" => {
            if fields.get("shell").is_some_and(Value::is_string) {
                return Err(lacking("shell", "named shells"));
            }
            off(fields, "secrets", json!([]), "stored secrets: use `env`")
        }
        "session.{id}.actions" => {
            fields.get_mut("settings").and_then(Value::as_object_mut).map_or(Ok(()), |it| session(it, false))?;
            match fields.get_mut("actions").and_then(Value::as_array_mut) {
                Some(actions) => actions.iter_mut().filter_map(Value::as_object_mut).try_for_each(action),
                None => action(fields),
            }
        }
        _ => Ok(()),
    }
}

fn lacking(name: &str, what: &str) -> Error {
    ErrorCode::NotSupported.because(format!("{name}: Drover does not support {what}"))
}

fn off(fields: &mut Fields, name: &str, when: Value, what: &str) -> Result<(), Error> {
    match fields.shift_remove(name) {
        Some(value) if !value.is_null() && value != when => Err(lacking(name, what)),
        _ => Ok(()),
    }
}

fn action(fields: &mut Fields) -> Result<(), Error> {
    if !matches!(fields.get("action").and_then(Value::as_str), Some("step" | "extract")) {
        return Ok(());
    }
    off(fields, "provider", Value::Null, "choosing a provider: the operator sets the model")?;
    off(fields, "model", Value::Null, "choosing a model: the operator sets it")?;
    off(fields, "secrets", json!([]), "stored secrets: use `variables`")?;
    off(fields, "allowWithExtensions", json!(false), "stored secrets: use `variables`")
}

fn session(fields: &mut Fields, creating: bool) -> Result<(), Error> {
    off(fields, "recordSession", json!(false), "recording")?;
    off(fields, "blockAds", json!(false), "ad blocking")?;
    off(fields, "cookieBanners", json!("off"), "answering cookie banners")?;
    off(fields, "secrets", json!([]), "stored secrets: use `env`")?;
    if fields.get("captcha").is_some_and(|mode| mode == "solve") {
        return Err(lacking("captcha", "solving CAPTCHAs: use `ask` or `ignore`"));
    }
    if let Some(Value::Object(browser)) = fields.get_mut("browser") {
        off(browser, "mode", json!("standard"), "the realistic mode: give `locale` and `timezone`")?;
    }
    let may_have_shell = !creating || fields.get("shell") == Some(&json!(true));
    fields.get_mut("proxy").map_or(Ok(()), |given| proxy(given, may_have_shell))
}

fn proxy(given: &mut Value, may_have_shell: bool) -> Result<(), Error> {
    const HOSTED: &str = "proxies of its own: give `server`";
    match given {
        Value::Bool(true) => return Err(lacking("proxy", HOSTED)),
        Value::Array(rules) if !rules.is_empty() => return Err(lacking("proxy", "a proxy for each site")),
        Value::Bool(false) | Value::Array(_) => *given = Value::Null,
        Value::Object(fields) if fields.get("type").is_some_and(|kind| kind == "none") => *given = Value::Null,
        Value::Object(fields) => {
            off(fields, "type", json!("custom"), HOSTED)?;
            for place in ["country", "state", "city"] {
                off(fields, place, Value::Null, HOSTED)?;
            }
            off(fields, "domainPattern", Value::Null, "a proxy for each site")?;
            off(fields, "ip", json!("sticky"), "rotating addresses")?;
            if !may_have_shell && fields.get("scope").is_some_and(|scope| scope == "browser") {
                fields.shift_remove("scope");
            }
            off(fields, "scope", json!("all"), "a proxy that the shell goes round")?;
        }
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_drover_lacks_is_refused_alike_in_an_update_and_in_a_batchs_settings() {
        let settings = json!({"captcha": "solve"});
        for (subject, mut body) in
            [("session.{id}.update", settings.clone()), ("session.{id}.actions", json!({"settings": settings}))]
        {
            assert_eq!(translate(subject, body.as_object_mut().unwrap()).unwrap_err().code, ErrorCode::NotSupported);
        }
    }

    #[test]
    fn only_whole_segments_name_a_lacking_route() {
        assert!(is_lacking_route("/v1/agent/runs") && is_lacking_route("/v1/sessions/a/recording/frames/1"));
        assert!(!is_lacking_route("/v1/agents") && !is_lacking_route("/v1/sessions/pages"));
    }
}
