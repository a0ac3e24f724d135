//! Finds Chrome's executables.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use drover_schemas::{Engine, Error, ErrorCode, LaunchSettings};

use super::unavailable;

const HEADLESS_SHELLS: [&str; 2] = ["chromium-headless-shell", "chrome-headless-shell"];
const CHROMES: [&str; 3] = ["chromium", "google-chrome-stable", "google-chrome"];

pub(super) struct Binaries {
    default: Binary,
    full: Option<Binary>,
}

#[derive(Clone)]
pub(super) struct Binary {
    pub engine: Engine,
    pub path: PathBuf,
    /// The file or folder that the jail must see to run it.
    pub installation: PathBuf,
}

impl Binaries {
    pub fn find(given: Option<&Path>) -> Result<Self, Error> {
        let first_of = |names: &[&str]| names.iter().find_map(|name| Binary::at(&on_path(name)?));
        let default = match given {
            Some(path) => Binary::at(path)
                .or_else(|| Binary::at(&on_path(path)?))
                .ok_or_else(|| unavailable(format!("--chrome {}: not an executable file", path.display())))?,
            None => first_of(&HEADLESS_SHELLS).or_else(|| first_of(&CHROMES)).ok_or_else(|| {
                unavailable("no Chrome on PATH: run `apt install chromium-headless-shell`, or give --chrome")
            })?,
        };
        let full = if default.engine == Engine::Chrome { Some(default.clone()) } else { first_of(&CHROMES) };
        Ok(Self { default, full })
    }

    /// The headless shell has no windows and no extensions, so asking for either selects the full browser.
    pub fn for_settings(&self, settings: &LaunchSettings) -> Result<&Binary, Error> {
        if settings.engine == Engine::HeadlessShell && !settings.headed && settings.extensions.is_empty() {
            return Ok(&self.default);
        }
        self.full.as_ref().ok_or_else(|| {
            ErrorCode::NotSupported.because(
                "engine `chrome`, `headed` and `extensions` need full Chromium on the worker: `apt install chromium`",
            )
        })
    }
}

impl Binary {
    fn at(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok().filter(|path| is_executable(path))?;
        let (folder, name) = (path.parent()?, path.file_name()?);
        let engine = if name.to_string_lossy().contains("headless") { Engine::HeadlessShell } else { Engine::Chrome };
        // The packages' wrapper scripts cost a dozen processes, and add only desktop settings and Google's API keys.
        let wrapped = match name.to_str() {
            Some("google-chrome") => folder.join("chrome"),
            _ => folder.with_file_name("lib").join("chromium").join(name),
        };
        let path = if is_executable(&wrapped) { wrapped } else { path };
        let installation = path.parent().filter(|folder| folder.join("icudtl.dat").exists()).unwrap_or(&path).into();
        Some(Self { engine, path, installation })
    }
}

pub(super) fn on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(&name)).find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
