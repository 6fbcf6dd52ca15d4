use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::RawObject;
use crate::object::raw_json;

/// The longest tool name that the backend accepts.
const MAX_NAME_CHARS: usize = 64;

/// A tool that the model may call, in the Responses API's JSON.
///
/// Deserializing also takes a function in the Chat Completions form, or with no `type`.
#[derive(Debug, Clone)]
pub struct Tool {
    json: Box<RawValue>,
    kind: String,
    name: Option<String>,
}

impl Tool {
    /// A function whose arguments follow a JSON Schema.
    pub fn function(name: &str, description: &str, parameters: Value) -> Self {
        Self::named("function", name, description, "parameters", parameters)
    }

    /// A tool that takes free text.
    pub fn custom(name: &str, description: &str) -> Self {
        Self::named("custom", name, description, "format", json!({"type": "text"}))
    }

    fn named(kind: &str, name: &str, description: &str, field: &str, value: Value) -> Self {
        let mut fields = RawObject::default();
        fields.set("type", kind);
        fields.set("name", name);
        fields.set("description", description);
        fields.set(field, &value);
        Self::of(kind.to_owned(), fields)
    }

    fn of(kind: String, mut fields: RawObject<'_>) -> Self {
        // Left unsaid, the API tries strict mode, which makes optional parameters required.
        if kind == "function" && fields.raw("strict").is_none() {
            fields.set("strict", &false);
        }
        Self { json: raw_json(&fields), kind, name: fields.get("name") }
    }

    /// Its `type`, such as `function`, `custom` or `web_search`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Its name. Built-in tools have none.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

impl PartialEq for Tool {
    fn eq(&self, other: &Self) -> bool {
        self.json.get() == other.json.get()
    }
}

impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Tool {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(from)?;
        let outer: RawObject<'_> =
            serde_json::from_str(json.get()).map_err(|_| Error::custom("a tool is an object"))?;
        let kind = outer.get::<String>("type").unwrap_or_else(|| "function".to_owned());
        let kind = kind.trim().to_ascii_lowercase();
        if !kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Err(Error::custom("a tool's `type` is one word, such as `function`"));
        }
        let mut fields = outer.get::<RawObject<'_>>(&kind).unwrap_or_else(|| outer.clone());
        fields.set("type", &kind);

        let name = fields.get::<String>("name");
        let is_valid = |name: &str| {
            (1..=MAX_NAME_CHARS).contains(&name.len())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        };
        if matches!(kind.as_str(), "function" | "custom") && !name.as_deref().is_some_and(is_valid)
        {
            return Err(Error::custom(format_args!(
                "a {kind} tool needs a `name` of 1 to {MAX_NAME_CHARS} letters, digits, `_` or `-`"
            )));
        }
        if fields.raw("parameters").is_some_and(|raw| !raw.get().starts_with(['{', 'n'])) {
            return Err(Error::custom("a tool's `parameters` is a JSON Schema object"));
        }
        Ok(Self::of(kind, fields))
    }
}

/// Whether the model must call a tool.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    /// It decides.
    #[default]
    Auto,
    /// It calls none.
    None,
    /// It calls at least one.
    Required,
    /// The Responses API's object form, such as `{"type": "function", "name": "add"}`.
    #[serde(untagged)]
    Exactly(Value),
}
