//! Shows each request's body to Pi's `before_provider_request` hooks, and takes their changes.

use holdfast::protocol::Body;
use holdfast::{Client, Failure, RawObject, Request, Summary};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::call::Link;

pub(super) async fn review(
    mut request: Request,
    client: Client,
    link: Link,
) -> Result<Request, Failure> {
    let preferences = client.preferences().resolve(request.session.as_deref())?;
    (request.fast, request.verbosity, request.summary) =
        (Some(preferences.fast), preferences.verbosity, preferences.summary);
    let mut fitted = client.profile().fit(&request, |_| false)?;
    let whole = Body::new(&fitted.request, &fitted.model);
    fitted.request.input.clear();
    let short = Body::new(&fitted.request, &fitted.model).to_json();
    let question = json!({"type": "payload", "json": String::from_utf8_lossy(&short)});
    match link.ask(&question, move || String::from_utf8_lossy(&whole.to_json()).into()).await {
        Some(changed) => apply(&crate::parse(&changed)?, request),
        None => Ok(request),
    }
}

/// The backend refuses most other fields, so only those that it takes are carried over.
fn apply(body: &RawObject<'_>, request: Request) -> Result<Request, Failure> {
    let (reasoning, text) =
        (body.get("reasoning").unwrap_or_default(), body.get("text").unwrap_or_default());
    Ok(Request {
        model: field(body, "model")?,
        // Ours is among the input by now.
        system: field(body, "instructions")?,
        input: field(body, "input")?.unwrap_or_default(),
        tools: field(body, "tools")?.unwrap_or_default(),
        tool_choice: field(body, "tool_choice")?.unwrap_or_default(),
        parallel_tool_calls: field(body, "parallel_tool_calls")?,
        effort: field(&reasoning, "effort")?,
        summary: field(&reasoning, "summary")?.or(Some(Summary::Off)),
        verbosity: field(&text, "verbosity")?,
        fast: Some(matches!(body.get("service_tier"), Some("priority" | "fast"))),
        max_output_tokens: field(body, "max_output_tokens")?,
        cache_key: field(body, "prompt_cache_key")?,
        ..request
    })
}

fn field<T: DeserializeOwned>(object: &RawObject<'_>, name: &str) -> Result<Option<T>, Failure> {
    let value = object.raw(name).map_or(Ok(None), |raw| serde_json::from_str(raw.get()));
    value.map_err(|_| {
        Failure::invalid_input(format!("an extension left the request's `{name}` unreadable"))
    })
}
