//! Whether a compaction is due, and why.

use crate::{Conversation, Job, Reason, Scope, Strategy, estimate};

/// What must happen before the job's request goes out, the most pressing first.
pub(crate) fn due(job: &Job, conversation: &Conversation) -> Option<Reason> {
    if conversation.history().is_empty() {
        return None;
    }
    let tokens = with_held(conversation);
    if let Some(last) = conversation.last() {
        if last.backend != job.backend {
            return Some(Reason::BackendChanged);
        }
        if conversation.is_unreadable {
            return Some(Reason::UnreadableCheckpoint);
        }
        let hashes = last.comp_hash.as_ref().zip(job.model.comp_hash.as_ref());
        if hashes.is_some_and(|(old, new)| old != new) {
            return Some(Reason::CompHashChanged);
        }
        let usable = job.limits().usable;
        let is_smaller = last.model != job.model.slug && last.usable > Some(usable);
        if is_smaller && (tokens > job.ceiling() || tokens >= usable) {
            return Some(Reason::ModelDownshift);
        }
    }
    if conversation.is_full {
        return Some(Reason::Overflow);
    }
    is_over(job, conversation, tokens).then_some(Reason::ContextLimit)
}

pub(crate) fn is_over(job: &Job, conversation: &Conversation, tokens: u64) -> bool {
    let buffer = match job.settings.strategy {
        Strategy::TokenBudget => job.model.token_budget_buffer.unwrap_or(0),
        _ => 0,
    };
    let limits = job.limits();
    let counted = in_scope(job, conversation, tokens);
    counted >= limits.compact_at.saturating_add(buffer)
        || (tokens >= limits.usable && limits.usable != u64::MAX)
}

/// How many of the two token-budget reminders the window has come to.
pub(crate) fn reminders(job: &Job, conversation: &Conversation) -> usize {
    let counted = in_scope(job, conversation, with_held(conversation));
    let left = job.limits().compact_at.saturating_sub(counted);
    match (job.settings.strategy, job.model.token_budget_reminder) {
        (Strategy::TokenBudget, Some(_)) if left == 0 => 2,
        (Strategy::TokenBudget, Some(threshold)) if left <= threshold => 1,
        _ => 0,
    }
}

fn with_held(conversation: &Conversation) -> u64 {
    conversation.tokens().saturating_add(estimate::total(conversation.held()))
}

fn in_scope(job: &Job, conversation: &Conversation, tokens: u64) -> u64 {
    match job.settings.scope {
        Scope::Total => tokens,
        Scope::BodyAfterPrefix => conversation.meter.body(tokens),
    }
}
