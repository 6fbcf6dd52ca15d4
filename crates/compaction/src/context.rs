//! The host's world state: sent whole when a window opens, and as differences within it.

use holdfast_types::{Item, Origin, Part, Role};
use serde::{Deserialize, Serialize};

use crate::{Conversation, Job, Sent, Strategy, Window, trigger};

/// A named piece of what the model should know, such as its permissions or working folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    /// Tells it from the others.
    pub name: String,
    /// Whom it speaks as. Neighbours with one role share a message.
    pub role: Role,
    /// What it says.
    pub text: String,
}

/// What the model has been told in this window, apart from the conversation itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    /// The system prompt.
    pub instructions: Option<String>,
    /// The model that the conversation began with.
    pub first_model: Option<String>,
    /// The estimate of the system prompt, and of the tools where they count.
    pub prefix_tokens: u64,
    /// The host's sections.
    pub sections: Vec<Section>,
    /// How many token-budget reminders it has had.
    pub reminders: usize,
}

const REMINDERS: [&str; 2] = [
    "This context window is nearly spent. Save what you will need, since the next starts empty.",
    "This context window is spent. Save what you will need now, then start a new one.",
];

fn baseline(job: &Job, conversation: &Conversation) -> Baseline {
    let known = conversation.baseline();
    Baseline {
        instructions: job.instructions(conversation).map(str::to_owned),
        first_model: known.first_model.clone().or_else(|| Some(job.model.slug.clone())),
        prefix_tokens: job.prefix_tokens(conversation),
        sections: job.sections.as_ref().unwrap_or(&known.sections).clone(),
        reminders: 0,
    }
}

/// The whole context, for the start of `window`.
pub(crate) fn fresh(
    job: &Job,
    conversation: &Conversation,
    window: Window,
) -> (Baseline, Vec<Item>) {
    let baseline = baseline(job, conversation);
    let has_switched = baseline.first_model.as_ref() != Some(&job.model.slug)
        || conversation.last().is_some_and(|last| last.model != job.model.slug);
    let mut items = messages(job, has_switched, baseline.sections.iter());
    if job.settings.strategy == Strategy::TokenBudget {
        let at = items.iter().take_while(|it| !is_user(it)).count();
        items.insert(at, window_notice(window));
    }
    (baseline, items)
}

/// The record of the job's next request, with whatever the model has not yet been told.
pub(crate) fn sent(job: &Job, conversation: &Conversation) -> Sent {
    let known = conversation.baseline();
    let (mut baseline, mut context) = match conversation.last() {
        None => fresh(job, conversation, conversation.window()),
        Some(last) => {
            let baseline = baseline(job, conversation);
            let changed = baseline.sections.iter().filter(|it| !known.sections.contains(it));
            let mut context = messages(job, last.model != job.model.slug, changed);
            let is_gone = |old: &&Section| baseline.sections.iter().all(|it| it.name != old.name);
            context.extend(known.sections.iter().filter(is_gone).map(|old| {
                Item::developer(format!("The earlier context on {} no longer applies.", old.name))
            }));
            (baseline, context)
        }
    };
    baseline.reminders = trigger::reminders(job, conversation).max(known.reminders);
    if baseline.reminders > known.reminders {
        context.push(Item::developer(REMINDERS[baseline.reminders - 1]));
    }
    Sent {
        target: job.target(conversation),
        context,
        baseline: Some(baseline).filter(|it| it != known),
    }
}

fn messages<'a>(
    job: &'a Job,
    has_switched: bool,
    sections: impl Iterator<Item = &'a Section>,
) -> Vec<Item> {
    let notice = job.switch_notice.as_deref().filter(|_| has_switched);
    let texts: Vec<(Role, &str)> = (notice.map(|text| (Role::Developer, text)).into_iter())
        .chain(sections.map(|section| (section.role, section.text.as_str())))
        .collect();
    let message = |group: &[(Role, &str)]| {
        let parts: Vec<_> = group.iter().map(|(_, text)| Part::Text((*text).into())).collect();
        Item::message(group[0].0, &parts).with_origin(Origin::Host)
    };
    texts.chunk_by(|one, other| one.0 == other.0).map(message).collect()
}

fn is_user(item: &Item) -> bool {
    item.kind() == holdfast_types::ItemKind::Message(Role::User)
}

fn window_notice(Window { id, previous_id, first_id, .. }: Window) -> Item {
    let previous = previous_id.map(|id| format!(" previous={id}")).unwrap_or_default();
    Item::developer(format!(
        "<context_window>first={first_id} current={id}{previous}</context_window>"
    ))
}
