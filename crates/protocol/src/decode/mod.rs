//! Events in, chunks out.

mod blocks;
mod frame;
mod wire;

use std::borrow::Cow;
use std::collections::BTreeMap;

use holdfast_types::{Cause, Chunk, Failure, Finish, FinishReason, RawObject};

use self::blocks::Blocks;
pub use self::frame::{Event, EventRole, Frame};
use self::wire::{Meaning, Response, Typed, WireEvent};
use crate::limits::{limits_from_event, limits_from_headers};

/// Decodes the events of one response.
///
/// Its finish says how the backend ended the response, and lists no items: each comes with its
/// block's end, and `holdfast-stream-resilience` gathers those that are safe to keep.
#[derive(Debug, Default)]
pub struct Decoder {
    blocks: Blocks,
    announced: Announced,
}

/// What a response said of itself in headers, or in the events that stand for them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Announced {
    /// A routing token to send back for the rest of the user's turn.
    pub turn_state: Option<String>,
    /// The tag of the current model catalog.
    pub models_etag: Option<String>,
    model: Option<String>,
    reasoning_included: bool,
}

impl Decoder {
    /// Takes the response's headers, named in any case.
    pub fn handle_headers<K: AsRef<str>, V: AsRef<[u8]>>(
        &mut self,
        headers: impl IntoIterator<Item = (K, V)>,
    ) {
        let text = |value: V| String::from_utf8_lossy(value.as_ref()).into_owned();
        let mut headers: BTreeMap<String, String> = (headers.into_iter())
            .map(|(name, value)| (name.as_ref().to_ascii_lowercase(), text(value)))
            .collect();
        if let Some(limits) = limits_from_headers(&headers) {
            self.blocks.out.push_back(Chunk::RateLimits(Box::new(limits)));
        }
        let known = &mut self.announced;
        known.turn_state = known.turn_state.take().or(headers.remove("x-codex-turn-state"));
        known.models_etag = headers.remove("x-models-etag").or(known.models_etag.take());
        known.model = headers.remove("openai-model").or(known.model.take());
        known.reasoning_included |= headers.contains_key("x-reasoning-included");
    }

    /// Takes the next event. Its chunks, if it has any, wait in [`poll_chunk`](Self::poll_chunk).
    ///
    /// # Errors
    /// If an event of a known type cannot be read, or the reply passes its size limits. An event
    /// of an unknown type is never an error.
    pub fn handle_event(&mut self, event: Event) -> Result<Frame, Failure> {
        let json = str::from_utf8(&event.data).ok();
        let parsed = json.and_then(|json| serde_json::from_str::<WireEvent<'_>>(json).ok());
        let event_type = match &parsed {
            Some(parsed) => parsed.r#type.or(parsed.error.and(Some("error"))),
            None => json.and_then(|json| serde_json::from_str::<Typed<'_>>(json).ok()?.r#type),
        };
        let event_type = event_type.or_else(|| str::from_utf8(&event.name).ok()).unwrap_or("");
        let output_index = parsed.as_ref().and_then(|parsed| parsed.output_index);

        let (event_type, role) = match (wire::known(event_type), parsed) {
            (Some((name, meaning)), Some(parsed)) => {
                (name.into(), self.apply(meaning, parsed, json.unwrap_or_default())?)
            }
            _ if matches!(event.data.trim_ascii(), b"" | b"[DONE]") => {
                (Cow::Borrowed(""), EventRole::Private)
            }
            (None, parsed) if !event_type.is_empty() => {
                let is_public = parsed.is_some() && event_type.starts_with("response.");
                let role = match event_type.ends_with(".done") {
                    _ if !is_public => EventRole::Private,
                    true if self.blocks.is_open_call(output_index) => EventRole::CallDone,
                    _ => EventRole::Content,
                };
                (event_type.to_owned().into(), role)
            }
            _ => return Err(Cause::MalformedEvent.into()),
        };
        Ok(Frame { event_type, role, output_index, data: event.data })
    }

    /// The next decoded chunk.
    pub fn poll_chunk(&mut self) -> Option<Chunk> {
        self.blocks.out.pop_front()
    }

    /// What the response has said of itself so far.
    pub fn announced(&self) -> &Announced {
        &self.announced
    }

    fn apply(
        &mut self,
        meaning: Meaning,
        event: WireEvent<'_>,
        json: &str,
    ) -> Result<EventRole, Cause> {
        const MISSING: Cause = Cause::MalformedEvent;
        let at = event.output_index;
        let content = |ends_call| if ends_call { EventRole::CallDone } else { EventRole::Content };
        Ok(match meaning {
            Meaning::Delta(lane) => {
                self.blocks.extend(at, lane, event.delta.ok_or(MISSING)?)?;
                EventRole::Content
            }
            Meaning::ItemAdded => {
                self.blocks.add(at, event.item.ok_or(MISSING)?)?;
                EventRole::Content
            }
            Meaning::ItemDone => content(self.blocks.end(at, event.item.ok_or(MISSING)?)?),
            Meaning::Restatement => content(self.blocks.is_open_call(at)),
            Meaning::Opening => EventRole::Opening,
            Meaning::Completed | Meaning::Incomplete | Meaning::Failed => {
                self.conclude(meaning, *event.response.unwrap_or_default())?
            }
            Meaning::RateLimits => {
                let limits = limits_from_event(json).map(Box::new);
                self.blocks.out.extend(limits.map(Chunk::RateLimits));
                EventRole::Private
            }
            Meaning::Metadata => {
                let event: RawObject<'_> = serde_json::from_str(json).unwrap_or_default();
                let headers = event.get::<RawObject<'_>>("headers").unwrap_or_default();
                self.handle_headers(headers.iter().map(|(name, raw)| {
                    (name, serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.to_string()))
                }));
                EventRole::Private
            }
        })
    }

    fn conclude(&mut self, meaning: Meaning, response: Response<'_>) -> Result<EventRole, Cause> {
        let usage = response.usage.map(|usage| Chunk::Usage(usage.into()));
        let status = response.status.as_deref();
        if meaning == Meaning::Failed || status == Some("failed") {
            self.blocks.out.extend(usage);
            return Ok(EventRole::Error);
        }
        // The list is usually empty. It matters only for items that never came as events.
        for (at, item) in response.output.iter().flatten().enumerate().skip(self.blocks.ended) {
            self.blocks.end(Some(at), item)?;
        }
        self.blocks.end_all();

        let is_whole =
            meaning == Meaning::Completed && !matches!(status, Some("incomplete" | "cancelled"));
        let reason = match response.incomplete_details.and_then(|it| it.reason).as_deref() {
            _ if is_whole && self.blocks.has_calls() => FinishReason::ToolCalls,
            _ if is_whole => FinishReason::Stop,
            Some("max_output_tokens" | "max_messages") => FinishReason::MaxTokens,
            Some("content_filter") => FinishReason::Error(Cause::ContentFilter.into()),
            _ => FinishReason::Error(Cause::Cut.into()),
        };
        let mut finish = Finish::new(reason);
        finish.response_id = response.id;
        finish.model = self.announced.model.clone().or(response.model);
        finish.end_turn = response.end_turn;
        finish.reasoning_included = self.announced.reasoning_included;
        self.blocks.out.extend(usage.into_iter().chain([Chunk::Finish(Box::new(finish))]));
        Ok(EventRole::Terminal)
    }
}
