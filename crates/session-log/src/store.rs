use std::cmp::Reverse;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::reader::Reader;
use crate::{Error, Log};

/// The longest session name.
pub const MAX_NAME_CHARS: usize = 256;
/// How much of a name a file's name shows, for whoever looks through the folder.
const HINT_CHARS: usize = 32;

/// A folder of logs. It is created, for its owner alone, when the first is locked.
#[derive(Debug, Clone)]
pub struct Store {
    folder: PathBuf,
}

/// A file in a store.
#[derive(Debug)]
#[non_exhaustive]
pub struct Listing {
    /// The session's name, or why its first line cannot be read.
    pub name: Result<String, Error>,
    /// The file's size.
    pub bytes: u64,
    /// When it last changed.
    pub modified: SystemTime,
}

impl Store {
    /// The store in `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// The log of the session with this name, which need not exist yet.
    ///
    /// Any 1 to 256 characters make a name. It is never a path: the file is named by its digest.
    pub fn log(&self, name: &str) -> Result<Log, Error> {
        if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
            return Err(Error::Name);
        }
        let digest = format!("{:.32x}", Sha256::digest(name));
        let hint: String =
            name.chars().filter(char::is_ascii_alphanumeric).take(HINT_CHARS).collect();
        let path = self.folder.join(format!("{hint}_{digest}.jsonl"));
        // A lock outlives its log, since removing it would let two writers lock different files.
        Ok(Log::new(name, path, self.folder.join("locks").join(digest)))
    }

    /// The sessions, most recently changed first. It reads one line of each.
    pub fn list(&self) -> Result<Vec<Listing>, Error> {
        let files = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            files => files.map_err(Error::io(&self.folder))?,
        };
        let mut listings = Vec::new();
        for file in files {
            let path = file.map_err(Error::io(&self.folder))?.path();
            if path.extension().is_none_or(|it| it != "jsonl") {
                continue;
            }
            // A session may be deleted while this runs.
            let Some(opened) = Reader::open(&path).transpose() else { continue };
            let Ok(metadata) = fs::metadata(&path) else { continue };
            listings.push(Listing {
                name: opened.map(|(_, header)| header.name),
                bytes: metadata.len(),
                modified: metadata.modified().map_err(Error::io(&path))?,
            });
        }
        listings.sort_by_key(|listing| Reverse(listing.modified));
        Ok(listings)
    }
}
