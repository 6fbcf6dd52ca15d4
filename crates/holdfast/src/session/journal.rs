use holdfast_compaction::Record;
use holdfast_types::{Failure, Item};

/// Where a [`Driver`](super::Driver) stores a conversation. `()` keeps nothing.
///
/// Its methods do not wait for other tasks, so a turn that is dropped can still store its text.
pub trait Journal: Send {
    /// Stores a record, whole or not at all.
    ///
    /// # Errors
    /// If it cannot. The turn then fails, and the record does not take effect.
    fn store(&mut self, record: &Record) -> Result<(), Failure>;

    /// The history as if it had never been compacted, or `None` if that is gone.
    ///
    /// # Errors
    /// If it cannot be read.
    fn raw(&mut self) -> Result<Option<Vec<Item>>, Failure>;
}

impl Journal for () {
    fn store(&mut self, _: &Record) -> Result<(), Failure> {
        Ok(())
    }

    fn raw(&mut self) -> Result<Option<Vec<Item>>, Failure> {
        Ok(None)
    }
}

#[cfg(feature = "session")]
impl Journal for holdfast_session_log::Writer<'_> {
    fn store(&mut self, record: &Record) -> Result<(), Failure> {
        Ok(self.append(record)?)
    }

    fn raw(&mut self) -> Result<Option<Vec<Item>>, Failure> {
        Ok(Some(self.log().raw()?))
    }
}
