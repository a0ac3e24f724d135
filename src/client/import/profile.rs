//! Reading a login from a Chrome profile. Its files are only ever read, and a browser gets a copy of them.

use std::{
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, bail};
use command_fds::{CommandFdExt, FdMapping};
use drover_browser::cdp::Connection;
use drover_schemas::{SkipKind, Skipped, context::StateCookie, decode};
use serde_json::Value;
use tokio::{net::unix::pipe, process::Command};

use super::{Found, devtools, local_storage};

/// Each browser's folder under `~/.config`, and its programs.
const BROWSERS: [(&str, &[&str]); 6] = [
    ("google-chrome", &["google-chrome", "google-chrome-stable"]),
    ("chromium", &["chromium", "chromium-browser"]),
    ("google-chrome-beta", &["google-chrome-beta"]),
    ("google-chrome-unstable", &["google-chrome-unstable"]),
    ("google-chrome-canary", &["google-chrome-canary"]),
    ("BraveSoftware/Brave-Browser", &["brave-browser", "brave"]),
];
const LOCAL_STATE: &str = "Local State";
const COOKIES: [&str; 2] = ["Cookies", "Network/Cookies"];
const LOCAL_STORAGE: &str = "Local Storage/leveldb";

pub async fn read(wanted: &Path, browser: Option<&Path>) -> anyhow::Result<Found> {
    let profile = locate(wanted).context("--profile")?;
    let copy = tempfile::Builder::new().prefix("drover-import-").tempdir()?;
    copy_cookies(&profile, copy.path()).with_context(|| format!("cannot copy {}", profile.display()))?;
    let mut found = match profile.join(LOCAL_STORAGE) {
        folder if folder.is_dir() => {
            local_storage::read(&folder).context("the profile's localStorage cannot be read")?
        }
        _ => Found::default(),
    };
    let browser = browser.map_or_else(|| browser_of(&profile), |given| Ok(given.to_owned()))?;
    let cookies = cookies(&browser, copy.path()).await;
    found.state.cookies = Some(cookies.with_context(|| format!("{} could not read the cookies", browser.display()))?);
    found.skipped.extend(databases(&profile));
    Ok(found)
}

fn is_profile(folder: &Path) -> bool {
    COOKIES.iter().chain([&LOCAL_STORAGE, &"Preferences"]).any(|file| folder.join(file).exists())
}

/// A profile's folder, a user data folder, or a profile's name as its folder or Chrome's menu has it.
fn locate(wanted: &Path) -> anyhow::Result<PathBuf> {
    if let Some(folder) = [wanted.to_owned(), wanted.join("Default")].into_iter().find(|folder| is_profile(folder)) {
        return Ok(folder.canonicalize()?);
    }
    let name = wanted.to_string_lossy();
    if name.contains('/') {
        bail!("{name} is not a Chrome profile, nor a folder with a `Default` one");
    }
    let home = || std::env::home_dir().map(|home| home.join(".config"));
    let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).or_else(home).unwrap_or_default();
    let mut known: Vec<(String, PathBuf)> = Vec::new();
    for data in BROWSERS.map(|(folder, _)| config.join(folder)) {
        let state: Value =
            serde_json::from_slice(&std::fs::read(data.join(LOCAL_STATE)).unwrap_or_default()).unwrap_or_default();
        for folder in std::fs::read_dir(&data).into_iter().flatten().flatten().filter(|it| is_profile(&it.path())) {
            let own = folder.file_name().to_string_lossy().into_owned();
            let shown = state["profile"]["info_cache"][&own]["name"].as_str().map(str::to_owned);
            known.extend(shown.into_iter().chain([own]).map(|name| (name, folder.path())));
        }
    }
    let mut matching: Vec<_> =
        known.iter().filter(|it| it.0.to_lowercase() == name.to_lowercase()).map(|it| &it.1).collect();
    matching.dedup();
    match matching[..] {
        [only] => Ok(only.clone()),
        [] if known.is_empty() => bail!("there is no Chrome profile under {}: give its folder", config.display()),
        [] => bail!(decode::unknown("profile", &name, known.iter().map(|(name, _)| name.as_str()))),
        _ => bail!("`{name}` names several profiles; give one of these folders: {matching:?}"),
    }
}

fn copy_cookies(profile: &Path, data: &Path) -> io::Result<()> {
    let files = COOKIES.iter().flat_map(|file| ["", "-journal", "-wal"].map(|suffix| format!("{file}{suffix}")));
    let pairs = files.map(|file| (profile.join(&file), data.join("Default").join(file)));
    for (from, to) in pairs.chain([(profile.with_file_name(LOCAL_STATE), data.join(LOCAL_STATE))]) {
        if from.is_file() {
            std::fs::create_dir_all(to.parent().unwrap_or(data))?;
            // Not `fs::copy`, which would carry a read-only mode over.
            io::copy(&mut std::fs::File::open(from)?, &mut std::fs::File::create(to)?)?;
        }
    }
    // A profile with no preferences counts as new, and has no last session whose cookies could be restored.
    std::fs::create_dir_all(data.join("Default"))?;
    std::fs::write(data.join("Default/Preferences"), "{}")
}

fn browser_of(profile: &Path) -> anyhow::Result<PathBuf> {
    let own = BROWSERS.iter().find(|(folder, _)| profile.parent().is_some_and(|data| data.ends_with(folder)));
    let mut programs = BROWSERS.iter().filter(|browser| own.is_none_or(|own| own == *browser)).flat_map(|it| it.1);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let find = |program: &&str| std::env::split_paths(&path).map(|folder| folder.join(program)).find(|it| it.is_file());
    programs.find_map(find).context("the profile's browser is not on PATH: name it with --profile-browser")
}

/// Only the browser can ask the desktop's keyring for the key to its cookies. It gets no network.
async fn cookies(browser: &Path, data: &Path) -> anyhow::Result<Vec<StateCookie>> {
    let ((its_commands, commands), (messages, its_messages)) = (io::pipe()?, io::pipe()?);
    let mut command = Command::new(browser);
    command
        .args(["--headless", "--remote-debugging-pipe", "--no-first-run", "--disable-extensions", "--disable-gpu"])
        .args(["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-background-networking"])
        // Without it, Chrome drops session cookies as it starts.
        .args(["--restore-last-session", "--profile-directory=Default"])
        .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", data.display()))
        .env("TMPDIR", data)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .fd_mappings(vec![
            FdMapping { parent_fd: its_commands.into(), child_fd: 3 },
            FdMapping { parent_fd: its_messages.into(), child_fd: 4 },
        ])?;
    let mut child = command.spawn()?;
    drop(command);
    let (commands, messages) =
        (pipe::Sender::from_owned_fd(commands.into())?, pipe::Receiver::from_owned_fd(messages.into())?);
    let (chrome, pipe) = Connection::open(commands, messages, devtools::LARGEST_MESSAGE);
    let cookies = devtools::cookies(&chrome).await;
    // Chrome ends when its pipe closes, and must have done so before the copy can be removed.
    drop(pipe);
    if tokio::time::timeout(std::time::Duration::from_secs(20), child.wait()).await.is_err() {
        child.kill().await?;
    }
    cookies
}

/// The origins that have IndexedDB, in folders named like `https_example.com_0.indexeddb.leveldb`.
fn databases(profile: &Path) -> impl Iterator<Item = Skipped> {
    let folders = std::fs::read_dir(profile.join("IndexedDB")).into_iter().flatten().flatten();
    let origins = folders.filter_map(|folder| {
        let name = folder.file_name().into_string().ok()?;
        let (scheme, rest) = name.split(".indexeddb.").next()?.split_once('_')?;
        let (host, port) = rest.rsplit_once('_').filter(|_| scheme.starts_with("http"))?;
        Some(if port == "0" { format!("{scheme}://{host}") } else { format!("{scheme}://{host}:{port}") })
    });
    let skip =
        |origin| Skipped { kind: SkipKind::File, origin: Some(origin), reason: "IndexedDB is not imported".into() };
    origins.collect::<std::collections::BTreeSet<_>>().into_iter().map(skip)
}
