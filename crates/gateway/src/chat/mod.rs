//! The Chat Completions API.

mod messages;
mod reply;
mod stop;

use holdfast::Request;
use hyper::HeaderMap;

use self::reply::Chat;
use self::stop::Stop;
use crate::error::ApiError;
use crate::fields::{Asked, Fields};

pub(crate) fn read(_: &HeaderMap, body: &[u8]) -> Result<(Asked, Chat), ApiError> {
    let body = Fields::parse(body)?;
    let mut fields = Fields::new(&body);
    fields.refuse("functions", "send them as `tools`")?;
    fields.refuse("audio", "ask for text")?;
    fields.expect("modalities", |all: Vec<String>| all == ["text"]);

    let mut input = Vec::new();
    fields.list("messages", |message| messages::read(message, &mut input))?;
    if input.is_empty() {
        return Err(ApiError::field("messages", "missing_required_parameter", "is required"));
    }
    let older_limit = fields.take("max_tokens")?;
    let request = Request {
        input,
        effort: fields.take("reasoning_effort")?,
        verbosity: fields.take("verbosity")?,
        schema: fields.within("response_format", |format| format.format())?.flatten(),
        max_output_tokens: fields.take("max_completion_tokens")?.or(older_limit),
        ..Request::default()
    };
    let stop = Stop::read(fields.raw("stop"))?;
    let wants_usage = fields.within("stream_options", |options| options.take("include_usage"))?;
    let asked = fields.finish(request)?;
    let chat = Chat::new(asked.request.model.as_deref(), stop, wants_usage.flatten() == Some(true));
    Ok((asked, chat))
}
