//! The release archive, unpacked away from the checkout.

use std::{fs::Permissions, os::unix::fs::PermissionsExt};

use drover_testkit::{Program, drover_binary};

use crate::{checkout, output, python};

const NOBODY: u32 = 65534;

#[tokio::test]
async fn its_demo_runs_for_root_and_for_an_ordinary_user_confined_as_in_a_container() {
    let place = tempfile::tempdir_in("/tmp").unwrap();
    std::fs::set_permissions(&place, Permissions::from_mode(0o755)).unwrap();
    let archive = place.path().join("release.tar");
    output(Program::new("package", checkout("scripts/package")).args([&drover_binary(), &archive])).await;
    output(Program::new("tar", "tar").args(["-xpf", "release.tar", "--strip-components", "1"]).dir(place.path())).await;
    for file in ["LICENSE-MIT", "LICENSE-APACHE", "deploy/compose/compose.yaml", "docs/operations.md"] {
        assert!(place.path().join(file).is_file(), "{file}");
    }
    assert!(std::fs::read_to_string(place.path().join("LICENSE-THIRD-PARTY")).unwrap().contains("======== tokio v"));

    let is_root = rustix::process::geteuid().is_root();
    let mut confined = python().args([checkout("tests/deploy/seccomp.py"), place.path().join("deploy/seccomp.json")]);
    if is_root {
        let ids = [format!("--reuid={NOBODY}"), format!("--regid={NOBODY}")];
        let nothing_else = ["--clear-groups", "--bounding-set=-all", "--inh-caps=-all", "--pdeathsig=KILL"];
        confined = confined.args(["setpriv"]).args(ids).args(nothing_else);
    }
    let runs = [("own", Program::new("demo", "env"), None), ("confined", confined, is_root.then_some(NOBODY))];
    for (name, program, user) in runs {
        let home = place.path().join(name);
        std::fs::create_dir(&home).unwrap();
        std::os::unix::fs::chown(&home, user, user).unwrap();
        // An ordinary user's PATH, and nothing of the test's environment.
        let bare = ["env", "-i", "PATH=/usr/local/bin:/usr/bin:/bin", &format!("HOME={}", home.display())];
        let demo = program.args(bare).args([place.path().join("drover")]).args(["demo"]).dir(&home);
        assert!(output(demo).await.contains("one sign-in and one order"), "{name}");
    }
}
