use holdfast_types::{Model, Request};

use crate::settings::usable;
use crate::{Conversation, Limits, Scope, Section, Settings, Target, estimate};

/// One model call of a conversation, with any compaction that must come first.
///
/// Choosing a model costs nothing until a job names it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Job {
    /// The request, whose `input` holds only what is new. An item whose key the conversation
    /// already has is the same message, and is not added again. With no `system`, the last stays.
    pub request: Request,
    /// The model to go on with.
    pub model: Model,
    /// A fingerprint of the backend and the account. Encrypted items never go to another.
    pub backend: String,
    /// What to do.
    pub goal: Goal,
    /// How to compact.
    pub settings: Settings,
    /// The state of the host's world, or `None` if it is as it was.
    pub sections: Option<Vec<Section>>,
    /// What to tell this model if the conversation began with another one's instructions.
    pub switch_notice: Option<String>,
}

/// What a job is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goal {
    /// A reply, after a compaction if one is due.
    #[default]
    Reply,
    /// A compaction alone.
    Compact,
    /// A compaction, then a reply. This is what a token-budget `new_context` tool asks for.
    CompactThenReply,
}

impl Job {
    /// A job that asks for a reply, with the default settings.
    pub fn new(request: Request, model: Model, backend: impl Into<String>) -> Self {
        Self {
            request,
            model,
            backend: backend.into(),
            goal: Goal::Reply,
            settings: Settings::default(),
            sections: None,
            switch_notice: None,
        }
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits::of(&self.model, &self.settings)
    }

    /// The size at which a window is due, whatever its first request held.
    pub(crate) fn ceiling(&self) -> u64 {
        match self.settings.scope {
            Scope::Total => self.limits().compact_at.min(self.limits().usable),
            Scope::BodyAfterPrefix => self.limits().usable,
        }
    }

    pub(crate) fn target(&self, conversation: &Conversation) -> Target {
        // A model with no label passes encrypted items on, so the one before it still counts.
        let inherited = conversation.last().filter(|last| last.backend == self.backend);
        Target {
            backend: self.backend.clone(),
            model: self.model.slug.clone(),
            comp_hash: self.model.comp_hash.clone().or_else(|| inherited?.comp_hash.clone()),
            usable: Some(usable(&self.model)).filter(|tokens| *tokens != u64::MAX),
        }
    }

    pub(crate) fn instructions<'a>(&'a self, conversation: &'a Conversation) -> Option<&'a str> {
        self.request.system.as_deref().or(conversation.baseline().instructions.as_deref())
    }

    /// The estimate of what precedes the history. Tools count where they travel as an item.
    pub(crate) fn prefix_tokens(&self, conversation: &Conversation) -> u64 {
        let tools = match self.model.responses_lite && !self.request.tools.is_empty() {
            true => serde_json::to_string(&self.request.tools).map_or(0, |json| json.len()),
            false => 0,
        };
        estimate::tokens(self.instructions(conversation).map_or(0, str::len))
            + estimate::tokens(tools)
    }
}
