use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use tempfile::NamedTempFile;

/// The bearer key that clients must present. Its `Debug` hides it.
#[derive(Clone)]
pub struct Key(String);

impl Key {
    /// The key in the file at `path`. If there is none, a random one is stored there, readable by
    /// its owner only. Processes that race to do so end up with the same key.
    ///
    /// # Errors
    /// If the file cannot be read or written, or holds no key.
    pub fn load_or_create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        if !path.try_exists()? {
            let mut random = [0; 24];
            getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
            let folder = path.parent().unwrap_or(path);
            fs::create_dir_all(folder)?;
            let mut file = NamedTempFile::new_in(folder)?;
            writeln!(file, "hf-{}", crate::hex(&random))?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(path) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(lost.error);
                }
                _ => {}
            }
        }
        fs::read_to_string(path)?.parse()
    }

    /// The key itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl FromStr for Key {
    type Err = io::Error;

    /// Takes what RFC 6750 allows in a bearer token, so a key needs no quoting anywhere.
    fn from_str(text: &str) -> io::Result<Self> {
        let key = text.trim_start_matches('\u{feff}').trim();
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte);
        if !(1..=1024).contains(&key.len()) || !key.bytes().all(is_allowed) {
            let rule = "a key is 1 to 1,024 letters, digits or `-._~+/=`";
            return Err(io::Error::new(ErrorKind::InvalidData, rule));
        }
        Ok(Self(key.to_owned()))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}
