//! How much a root holds, kept up to date so that nobody has to walk it.

use super::format::{Content, Entry};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// The sizes of files and links. Holes count, so a few sparse files can exceed 64 bits.
    pub bytes: u128,
    /// Files and links.
    pub files: u64,
    pub folders: u64,
}

impl Totals {
    /// Accounts for a path that was `old`, and is now `new`.
    pub(super) fn replace(&mut self, old: Option<&Entry>, new: Option<&Entry>) {
        if let Some(new) = new {
            self.bytes += u128::from(new.size());
            *self.count_of(new) += 1;
        }
        if let Some(old) = old {
            self.bytes -= u128::from(old.size());
            *self.count_of(old) -= 1;
        }
    }

    fn count_of(&mut self, entry: &Entry) -> &mut u64 {
        if entry.content == Content::Folder { &mut self.folders } else { &mut self.files }
    }
}
