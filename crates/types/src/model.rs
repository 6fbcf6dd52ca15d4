use serde::{Deserialize, Serialize};

use crate::Effort;

/// What is known of a model. A fact that the catalog does not give stays unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Model {
    /// The name that requests use.
    pub slug: String,
    /// The name to show.
    pub display_name: Option<String>,
    /// Whether the catalog keeps it out of lists.
    pub hidden: bool,
    /// The context window in tokens.
    pub context_window: Option<u64>,
    /// The most that the context window can be raised to.
    pub max_context_window: Option<u64>,
    /// The share of the window that input may fill.
    pub effective_context_window_percent: Option<u64>,
    /// The size at which the catalog advises compacting.
    pub auto_compact_token_limit: Option<u64>,
    /// The size that tool outputs are cut to, in tokens.
    pub tool_output_token_limit: Option<u64>,
    /// With token-budget windows, how many tokens before the limit the model is reminded.
    pub token_budget_reminder: Option<u64>,
    /// With token-budget windows, how many tokens past the limit the window resets.
    pub token_budget_buffer: Option<u64>,
    /// Models with equal labels can read each other's encrypted items.
    pub comp_hash: Option<String>,
    /// The efforts that it accepts; empty if unknown.
    pub efforts: Vec<Effort>,
    /// The effort that it uses unless asked for another.
    pub default_effort: Option<Effort>,
    /// Whether an item in the history can change the effort, keeping the cached prefix.
    pub effort_updates: bool,
    /// Whether it takes tools as an input item, and the Responses-Lite shape.
    pub responses_lite: bool,
    /// Whether it is known to take no images.
    pub text_only: bool,
    /// Whether it can read images at their original size.
    pub original_image_detail: bool,
    /// Whether it offers the Fast tier.
    pub fast_tier: bool,
}

impl Model {
    /// A model of which only the name is known.
    pub fn named(slug: impl Into<String>) -> Self {
        Self { slug: slug.into(), ..Self::default() }
    }
}
