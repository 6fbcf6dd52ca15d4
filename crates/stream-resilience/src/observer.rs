use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use holdfast_types::Failure;

/// Something worth noting about how a turn ended.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Observation<'a> {
    /// The backend finished the reply.
    Success,
    /// The account's quota is spent.
    Quota(&'a Failure),
    /// A partial reply was kept.
    Recovery(&'a Failure),
}

/// A hook that hears each [`Observation`]. If it panics, the stream goes on.
#[derive(Clone)]
pub struct Observer(Arc<dyn Fn(Observation<'_>) + Send + Sync>);

holdfast_types::opaque_debug!(Observer);

impl Observer {
    /// Wraps a hook. Let it capture whatever names the call, such as its provider and model.
    pub fn new(hook: impl Fn(Observation<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(hook))
    }

    pub(crate) fn notify(&self, observation: Observation<'_>) {
        // The panic hook has already reported it, and the reply matters more.
        let _ = catch_unwind(AssertUnwindSafe(|| (self.0)(observation)));
    }
}
