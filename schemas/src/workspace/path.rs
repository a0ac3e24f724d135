//! Paths and patterns that stay inside a workspace.

use std::{
    ffi::OsString,
    fmt,
    path::{Component, Path, PathBuf},
};

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode, WORKSPACE_PATH, decode::clip};

const LONGEST: usize = 4000;
const LONGEST_NAME: usize = 255;
const DEEPEST: usize = 128;
const MOST_LINKS: usize = 40;

/// Relative to the workspace, with no `.` or `..` in it. The workspace itself is the empty one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct WorkspacePath(String);

fn invalid(path: &str, why: impl fmt::Display) -> Error {
    ErrorCode::InvalidPath.because(format!("`{}` {why}", clip(path)))
}

impl TryFrom<String> for WorkspacePath {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let outside = || invalid(&text, format_args!("is outside {WORKSPACE_PATH}"));
        let path = Path::new(&text);
        let relative = if path.has_root() { path.strip_prefix(WORKSPACE_PATH).map_err(|_| outside())? } else { path };
        let mut names = Vec::new();
        for name in relative.iter().filter_map(|name| name.to_str()) {
            match name {
                "." => {}
                ".." => drop(names.pop().ok_or_else(outside)?),
                name => names.push(name),
            }
        }
        if text.contains('\0') {
            Err(invalid(&text.replace('\0', "\\0"), "has a zero byte"))
        } else if text.len() > LONGEST || names.len() > DEEPEST || names.iter().any(|name| name.len() > LONGEST_NAME) {
            let limits = format!("{LONGEST} bytes, {DEEPEST} levels and {LONGEST_NAME} bytes a name");
            Err(invalid(&text, format_args!("is past the limits of {limits}")))
        } else {
            Ok(Self(names.join("/")))
        }
    }
}

impl WorkspacePath {
    /// One that names something in the workspace, and not the workspace itself.
    pub fn of_entry(text: String) -> Result<Self, Error> {
        match Self::try_from(text)? {
            path if path.0.is_empty() => Err(path.refused("is the workspace itself: name something in it")),
            path => Ok(path),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn refused(&self, why: impl fmt::Display) -> Error {
        invalid(&self.to_string(), why)
    }

    pub fn missing(&self) -> Error {
        ErrorCode::NotFound.because(format!("there is no `{}` in the workspace", clip(&self.0)))
    }

    /// Where this leads in the jail. `link` gives the target of a path that is a link.
    pub fn resolve(&self, link: impl Fn(&Path) -> Option<PathBuf>) -> Result<PathBuf, Error> {
        let outside = || self.refused(format_args!("leads out of {WORKSPACE_PATH} by a link"));
        let backwards = |path: &Path| {
            let names = path.components().filter(|part| *part != Component::CurDir).rev();
            names.map(|part| part.as_os_str().to_owned()).collect::<Vec<OsString>>()
        };
        let (mut ahead, mut here, mut links) = (backwards(Path::new(&self.0)), PathBuf::new(), 0);
        while let Some(name) = ahead.pop() {
            if name == ".." {
                here.pop().ok_or_else(outside)?;
                continue;
            }
            here.push(name);
            let Some(target) = link(&here) else { continue };
            links += 1;
            if links > MOST_LINKS {
                return Err(self.refused("leads into a loop of links"));
            } else if target.has_root() {
                ahead.extend(backwards(target.strip_prefix(WORKSPACE_PATH).map_err(|_| outside())?));
                here.clear();
            } else {
                ahead.extend(backwards(&target));
                here.pop();
            }
        }
        Ok(here)
    }

    /// Likewise, but if this is a link itself, it is not followed.
    pub fn resolve_folders(&self, link: impl Fn(&Path) -> Option<PathBuf>) -> Result<PathBuf, Error> {
        let (folder, name) = self.0.rsplit_once('/').unwrap_or(("", &self.0));
        Ok(Self(folder.into()).resolve(link)?.join(name))
    }
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_empty() { "." } else { &self.0 })
    }
}

/// A glob over a workspace's paths. Only `**` crosses folders.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: WorkspacePath,
    matcher: GlobMatcher,
}

impl Pattern {
    pub fn new(text: String) -> Result<Self, Error> {
        const MOST_ALTERNATIVES: usize = 16;
        let text = WorkspacePath::of_entry(text)?;
        if text.0.len() > 1024 || text.0.matches('{').count() > MOST_ALTERNATIVES {
            return Err(Error::invalid(format!(
                "pattern: may have 1024 bytes and {MOST_ALTERNATIVES} pairs of braces"
            )));
        }
        let glob = GlobBuilder::new(&text.0).literal_separator(true).build();
        let matcher = glob.map_err(|error| Error::invalid(format!("pattern: {}", error.kind())))?.compile_matcher();
        Ok(Self { text, matcher })
    }

    pub fn as_str(&self) -> &str {
        &self.text.0
    }

    /// A name such as `report [1].csv` also matches itself.
    pub fn matches(&self, path: &Path) -> bool {
        self.matcher.is_match(path) || path == Path::new(self.as_str())
    }

    /// False only if nothing below `folder` can match.
    pub fn may_match_below(&self, folder: &Path) -> bool {
        let is_plain = |name: &&str| !name.contains(['*', '?', '[', '{', '\\']);
        let names = || self.as_str().split('/');
        let is_deep_enough = self.as_str().contains("**") || folder.iter().count() < names().count();
        is_deep_enough && names().take_while(is_plain).zip(folder).all(|(wanted, name)| name == wanted)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn path(text: &str) -> Result<WorkspacePath, Error> {
        text.to_owned().try_into()
    }

    #[test]
    fn every_spelling_of_a_path_is_the_same_path_and_none_leaves() {
        for text in ["a/b", "./a//b/", "/workspace/a/b", "a/c/../b"] {
            assert_eq!(path(text).unwrap().as_str(), "a/b");
        }
        for text in ["..", "a/../..", "/etc/passwd", "/workspace2/a", "/workspace/../a", "a\0", &"x".repeat(256)] {
            assert_eq!(path(text).unwrap_err().code, ErrorCode::InvalidPath, "{text}");
        }
    }

    #[test]
    fn links_are_followed_as_in_the_jail_while_they_stay_inside() {
        let links = [("d/up", ".."), ("abs", "/workspace/d"), ("out", "/etc"), ("d/far", "../.."), ("loop", "./loop")];
        let link = |at: &Path| links.iter().find(|(from, _)| Path::new(from) == at).map(|(_, to)| to.into());
        assert_eq!(path("abs/up/abs/a").unwrap().resolve(link).unwrap(), Path::new("d/a"));
        assert_eq!(path("abs/far").unwrap().resolve_folders(link).unwrap(), Path::new("d/far"));
        for text in ["out/passwd", "abs/far/a", "loop"] {
            assert_eq!(path(text).unwrap().resolve(link).unwrap_err().code, ErrorCode::InvalidPath, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn a_resolved_path_has_only_plain_names(text in "[ab./]{0,12}", target in "(/workspace/)?[ab./]{1,8}") {
            let link = |at: &Path| at.ends_with("a").then(|| PathBuf::from(&target));
            if let Ok(resolved) = path(&text).and_then(|path| path.resolve(link)) {
                prop_assert!(resolved.components().all(|part| matches!(part, Component::Normal(_))));
            }
        }

        #[test]
        fn no_folder_of_a_match_is_passed_over(
            pattern in r"(a|b|\*|\*\*|\?|\{a,b/a\})(/(a|b|\*|\*\*)){0,2}",
            file in "[ab](/[ab]){0,3}",
        ) {
            let (pattern, file) = (Pattern::new(pattern).unwrap(), Path::new(&file));
            let mut folders = file.ancestors().skip(1);
            prop_assert!(!pattern.matches(file) || folders.all(|folder| pattern.may_match_below(folder)));
        }
    }
}
