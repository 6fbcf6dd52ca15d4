use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use super::{RecordLock, Storage};
use crate::RecordKey;

/// Records in memory, for tests. Clones share them, as processes share a folder.
#[derive(Clone, Default)]
pub struct MemoryStorage(Arc<Mutex<HashMap<RecordKey, Slot>>>);

holdfast_types::opaque_debug!(MemoryStorage);

#[derive(Default)]
struct Slot {
    bytes: Option<Vec<u8>>,
    locked: bool,
}

impl MemoryStorage {
    fn with<T>(&self, key: &RecordKey, change: impl FnOnce(&mut Slot) -> T) -> T {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        change(slots.entry(key.clone()).or_default())
    }
}

impl Storage for MemoryStorage {
    fn read(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        Ok(self.with(key, |slot| slot.bytes.clone()))
    }

    fn try_lock(&self, key: &RecordKey) -> io::Result<Option<Box<dyn RecordLock>>> {
        if self.with(key, |slot| std::mem::replace(&mut slot.locked, true)) {
            return Ok(None);
        }
        Ok(Some(Box::new(MemoryLock { storage: self.clone(), key: key.clone() })))
    }

    fn place(&self, key: &RecordKey) -> String {
        format!("memory:{key}")
    }
}

struct MemoryLock {
    storage: MemoryStorage,
    key: RecordKey,
}

impl RecordLock for MemoryLock {
    fn reserve(&mut self, _len: usize) -> io::Result<()> {
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.storage.with(&self.key, |slot| slot.bytes = Some(bytes.to_vec()));
        Ok(())
    }

    fn remove(&mut self) -> io::Result<()> {
        self.storage.with(&self.key, |slot| slot.bytes = None);
        Ok(())
    }
}

impl Drop for MemoryLock {
    fn drop(&mut self) {
        self.storage.with(&self.key, |slot| slot.locked = false);
    }
}
