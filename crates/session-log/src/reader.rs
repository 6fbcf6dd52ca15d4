use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use holdfast_compaction::Conversation;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::format::{FORMAT, Header, Signature, Skimmed, VERSION};
use crate::{Entry, Error, MAX_RECORD_BYTES};

const BUFFER_BYTES: usize = 64 << 10;

/// The end of a whole line.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Place {
    pub(crate) offset: u64,
    pub(crate) line: u64,
}

/// Reads a log's lines, and stops before a torn last one.
pub(crate) struct Reader<'a> {
    path: &'a Path,
    file: BufReader<File>,
    text: Vec<u8>,
    pub(crate) place: Place,
}

impl<'a> Reader<'a> {
    /// `None` if there is no log yet, or its first write never finished.
    pub(crate) fn open(path: &'a Path) -> Result<Option<(Self, Header)>, Error> {
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => BufReader::with_capacity(BUFFER_BYTES, file.map_err(Error::io(path))?),
        };
        let mut reader = Self { path, file, text: Vec::new(), place: Place::default() };
        let Some(Signature { format, version }) = reader.next()? else { return Ok(None) };
        if format == FORMAT && version > VERSION {
            return Err(Error::Newer { path: path.to_owned(), version });
        }
        reader.seek(Place::default())?;
        match reader.next::<Header>()? {
            Some(header) if format == FORMAT => Ok(Some((reader, header))),
            _ => Err(reader.damage(reader.place.line, "not a Holdfast session's header")),
        }
    }

    pub(crate) fn seek(&mut self, place: Place) -> Result<(), Error> {
        self.file.seek(SeekFrom::Start(place.offset)).map_err(Error::io(self.path))?;
        self.place = place;
        Ok(())
    }

    /// Checks every remaining line, and applies those that still matter.
    pub(crate) fn replay(&mut self, conversation: &mut Conversation) -> Result<(), Error> {
        let (mut before, mut last_input, mut start) = (self.place, self.place, self.place);
        while let Some(Entry { record, .. }) = self.next()? {
            match record {
                Skimmed::Input(_) => last_input = before,
                Skimmed::Checkpoint(_) => start = last_input,
                Skimmed::Sent(_) | Skimmed::Answer(_) | Skimmed::Setback(_) => {}
            }
            before = self.place;
        }
        self.seek(start)?;
        while let Some(Entry { record, .. }) = self.next()? {
            conversation.apply(record);
        }
        Ok(())
    }

    pub(crate) fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Error> {
        let mut place = self.place;
        let json = loop {
            self.text.clear();
            let mut limited = self.file.by_ref().take(MAX_RECORD_BYTES as u64 + 1);
            let read = limited.read_until(b'\n', &mut self.text).map_err(Error::io(self.path))?;
            if read == 0 {
                self.place = place;
                return Ok(None);
            }
            place = Place { offset: place.offset + read as u64, line: place.line + 1 };
            if read > MAX_RECORD_BYTES {
                return Err(self.damage(place.line, "too long"));
            }
            let json = self.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.text);
            if !json.trim_ascii().is_empty() {
                break json.trim_ascii();
            }
        };
        if let Ok(Ok(value)) = str::from_utf8(json).map(serde_json::from_str) {
            self.place = place;
            return Ok(Some(value));
        }
        if json.contains(&b'\r') {
            return Err(self.damage(place.line, "it ends in a carriage return with no line feed"));
        }
        let syntax = serde_json::from_slice::<IgnoredAny>(json).err();
        // A write that was cut lacks its line end, unless an editor has since added one.
        let is_torn = syntax.as_ref().is_some_and(|it| it.is_eof() || !self.text.ends_with(b"\n"));
        if is_torn && self.only_blanks_remain()? {
            return Ok(None);
        }
        let problem = if syntax.is_some() { "not JSON" } else { "not a record of this format" };
        Err(self.damage(place.line, problem))
    }

    fn only_blanks_remain(&mut self) -> Result<bool, Error> {
        // What follows a line that had no end is another process still writing it.
        if !self.text.ends_with(b"\n") {
            return Ok(true);
        }
        let is_blank =
            |byte: &std::io::Result<u8>| byte.as_ref().is_ok_and(u8::is_ascii_whitespace);
        let other = self.file.by_ref().bytes().find(|byte| !is_blank(byte));
        Ok(other.transpose().map_err(Error::io(self.path))?.is_none())
    }

    fn damage(&self, line: u64, problem: &'static str) -> Error {
        Error::Damaged { path: self.path.to_owned(), line, problem }
    }
}
