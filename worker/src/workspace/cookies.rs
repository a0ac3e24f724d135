//! The browser's cookies as a Netscape cookie file.

use drover_browser::Browser;
use drover_schemas::{
    Error, ErrorCode,
    action::{Action, Cookie, Cookies, SetCookies, Step},
};
use tokio_util::sync::CancellationToken;

/// The file's text, and how many cookies it holds.
pub async fn export(browser: &Browser) -> Result<(String, usize), Error> {
    let unread = |why: String| ErrorCode::Unavailable.because(format!("the cookies could not be read: {why}"));
    let step = Step { action: Action::Cookies(Cookies { urls: None }), timeout_ms: Some(10_000) };
    let result = browser.run(&step, None, &CancellationToken::new()).await;
    let value = result.value.ok_or_else(|| unread(result.error.unwrap_or_default()))?;
    let jar: SetCookies = serde_json::from_str(value.get()).map_err(|_| unread("they have an unknown form".into()))?;
    let lines: Vec<_> = jar.cookies.iter().filter_map(line).collect();
    Ok((format!("# Netscape HTTP Cookie File\n{}", lines.concat()), lines.len()))
}

/// `None` for a cookie that the format cannot hold as it is. HttpOnly is not marked: wget would skip the line.
fn line(cookie: &Cookie) -> Option<String> {
    let (domain, flag) = (cookie.domain.as_deref()?, |is: bool| if is { "TRUE" } else { "FALSE" });
    let expires = cookie.expires.map_or(0, |at| at as u64).to_string();
    let (path, secure) = (cookie.path.as_deref()?, cookie.secure == Some(true));
    let fields =
        [domain, flag(domain.starts_with('.')), path, flag(secure), &expires, &cookie.name, cookie.value.expose()];
    // A tool would send a framed site's cookie outside its partition.
    let is_framed = cookie.partition_key.as_ref().is_some_and(|key| key.has_cross_site_ancestor);
    let fits = !cookie.name.is_empty() && !fields.iter().any(|field| field.contains(['\t', '\r', '\n']));
    (fits && !is_framed).then(|| fields.join("\t") + "\n")
}
