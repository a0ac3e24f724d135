//! Holds the content of changed files from the freeze until the upload.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use bytes::{Buf, Bytes};
use cap_std::fs::{Metadata, MetadataExt};
use rustix::{fs::SeekFrom as Find, io::Errno};

use crate::snapshot::format::{Content, Entry, Time};

/// What one stage of one root keeps in memory.
const MEMORY: u64 = 2 << 20;

/// A path's new state. `None` removes it. A file with extents gets its spans from them.
pub(in crate::snapshot) struct Change {
    pub path: Bytes,
    pub entry: Option<Entry>,
    pub extents: Vec<Extent>,
}

impl Change {
    pub fn of_part(name: String, part: Option<Bytes>) -> Self {
        let content = part.as_ref().map(|part| Content::File { size: part.len() as u64, spans: Vec::new() });
        Self {
            path: name.into(),
            entry: content.map(|content| Entry { mode: 0, modified: Time::default(), content }),
            extents: part.map(|part| Extent { at: 0, data: Data::Memory(part) }).into_iter().collect(),
        }
    }
}

/// A stretch of a file with no hole in it.
#[derive(Clone)]
pub(in crate::snapshot) struct Extent {
    pub at: u64,
    data: Data,
}

#[derive(Clone)]
enum Data {
    Memory(Bytes),
    Spooled(Arc<File>, Range<u64>),
}

impl Extent {
    pub fn len(&self) -> u64 {
        match &self.data {
            Data::Memory(bytes) => bytes.len() as u64,
            Data::Spooled(_, range) => range.end - range.start,
        }
    }

    /// Fills `buffer` with its first bytes.
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<()> {
        match &self.data {
            Data::Memory(bytes) => (&bytes[..]).read_exact(buffer),
            Data::Spooled(file, range) => file.read_exact_at(buffer, range.start),
        }
    }

    pub fn advance(&mut self, by: u64) {
        self.at += by;
        match &mut self.data {
            Data::Memory(bytes) => bytes.advance(by as usize),
            Data::Spooled(_, range) => range.start += by,
        }
    }
}

/// The overflow file has no name, so not even `kill -9` leaves it behind.
pub(super) struct Spool<'a> {
    folder: &'a Path,
    memory: u64,
    file: Option<Arc<File>>,
    end: u64,
}

impl<'a> Spool<'a> {
    /// `folder` should be on the files' own file system, where the kernel copies fastest.
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, memory: MEMORY, file: None, end: 0 }
    }

    /// Copies all of a file but its holes.
    pub fn take(&mut self, mut file: &File, metadata: &Metadata) -> io::Result<Vec<Extent>> {
        let mut extents = Vec::new();
        for range in data_ranges(file, metadata)? {
            let len = range.end - range.start;
            file.seek(SeekFrom::Start(range.start))?;
            let data = if len <= self.memory {
                self.memory -= len;
                let mut bytes = Vec::with_capacity(len as usize);
                file.take(len).read_to_end(&mut bytes)?;
                Data::Memory(bytes.into())
            } else {
                let (spool, start) = (self.file()?, self.end);
                self.end += io::copy(&mut file.take(len), &mut &*spool)?;
                Data::Spooled(spool, start..self.end)
            };
            extents.push(Extent { at: range.start, data });
        }
        Ok(extents)
    }

    fn file(&mut self) -> io::Result<Arc<File>> {
        if let Some(file) = &self.file {
            return Ok(file.clone());
        }
        let file = tempfile::tempfile_in(self.folder).or_else(|_| tempfile::tempfile())?;
        Ok(self.file.insert(Arc::new(file)).clone())
    }
}

fn data_ranges(file: &File, metadata: &Metadata) -> io::Result<Vec<Range<u64>>> {
    let (size, mut ranges, mut end) = (metadata.len(), Vec::new(), 0);
    // A small file with all its blocks is not worth asking about. A large one may have blocks that were only reserved.
    let dense = size <= MEMORY && metadata.blocks() * 512 >= size;
    while end < size {
        let found = if dense { Ok(0) } else { rustix::fs::seek(file, Find::Data(end)) };
        let start = match found {
            Ok(start) if start < size => start,
            Ok(_) | Err(Errno::NXIO) => break,
            Err(error) => return Err(error.into()),
        };
        end =
            if dense { size } else { rustix::fs::seek(file, Find::Hole(start)).unwrap_or(size).clamp(start + 1, size) };
        ranges.push(start..end);
    }
    Ok(ranges)
}
