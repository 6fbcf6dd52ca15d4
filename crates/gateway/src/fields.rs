//! A request's fields, taken one by one. Whatever is left at the end was dropped.

use holdfast::{RawObject, Request, Schema, Tool, ToolChoice};
use hyper::StatusCode;
use hyper::header::HeaderValue;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::ApiError;

/// More than either API defines, and little enough for any client to read as one header.
const MAX_NAMES_SHOWN: usize = 48;
const MAX_NAME_CHARS: usize = 64;

/// What a client asked for, in either API.
pub(crate) struct Asked {
    pub(crate) request: Request,
    pub(crate) is_streamed: bool,
    /// The end user that it speaks for. Conversations of different users never meet.
    pub(crate) user: Option<String>,
    pub(crate) previous_response_id: Option<String>,
    pub(crate) dropped: Option<HeaderValue>,
}

pub(crate) struct Fields<'a> {
    /// What comes before each name: nothing, or the path of a nested object and a dot.
    prefix: String,
    left: Vec<(&'a str, &'a RawValue)>,
    dropped: Vec<String>,
}

impl<'a> Fields<'a> {
    pub(crate) fn parse(body: &[u8]) -> Result<RawObject<'_>, ApiError> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        serde_json::from_slice(body).map_err(|error| {
            let message = format!("The body is not a JSON object: {error}.");
            ApiError::new(StatusCode::BAD_REQUEST, "invalid_json", message)
        })
    }

    /// SDKs write null for what is unset.
    pub(crate) fn new(object: &'a RawObject<'_>) -> Self {
        let left = object.iter().filter(|(_, value)| value.get() != "null").collect();
        Self { prefix: String::new(), left, dropped: Vec::new() }
    }

    pub(crate) fn raw(&mut self, name: &str) -> Option<&'a RawValue> {
        self.left.extract_if(.., |(key, _)| *key == name).last().map(|(_, value)| value)
    }

    pub(crate) fn take<T: Deserialize<'a>>(&mut self, name: &str) -> Result<Option<T>, ApiError> {
        let value = self.raw(name).map(|raw| serde_json::from_str(raw.get())).transpose();
        value.map_err(|error| ApiError::unreadable(self.path(name), &error))
    }

    pub(crate) fn require<T: Deserialize<'a>>(&mut self, name: &str) -> Result<T, ApiError> {
        let missing = ApiError::field(self.path(name), "missing_required_parameter", "is required");
        self.take(name)?.ok_or(missing)
    }

    /// Reads a list, and blames a bad entry by its position.
    pub(crate) fn list<T>(
        &mut self,
        name: &str,
        mut read: impl FnMut(&'a RawValue) -> serde_json::Result<T>,
    ) -> Result<Vec<T>, ApiError> {
        let entries: Vec<&RawValue> = self.take(name)?.unwrap_or_default();
        let blame = |at, error| ApiError::unreadable(format!("{}[{at}]", self.path(name)), &error);
        let read = |(at, entry)| read(entry).map_err(|error| blame(at, error));
        entries.into_iter().enumerate().map(read).collect()
    }

    /// Reads a nested object, if it is there.
    pub(crate) fn within<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Fields<'_>) -> Result<T, ApiError>,
    ) -> Result<Option<T>, ApiError> {
        let Some(object) = self.take::<RawObject<'_>>(name)? else { return Ok(None) };
        let mut inner = Fields { prefix: self.path(name) + ".", ..Fields::new(&object) };
        let value = read(&mut inner)?;
        self.dropped.extend(inner.into_dropped());
        Ok(Some(value))
    }

    /// Passes over a field, naming it as dropped unless it asks for what happens anyway.
    pub(crate) fn expect<T: DeserializeOwned>(&mut self, name: &str, holds: impl Fn(T) -> bool) {
        if self.raw(name).is_some_and(|raw| !serde_json::from_str(raw.get()).is_ok_and(holds)) {
            self.dropped.push(self.path(name));
        }
    }

    /// Refuses a field that cannot be dropped without changing what the request means.
    pub(crate) fn refuse(&mut self, name: &str, instead: &str) -> Result<(), ApiError> {
        match self.raw(name).map(RawValue::get) {
            None | Some("false" | "[]") => Ok(()),
            Some(_) => {
                let problem = format!("the Codex backend has no such feature; {instead}");
                Err(ApiError::field(self.path(name), "unsupported_parameter", problem))
            }
        }
    }

    /// Reads `text.format` or `response_format`, which nests the same fields one level deeper.
    pub(crate) fn format(&mut self) -> Result<Option<Schema>, ApiError> {
        match self.require::<String>("type")?.as_str() {
            "text" => Ok(None),
            "json_object" => {
                let schema =
                    RawValue::from_string(r#"{"type":"object"}"#.into()).unwrap_or_default();
                Ok(Some(Schema { name: "json_object".into(), schema, strict: false }))
            }
            "json_schema" => match self.within("json_schema", |nested| nested.schema())? {
                None => self.schema().map(Some),
                nested => Ok(nested),
            },
            _ => Err(ApiError::invalid(
                self.path("type"),
                "expected one of: text, json_object, json_schema",
            )),
        }
    }

    fn schema(&mut self) -> Result<Schema, ApiError> {
        Ok(Schema {
            name: self.take("name")?.unwrap_or_else(|| "output".to_owned()),
            schema: self.require("schema")?,
            strict: self.take("strict")?.unwrap_or(false),
        })
    }

    /// Adds to `request` the fields that both APIs have, and names what is left.
    pub(crate) fn finish(mut self, mut request: Request) -> Result<Asked, ApiError> {
        if self.take::<u64>("n")?.is_some_and(|choices| choices > 1) {
            return Err(ApiError::invalid("n", "a request has one choice; send one for each"));
        }
        request.model = self.take::<String>("model")?.filter(|model| !model.is_empty());
        request.tools = self.list("tools", read_tool)?;
        request.parallel_tool_calls = self.take("parallel_tool_calls")?;
        request.cache_key = self.take::<String>("prompt_cache_key")?.filter(|it| !it.is_empty());
        request.tool_choice = match self.take("tool_choice")?.unwrap_or_default() {
            ToolChoice::Exactly(choice) => ToolChoice::Exactly(flatten(choice)),
            choice => choice,
        };
        request.fast = match self.take::<String>("service_tier")?.as_deref() {
            None | Some("auto") => None,
            Some("priority" | "fast") => Some(true),
            Some(tier) => {
                self.dropped.extend((tier != "default").then(|| "service_tier".to_owned()));
                Some(false)
            }
        };
        self.expect("store", |store: bool| !store);
        let is_streamed = self.take("stream")?.unwrap_or(false);
        let users =
            self.left.iter().filter(|(name, _)| ["user", "safety_identifier"].contains(name));
        let user = users.map(|(_, id)| id.get().to_owned()).max();

        let is_plain = |it: char| it.is_ascii_alphanumeric() || "_.-".contains(it);
        let show = |name: String| name.replace(|it| !is_plain(it), "?");
        let mut names: Vec<_> = self.into_dropped().take(MAX_NAMES_SHOWN).map(show).collect();
        names.iter_mut().for_each(|name| name.truncate(MAX_NAME_CHARS));
        let dropped = names.join(", ").parse().ok().filter(|_| !names.is_empty());
        Ok(Asked { request, is_streamed, user, previous_response_id: None, dropped })
    }

    fn into_dropped(self) -> impl Iterator<Item = String> {
        let left = self.left.into_iter().map(move |(name, _)| [&self.prefix, name].concat());
        left.chain(self.dropped)
    }

    fn path(&self, name: &str) -> String {
        [&self.prefix, name].concat()
    }
}

/// [`Tool`] reads either API's form, but for the grammar that Chat Completions nests once more.
fn read_tool(json: &RawValue) -> serde_json::Result<Tool> {
    let tool: Tool = serde_json::from_str(json.get())?;
    if tool.kind() != "custom" {
        return Ok(tool);
    }
    let mut fields = serde_json::to_value(&tool)?;
    match fields.get_mut("format").filter(|format| format.get("grammar").is_some()) {
        Some(format) => *format = flatten(format.take()),
        None => return Ok(tool),
    }
    serde_json::from_str(&fields.to_string())
}

/// Chat Completions nests an object's fields under the name of its `type`. Responses does not.
fn flatten(value: Value) -> Value {
    let Value::Object(mut fields) = value else { return value };
    let kind = fields.get("type").and_then(Value::as_str).unwrap_or_default().to_owned();
    if let Some(Value::Object(nested)) = fields.remove(&kind) {
        fields.extend(nested);
    }
    if let Some(Value::Array(tools)) = fields.get_mut("tools") {
        tools.iter_mut().for_each(|tool| *tool = flatten(tool.take()));
    }
    fields.into()
}
