//! The Responses API, which is nearly the backend's own.

mod compact;
mod events;
mod item;
mod stream;

use holdfast::{Item, Request, Shape, Summary};
use hyper::HeaderMap;

pub(crate) use self::compact::compact;
use self::stream::Responses;
use crate::error::ApiError;
use crate::fields::{Asked, Fields};

pub(crate) fn read(headers: &HeaderMap, body: &[u8]) -> Result<(Asked, Responses), ApiError> {
    let body = Fields::parse(body)?;
    let mut fields = Fields::new(&body);
    fields.refuse("conversation", "use `previous_response_id`")?;
    fields.refuse("prompt", "send the prompt's text as `instructions`")?;
    fields.refuse("background", "wait for the reply, or stream it")?;
    fields.within("prompt_cache_options", |options| options.refuse("prewarm", "leave it out"))?;
    fields.expect("include", |all: Vec<String>| {
        all.iter().all(|it| it == "reasoning.encrypted_content")
    });

    // The Codex CLI says here how it laid the body out, and why it compacts.
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let mut request = Request {
        shape: header("x-openai-internal-codex-responses-lite").map(|_| Shape::Lite),
        turn_metadata: header("x-codex-turn-metadata").map(str::to_owned),
        system: fields.take("instructions")?,
        max_output_tokens: fields.take("max_output_tokens")?,
        input: match body.raw("input") {
            Some(text) if text.get().starts_with('"') => {
                vec![Item::user(fields.require::<String>("input")?)]
            }
            _ => fields.list("input", item::read)?,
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
