//! The command that makes a jail, and what to do when it cannot.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use drover_schemas::{Error, Limits};
use tokio::process::Command;

use super::binaries::on_path;
use super::usage::THREADS_PER_PROCESS;
use super::{Home, INIT_COMMAND, Isolation, shell, unavailable};

/// All that a jail sees of the machine, read-only, where it exists.
const SYSTEM: [&str; 11] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/ld.so.cache",
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ssl/certs",
    "/var/cache/fontconfig",
];

/// Within those, the places where operators keep their own applications and settings. A jail finds them empty.
const HIDDEN: [&str; 2] = ["/usr/src", "/usr/local/etc"];

/// The init program comes as an open file, so an upgrade that replaces it on disk does not affect a running worker.
const INIT_AS_STDOUT: &str = "/proc/self/fd/1";

/// What a jail is for, which decides what it sees besides the system and the workspace.
#[derive(Clone, Copy)]
pub(super) enum Occupant<'a> {
    /// Sees the profile, and these paths.
    Browser(&'a [&'a Path]),
    Shell,
}

pub(super) struct Sandbox {
    bubblewrap: Option<PathBuf>,
    init: File,
    admits_chromes_own: bool,
    can_forbid_namespaces: bool,
}

impl Sandbox {
    pub async fn new(isolation: Isolation, init: &Path) -> Result<Self, Error> {
        let init = File::open(init).map_err(|error| unavailable(format!("cannot open {}: {error}", init.display())))?;
        if isolation == Isolation::Jail {
            let bubblewrap = on_path("bwrap")
                .ok_or_else(|| unavailable("the jail needs `bwrap` on PATH: run `apt install bubblewrap`"))?;
            let can_forbid_namespaces = can_forbid_namespaces(&bubblewrap).await;
            return Ok(Self { bubblewrap: Some(bubblewrap), init, admits_chromes_own: true, can_forbid_namespaces });
        }
        let admits_chromes_own = !rustix::process::geteuid().is_root() && has_user_namespaces().await;
        if !admits_chromes_own {
            tracing::warn!("Chrome's own sandbox is off too: it needs user namespaces, and a user other than root");
        }
        Ok(Self { bubblewrap: None, init, admits_chromes_own, can_forbid_namespaces: false })
    }

    pub fn isolation(&self) -> Isolation {
        if self.bubblewrap.is_some() { Isolation::Jail } else { Isolation::None }
    }

    /// Whether Chrome's own sandbox can start here.
    pub fn admits_chromes_own(&self) -> bool {
        self.admits_chromes_own
    }

    /// The command, up to the program to run.
    pub fn command(&self, home: &Home, who: Occupant, limits: &Limits) -> io::Result<Command> {
        let mut command = Command::new(self.bubblewrap.as_deref().unwrap_or(Path::new(INIT_AS_STDOUT)));
        let mut tasks = None;
        if self.bubblewrap.is_some() {
            // With namespaces of its own, a command could mount a file system in memory that no limit counts.
            if self.can_forbid_namespaces && matches!(who, Occupant::Shell) {
                command.arg("--disable-userns");
            }
            confine(&mut command, home, who);
            tasks = counts_tasks_by_namespace().then(|| limits.max_processes.saturating_mul(2 * THREADS_PER_PROCESS));
        }
        command.arg(INIT_COMMAND).arg(tasks.map_or("unlimited".into(), |tasks| tasks.to_string()));
        command.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").env("LANG", "C.UTF-8");
        // With no zone named, each of Chrome's processes opens every file in /usr/share/zoneinfo to guess it.
        command.env("TZ", "UTC");
        command.env("HOME", home.inner_tmp()).env("TMPDIR", home.inner_tmp());
        // A group of its own keeps a terminal's Ctrl-C, which is for the worker, from the browser.
        command.stdout(self.init.try_clone()?).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
        Ok(command)
    }
}

fn confine(bubblewrap: &mut Command, home: &Home, who: Occupant) {
    bubblewrap.args(["--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"]);
    bubblewrap.args(["--hostname", "drover", "--as-pid-1", "--die-with-parent", "--new-session"]);
    bubblewrap.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm", "--tmpfs", "/tmp"]);
    for path in SYSTEM {
        match std::fs::read_link(path) {
            Ok(target) if target.starts_with("usr") => bubblewrap.arg("--symlink").arg(target).arg(path),
            _ => bubblewrap.args(["--ro-bind-try", path, path]),
        };
    }
    let hidden = HIDDEN.into_iter().filter(|path| Path::new(path).is_dir());
    bubblewrap.args(hidden.clone().flat_map(|path| ["--tmpfs", path]));
    match who {
        Occupant::Browser(shown) => {
            for path in shown.iter().filter(|path| !is_seen_by_jails(path)) {
                bubblewrap.arg("--ro-bind").args([path, path]);
            }
            bubblewrap.arg("--bind").args([home.profile(), home.inner_profile()]);
        }
        Occupant::Shell => {
            for (name, _) in shell::ETC {
                bubblewrap.arg("--ro-bind").args([home.unseen().join(name), Path::new("/etc").join(name)]);
            }
        }
    }
    bubblewrap.args(hidden.flat_map(|path| ["--remount-ro", path]));
    bubblewrap.arg("--bind").args([home.workspace(), home.inner_workspace()]);
    bubblewrap.args(["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--", INIT_AS_STDOUT]);
}

pub(super) fn is_seen_by_jails(path: &Path) -> bool {
    SYSTEM.iter().any(|seen| path.starts_with(seen)) && !HIDDEN.iter().any(|hidden| path.starts_with(hidden))
}

/// It takes bubblewrap 0.8, and a `/proc/sys` that a namespace may write to.
async fn can_forbid_namespaces(bubblewrap: &Path) -> bool {
    let mut probe = Command::new(bubblewrap);
    probe.args(["--unshare-user", "--disable-userns", "--ro-bind", "/", "/", "/bin/true"]).stderr(Stdio::null());
    probe.status().await.is_ok_and(|status| status.success())
}

async fn has_user_namespaces() -> bool {
    let mut probe = Command::new("unshare");
    probe.args(["--map-root-user", "--net", "true"]).stderr(Stdio::null());
    probe.status().await.is_ok_and(|status| status.success())
}

/// Before Linux 5.14, a limit on tasks counts those of all of the user's jails together.
fn counts_tasks_by_namespace() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    release.split('.').take(2).map(|number| number.parse().unwrap_or(0)).ge([5, 14])
}

/// Says what happened to a jail, or a Chrome in it, what it logged, and the fix if the cause is the machine's set-up.
pub(super) fn with_advice(what: impl std::fmt::Display, output: &str) -> String {
    match advice(output) {
        Some(advice) => format!("{what} ({output}). {advice}"),
        None if output.is_empty() => what.to_string(),
        None => format!("{what} ({output})"),
    }
}

fn advice(output: &str) -> Option<&'static str> {
    let restricted = || std::fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    ["bwrap: ", "No usable sandbox", "SUID sandbox"].iter().any(|sign| output.contains(sign)).then(|| {
        if restricted().is_ok_and(|value| value.starts_with(b"1")) && !rustix::process::geteuid().is_root() {
            "AppArmor restricts user namespaces here. Give /usr/bin/bwrap a profile with the `userns` rule \
             (docs/security.md has one), or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
        } else {
            "The jail needs user namespaces. In a container, pass `--security-opt seccomp=unconfined --security-opt \
             apparmor=unconfined --security-opt systempaths=unconfined`; on a host, check the sysctls \
             user.max_user_namespaces and kernel.unprivileged_userns_clone. `--isolation none` runs with no jail"
        }
    })
}
