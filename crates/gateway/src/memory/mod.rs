//! A bounded memory of conversations, which gives a request back the history that the backend saw.
//!
//! The backend stores nothing and wants its own items back byte for byte. Clients send ids in their
//! place, or the items rewritten, or only the part that Chat Completions can hold.

mod meaning;
mod store;

use std::collections::HashSet;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use holdfast::{Client, Finish, FinishReason, Item, ItemKind, Role};

use self::meaning::{Digest, Meaning};
use self::store::{Name, Place, Store};
use crate::error::ApiError;
use crate::fields::Asked;

/// How many known points of a history are tried, latest first, to tell it from its look-alikes.
const MAX_POINTS_TRIED: usize = 8;
const FORGOTTEN: &str = "the gateway keeps recent conversations only, and none across a restart";

pub(crate) struct Memory {
    client: Client,
    store: Mutex<Store>,
    max_bytes: usize,
}

/// A request's place in a conversation, to which its reply is added.
pub(crate) struct Thread {
    memory: Arc<Memory>,
    serial: u64,
    /// How long the conversation was when the request continued it.
    continued_at: usize,
    history: Vec<Item>,
    meaning: Meaning,
    cache_key: String,
}

impl Memory {
    pub(crate) fn new(client: Client, max_bytes: usize) -> Self {
        Self { client, store: Mutex::default(), max_bytes }
    }

    /// Gives a request its whole history, a session and a cache key.
    pub(crate) fn resume(self: Arc<Self>, asked: &mut Asked) -> Result<Thread, ApiError> {
        let request = &mut asked.request;
        let previous = self.expand(&mut request.input, asked.previous_response_id.as_deref())?;
        let scope = [&asked.user, &request.cache_key, &request.system].map(Option::as_deref);
        let (meaning, opening, points) = survey(Meaning::within(scope), &request.input);

        let mut store = self.store();
        let place = previous.or_else(|| {
            let (place, covered) = recognise(&store, &points, &request.input)?;
            request.input.splice(..covered, store.items(place).iter().cloned());
            Some(place)
        });
        let known = place.and_then(|place| Some((place, store.touch(place.serial)?)));
        let cache_key = (request.cache_key.take())
            .or_else(|| known.map(|(_, conversation)| conversation.cache_key.clone()))
            .unwrap_or_else(|| format!("holdfast-{}", crate::hex(&opening[..16])));
        // Going on from anywhere but the end is a branch, which gets a socket of its own.
        let (serial, continued_at) = match known {
            Some((place, all)) if all.items.len() == place.length => (place.serial, place.length),
            _ => (store.new_serial(), 0),
        };
        drop(store);

        request.session = Some(session(serial));
        request.cache_key = Some(cache_key.clone());
        let history = request.input.clone();
        Ok(Thread { memory: self, serial, continued_at, history, meaning, cache_key })
    }

    /// Puts items in place of the ids that stand for them.
    fn expand(
        &self,
        input: &mut Vec<Item>,
        previous: Option<&str>,
    ) -> Result<Option<Place>, ApiError> {
        let mut store = self.store();
        let mut bytes = 0;
        for (at, item) in input.iter_mut().enumerate() {
            if item.kind() == ItemKind::Reference {
                let name = Name::Item(item.id().unwrap_or_default().to_owned());
                let found = store.find(&name).last().and_then(|place| store.items(*place).last());
                *item = found.cloned().ok_or_else(|| {
                    let problem = format!("no item has this id: {FORGOTTEN}. Send the item itself");
                    ApiError::field(format!("input[{at}].id"), "item_not_found", problem)
                })?;
                bytes += item.json().len();
                if bytes > self.max_bytes {
                    return Err(ApiError::invalid(
                        "input",
                        "it refers to the same items too often",
                    ));
                }
            }
        }
        let Some(previous) = previous else { return Ok(None) };
        let place = *store.find(&Name::Response(previous.to_owned())).last().ok_or_else(|| {
            let problem = format!("no response has this id: {FORGOTTEN}. Send the whole history");
            ApiError::field("previous_response_id", "previous_response_not_found", problem)
        })?;
        store.touch(place.serial);
        input.splice(..0, store.items(place).iter().cloned());
        Ok(Some(place))
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Thread {
    /// Keeps a reply that the client may continue. Call it once, before the client has the ending.
    pub(crate) fn remember(&mut self, finish: &Finish, response_id: Option<String>) {
        if matches!(finish.reason, FinishReason::Error(_) | FinishReason::Aborted) {
            return;
        }
        let (mut history, mut names) = (mem::take(&mut self.history), Vec::new());
        for item in &finish.items {
            self.meaning.push(item);
            history.push(item.clone());
            names.extend(item.id().map(|id| (Name::Item(id.to_owned()), history.len())));
        }
        names.push((Name::History(self.meaning.digest()), history.len()));
        names.extend(response_id.map(|id| (Name::Response(id), history.len())));

        let Memory { client, max_bytes, .. } = &*self.memory;
        // Making room for it would forget all the others, and then it too.
        if store::cost(&history) > *max_bytes {
            return client.close_session(&session(self.serial));
        }
        let mut store = self.memory.store();
        let is_still_the_end =
            store.touch(self.serial).is_none_or(|it| it.items.len() == self.continued_at);
        let serial = if is_still_the_end { self.serial } else { store.new_serial() };
        store.extend(serial, history, mem::take(&mut self.cache_key), names);
        while let Some(forgotten) = store.evict(*max_bytes) {
            client.close_session(&session(forgotten));
        }
    }
}

fn session(serial: u64) -> String {
    format!("gateway-{serial}")
}

/// Reads a history for its meaning, that of its opening, and that of each point where a reply may
/// have ended, with the number of items before that point.
fn survey(mut meaning: Meaning, history: &[Item]) -> (Meaning, Digest, Vec<(Digest, usize)>) {
    let (mut opening, mut points) = (None, Vec::new());
    for (at, item) in history.iter().enumerate() {
        meaning.push(item);
        let goes_on = history.get(at + 1).is_some_and(Meaning::continues_a_reply);
        match item.kind() {
            ItemKind::Message(Role::User) => _ = opening.get_or_insert_with(|| meaning.digest()),
            ItemKind::Message(Role::Developer | Role::System) | ItemKind::Output(_) => {}
            _ if goes_on => {}
            _ => points.push((meaning.digest(), at + 1)),
        }
    }
    let opening = opening.unwrap_or_else(|| meaning.digest());
    (meaning, opening, points)
}

/// The longest start of `history` that is known, and how many of its items that covers.
///
/// Two conversations can read the same and differ in their reasoning. Unless the client's own
/// reasoning items tell them apart, it gets neither's.
fn recognise(
    store: &Store,
    points: &[(Digest, usize)],
    history: &[Item],
) -> Option<(Place, usize)> {
    let known = (points.iter().rev())
        .map(|(digest, covered)| (store.find(&Name::History(*digest)), *covered))
        .filter(|(places, _)| !places.is_empty());
    known.take(MAX_POINTS_TRIED).find_map(|(places, covered)| {
        let claimed: HashSet<_> = reasoning(&history[..covered]).filter_map(Item::id).collect();
        let mut fitting = places.iter().rev().filter(|place| {
            claimed.is_empty()
                || claimed
                    .is_subset(&reasoning(store.items(**place)).filter_map(Item::id).collect())
        });
        let latest = *fitting.next()?;
        let thoughts = |place| reasoning(store.items(place)).map(Item::json);
        fitting.all(|other| thoughts(*other).eq(thoughts(latest))).then_some((latest, covered))
    })
}

fn reasoning(items: &[Item]) -> impl Iterator<Item = &Item> {
    items.iter().filter(|item| item.kind() == ItemKind::Reasoning)
}
