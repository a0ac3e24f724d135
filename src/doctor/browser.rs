//! Starts a jail, and Chrome in it, as a worker would.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, bail};
use drover_browser::jail::{Isolation, Launcher, LauncherOptions};
use drover_schemas::{LaunchSettings, decode};
use drover_store::{address::AddressCheck, checkup::Finding};
use drover_worker::{
    Options,
    pool::{Pool, PoolOptions},
};
use serde_json::json;
use tokio_util::sync::CancellationToken;

const LAUNCH_TIMEOUT: Duration = Duration::from_secs(60);

const JAIL_FIX: &str = "install bubblewrap (`sudo apt-get install bubblewrap`), let it make user namespaces \
                        (docs/security.md), and give a --scratch that can be written";
const CHROME_FIX: &str = "run `sudo apt-get install chromium-headless-shell`, or give --chrome a browser that starts";

pub async fn check(options: &Options) -> Vec<Finding> {
    let own = tempfile::Builder::new().prefix("drover-doctor-").tempdir();
    let scratch = match (&options.scratch, &own) {
        (Some(given), _) => given.clone(),
        (None, Ok(own)) => own.path().join("scratch"),
        (None, Err(error)) => {
            return vec![Finding::failed("jail", error, "set TMPDIR or --scratch to a folder of yours")];
        }
    };
    let launcher = async |chrome: Option<PathBuf>| {
        let (isolation, limits, scratch) = (options.isolation, options.common.limits.clone(), scratch.clone());
        let init = std::env::current_exe().context("cannot find the drover binary")?;
        anyhow::Ok(Launcher::new(LauncherOptions { isolation, chrome, scratch, init, limits }).await?)
    };
    // With a stand-in for Chrome, whatever fails is the jail.
    let jail = match launcher(Some("/bin/true".into())).await {
        Ok(launcher) => {
            launcher.close().await;
            match options.isolation {
                Isolation::Jail => Finding::ok("jail", "a session gets its own files, processes and network"),
                Isolation::None => Finding::warning(
                    "jail",
                    "there is none: Chrome can read what the worker can",
                    "leave out --isolation none",
                ),
            }
        }
        Err(error) => Finding::failed("jail", error, JAIL_FIX),
    };
    let chrome = match launcher(options.chrome.clone()).await {
        Ok(launcher) => draw(launcher).await,
        Err(error) => Err(error),
    };
    let chrome = match chrome {
        Ok(version) => Finding::ok("chrome", format!("version {version} starts, and draws a page")),
        Err(error) if error.to_string() == jail.detail => {
            Finding::skipped("chrome", "it cannot start without the jail")
        }
        Err(error) => Finding::failed("chrome", error, CHROME_FIX),
    };
    vec![chrome, jail]
}

/// Gives Chrome's version. Its way out stays closed.
async fn draw(launcher: Launcher) -> anyhow::Result<String> {
    let options = PoolOptions { warm: 0, most_warm: 0, launch_timeout: LAUNCH_TIMEOUT };
    let pool = Pool::new(launcher, AddressCheck::new(false), options);
    let drawn = async {
        let instance = pool.take(&LaunchSettings::default()).await?;
        let step = decode::from_value(json!({"action": "screenshot", "timeoutMs": LAUNCH_TIMEOUT.as_millis() as u64}))?;
        if let Some(error) = instance.browser.run(&step, None, &CancellationToken::new()).await.error {
            bail!("Chrome cannot draw a page: {error}");
        }
        Ok(instance.browser.major_version().to_string())
    };
    let drawn = drawn.await;
    pool.close().await;
    drawn
}
