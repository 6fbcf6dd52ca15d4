//! The records of pi-codex-compact, in both of its formats.

use holdfast_compaction::{Strategy, guess_origin};
use holdfast_types::{Item, ItemKind};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::entry::object;
use super::{Base, Entry, Flaw, Own};

const KIND: &str = "openai-codex-native-compaction";
const BYPASS_KIND: &str = "openai-codex-native-compaction-bypass";
/// Another extension's kind, whose summary is a placeholder too.
const OTHER_STUB_KIND: &str = "pi-codex-remote-compaction";

/// A checkpoint that pi-codex-compact stored.
#[derive(Debug)]
#[non_exhaustive]
pub struct Native {
    /// How it was made.
    pub strategy: Strategy,
    /// The provider that can read it.
    pub provider: String,
    /// The model that it is valid for, which after a transition is not its maker.
    pub model: String,
    /// That model's compatibility label.
    pub comp_hash: Option<String>,
    /// The replacement, then the message that was held aside while it was made.
    pub items: Vec<Item>,
}

pub(super) enum Found<'b> {
    Nothing,
    /// This model replays the raw path.
    Bypass,
    /// The extension stood aside, and Pi's own rule applies.
    TokenBudget,
    Summary(&'b str),
    Checkpoint(Base<'b>),
    Flawed(Flaw),
}

pub(super) fn find<'b>(entry: &'b Entry<'_>, model_key: &str) -> Found<'b> {
    let is_budget = |raw| object(raw).get("strategy") == Some("token-budget");
    let found = |base: Option<_>| base.map_or(Found::Flawed(Flaw::Malformed), Found::Checkpoint);
    let read = |raw: Option<&RawValue>| found(raw.and_then(native).map(Base::Native));
    let read_own = |raw| found(Own::read(&object(raw)).map(|own| Base::Own(Box::new(own))));
    match (entry.kind(), entry.custom_type.as_deref()) {
        ("custom", Some(KIND)) if is_budget(entry.data) => Found::TokenBudget,
        ("custom", Some(KIND)) => read(entry.data),
        ("custom", Some(Own::KIND)) => read_own(entry.data),
        ("custom", Some(BYPASS_KIND)) => {
            let bypass = object(entry.data);
            let applies = bypass.get("version") == Some(1)
                && bypass.get::<String>("targetModelKey").as_deref() == Some(model_key);
            if applies { Found::Bypass } else { Found::Nothing }
        }
        ("compaction", _) => match (object(entry.details).get("kind"), &entry.summary) {
            (Some(KIND), _) if !is_budget(entry.details) => read(entry.details),
            (Some(Own::KIND), _) => read_own(entry.details),
            (Some(OTHER_STUB_KIND), _) => Found::Flawed(Flaw::Stub),
            (_, Some(summary)) => Found::Summary(summary),
            (_, None) => Found::Flawed(Flaw::Malformed),
        },
        _ => Found::Nothing,
    }
}

impl Entry<'_> {
    /// Whether it is a compaction whose summary is a placeholder, which no model may be shown.
    pub fn is_stub(&self) -> bool {
        let details = object(self.details);
        self.kind() == "compaction"
            && matches!(details.get("kind"), Some(KIND | OTHER_STUB_KIND))
            && details.get("strategy") != Some("token-budget")
    }
}

fn native(raw: &RawValue) -> Option<Native> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Record {
        kind: String,
        version: u32,
        #[serde(default)]
        strategy: Strategy,
        model_key: String,
        comp_hash: Option<String>,
        replacement_history: Vec<Item>,
        #[serde(default)]
        preserved_input: Vec<Item>,
    }

    let record: Record = serde_json::from_str(raw.get()).ok()?;
    let history = &record.replacement_history;
    let is_checkpoint = |item: &Item| item.kind() == ItemKind::Checkpoint;
    let is_sound = match (record.version, record.strategy) {
        (1 | 2, Strategy::V2) => {
            history.iter().position(is_checkpoint).is_some_and(|at| at + 1 == history.len())
        }
        (1, Strategy::V1) => !history.is_empty(),
        _ => false,
    };
    let has_empty = history.iter().any(|it| is_checkpoint(it) && it.sizes().encrypted == 0);
    let [provider, _, model] = record.model_key.splitn(3, ':').collect::<Vec<_>>()[..] else {
        return None;
    };
    let items = record.replacement_history.into_iter().chain(record.preserved_input);
    (record.kind == KIND && is_sound && !has_empty).then(|| Native {
        strategy: record.strategy,
        provider: provider.to_owned(),
        model: model.to_owned(),
        comp_hash: record.comp_hash,
        items: items.map(guess_origin).collect(),
    })
}
