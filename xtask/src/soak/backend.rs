//! The soak's backend, which chooses each fault and keeps its own account of what it sent.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use holdfast_replay::{Backend, Received, Refusal, Script, Turn};
use serde_json::{Value, json};

pub(super) const COMPACT_AT: u64 = 9_000;
const TOKENS_AN_ITEM: u64 = 1_000;
/// A number spelt as no serializer would, which must come back as it went.
const ODD_ITEM: &str = r#"{"type":"future_item","weight":1.50}"#;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    Whole,
    WholeCall,
    CutEarly,
    CutInText,
    EndInText,
    CutInCall,
    StallEarly,
    StallInText,
    Throttled,
    Overloaded,
    TokenRefused,
    Quota,
}

/// How often each fate comes, in a thousand attempts.
const ODDS: [(Fate, u32); 11] = [
    (Fate::WholeCall, 150),
    (Fate::CutEarly, 40),
    (Fate::CutInText, 30),
    (Fate::EndInText, 20),
    (Fate::CutInCall, 30),
    (Fate::StallEarly, 1),
    (Fate::StallInText, 1),
    (Fate::Throttled, 40),
    (Fate::Overloaded, 40),
    (Fate::TokenRefused, 3),
    (Fate::Quota, 10),
];

impl Fate {
    pub(super) fn has_text(self) -> bool {
        use Fate::*;
        matches!(self, Whole | WholeCall | CutInText | EndInText | CutInCall | StallInText)
    }
}

#[derive(Clone)]
pub(super) struct Ledger(Arc<Mutex<Entries>>);

#[derive(Default)]
pub(super) struct Entries {
    seed: u64,
    /// For each turn under way: the fate of each attempt, and the input of the last.
    turns: HashMap<u64, (Vec<Fate>, Vec<String>)>,
    compactions: u64,
    broken: Vec<String>,
    pub(super) tally: BTreeMap<String, u64>,
}

pub(super) fn text_of(id: u64) -> String {
    format!("This is the reply to {id}, in several déltas")
}

impl Ledger {
    pub(super) fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Entries { seed, ..Entries::default() })))
    }

    pub(super) fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn serve(&self) -> Result<Backend> {
        let ledger = self.clone();
        Ok(Backend::builder().logging(false).answer_with(move |it| ledger.entries().answer(it))?)
    }

    pub(super) fn take(&self, id: u64) -> (Vec<Fate>, Vec<String>) {
        self.entries().turns.remove(&id).unwrap_or_default()
    }

    /// Fails if the backend saw a promise broken, and else sums the run up.
    pub(super) fn close(&self) -> Result<String> {
        let Entries { broken, tally, compactions, .. } = &*self.entries();
        ensure!(broken.is_empty(), "{} breaches, the first: {}", broken.len(), broken[0]);
        Ok(format!("{compactions} compaction requests; turns ended as {tally:?}"))
    }
}

impl Entries {
    fn answer(&mut self, request: &Received) -> Turn {
        let input = Vec::from_iter(request.full_raw_input().iter().map(|it| it.get().to_owned()));
        let prompts = Vec::from_iter(input.iter().filter_map(|item| {
            serde_json::from_str::<Value>(item).ok()?["content"][0]["text"]
                .as_str()?
                .strip_prefix("turn ")?
                .parse::<u64>()
                .ok()
        }));
        let mut check = |holds: bool, what: &str| {
            self.broken.extend((!holds).then(|| format!("{what} in {input:?}")));
        };
        check(prompts.is_sorted_by(|a, b| a < b), "promise 6: a message twice, or out of order");
        check(input.iter().all(|it| !it.contains("unfinished")), "promise 6: part of a compaction");
        check(
            input.iter().all(|it| !it.contains("future_item") || it == ODD_ITEM),
            "promise 5: an altered item",
        );

        if input.last().is_some_and(|item| item.contains("compaction_trigger")) {
            self.compactions += 1;
            return match self.compactions % 5 {
                0 => Script::new().compaction("unfinished").cut(),
                _ => Script::new().compaction("whole").completed(),
            };
        }
        let id = prompts.last().copied().unwrap_or_default();
        let (fates, last_input) = self.turns.entry(id).or_default();
        let mut roll = fastrand::Rng::with_seed(
            self.seed ^ (id << 8 | fates.len() as u64).wrapping_mul(0x9e37_79b9),
        )
        .u32(..1000);
        let drawn =
            ODDS.iter().find(|(_, odds)| roll.checked_sub(*odds).map(|left| roll = left).is_none());
        let fate = drawn.map_or(Fate::Whole, |(fate, _)| *fate);
        fates.push(fate);
        let script =
            Script::new().usage(input.len() as u64 * TOKENS_AN_ITEM, 0, 0, 0).reasoning("Hm");
        *last_input = input;
        play(fate, script, &text_of(id), request.header("authorization").unwrap_or_default())
    }
}

/// Each refusal quotes the token, as a careless server might.
fn play(fate: Fate, script: Script, text: &str, token: &str) -> Turn {
    match fate {
        Fate::Whole => script.item(ODD_ITEM).text(text).completed(),
        Fate::WholeCall => script.text(text).tool_call("shell", "{}").completed(),
        Fate::CutEarly => script.cut(),
        Fate::CutInText => script.open_text(text).cut(),
        Fate::EndInText => script.open_text(text).end(),
        Fate::CutInCall => script.text(text).open_call("shell", r#"{"cmd":"r"#).cut(),
        Fate::StallEarly => script.stall(),
        Fate::StallInText => script.open_text(text).stall(),
        Fate::Throttled => {
            Refusal::error(429, "rate_limit_exceeded", token).header("retry-after", "0").into()
        }
        Fate::Overloaded => script.failed("server_is_overloaded", token),
        Fate::TokenRefused => Refusal::error(401, "token_expired", token).into(),
        Fate::Quota => {
            Turn::failure(429, json!({"error": {"type": "usage_limit_reached"}}).to_string())
        }
    }
}
