//! One compaction, from its first request to its checkpoint. It changes nothing by itself.

use holdfast_types::{Cause, Failure, Item, Usage};

use crate::checkpoint::VERSION;
use crate::estimate::total;
use crate::replacement::{Product, lay_out, with_context};
use crate::retain::is_prompt;
use crate::stages::Stages;
use crate::{
    Call, Checkpoint, Conversation, Covered, Goal, Job, Phase, Reason, Strategy, Target,
    allows_fallback, context,
};

/// The most compaction requests that one job makes: stages, fallback and summary together.
/// With 272,000-token windows, that rebuilds about six million tokens of history.
pub const MAX_CALLS: u32 = 32;
/// After this many remote compactions in a row were not delivered, the next is a summary.
const MAX_SETBACKS: u32 = 2;

#[derive(Debug)]
pub(crate) struct Run {
    /// The window as it was when this began.
    covered: Vec<Item>,
    /// What is compacted: the window, or the raw history behind it.
    source: Vec<Item>,
    /// `None` if the source is put back as it is.
    strategy: Option<Strategy>,
    phase: Phase,
    pub(crate) reason: Reason,
    maker: Target,
    stages: Stages,
    /// Why the previous model could not do it.
    first_failure: Option<Failure>,
    product: Option<Product>,
    usage: Usage,
}

impl Run {
    /// `rebuilt` takes the window's place when the job's backend cannot read that.
    pub(crate) fn new(
        job: &Job,
        conversation: &Conversation,
        reason: Reason,
        rebuilt: Option<Vec<Item>>,
    ) -> Self {
        let phase = match (job.goal, conversation.held()) {
            (Goal::Compact, _) => Phase::StandaloneTurn,
            (_, []) => Phase::MidTurn,
            _ => Phase::PreTurn,
        };
        let fits = |items: &Vec<Item>| {
            let size = total(items) + total(conversation.held()) + job.prefix_tokens(conversation);
            job.goal == Goal::Reply && size < job.ceiling() / 4 * 3
        };
        let strategy = match job.settings.strategy {
            _ if rebuilt.as_ref().is_some_and(fits) => None,
            remote if remote.is_remote() && conversation.setbacks >= MAX_SETBACKS => {
                Some(Strategy::Summary)
            }
            strategy => Some(strategy),
        };
        let maker = match (reason, conversation.last()) {
            (Reason::CompHashChanged | Reason::ModelDownshift, Some(last)) => last.clone(),
            _ => job.target(conversation),
        };
        let covered = conversation.history().to_vec();
        let source = rebuilt.unwrap_or_else(|| covered.clone());
        Self {
            stages: stages(job, conversation, &source, &maker),
            covered,
            source,
            strategy,
            phase,
            reason,
            maker,
            first_failure: None,
            product: None,
            usage: Usage::default(),
        }
    }

    pub(crate) fn is_stale(&self, conversation: &Conversation) -> bool {
        self.covered != conversation.history()
    }

    /// The kind of request that is still needed.
    pub(crate) fn wanted(&self, job: &Job) -> Option<Strategy> {
        match &self.product {
            None => self.strategy.filter(|it| *it != Strategy::TokenBudget),
            Some(Product { summary: None, .. }) if job.settings.portable_summary => {
                Some(Strategy::Summary)
            }
            Some(_) => None,
        }
    }

    /// The job's next compaction request after `made` others, or `None` if it needs no more.
    pub(crate) fn next_call(
        &mut self,
        job: &Job,
        conversation: &Conversation,
        made: u32,
    ) -> Result<Option<Call>, Failure> {
        let Some(strategy) = self.wanted(job) else { return Ok(None) };
        if !self.stages.fits_in(MAX_CALLS.saturating_sub(made), job.settings.may_drop_history) {
            return Err(Failure::new(Cause::NoProgress).with_reason(format!(
                "the history needs more than {MAX_CALLS} compaction requests; \
                 use a model with a larger window, or allow its oldest items to be dropped"
            )));
        }
        let (kind, input) = ((strategy, self.phase, self.reason), self.stages.next());
        Ok(Some(Call::new(job, conversation, kind, &self.maker.model, input, made + 1)))
    }

    /// Takes what came of the last call. An error ends the compaction.
    pub(crate) fn handle(
        &mut self,
        job: &Job,
        conversation: &Conversation,
        output: Result<&[Item], Failure>,
        usage: Usage,
    ) -> Result<(), Failure> {
        add(&mut self.usage, usage);
        let strategy = self.wanted(job).unwrap_or_default();
        match output.and_then(|output| Product::of(strategy, output)) {
            Ok(product) if !self.stages.is_last() => self.stages.advance(product.items),
            Ok(product) => {
                match &mut self.product {
                    Some(native) => native.summary = product.summary,
                    None => self.product = Some(product),
                }
                if self.wanted(job).is_some() {
                    self.stages = stages(job, conversation, &self.source, &self.maker);
                }
            }
            Err(failure) => return self.recover(job, conversation, failure),
        }
        Ok(())
    }

    fn recover(
        &mut self,
        job: &Job,
        conversation: &Conversation,
        failure: Failure,
    ) -> Result<(), Failure> {
        if self.maker.model != job.model.slug && allows_fallback(&failure) {
            self.first_failure = Some(failure);
            self.maker = job.target(conversation);
            self.stages = stages(job, conversation, &self.source, &self.maker);
            return Ok(());
        }
        let overflowed = failure.cause() == Cause::ContextOverflow && !failure.bars_fallback();
        if overflowed && self.stages.shrink() {
            return Ok(());
        }
        Err(match self.first_failure.take() {
            Some(first) => first.with_underlying(failure),
            None => failure,
        })
    }

    pub(crate) fn finish(self, job: &Job, conversation: &Conversation) -> Checkpoint {
        let covered = Covered::of(&self.covered);
        let window = conversation.window().next(&covered);
        let (baseline, context) = context::fresh(job, conversation, window);
        let Product { items, summary } = self.product.unwrap_or_default();

        let taken = total(&items) + total(&context) + total(conversation.held());
        let room = job.ceiling().saturating_sub(taken + baseline.prefix_tokens);
        let replacement = match self.strategy {
            None => with_context(self.source, context),
            Some(Strategy::TokenBudget) => {
                let current = self.source.iter().rfind(|it| is_prompt(it));
                let current = current.filter(|_| self.phase == Phase::MidTurn).cloned();
                lay_out(Strategy::TokenBudget, current.as_slice(), items, context, room)
            }
            Some(strategy) => lay_out(strategy, &self.source, items, context, room),
        };
        Checkpoint {
            version: VERSION,
            strategy: self.strategy,
            phase: self.phase,
            reason: self.reason,
            made_by: self.maker,
            valid_for: job.target(conversation),
            covered,
            window,
            tokens_before: conversation.tokens(),
            tokens_after: baseline.prefix_tokens + total(&replacement),
            baseline,
            usage: self.usage,
            blanked_outputs: self.stages.blanked,
            dropped_items: self.stages.dropped,
            summary,
            replacement,
            unknown: serde_json::Map::new(),
        }
    }
}

fn stages(job: &Job, conversation: &Conversation, source: &[Item], maker: &Target) -> Stages {
    let usable = maker.usable.unwrap_or(u64::MAX);
    Stages::new(source, usable.saturating_sub(job.prefix_tokens(conversation)))
}

fn add(sum: &mut Usage, more: Usage) {
    sum.input_tokens = sum.input_tokens.saturating_add(more.input_tokens);
    sum.cached_tokens = sum.cached_tokens.saturating_add(more.cached_tokens);
    sum.output_tokens = sum.output_tokens.saturating_add(more.output_tokens);
    sum.reasoning_tokens = sum.reasoning_tokens.saturating_add(more.reasoning_tokens);
}
