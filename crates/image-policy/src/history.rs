//! Copies a history so that its images fit one request.

mod memory;
mod shedding;

use std::fmt;

use holdfast_types::{Item, Locale, Part};

use self::memory::{Memory, Survey, Verdict};
use crate::ImagePolicy;

/// What stands in for a shed image. Changing it would break every running prompt cache.
const SHED_NOTE: &str = "[Image omitted to keep the request small. Ask for it again if needed.]";

/// Fits histories to the request budget, and remembers the images that it has prepared.
///
/// Keep one for the life of a client, and share it between threads and conversations. Its memory
/// is bounded, and only saves time: a result depends on nothing but the history and the budget.
pub struct ImageFitter {
    policy: ImagePolicy,
    memory: Memory,
}

/// A history that is ready to send.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fitted {
    /// The same items under the same keys. One whose images needed nothing is a clone.
    pub items: Vec<Item>,
    /// Bytes that the remaining images take as URLs.
    pub image_bytes: u64,
    /// How many good images became a note, to stay within the budget.
    pub shed: usize,
    /// How many bad images became a note.
    pub unusable: usize,
    /// After a 413, a budget for [`ImageFitter::fit_within`] that is sure to send less: half the
    /// bytes, yet room for the newest image unless it is the only one. `None` if none is left.
    pub tighter_budget: Option<u64>,
}

impl ImageFitter {
    /// A fitter that has seen no image yet.
    pub fn new(policy: ImagePolicy) -> Self {
        Self { policy, memory: Memory::new(policy) }
    }

    /// The policy that it applies.
    pub fn policy(&self) -> &ImagePolicy {
        &self.policy
    }

    /// Copies `history` with every image prepared, or replaced by a note if it is bad or old.
    ///
    /// An image not seen before costs what [`ImagePolicy::prepare`] does, so async callers run
    /// this on a blocking thread. HTTP(S) URLs are left for the backend to read.
    pub fn fit(&self, history: &[Item]) -> Fitted {
        self.fit_within(history, u64::MAX)
    }

    /// As [`fit`](Self::fit), within `budget` bytes if that is less than the policy allows.
    ///
    /// Pass [`Fitted::tighter_budget`] after a 413, and keep passing it for that conversation.
    pub fn fit_within(&self, history: &[Item], budget: u64) -> Fitted {
        let with_images = history.iter().enumerate().filter(|(_, item)| item.sizes().images > 0);
        let surveys: Vec<_> =
            with_images.map(|(at, item)| (at, self.memory.survey(item))).collect();
        let sizes: Vec<Vec<u64>> = surveys.iter().map(|(_, survey)| survey.sizes()).collect();
        let shed = shedding::plan(&sizes, budget.min(self.policy.max_request_bytes()));

        let mut items = history.to_vec();
        let (mut left_to_shed, mut unusable) = (shed, 0);
        for ((at, survey), sizes) in surveys.iter().zip(&sizes) {
            let shed_here = left_to_shed.min(sizes.len());
            left_to_shed -= shed_here;
            unusable += survey.verdicts.len() - sizes.len();
            if shed_here > 0 || !survey.verdicts.iter().all(Verdict::is_ready) {
                let item = &history[*at];
                let copy = self.memory.copy(survey, shed_here, || self.rewrite(survey, shed_here));
                items[*at] = copy.with_origin(item.origin().clone());
            }
        }
        let kept = &sizes.concat()[shed..];
        let tighter_budget = shedding::tighter_budget(kept);
        Fitted { items, image_bytes: kept.iter().sum(), shed, unusable, tighter_budget }
    }

    fn rewrite(&self, survey: &Survey, mut shed: usize) -> Item {
        let mut parts = survey.item.parts();
        let images = parts.iter_mut().filter(|part| matches!(part, Part::Image { .. }));
        for (part, verdict) in images.zip(survey.verdicts.iter()) {
            let Part::Image { url, .. } = part else { continue };
            let problem = match *verdict {
                Verdict::Unusable(problem) => problem,
                _ if shed > 0 => {
                    shed -= 1;
                    *part = Part::Text(SHED_NOTE.into());
                    continue;
                }
                Verdict::Ready { .. } => continue,
                Verdict::Changed { digest, .. } => match self.memory.prepared_url(digest, url) {
                    Ok(prepared) => {
                        *url = String::from(&*prepared).into();
                        continue;
                    }
                    Err(problem) => problem,
                },
            };
            let note = format!("[Image omitted: {}.]", problem.message(Locale::English));
            *part = Part::Text(note.into());
        }
        survey.item.with_parts(&parts)
    }
}

impl fmt::Debug for ImageFitter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImageFitter").field("policy", &self.policy).finish_non_exhaustive()
    }
}
