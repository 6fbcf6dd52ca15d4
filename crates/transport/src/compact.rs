//! The older compaction endpoint, which answers with one JSON document.

use holdfast_types::{Cause, Failure, RawObject};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::wire::RESPONSES_PATH;
use crate::{Exchange, Fault, Outgoing, Wire, http};

/// The reply repeats the retained messages, images and all.
const MAX_REPLY_BYTES: usize = 64 << 20;
const STREAM_ONLY_FIELDS: [&str; 4] = ["stream", "store", "include", "tool_choice"];

impl Wire {
    /// Sends a request to `responses/compact`, once. Its reply is read like any other: each item
    /// of the new history is a block.
    ///
    /// # Errors
    /// If no whole reply comes.
    pub async fn compact(&self, outgoing: Outgoing, instructions: &str) -> Result<Exchange, Fault> {
        let headers = outgoing.http_headers()?;
        let Outgoing { body, token, .. } = outgoing;
        let (route, patience) = (self.route(), self.0.settings.idle_timeout);
        let json = body.to_json();
        let mut fields: RawObject<'_> = serde_json::from_slice(&json).unwrap_or_default();
        STREAM_ONLY_FIELDS.iter().for_each(|name| _ = fields.remove(name));
        fields.set("instructions", instructions);

        let url = route.endpoint().join(&format!("{RESPONSES_PATH}/compact"));
        let request = route.client()?.post(url).headers(headers);
        let mut response = http::send(route, request.json(&fields), patience).await?;
        if !response.status().is_success() {
            return Err(http::refusal(route, response, &token).await.into());
        }
        let mut reply = Vec::new();
        let read = timeout(patience, http::read(&mut response, &mut reply, MAX_REPLY_BYTES)).await;
        let events = match read {
            Ok(true) => as_events(&reply).ok_or(Cause::MalformedEvent),
            Ok(false) if reply.len() > MAX_REPLY_BYTES => Err(Cause::ReplyTooLarge),
            Ok(false) => Err(Cause::Cut),
            Err(_) => Err(Cause::IdleTimeout),
        };
        let mut stream = ::http::Response::new(events.map_err(Failure::new)?);
        *stream.headers_mut() = response.headers().clone();
        Ok(Exchange::over_sse(self.clone(), token, stream.into()))
    }
}

fn as_events(reply: &[u8]) -> Option<String> {
    let reply: RawObject<'_> = serde_json::from_slice(reply).ok()?;
    let mut events = String::new();
    for (index, item) in reply.get::<Vec<&RawValue>>("output")?.into_iter().enumerate() {
        // In JSON a line break can only be white space, and here it would end the event.
        let item = item.get().replace(['\r', '\n'], "");
        let head = r#""type":"response.output_item.done","output_index""#;
        events.push_str(&format!("data: {{{head}:{index},\"item\":{item}}}\n\n"));
    }
    let response = json!({"usage": reply.get::<Value>("usage")});
    Some(format!(
        "{events}data: {}\n\n",
        json!({"type": "response.completed", "response": response})
    ))
}
