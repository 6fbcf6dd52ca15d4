use holdfast_types::{Cause, Failure};

/// Whether a compaction that failed this way on the previous model may be tried on the current one.
///
/// Only a failure that is about the model, or the load on it, qualifies.
pub fn allows_fallback(failure: &Failure) -> bool {
    use Cause::*;
    !failure.bars_fallback()
        && match failure.cause() {
            ContextOverflow | InvalidPrompt | ModelUnavailable => true,
            Throttled | Overloaded | ServerFault => true,
            BadRequest | UnsupportedParameter => matches!(failure.status(), None | Some(400 | 409)),
            ReplyTimeout => failure.status().is_some(),
            _ => false,
        }
}

/// Whether the backend took a remote compaction and then failed to deliver it.
pub(crate) fn is_setback(failure: &Failure) -> bool {
    use Cause::*;
    matches!(failure.cause(), NoCheckpoint | Empty | Cut | IdleTimeout | ReplyTimeout)
}
