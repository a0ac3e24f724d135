//! The browser's cookies as a Netscape cookie file.

use std::time::Duration;

use drover_browser::Browser;
use drover_schemas::{Error, ErrorCode, action::Cookie};

/// The file's text, and how many cookies it holds.
pub async fn export(browser: &Browser) -> Result<(String, usize), Error> {
    let read = tokio::time::timeout(Duration::from_secs(10), browser.cookies()).await;
    let cookies = read.unwrap_or_else(|_| Err("the browser does not answer".into()));
    let cookies =
        cookies.map_err(|why| ErrorCode::Unavailable.because(format!("the cookies could not be read: {why}")))?;
    let lines: Vec<_> = cookies.iter().filter_map(line).collect();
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
