//! What a session may ask of the Chrome that is started for it.

use std::path::Path;

use cap_std::{ambient_authority, fs::Dir};
use drover_browser::jail::extension_folder;
use drover_schemas::{
    CreateSession, Effect, Error, ErrorCode, LaunchSettings, Lifecycle, SettingChanges, Settings, decode::clip,
};

use super::{Task, live::WORKSPACE};
use crate::Worker;

impl Worker {
    pub(super) fn check_launch(&self, launch: &LaunchSettings) -> Result<(), Error> {
        check_args(&launch.args, &self.options.allow_args)
    }
}

/// A new session's settings, and what its reply says of those that it ignores.
pub fn first_settings(body: &CreateSession) -> Result<(Settings, Option<Lifecycle>), Error> {
    let asked = Settings::default().patched(&body.settings)?;
    if !asked.is_outside() {
        // Its workspace is empty.
        return check_extensions(&asked.extensions, |_| false).map(|()| (asked, None));
    }
    if !body.has_browser() {
        return Err(Error::invalid("cdpUrl: cannot go with `browser: false`"));
    }
    let mut changes = Settings::default().changes(&asked);
    changes.retain(|change| change.effect == Effect::Ignored);
    let lifecycle =
        (!changes.is_empty()).then_some(Lifecycle { restored: None, settings: Some(SettingChanges { changes }) });
    Ok((asked.heeded(), lifecycle))
}

fn check_args(args: &[String], allowed: &[String]) -> Result<(), Error> {
    for arg in args {
        let name = arg.split('=').next().and_then(|name| name.strip_prefix("--")).filter(|name| !name.is_empty());
        let Some(name) = name.filter(|_| !arg.contains(char::is_control)) else {
            return Err(Error::invalid("args: each must be one line of the form --name or --name=value"));
        };
        if !allowed.iter().any(|ok| ok.trim().trim_start_matches('-').split('=').next() == Some(name)) {
            return Err(Error::invalid(format!("args: the operator does not allow `--{}` (--allow-args)", clip(name))));
        }
    }
    Ok(())
}

/// Chrome passes over a folder with no extension in it, and says nothing.
fn check_extensions(folders: &[String], mut has: impl FnMut(&Path) -> bool) -> Result<(), Error> {
    for folder in folders {
        let relative = extension_folder(folder)?;
        if !has(&relative.strip_prefix(".").unwrap_or(relative).join("manifest.json")) {
            return Err(ErrorCode::InvalidPath.because(format!(
                "extensions: the workspace has no {:?} with a manifest.json in it; write its files first, then set this",
                clip(folder)
            )));
        }
    }
    Ok(())
}

impl Task {
    pub(super) async fn check_new_extensions(&mut self, folders: &[String]) -> Result<(), Error> {
        if folders == self.record.settings.extensions {
            return Ok(());
        }
        if let Some(live) = &self.live {
            let workspace = Dir::open_ambient_dir(live.home.workspace(), ambient_authority());
            return check_extensions(folders, |path| workspace.as_ref().is_ok_and(|workspace| workspace.is_file(path)));
        }
        let snapshot = self.load_snapshot().await?;
        check_extensions(folders, |path| snapshot.paths(WORKSPACE).any(|saved| saved.path == path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_flag_of_exactly_an_allowed_name_passes() {
        let check = |arg: &str| check_args(&[arg.into()], &["--lang".into(), "mute-audio".into(), String::new()]);
        for arg in ["--lang=de --other", "--mute-audio"] {
            assert!(check(arg).is_ok(), "{arg}");
        }
        for arg in
            ["--language", "--LANG", "-lang", "---lang", "lang", " --lang", "--lang --other", "--", "--=", "--lang=\0"]
        {
            assert!(check(arg).is_err(), "{arg:?}");
        }
        assert!(!check("--token=hunter2").unwrap_err().message.contains("hunter2"));
    }
}
