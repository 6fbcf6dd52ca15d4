//! What a sweep found.

use std::fmt;

use super::Outcome;
use crate::Fault;

/// A way to mishandle a cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Breach {
    /// It sent the request again after text or part of a call had come.
    Resent,
    /// It did not finish in time.
    Hung,
    /// Text that had come is missing from what it delivered.
    LostText,
    /// It delivered text that the backend did not send, or sent once only.
    ExtraText,
    /// It handed over a call from a turn that did not finish.
    HandedOverCall,
    /// It presented a partial reply as whole.
    ClaimedSuccess,
    /// It made more than three requests, or repeated one that met a spent quota.
    OverBudget,
    /// No request came, or none by the transport asked for, so the cut was not tested.
    NotReached,
}

/// One run of the client.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cut {
    /// Which turn of the recording, counted from 0.
    pub turn: usize,
    /// The fault, which repeats this run when injected.
    pub fault: Fault,
    /// How many requests the client made.
    pub requests: usize,
    /// What it told its caller, unless it hung.
    pub outcome: Option<Outcome>,
    /// What it did wrong.
    pub breaches: Vec<Breach>,
}

/// What a sweep found. It displays as a summary with the first cut for each kind of breach.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Report {
    /// Every cut, in order. Those with no breach keep no text.
    pub cuts: Vec<Cut>,
}

impl Report {
    /// The cuts that the client mishandled.
    pub fn broken(&self) -> impl Iterator<Item = &Cut> {
        self.cuts.iter().filter(|cut| !cut.breaches.is_empty())
    }

    /// Whether it mishandled none.
    pub fn passed(&self) -> bool {
        self.broken().next().is_none()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} cuts, {} mishandled", self.cuts.len(), self.broken().count())?;
        let mut kinds = std::collections::BTreeMap::new();
        for cut in self.broken() {
            for breach in &cut.breaches {
                kinds.entry(breach).or_insert((0, cut)).0 += 1;
            }
        }
        kinds.into_iter().try_for_each(|(breach, (count, first))| {
            write!(f, "\n  {breach}: {count}, first at {} in turn {}", first.fault, first.turn + 1)
        })
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Resent => "sent the request again after output",
            Self::Hung => "hung",
            Self::LostText => "lost delivered text",
            Self::ExtraText => "delivered text that was not sent",
            Self::HandedOverCall => "handed over a call from a cut turn",
            Self::ClaimedSuccess => "claimed success",
            Self::OverBudget => "made too many requests",
            Self::NotReached => "never reached the cut",
        })
    }
}
