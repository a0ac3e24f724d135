//! The folder and the variables with which a command starts, and those that it leaves to the next.

use std::{os::unix::ffi::OsStringExt, path::Path, sync::LazyLock};

use bytes::Bytes;
use drover_browser::jail::shell::{PROXY_PORT, Script};
use drover_schemas::{
    WORKSPACE_PATH,
    shell::{Exec, Variables},
};
use drover_store::shell::{Exported, ShellRecord, Surroundings};

static PROXY: LazyLock<String> = LazyLock::new(|| format!("http://127.0.0.1:{PROXY_PORT}"));

/// Bash sets these anew in each command.
const OWN: [&[u8]; 3] = [b"PWD", b"SHLVL", b"_"];

fn given(variables: &Variables) -> impl Iterator<Item = (&[u8], &[u8])> {
    variables.0.iter().map(|(name, value)| (name.as_bytes(), value.expose().as_bytes()))
}

/// Those of a new session. The home folder is the workspace, so that what tools install there is kept.
fn first(shell: &ShellRecord) -> Surroundings {
    let basics = [
        ("PATH", "/workspace/.local/bin:/usr/local/bin:/usr/bin:/bin"),
        ("HOME", WORKSPACE_PATH),
        ("XDG_CACHE_HOME", "/tmp/cache"),
        ("USER", "drover"),
        ("LANG", "C.UTF-8"),
        ("TZ", "UTC"),
    ];
    let proxies = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, PROXY.as_str()));
    let standard = basics.into_iter().chain(proxies).map(|(name, value)| (name.as_bytes(), value.as_bytes()));
    Surroundings::new(WORKSPACE_PATH.as_bytes(), &standard.chain(given(&shell.env)).collect())
}

/// Those that `exec` finds, before its own `cwd` and `env`.
pub fn before(shell: &ShellRecord, exec: &Exec) -> Surroundings {
    shell.kept.clone().filter(|_| exec.shell != Some(false)).unwrap_or_else(|| first(shell))
}

pub fn script(before: &Surroundings, exec: &Exec, room: usize) -> Script {
    let mut variables = before.exported();
    variables.extend(exec.env.iter().flat_map(given));
    let own = exec.cwd.as_ref().map(|folder| Path::new(WORKSPACE_PATH).join(folder).into_os_string().into_vec());
    Script {
        text: exec.command.expose().into(),
        folder: own.unwrap_or_else(|| before.folder.0.clone()).into(),
        variables: variables.iter().map(|(name, value)| (copy(name), copy(value))).collect(),
        room,
    }
}

fn copy(bytes: &[u8]) -> Bytes {
    Bytes::copy_from_slice(bytes)
}

/// What is kept of those that `exec` ended with: all but what it was given for itself alone.
pub fn after(before: &Surroundings, exec: &Exec, ended: &Surroundings) -> Surroundings {
    let (earlier, mut kept): (Exported, Exported) = (before.exported(), ended.exported());
    kept.retain(|name, _| !OWN.contains(name) && !name.starts_with(b"__drover_"));
    for (name, value) in exec.env.iter().flat_map(given) {
        if kept.get(name).is_none_or(|now| *now == value) {
            kept.remove(name);
            kept.extend(earlier.get_key_value(name).map(|(name, value)| (*name, *value)));
        }
    }
    let stays = exec.cwd.is_some() || !ended.folder.0.starts_with(b"/");
    Surroundings::new(if stays { &before.folder.0 } else { &ended.folder.0 }, &kept)
}
