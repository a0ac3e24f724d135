//! Chrome's command line.

use std::ffi::OsString;
use std::path::{Component, Path};

use drover_schemas::{Engine, Error, ErrorCode, LaunchSettings};

use super::Home;
use super::init::PROXY_ADDRESS;

/// A session's `args` may override these.
const DEFAULTS: &[&str] = &[
    "--window-size=1280,720",
    "--force-color-profile=srgb",
    "--mute-audio",
    "--no-first-run",
    "--no-default-browser-check",
    "--no-pings",
    "--password-store=basic",
    "--disk-cache-size=67108864",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    // Some components are fetched regardless. Chrome refuses port 1 by itself, before it asks the proxy.
    "--component-updater=url-source=http://127.0.0.1:1",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-field-trial-config",
    "--disable-gpu-shader-disk-cache",
    "--disable-search-engine-choice-screen",
    "--disable-sync",
    "--hide-crash-restore-bubble",
    // Every tab may be driven at any time, so none is slowed for being out of sight or for being busy.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-hang-monitor",
    "--disable-ipc-flooding-protection",
    "--disable-popup-blocking",
    "--disable-prompt-on-repost",
    "--allow-pre-commit-input",
    "--disable-smooth-scrolling",
    "--hide-scrollbars",
    // Pages see a mouse, though the machine has none.
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
    // A restored tab's history is seeded with stubs, which must not be shown again.
    "--disable-back-forward-cache",
];

/// With no GPU, drawing is done in software, in a process that Chrome does not sandbox. Doing it in the browser's own
/// saves two processes and a fifth of the memory. Renderers still come from the sandboxed zygote.
const HEADLESS_SHELL: &[&str] = &["--in-process-gpu", "--no-unsandboxed-zygote"];

/// On Linux the network service has no sandbox either, so a process of its own would only cost.
const ENABLED_FEATURES: &[&str] = &["CDPScreenshotNewSurface", "NetworkServiceInProcess2"];

const DISABLED_FEATURES: &[&str] = &[
    "AutofillServerCommunication",
    // These three each make a database at every start. DIPS also deletes the storage of sites that only redirect.
    "CompressionDictionaryTransport",
    "DIPS",
    "DeclarativePerformanceObserver",
    "DeferRendererTasksAfterInput",
    "DialMediaRouteProvider",
    "GlobalMediaControls",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "Prerender2",
    // It gives each page of a site a new frame and compositor, for a third of a small page's time.
    "RenderDocument",
    "SpareRendererForSitePerProcess",
    "Translate",
    // Full Chromium would load these pages of its own at every start, for half of its CPU time.
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxPopup",
];

/// These come last, so that they win over a session's `args`.
const CONTAINMENT: &[&str] = &[
    "--remote-debugging-pipe",
    "--site-per-process",
    "--proxy-bypass-list=<-loopback>",
    // The jail has no route for DNS or UDP. These keep both off under `--isolation none` too.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    // Below errors, the log repeats pages' consoles.
    "--enable-logging=stderr",
    "--log-level=2",
];

pub(super) fn chrome(
    engine: Engine,
    home: &Home,
    settings: &LaunchSettings,
    sandboxed: bool,
) -> Result<Vec<OsString>, Error> {
    let mut flags: Vec<OsString> = DEFAULTS.iter().map(Into::into).collect();
    if engine == Engine::HeadlessShell {
        flags.extend(HEADLESS_SHELL.iter().map(Into::into));
    }
    flags.extend(with_features(&settings.args)?.into_iter().map(Into::into));
    flags.extend(CONTAINMENT.iter().map(Into::into));
    flags.push(format!("--proxy-server=socks5://{PROXY_ADDRESS}").into());
    flags.push(with_paths("--user-data-dir=", [home.inner_profile()]));
    if !sandboxed {
        flags.push("--no-sandbox".into());
    }
    if settings.headed {
        // Real windows, on a screen that exists only in Chrome's memory.
        flags.extend(["--ozone-platform=headless".into(), "--ozone-override-screen-size=1920,1080".into()]);
    } else if engine == Engine::Chrome {
        flags.push("--headless".into());
    }
    if !settings.extensions.is_empty() {
        let folders = settings.extensions.iter().map(|folder| Ok(home.inner_workspace().join(extension(folder)?)));
        flags.push(with_paths("--load-extension=", folders.collect::<Result<Vec<_>, Error>>()?));
    }
    flags.push("about:blank".into());
    Ok(flags)
}

/// Chrome reads only the last of a repeated flag, so a session's feature lists are joined to Drover's.
fn with_features(args: &[String]) -> Result<Vec<String>, Error> {
    let (mut enabled, mut disabled, mut flags) = (ENABLED_FEATURES.to_vec(), DISABLED_FEATURES.to_vec(), Vec::new());
    for arg in args {
        let is_flag = arg.strip_prefix("--").is_some_and(|name| name.starts_with(|c: char| c.is_ascii_alphanumeric()));
        match arg.split_once('=') {
            _ if !is_flag || arg.contains('\0') => {
                return Err(Error::invalid(format!("args: {arg:?} is not of the form --name or --name=value")));
            }
            Some(("--enable-features", features)) => enabled.push(features),
            Some(("--disable-features", features)) => disabled.push(features),
            _ => flags.push(arg.clone()),
        }
    }
    flags.push(format!("--enable-features={}", enabled.join(",")));
    flags.push(format!("--disable-features={}", disabled.join(",")));
    Ok(flags)
}

/// An extension's folder, relative to the workspace.
pub fn extension(folder: &str) -> Result<&Path, Error> {
    let path = Path::new(folder.strip_prefix("/workspace/").unwrap_or(folder));
    let inside = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if !inside || folder.is_empty() || folder.contains([',', '\0']) {
        let reason = format!("extensions: {folder:?} must be a folder in the workspace, with no comma in its name");
        return Err(ErrorCode::InvalidPath.because(reason));
    }
    Ok(path)
}

fn with_paths(flag: &str, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> OsString {
    let paths: Vec<OsString> = paths.into_iter().map(|path| path.as_ref().into()).collect();
    OsString::from_iter([flag.into(), paths.join(",".as_ref())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sessions_features_add_to_drovers() {
        let flags = with_features(&["--enable-features=A,B".into(), "--lang=de".into()]).unwrap();
        assert_eq!(
            flags[..2],
            ["--lang=de".to_owned(), format!("--enable-features={},A,B", ENABLED_FEATURES.join(","))]
        );
    }

    #[test]
    fn only_flags_are_taken_as_args() {
        for arg in ["--", "-- ", "file:///", "-x", "", "--a\0b"] {
            assert!(with_features(&[arg.into()]).unwrap_err().message.contains(&format!("{arg:?}")));
        }
    }

    #[test]
    fn an_extension_stays_in_the_workspace() {
        assert_eq!(extension("/workspace/a/b").unwrap(), Path::new("a/b"));
        for folder in ["../profile", "/etc", "/workspace//etc", "a/../..", "a,/profile", ""] {
            assert_eq!(extension(folder).unwrap_err().code, ErrorCode::InvalidPath, "{folder}");
        }
    }
}
