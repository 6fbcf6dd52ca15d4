//! What a fitter remembers, so that a long conversation prepares each image once.
//!
//! Verdicts are tiny and outlive the pixels, so an image that was shed long ago can still be
//! counted without being prepared again.

use std::convert::Infallible;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use holdfast_types::{Item, ItemKey, Part};
use quick_cache::sync::Cache;
use quick_cache::{DefaultHashBuilder, Weighter};
use sha2::{Digest as _, Sha256};

use crate::{ImagePolicy, Problem, prepare};

/// About 8 MiB when full, and more images than any set of live conversations holds.
const MAX_VERDICTS: usize = 65_536;
/// For prepared images, and again for whole items: six full requests at the default budget.
const MAX_BYTES: u64 = 128 << 20;
/// Stands for an entry's bookkeeping, so that small entries are bounded too.
const ENTRY_BYTES: u64 = 512;

type Digest = [u8; 32];

#[derive(Clone, Copy)]
pub(super) enum Verdict {
    /// The URL can be sent as it is.
    Ready {
        bytes: u64,
    },
    /// Its prepared form must be sent in its place.
    Changed {
        bytes: u64,
        digest: Digest,
    },
    Unusable(Problem),
}

impl Verdict {
    pub(super) fn is_ready(&self) -> bool {
        matches!(self, Self::Ready { .. })
    }
}

/// An item with a verdict on each of its images.
#[derive(Clone)]
pub(super) struct Survey {
    pub(super) item: Item,
    pub(super) verdicts: Arc<[Verdict]>,
    /// The copy that was last sent, and how many of its images were shed.
    copy: Option<(usize, Item)>,
}

impl Survey {
    /// What each usable image adds to a request.
    pub(super) fn sizes(&self) -> Vec<u64> {
        let size = |verdict: &Verdict| match *verdict {
            Verdict::Ready { bytes } | Verdict::Changed { bytes, .. } => Some(bytes),
            Verdict::Unusable(_) => None,
        };
        self.verdicts.iter().filter_map(size).collect()
    }
}

pub(super) struct Memory {
    policy: ImagePolicy,
    /// By item, so that a history seen before is not even parsed.
    surveys: Cache<ItemKey, Survey, ByBytes>,
    /// By content, for callers whose items are parsed anew for each request.
    verdicts: Cache<Digest, Verdict>,
    prepared: Cache<Digest, Arc<str>, ByBytes>,
}

impl Memory {
    pub(super) fn new(policy: ImagePolicy) -> Self {
        let bytes = MAX_BYTES.max(2 * policy.max_request_bytes());
        let verdicts = Cache::new(MAX_VERDICTS);
        Self { policy, surveys: by_bytes(bytes), verdicts, prepared: by_bytes(bytes) }
    }

    pub(super) fn survey(&self, item: &Item) -> Survey {
        // An edited item keeps its key, so the key alone proves nothing.
        if let Some(known) = self.surveys.get(&item.key()).filter(|it| it.item.same_json(item)) {
            return known;
        }
        let judge = |part: &Part<'_>| match part {
            Part::Image { url, .. } => Some(self.verdict(url)),
            _ => None,
        };
        let verdicts = item.parts().iter().filter_map(judge).collect();
        let survey = Survey { item: item.clone(), verdicts, copy: None };
        self.surveys.insert(item.key(), survey.clone());
        survey
    }

    /// The same copy as last time, if it will do: later layers compare clones without reading them.
    pub(super) fn copy(&self, survey: &Survey, shed: usize, make: impl FnOnce() -> Item) -> Item {
        if let Some((_, copy)) = survey.copy.as_ref().filter(|(before, _)| *before == shed) {
            return copy.clone();
        }
        let copy = make();
        self.surveys
            .insert(copy.key(), Survey { copy: Some((shed, copy.clone())), ..survey.clone() });
        copy
    }

    pub(super) fn prepared_url(&self, digest: Digest, url: &str) -> Result<Arc<str>, Problem> {
        self.prepared.get_or_insert_with(&digest, || self.prepare(url))
    }

    fn verdict(&self, url: &str) -> Verdict {
        if has_scheme(url, "https://") || has_scheme(url, "http://") {
            return Verdict::Ready { bytes: url.len() as u64 };
        }
        let digest = Sha256::digest(url).into();
        // Threads that meet the same new image wait here for the first of them.
        let Ok(verdict) = self.verdicts.get_or_insert_with(&digest, || {
            Ok::<_, Infallible>(match self.prepare(url) {
                Ok(prepared) if *prepared == *url => Verdict::Ready { bytes: url.len() as u64 },
                Ok(prepared) => {
                    let bytes = prepared.len() as u64;
                    self.prepared.insert(digest, prepared);
                    Verdict::Changed { bytes, digest }
                }
                Err(problem) => Verdict::Unusable(problem),
            })
        });
        verdict
    }

    fn prepare(&self, url: &str) -> Result<Arc<str>, Problem> {
        #[cfg(test)]
        tests::PREPARED.set(tests::PREPARED.get() + 1);
        Ok(prepare::prepare(&self.policy, &read_data_url(url)?)?.data_url().into())
    }
}

fn has_scheme(url: &str, scheme: &str) -> bool {
    url.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme))
}

/// The declared media type is ignored, since tools often get it wrong.
fn read_data_url(url: &str) -> Result<Vec<u8>, Problem> {
    let data = url.split_once(',').filter(|_| has_scheme(url, "data:"));
    let (header, data) = data.ok_or(Problem::NotAnImage)?;
    prepare::check_length(data.len() as u64 / 4 * 3)?;
    if !header.rsplit(';').next().is_some_and(|last| last.eq_ignore_ascii_case("base64")) {
        return Ok(data.into());
    }
    // The `base64` command wraps its lines.
    let data: String = data.split_ascii_whitespace().collect();
    STANDARD_PAD_INDIFFERENT.decode(data).map_err(|_| Problem::Damaged)
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Digest, Arc<str>> for ByBytes {
    fn weight(&self, _: &Digest, url: &Arc<str>) -> u64 {
        ENTRY_BYTES + url.len() as u64
    }
}

impl Weighter<ItemKey, Survey> for ByBytes {
    fn weight(&self, _: &ItemKey, survey: &Survey) -> u64 {
        let copy = survey.copy.as_ref().map_or(0, |(_, copy)| copy.json().len());
        ENTRY_BYTES + (survey.item.json().len() + copy + size_of_val(&*survey.verdicts)) as u64
    }
}

fn by_bytes<K: Eq + std::hash::Hash, V: Clone>(capacity: u64) -> Cache<K, V, ByBytes>
where
    ByBytes: Weighter<K, V>,
{
    // The capacity is divided among shards of at least 32 entries each. Expecting no more than
    // that leaves one shard, in which a large image still has room.
    Cache::with(32, capacity, ByBytes, DefaultHashBuilder::default(), Default::default())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use holdfast_types::Role;

    use super::*;
    use crate::ImageFitter;

    thread_local!(pub(super) static PREPARED: Cell<usize> = const { Cell::new(0) });

    #[test]
    fn a_long_conversation_prepares_each_image_once() {
        // A one-pixel GIF whose colour is `turn`. A GIF is never ready as it is.
        let item = |turn: u8| {
            let screen = b"GIF89a\x01\0\x01\0\x80\0\0";
            let frame = b",\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0;";
            let gif = STANDARD_PAD_INDIFFERENT.encode([screen, &[turn; 6][..], frame].concat());
            let url = format!("data:image/gif;base64,{gif}").into();
            Item::message(Role::User, &[Part::Image { url, detail: None }])
        };
        let fitter = ImageFitter::new(ImagePolicy::default());
        for turns in 1..=40 {
            // Built anew each turn, as a gateway's history is.
            let history: Vec<_> = (0..turns).map(item).collect();
            let fitted = fitter.fit_within(&history, 1500);
            assert_eq!((fitted.unusable, PREPARED.get()), (0, turns.into()));
            assert!(turns < 40 || fitted.shed > 0);
        }
    }
}
