//! Where records rest. A storage moves bytes; the store gives them meaning.

mod file;
mod memory;

use std::io;

pub use file::FileStorage;
pub use memory::MemoryStorage;

use crate::RecordKey;

/// Holds records by key. Its methods may block: the store calls them off the async runtime.
pub trait Storage: Send + Sync + 'static {
    /// The record as it was last written whole, if there is one. Takes no lock.
    fn read(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>>;

    /// Takes the record's lock, or returns `None` if another task or process holds it.
    ///
    /// The lock must be freed when it is dropped, and when its process dies.
    fn try_lock(&self, key: &RecordKey) -> io::Result<Option<Box<dyn RecordLock>>>;

    /// Where a person would find the record, for messages.
    fn place(&self, key: &RecordKey) -> String;
}

/// The sole right to change one record.
pub trait RecordLock: Send {
    /// Sets aside what the next [`write`](Self::write) of up to `len` bytes will need, or fails now.
    fn reserve(&mut self, len: usize) -> io::Result<()>;

    /// Replaces the record. Whatever happens, readers see the old bytes or the new ones.
    fn write(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// Deletes the record, if there is one.
    fn remove(&mut self) -> io::Result<()>;
}
