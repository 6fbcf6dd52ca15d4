use holdfast_stream_resilience::Repair;
use holdfast_types::{Cause, Failure};

/// A failed attempt.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Fault {
    /// What went wrong.
    pub failure: Failure,
    /// The changes of transport that might get past it, best first.
    pub repairs: &'static [Repair],
    /// False if the attempt ended before the backend could hear of the request.
    pub was_a_request: bool,
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self { was_a_request: failure.cause() != Cause::InvalidInput, failure, repairs: &[] }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        fault.failure
    }
}
