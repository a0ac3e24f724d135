//! The directory back end: one file an object, synced and then renamed into place.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    ops::Range,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use tempfile::TempPath;

use super::{BlobError, Object, Result, buffer};

/// Holds writes in progress. No key can name it, and while it is missing the store counts as away, not as empty.
const INCOMING: &str = ".incoming";
/// A file this old in [`INCOMING`] belongs to a writer that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// A network file system can hang for ever.
const DEADLINE: Duration = Duration::from_secs(60);
/// How often a write makes its folder again, when a delete prunes it in between.
const PLACE_ATTEMPTS: usize = 16;

#[derive(Debug)]
pub(super) struct Directory {
    root: Arc<Path>,
}

impl Directory {
    pub async fn create(root: PathBuf) -> Result<Self> {
        let root = std::path::absolute(root).map_err(|error| BlobError::Invalid(error.to_string()))?;
        let directory = Self { root: root.into() };
        directory
            .run(INCOMING, |_, incoming| {
                make_folder(incoming)?;
                for entry in fs::read_dir(incoming)?.flatten() {
                    let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|at| at.elapsed().ok());
                    if age.is_some_and(|age| age > ABANDONED_AFTER) {
                        fs::remove_file(entry.path()).ok();
                    }
                }
                Ok(())
            })
            .await?;
        Ok(directory)
    }

    pub async fn put(&self, key: &str, data: Bytes) -> Result<()> {
        self.run(key, move |root, path| write(root, path, |file| file.write_all(&data))).await
    }

    pub async fn get(&self, key: &str, range: Option<Range<u64>>) -> Result<Bytes> {
        self.run(key, move |_, path| {
            let mut file = File::open(path)?;
            let Range { start, end } = range.unwrap_or(0..u64::MAX);
            let len = end.min(file.metadata()?.len()).saturating_sub(start);
            let mut data = buffer::with_room_for(len as usize);
            file.seek(SeekFrom::Start(start))?;
            file.take(len).read_to_end(&mut data)?;
            Ok(data.into())
        })
        .await
    }

    /// Everything below the last whole folder of `prefix`.
    pub async fn list(&self, prefix: &str) -> Result<Vec<Object>> {
        let folder = prefix.rsplit_once('/').map_or("", |(folder, _)| folder);
        self.run(folder, |root, path| {
            fs::metadata(root.join(INCOMING))?;
            let (mut objects, mut folders) = (Vec::new(), vec![path.to_owned()]);
            while let Some(folder) = folders.pop() {
                for entry in unless_gone(fs::read_dir(folder))?.into_iter().flatten() {
                    let Some(entry) = unless_gone(entry)? else { break };
                    let (path, Some(metadata)) = (entry.path(), unless_gone(entry.metadata())?) else { continue };
                    if metadata.is_dir() {
                        folders.push(path);
                    } else if let Some(key) = path.strip_prefix(root).ok().and_then(Path::to_str) {
                        objects.push(Object { key: key.to_owned(), size: metadata.len() });
                    }
                }
            }
            Ok(objects)
        })
        .await
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        let deleted = self.run(key, |root, path| {
            fs::remove_file(path)?;
            for folder in path.ancestors().skip(1).take_while(|folder| *folder != root) {
                if fs::remove_dir(folder).is_err() {
                    break;
                }
            }
            Ok(())
        });
        match deleted.await {
            Err(BlobError::NotFound(_)) => Ok(()),
            other => other,
        }
    }

    pub async fn copy(&self, from: &str, to: &str) -> Result<()> {
        let to = self.root.join(to);
        self.run(from, move |root, from| {
            let mut source = File::open(from)?;
            write(root, &to, |file| io::copy(&mut source, file).map(drop))
        })
        .await
    }

    /// Runs `work(root, the key's path)` off the runtime, and sorts its errors.
    async fn run<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Path, &Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (root, key) = (self.root.clone(), key.to_owned());
        let task = tokio::task::spawn_blocking(move || {
            let path = root.join(&key);
            work(&root, &path).map_err(|error| match error.kind() {
                ErrorKind::NotFound if root.join(INCOMING).is_dir() => BlobError::NotFound(key),
                _ => BlobError::Unavailable(format!("{}: {error}", path.display())),
            })
        });
        match tokio::time::timeout(DEADLINE, task).await {
            Ok(Ok(result)) => result,
            Ok(Err(error)) => Err(BlobError::Unavailable(error.to_string())),
            Err(_) => Err(BlobError::Unavailable(format!("{} did not answer in {DEADLINE:?}", self.root.display()))),
        }
    }
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

fn write(root: &Path, path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let (mut file, incoming) = tempfile::NamedTempFile::new_in(root.join(INCOMING))?.into_parts();
    fill(&mut file)?;
    file.sync_data()?;
    place(incoming, path)?;
    // Every folder on the way is synced: another writer may have made one, and not have synced it yet.
    path.ancestors().skip(1).take_while(|folder| folder.starts_with(root)).try_for_each(sync)
}

fn place(mut incoming: TempPath, path: &Path) -> io::Result<()> {
    for _ in 0..PLACE_ATTEMPTS {
        match incoming.persist(path) {
            Ok(()) => return Ok(()),
            Err(failed) if failed.error.kind() == ErrorKind::NotFound => incoming = failed.path,
            Err(failed) => return Err(failed.error),
        }
        match DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path)) {
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) => return Err(error),
            _ => {}
        }
    }
    Err(io::Error::other("its folder keeps being removed"))
}

fn make_folder(folder: &Path) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|folder| !folder.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync)
}

fn sync(folder: &Path) -> io::Result<()> {
    unless_gone(File::open(folder))?.map_or(Ok(()), |folder| folder.sync_all())
}
