use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;

use super::{RecordLock, Storage};
use crate::RecordKey;
use crate::record::MAX_RECORD_LEN;

/// One private file for each record: `<folder>/<scope>/<provider>.json`, mode 0600 on Unix.
///
/// Beside it are an empty `.lock` file, since a rename would carry off a lock on the record itself,
/// and, during a write, a `.next` file. That name is fixed, so a crash strews no copies of a grant
/// for sign-out to miss, and a write that was whole but not yet renamed is completed by whoever
/// takes the lock next.
#[derive(Clone, Debug)]
pub struct FileStorage {
    folder: PathBuf,
}

impl FileStorage {
    /// Keeps records under `folder`, which is created when it is first needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// The file that holds a record.
    pub fn path(&self, key: &RecordKey) -> PathBuf {
        let mut path = self.folder.clone();
        path.extend(key.as_str().split('/'));
        path.with_extension("json")
    }
}

impl Storage for FileStorage {
    fn read(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        if_present(read_bounded(&self.path(key)))
    }

    fn try_lock(&self, key: &RecordKey) -> io::Result<Option<Box<dyn RecordLock>>> {
        Ok(FileLock::try_new(self.path(key))?.map(|lock| Box::new(lock) as _))
    }

    fn place(&self, key: &RecordKey) -> String {
        self.path(key).display().to_string()
    }
}

struct FileLock {
    lock: File,
    record: PathBuf,
    next: PathBuf,
    reserved: Option<File>,
}

impl FileLock {
    fn try_new(record: PathBuf) -> io::Result<Option<Self>> {
        // Homes that link to one record must share its lock, and see each other's writes.
        let record = if_present(record.canonicalize())?.unwrap_or(record);
        let mut folders = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(folder_of(&record))?;

        let lock =
            open_private(&record.with_added_extension("lock"), File::options().create(true))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        let next = record.with_added_extension("next");
        let lock = Self { lock, record, next, reserved: None };
        lock.recover()?;
        Ok(Some(lock))
    }

    /// Completes or clears the write of an earlier holder that got no further than `.next`.
    fn recover(&self) -> io::Result<()> {
        let Some(staged) = if_present(read_bounded(&self.next))? else { return Ok(()) };
        let is_whole = serde_json::from_slice::<IgnoredAny>(&staged).is_ok();
        // A record that someone has since deleted or replaced by hand stays as they left it.
        let modified = |path| fs::metadata(path).and_then(|file| file.modified());
        let is_newer = matches!(
            (modified(&self.next), modified(&self.record)),
            (Ok(next), Ok(record)) if next >= record
        );
        if is_whole && is_newer { self.publish() } else { fs::remove_file(&self.next) }
    }

    /// Puts `bytes` in `.next`, over the reserved blocks if there are any.
    fn stage(&mut self, bytes: &[u8]) -> io::Result<File> {
        let mut file = match self.reserved.take() {
            Some(file) => file,
            None => open_private(&self.next, File::options().create_new(true))?,
        };
        file.rewind()
            .and_then(|()| file.write_all(bytes))
            .and_then(|()| file.set_len(bytes.len() as u64))
            .and_then(|()| file.sync_all())
            .inspect_err(|_| drop(fs::remove_file(&self.next)))?;
        Ok(file)
    }

    fn publish(&self) -> io::Result<()> {
        fs::rename(&self.next, &self.record)?;
        self.sync_folder();
        Ok(())
    }

    /// Best effort: the change is already visible, and some systems cannot sync a folder.
    fn sync_folder(&self) {
        let _ = File::open(folder_of(&self.record)).and_then(|folder| folder.sync_all());
    }
}

impl RecordLock for FileLock {
    fn reserve(&mut self, len: usize) -> io::Result<()> {
        // Written out, because a file that is only extended is given no blocks.
        self.reserved = Some(self.stage(&vec![0; len])?);
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stage(bytes)?;
        self.publish()
    }

    fn remove(&mut self) -> io::Result<()> {
        if_present(fs::remove_file(&self.record))?;
        if_present(fs::remove_file(&self.next))?;
        self.sync_folder();
        Ok(())
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        if self.reserved.take().is_some() {
            let _ = fs::remove_file(&self.next);
        }
        // Closing is not enough while a child that was just forked shares the descriptor.
        let _ = self.lock.unlock();
    }
}

fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    let file = options.write(true).open(path)?;
    // One run under sudo must not lock the folder's owner out. Only root is allowed this.
    #[cfg(unix)]
    if let (Ok(folder), Ok(entry)) = (fs::metadata(folder_of(path)), fs::symlink_metadata(path)) {
        use std::os::unix::fs::{MetadataExt, lchown};
        if entry.is_file() && entry.nlink() == 1 && entry.uid() != folder.uid() {
            let _ = lchown(path, Some(folder.uid()), Some(folder.gid()));
        }
    }
    Ok(file)
}

/// Reads one byte past the limit, so that the caller can tell an oversized file.
fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_RECORD_LEN as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests;
