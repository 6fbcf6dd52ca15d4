//! One record in a storage: free to read, and changed only through its lock.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::record::{MAX_RECORD_LEN, Record};
use crate::runtime::{blocking, sleep};
use crate::{Error, Fault, RecordKey, RecordLock, Storage};

/// Outlasts two holders that each wait 30 seconds on a silent issuer.
const LOCK_TIMEOUT: Duration = Duration::from_secs(75);
/// Polling, unlike a blocking lock, can be given up, and ties up no thread.
const LOCK_POLL: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub(crate) struct Ledger {
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) key: RecordKey,
}

impl Ledger {
    pub(crate) async fn read(&self) -> Result<Record, Error> {
        let ledger = self.clone();
        blocking(move || ledger.read_now()).await
    }

    pub(crate) async fn try_lock(&self) -> Result<Option<Locked>, Error> {
        let ledger = self.clone();
        blocking(move || {
            let lock = ledger.storage.try_lock(&ledger.key).map_err(|e| ledger.unwritable(&e))?;
            Ok(lock.map(|lock| Locked { ledger, lock }))
        })
        .await
    }

    pub(crate) async fn lock(&self) -> Result<Locked, Error> {
        let mut waited = Duration::ZERO;
        while waited < LOCK_TIMEOUT {
            if let Some(locked) = self.try_lock().await? {
                return Ok(locked);
            }
            sleep(LOCK_POLL).await;
            waited += LOCK_POLL;
        }
        Err(self.error(Fault::Busy))
    }

    /// Waits for the lock, then runs `change` under it. Once begun, `change` cannot be cancelled.
    pub(crate) async fn change<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Locked) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let mut locked = self.lock().await?;
        blocking(move || change(&mut locked)).await
    }

    fn read_now(&self) -> Result<Record, Error> {
        match self.storage.read(&self.key) {
            Ok(Some(bytes)) => Record::decode(&bytes, &self.key),
            Ok(None) => Ok(Record::default()),
            Err(error) => Err(Fault::Unreadable(error.kind())),
        }
        .map_err(|fault| self.error(fault))
    }

    fn unwritable(&self, error: &io::Error) -> Error {
        self.error(Fault::Unwritable(error.kind()))
    }

    fn error(&self, fault: Fault) -> Error {
        Error::Record { place: self.storage.place(&self.key), fault }
    }
}

/// The record while its lock is held. Every method blocks.
pub(crate) struct Locked {
    ledger: Ledger,
    lock: Box<dyn RecordLock>,
}

impl Locked {
    pub(crate) fn read(&self) -> Result<Record, Error> {
        self.ledger.read_now()
    }

    pub(crate) fn reserve(&mut self) -> Result<(), Error> {
        self.lock.reserve(MAX_RECORD_LEN).map_err(|error| self.ledger.unwritable(&error))
    }

    pub(crate) fn write(&mut self, record: &Record) -> Result<(), Error> {
        let bytes = record.encode(&self.ledger.key).map_err(io::Error::from);
        bytes.and_then(|bytes| self.lock.write(&bytes)).map_err(|e| self.ledger.unwritable(&e))
    }

    pub(crate) fn remove(&mut self) -> Result<(), Error> {
        self.lock.remove().map_err(|error| self.ledger.unwritable(&error))
    }
}
