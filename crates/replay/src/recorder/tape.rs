//! The file that is being recorded. It only ever holds whole turns.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{MAX_RECORDING_BYTES, Recording, Turn};

pub(super) struct Tape {
    path: PathBuf,
    /// Made with the first turn, so that a run with none replaces nothing and leaves nothing.
    file: Option<File>,
    bytes: usize,
    /// How many turns there are, or why there will be no more.
    outcome: io::Result<usize>,
}

impl Tape {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        // The first turn replaces what is at the path, which must not be a link, a pipe or a device.
        let path = match fs::metadata(path) {
            Ok(found) if found.is_file() => fs::canonicalize(path)?,
            Ok(_) => return Err(io::Error::other("it is not a regular file")),
            Err(_) => std::path::absolute(path)?,
        };
        let tape = Self { path, file: None, bytes: 0, outcome: Ok(0) };
        // Better to fail now than after a turn has been paid for.
        tape.draft(&Recording::default().to_jsonl())?;
        Ok(tape)
    }

    pub(super) fn add(&mut self, turn: Turn) {
        if let Ok(turns) = self.outcome {
            self.outcome = self.append(turn).map(|()| turns + 1);
        }
    }

    pub(super) fn take_outcome(&mut self) -> io::Result<usize> {
        std::mem::replace(&mut self.outcome, Ok(0))
    }

    fn append(&mut self, turn: Turn) -> io::Result<()> {
        let whole = Recording::from(turn).to_jsonl();
        let (_header, lines) = whole.split_once('\n').unwrap_or_default();
        let text = if self.file.is_some() { lines } else { &whole };
        if self.bytes + text.len() > MAX_RECORDING_BYTES {
            let limit = MAX_RECORDING_BYTES >> 20;
            return Err(io::Error::other(format!("turns past {limit} MiB were not recorded")));
        }
        match &mut self.file {
            None => self.file = Some(self.draft(text)?.persist(&self.path)?),
            Some(file) => file
                .write_all(text.as_bytes())
                .inspect_err(|_| _ = file.set_len(self.bytes as u64))?,
        }
        self.bytes += text.len();
        Ok(())
    }

    fn draft(&self, text: &str) -> io::Result<NamedTempFile> {
        let folder = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder)?;
        let mut draft = NamedTempFile::new_in(folder)?;
        draft.as_file_mut().write_all(text.as_bytes())?;
        Ok(draft)
    }
}
