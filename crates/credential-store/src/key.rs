use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use crate::Error;

/// Short enough to be a file name everywhere, with room for a suffix.
const MAX_PART_LEN: usize = 64;

/// Names a record as `scope/provider`. The default is `dsh-codex/openai-codex`.
///
/// Each part is 1 to 64 of `a-z`, `0-9`, `-` and `_`, so that a key is also a safe path, and two
/// keys never share a file on a file system that ignores case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordKey(Cow<'static, str>);

impl RecordKey {
    /// The key as it is written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for RecordKey {
    fn default() -> Self {
        Self(Cow::Borrowed("dsh-codex/openai-codex"))
    }
}

impl FromStr for RecordKey {
    type Err = Error;

    fn from_str(key: &str) -> Result<Self, Error> {
        let is_part = |part: &str| {
            (1..=MAX_PART_LEN).contains(&part.len())
                && part.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
        };
        match key.split_once('/') {
            Some((scope, provider)) if is_part(scope) && is_part(provider) => {
                Ok(Self(key.to_owned().into()))
            }
            _ => Err(Error::InvalidKey),
        }
    }
}

impl fmt::Display for RecordKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
