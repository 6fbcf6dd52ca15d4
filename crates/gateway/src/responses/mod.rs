//! The Responses API, which is nearly the backend's own.

mod events;
mod stream;

use holdfast::{Item, ItemKind, Request, Shape, Summary};
use hyper::HeaderMap;
use serde_json::value::RawValue;

use self::stream::Responses;
use crate::error::ApiError;
use crate::fields::{Asked, Fields};

pub(crate) fn read(headers: &HeaderMap, body: &[u8]) -> Result<(Asked, Responses), ApiError> {
    let body = Fields::parse(body)?;
    let mut fields = Fields::new(&body);
    fields.refuse("conversation", "use `previous_response_id`")?;
    fields.refuse("prompt", "send the prompt's text as `instructions`")?;
    fields.refuse("background", "wait for the reply, or stream it")?;
    fields.expect("include", |all: Vec<String>| {
        all.iter().all(|it| it == "reasoning.encrypted_content")
    });

    // The Codex CLI says here how it laid the body out, and why it compacts.
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let mut request = Request {
        shape: header("x-openai-internal-codex-responses-lite").map(|_| Shape::Lite),
        turn_metadata: header("x-codex-turn-metadata").map(str::to_owned),
        system: fields.take("instructions")?,
        max_output_tokens: fields.token_limit("max_output_tokens")?,
        input: match body.raw("input") {
            Some(text) if text.get().starts_with('"') => {
                vec![Item::user(fields.require::<String>("input")?)]
            }
            _ => fields.list("input", read_item)?,
        },
        ..Request::default()
    };
    fields.within("reasoning", |reasoning| {
        request.effort = reasoning.take("effort")?;
        request.summary = match reasoning.take::<String>("summary")?.as_deref() {
            Some("none") => Some(Summary::Off),
            word => (word.map(str::parse).transpose())
                .map_err(|error| ApiError::invalid("reasoning.summary", error))?,
        };
        reasoning.expect("context", |it: String| it == "all_turns" && request.shape.is_some());
        Ok(())
    })?;
    fields.within("text", |text| {
        request.verbosity = text.take("verbosity")?;
        request.schema = text.within("format", |format| format.format())?.flatten();
        Ok(())
    })?;
    let previous_response_id: Option<String> = fields.take("previous_response_id")?;
    if request.input.is_empty() && previous_response_id.is_none() {
        return Err(ApiError::field("input", "missing_required_parameter", "is required"));
    }
    let dialect = Responses::new(previous_response_id.clone());
    Ok((Asked { previous_response_id, ..fields.finish(request)? }, dialect))
}

/// Reads an item, without what the SDKs' helpers add to it, which the backend refuses.
fn read_item(json: &RawValue) -> serde_json::Result<Item> {
    let item = Item::from_raw(json.to_owned())?;
    let mut foreign = Vec::new();
    match item.kind() {
        // The backend never finished it, so it knows no such id.
        ItemKind::Message(_) if item.is_unfinished() => foreign.extend(["id", "status"]),
        ItemKind::Reasoning | ItemKind::Call(_) => {
            let fields = item.fields();
            let is_null = |name: &&str| fields.raw(name).is_some_and(|it| it.get() == "null");
            foreign.extend(["status", "namespace"].into_iter().filter(is_null));
            foreign.extend(fields.raw("parsed_arguments").map(|_| "parsed_arguments"));
        }
        _ => {}
    }
    if foreign.is_empty() {
        return Ok(item);
    }
    item.edit(|fields| foreign.into_iter().for_each(|name| _ = fields.remove(name)))
}
