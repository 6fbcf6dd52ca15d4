use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use crate::ledger::Ledger;
use crate::record::{Record, State};
use crate::runtime::AtomicU8;
use crate::{Error, Grant};

const OPEN: u8 = 0;
const CANCELLED: u8 = 1;
const COMMITTED: u8 = 2;

/// Settles the race between storing one sign-in and cancelling it: exactly one of them wins.
///
/// The store passes the gate while it holds the record's lock. A cancel that comes later is refused
/// rather than undone, since deleting the grant then could erase a newer sign-in.
#[derive(Clone, Debug, Default)]
pub struct SignInGate(Arc<AtomicU8>);

impl SignInGate {
    /// Stops the sign-in from being stored. Returns `false` if it is too late for that.
    pub fn cancel(&self) -> bool {
        self.settle(CANCELLED)
    }

    fn settle(&self, verdict: u8) -> bool {
        let earlier = self.0.compare_exchange(OPEN, verdict, SeqCst, SeqCst);
        earlier.err().is_none_or(|earlier| earlier == verdict)
    }
}

/// A sign-in that has begun. It holds no lock, and dropping it changes nothing.
pub struct PendingSignIn {
    ledger: Ledger,
    gate: SignInGate,
    sign_outs: u64,
}

holdfast_types::opaque_debug!(PendingSignIn);

impl PendingSignIn {
    pub(crate) async fn begin(ledger: Ledger, gate: SignInGate) -> Result<Self, Error> {
        let record = ledger
            .change(|locked| {
                let record = locked.read()?;
                locked.reserve()?;
                Ok(record)
            })
            .await?;
        Ok(Self { ledger, gate, sign_outs: record.sign_outs })
    }

    /// Stores the grant in place of any other.
    ///
    /// Fails with [`Error::Cancelled`] if the gate was cancelled, or if any process has signed out
    /// since this sign-in began. If the future is dropped, the gate tells whether the write goes on.
    pub async fn commit(self, grant: Grant) -> Result<(), Error> {
        let Self { ledger, gate, sign_outs } = self;
        ledger
            .change(move |locked| {
                if locked.read()?.sign_outs != sign_outs || !gate.settle(COMMITTED) {
                    return Err(Error::Cancelled);
                }
                locked.write(&Record { sign_outs, state: State::SignedIn(grant) })
            })
            .await
    }
}
