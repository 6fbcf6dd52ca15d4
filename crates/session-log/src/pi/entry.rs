use holdfast_types::RawObject;
use serde::Deserialize;
use serde_json::value::RawValue;

/// One entry of a Pi session.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Entry<'a> {
    #[serde(skip)]
    json: &'a str,
    r#type: String,
    id: String,
    pub(super) parent_id: Option<String>,
    pub(super) custom_type: Option<String>,
    pub(super) data: Option<&'a RawValue>,
    pub(super) details: Option<&'a RawValue>,
    pub(super) summary: Option<String>,
    pub(super) first_kept_entry_id: Option<String>,
    pub(super) target_id: Option<String>,
    message: Option<&'a RawValue>,
}

impl<'a> Entry<'a> {
    pub(super) fn parse(json: &'a str) -> serde_json::Result<Self> {
        Ok(Self { json, ..serde_json::from_str(json)? })
    }

    /// Its `type`.
    pub fn kind(&self) -> &str {
        &self.r#type
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The entry as Pi wrote it.
    pub fn json(&self) -> &'a str {
        self.json
    }

    pub(super) fn is_conversation(&self) -> bool {
        matches!(self.kind(), "message" | "custom_message" | "branch_summary" | "context_edit")
    }

    pub(super) fn is_successful_reply(&self) -> bool {
        let message = object(self.message);
        message.get("role") == Some("assistant")
            && !matches!(message.get("stopReason"), Some("error" | "aborted"))
    }

    pub(super) fn blocked_prompt(&self) -> Option<String> {
        let is_marker = self.custom_type.as_deref() == Some("openai-codex-failed-request");
        object(self.data.filter(|_| is_marker)).get("entryId")
    }
}

/// Anything but an object has no fields.
pub(super) fn object(raw: Option<&RawValue>) -> RawObject<'_> {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}
