//! Repairs a copy of a history. An item's repair depends only on what comes before it and on its
//! own result, so a history that grows keeps its prefix.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use holdfast_types::{Failure, Item, ItemKind, Model, Origin, Part, Role};

use crate::{ids, route};

const UNKNOWN_OUTCOME: &str = "No result was recorded, so it is unknown whether this call ran.";
const IMAGE_PLACEHOLDER: &str = "[Image omitted: this model takes only text.]";

pub(crate) fn fit(
    history: &[Item],
    model: &Model,
    is_unreadable: &dyn Fn(&Item) -> bool,
) -> Result<Vec<Item>, Failure> {
    let mut repair = Repair {
        model,
        is_unreadable,
        items: Vec::with_capacity(history.len()),
        ids: HashSet::new(),
        calls: HashMap::new(),
        lost_reasoning: false,
    };
    for item in history {
        repair.push(item)?;
    }
    Ok(repair.finish())
}

/// Whether a model, not the person, the host or a tool, wrote the item.
pub(crate) fn is_from_a_model(item: &Item) -> bool {
    use ItemKind::*;
    matches!(item.kind(), Message(Role::Assistant) | Reasoning | Call(_) | Checkpoint)
        || matches!(item.origin(), Origin::Model(_))
}

struct Repair<'a> {
    model: &'a Model,
    is_unreadable: &'a dyn Fn(&Item) -> bool,
    items: Vec<Item>,
    ids: HashSet<&'a str>,
    calls: HashMap<&'a str, Calls>,
    /// The backend refuses an id whose reasoning item is missing.
    lost_reasoning: bool,
}

/// The calls under one id. Some providers number theirs afresh in every reply.
#[derive(Default)]
struct Calls {
    seen: usize,
    /// Where in the copy those with no output yet are.
    unanswered: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    ThisBackend,
    Foreign,
    Unstated,
}

impl<'a> Repair<'a> {
    fn push(&mut self, item: &'a Item) -> Result<(), Failure> {
        let source = match item.origin() {
            Origin::Model(maker) if route::is_ours(&maker.provider) => Source::ThisBackend,
            Origin::Model(_) => Source::Foreign,
            _ => Source::Unstated,
        };
        self.lost_reasoning &= is_from_a_model(item);
        let call_id = match item.kind() {
            ItemKind::Reasoning => {
                self.lost_reasoning = !self.can_replay(item, source);
                self.items.extend((!self.lost_reasoning).then(|| item.clone()));
                return Ok(());
            }
            ItemKind::Checkpoint if source == Source::Foreign => {
                return Err(Failure::invalid_input(
                    "the history holds another backend's checkpoint; send what it replaced",
                ));
            }
            ItemKind::Other if source == Source::Foreign => return Ok(()),
            ItemKind::Other | ItemKind::Checkpoint => {
                self.items.push(item.clone());
                return Ok(());
            }
            ItemKind::Reference => return Ok(()),
            ItemKind::Call(_) if item.is_unfinished() => return Ok(()),
            ItemKind::Call(_) => self.open_call(item, source),
            // A host may report a tool's result that no call asked for.
            ItemKind::Output(_) if item.call_id().is_none() && item.name().is_some() => None,
            ItemKind::Output(_) => match self.answer_call(item) {
                Some(call_id) => Some(call_id),
                None => return Ok(()),
            },
            _ => None,
        };
        let call_id = call_id.filter(|id| item.call_id().is_some_and(|old| old != id));
        let drops_id = !self.keeps_id(item, source);
        self.items.push(rewrite(&self.without_images(item), drops_id, call_id.as_deref()));
        Ok(())
    }

    fn can_replay(&mut self, item: &'a Item, source: Source) -> bool {
        let hashes = match item.origin() {
            Origin::Model(maker) => maker.comp_hash.as_ref().zip(self.model.comp_hash.as_ref()),
            _ => None,
        };
        // `null` has the length of a string of two.
        item.sizes().encrypted > 2
            && source != Source::Foreign
            && hashes.is_none_or(|(made_with, wanted)| made_with == wanted)
            && !(self.is_unreadable)(item)
            && item.id().is_none_or(|id| self.accepts_id(id, item, source))
    }

    fn keeps_id(&mut self, item: &'a Item, source: Source) -> bool {
        // A call with no `call_id` is paired by its id.
        let is_needed = matches!(item.kind(), ItemKind::Call(_)) && item.call_id().is_none();
        item.id()
            .is_none_or(|id| is_needed || !self.lost_reasoning && self.accepts_id(id, item, source))
    }

    fn accepts_id(&mut self, id: &'a str, item: &Item, source: Source) -> bool {
        match source {
            Source::ThisBackend => true,
            Source::Foreign => false,
            Source::Unstated => ids::suits(id, item.kind()) && self.ids.insert(id),
        }
    }

    /// Notes a call, and gives the id that it goes by in the copy.
    fn open_call(&mut self, item: &'a Item, source: Source) -> Option<Cow<'a, str>> {
        let call_id = item.call_id().or(item.id())?;
        let calls = self.calls.entry(call_id).or_default();
        calls.unanswered.push(self.items.len());
        calls.seen += 1;
        Some(match (source, calls.seen) {
            (Source::ThisBackend, _) | (_, 1) => ids::fit(call_id, ids::is_id_char),
            (_, seen) => {
                ids::fit(&format!("{call_id} {seen}"), ids::is_id_char).into_owned().into()
            }
        })
    }

    /// The id of the call that `output` answers, if one is waiting.
    fn answer_call(&mut self, output: &'a Item) -> Option<Cow<'a, str>> {
        let asked_as = output.call_id().or(output.id())?;
        let call = &self.items[self.calls.get_mut(asked_as)?.unanswered.pop()?];
        let call_id = call.call_id().or(call.id())?;
        Some(if call_id == asked_as { asked_as.into() } else { call_id.to_owned().into() })
    }

    fn without_images(&self, item: &'a Item) -> Cow<'a, Item> {
        if !self.model.text_only || item.sizes().images == 0 {
            return Cow::Borrowed(item);
        }
        let as_text = |part| match part {
            Part::Image { .. } => Part::Text(IMAGE_PLACEHOLDER.into()),
            part => part,
        };
        Cow::Owned(item.with_parts(&item.parts().into_iter().map(as_text).collect::<Vec<_>>()))
    }

    /// Answers the calls that nothing did, each after the reply that made it.
    fn finish(self) -> Vec<Item> {
        let unanswered: HashSet<usize> =
            self.calls.into_values().flat_map(|calls| calls.unanswered).collect();
        if unanswered.is_empty() {
            return self.items;
        }
        let (mut items, mut outputs) = (Vec::new(), Vec::new());
        for (at, item) in self.items.into_iter().enumerate() {
            if !is_from_a_model(&item) {
                items.append(&mut outputs);
            }
            if unanswered.contains(&at) {
                outputs.extend(item.tool_call().map(|call| call.failure(UNKNOWN_OUTCOME)));
            }
            items.push(item);
        }
        items.append(&mut outputs);
        items
    }
}

fn rewrite(item: &Item, drops_id: bool, call_id: Option<&str>) -> Item {
    let is_system = item.kind() == ItemKind::Message(Role::System);
    if !drops_id && !is_system && call_id.is_none() {
        return item.clone();
    }
    let edited = item.edit(|fields| {
        if drops_id {
            fields.remove("id");
        }
        if is_system {
            fields.set("role", &Role::Developer);
        }
        if let Some(call_id) = call_id {
            fields.set("call_id", call_id);
        }
    });
    // These edits write only strings where strings belong.
    edited.unwrap_or_else(|_| item.clone())
}
