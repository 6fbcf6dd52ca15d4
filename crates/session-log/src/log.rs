use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use holdfast_compaction::{Conversation, Record};
use holdfast_types::Item;
use serde::Serialize;
use uuid::Uuid;

use crate::format::{FORMAT, Header, VERSION};
use crate::reader::{Place, Reader};
use crate::{Entry, Error, MAX_RECORD_BYTES};

/// One session's file. Reading takes no lock and changes nothing.
#[derive(Debug)]
pub struct Log {
    name: String,
    path: PathBuf,
    lock_path: PathBuf,
    /// The session that was last caught up with, and how far.
    seen: Option<(Uuid, Place)>,
}

/// The right to change a log. Dropping it, or dying, lets the next process in.
#[derive(Debug)]
pub struct Writer<'a> {
    log: &'a mut Log,
    /// The id of the session that was caught up with under this lock.
    id: Option<Uuid>,
    lock: File,
}

/// Closing is not enough while a child that was just forked shares the descriptor.
impl Drop for Writer<'_> {
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

impl Log {
    pub(crate) fn new(name: &str, path: PathBuf, lock_path: PathBuf) -> Self {
        Self { name: name.to_owned(), path, lock_path, seen: None }
    }

    /// The session's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file, which exists from the first record on.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The conversation as it stands.
    pub fn read(&self) -> Result<Conversation, Error> {
        let (mut reader, header) = self.open_existing()?;
        let mut conversation = Conversation::new(header.id);
        reader.replay(&mut conversation)?;
        Ok(conversation)
    }

    /// Every entry, oldest first, one in memory at a time.
    pub fn for_each(&self, mut visit: impl FnMut(Entry)) -> Result<(), Error> {
        let (mut reader, _) = self.open_existing()?;
        while let Some(entry) = reader.next()? {
            visit(entry);
        }
        Ok(())
    }

    /// The conversation as if it had never been compacted.
    pub fn raw(&self) -> Result<Vec<Item>, Error> {
        let mut items = Vec::new();
        self.for_each(|entry| items.extend(entry.record.into_raw()))?;
        Ok(items)
    }

    /// Takes the log, or gives `None` while another writer has it.
    pub fn try_lock(&mut self) -> Result<Option<Writer<'_>>, Error> {
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        let locks = self.lock_path.parent().unwrap_or(&self.lock_path);
        folder.recursive(true).create(locks).map_err(Error::io(locks))?;

        let lock = open_private(&self.lock_path).map_err(Error::io(&self.lock_path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Writer { log: self, id: None, lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::io(&self.lock_path)(error)),
        }
    }

    fn open_existing(&self) -> Result<(Reader<'_>, Header), Error> {
        Reader::open(&self.path)?.ok_or_else(|| Error::Missing(self.name.clone()))
    }

    fn torn_path(&self) -> PathBuf {
        self.path.with_extension("torn")
    }

    /// Moves whatever follows the last whole line to the `.torn` file.
    fn set_aside(&self, end: u64) -> io::Result<()> {
        let mut file = OpenOptions::new().read(true).write(true).open(&self.path)?;
        file.seek(SeekFrom::Start(end))?;
        let mut aside = open_private(&self.torn_path())?;
        io::copy(&mut file, &mut aside)?;
        aside.write_all(b"\n")?;
        aside.sync_data()?;
        file.set_len(end)
    }
}

impl Writer<'_> {
    /// The log.
    pub fn log(&self) -> &Log {
        self.log
    }

    /// Applies what other processes stored since this log's last catch-up, in time proportional to
    /// that. `conversation` is the one from last time, with every appended record applied.
    ///
    /// Gives the file that a torn last line was moved to, if there was one.
    pub fn catch_up(&mut self, conversation: &mut Conversation) -> Result<Option<PathBuf>, Error> {
        let log = &mut *self.log;
        let length = match fs::metadata(&log.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => 0,
            metadata => metadata.map_err(Error::io(&log.path))?.len(),
        };
        // After a failure the conversation may be half updated, so the next try starts over.
        let seen = log.seen.take();
        let (id, end) = match Reader::open(&log.path)? {
            Some((mut reader, header)) => {
                match seen {
                    Some((id, end)) if id == header.id && (1..=length).contains(&end.offset) => {
                        reader.seek(end)?
                    }
                    _ => *conversation = Conversation::new(header.id),
                }
                reader.replay(conversation)?;
                (header.id, reader.place)
            }
            None => {
                *conversation = Conversation::new(Uuid::now_v7());
                (conversation.window().id, Place::default())
            }
        };
        let is_torn = end.offset < length;
        if is_torn {
            log.set_aside(end.offset).map_err(Error::io(&log.path))?;
        }
        (log.seen, self.id) = (Some((id, end)), Some(id));
        Ok(is_torn.then(|| log.torn_path()))
    }

    /// Stores a record on one line, and waits until it is on disk if losing it would lose anything.
    pub fn append(&mut self, record: &Record) -> Result<(), Error> {
        if self.id.is_none() {
            self.catch_up(&mut Conversation::default())?;
        }
        let at = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_secs());
        let mut text = line(&Entry { at, record });
        if text.len() > MAX_RECORD_BYTES {
            return Err(Error::TooLarge);
        }
        // A write that fails may leave part of a line, which only another catch-up can tell.
        let (Some(id), Some((_, mut end))) = (self.id.take(), self.log.seen.take()) else {
            return Err(Error::Missing(self.log.name.clone()));
        };
        if end.offset == 0 {
            let name = self.log.name.clone();
            text.splice(..0, line(&Header { format: FORMAT.into(), version: VERSION, name, id }));
            end.line += 1;
        }
        let is_precious = !matches!(record, Record::Sent(_) | Record::Setback {});
        let path = &self.log.path;
        let offset = write(path, end.offset, &text, is_precious).map_err(Error::io(path))?;
        (self.log.seen, self.id) = (Some((id, Place { offset, line: end.line + 1 })), Some(id));
        Ok(())
    }

    /// Removes the log, readable or not, and anything set aside from it.
    pub fn delete(self) -> Result<(), Error> {
        self.log.seen = None;
        let remove = |path: &Path| match fs::remove_file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            result => result.map(|()| true).map_err(Error::io(path)),
        };
        remove(&self.log.torn_path())?;
        remove(&self.log.path)?.then_some(()).ok_or_else(|| Error::Missing(self.log.name.clone()))
    }
}

/// Nothing here has a map with keys that are not strings, which alone can fail.
fn line(value: &impl Serialize) -> Vec<u8> {
    let mut text = serde_json::to_vec(value).unwrap_or_default();
    text.push(b'\n');
    text
}

/// Appends at `end`, and gives the new end.
fn write(path: &Path, end: u64, text: &[u8], syncs: bool) -> io::Result<u64> {
    let mut file = open_private(path)?;
    let mut last = [b'\n'];
    if end > 0 {
        file.seek(SeekFrom::Start(end - 1))?;
        file.read_exact(&mut last)?;
    }
    if last != [b'\n'] {
        file.write_all(b"\n")?;
    }
    file.write_all(text)?;
    if syncs {
        file.sync_data()?;
    }
    #[cfg(unix)]
    if let (0, Some(folder)) = (end, path.parent()) {
        File::open(folder)?.sync_all()?;
    }
    file.stream_position()
}

fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path)
}
