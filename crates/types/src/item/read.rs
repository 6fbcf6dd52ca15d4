//! Reads an item's facts from its JSON, without building a tree.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::Error;
use serde_json::value::RawValue;

use super::parts::read_parts;
use super::{CallKind, Facts, ItemKind, Role, Sizes};

/// Every field is raw, because an unknown kind may use these names for anything.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Fields<'a> {
    r#type: Option<Cow<'a, str>>,
    id: Option<&'a RawValue>,
    role: Option<&'a RawValue>,
    status: Option<&'a RawValue>,
    call_id: Option<&'a RawValue>,
    name: Option<&'a RawValue>,
    execution: Option<&'a RawValue>,
    encrypted_content: Option<&'a RawValue>,
    namespace: Option<&'a RawValue>,
    content: Option<&'a RawValue>,
    summary: Option<&'a RawValue>,
    output: Option<&'a RawValue>,
    arguments: Option<&'a RawValue>,
    input: Option<&'a RawValue>,
    action: Option<&'a RawValue>,
    operation: Option<&'a RawValue>,
}

impl<'a> Fields<'a> {
    /// The field that holds this kind's parts.
    pub(super) fn parts(&self, kind: ItemKind) -> Option<&'a RawValue> {
        match kind {
            ItemKind::Message(_) => self.content,
            ItemKind::Reasoning => self.summary,
            ItemKind::Output(_) => self.output,
            _ => None,
        }
    }

    /// A call's arguments: the string itself, or the JSON of an object.
    pub(super) fn arguments(&self) -> serde_json::Result<Cow<'a, str>> {
        match self.arguments.or(self.input).or(self.action).or(self.operation) {
            Some(raw) if raw.get().starts_with('"') => text(raw),
            raw => Ok(raw.map_or("", RawValue::get).into()),
        }
    }

    fn kind(&self) -> serde_json::Result<ItemKind> {
        let says = |field: Option<&RawValue>, json| field.is_some_and(|raw| raw.get() == json);
        Ok(match (self.r#type.as_deref(), self.role) {
            (None | Some("message"), Some(role)) => {
                let role = text(role)?.parse::<Role>();
                role.map_or(ItemKind::Other, ItemKind::Message)
            }
            (Some("message"), None) => return Err(Error::missing_field("role")),
            (None, None) if self.id.is_none() => return Err(Error::missing_field("type")),
            (None | Some("item_reference"), _) => ItemKind::Reference,
            (Some("reasoning"), _) => ItemKind::Reasoning,
            (Some("compaction" | "compaction_summary"), _) => ItemKind::Checkpoint,
            _ if says(self.execution, "\"server\"") => ItemKind::Other,
            (Some(name), _) => CallKind::of_item(name).unwrap_or(ItemKind::Other),
        })
    }
}

/// A JSON string's text, borrowed unless it has escapes.
#[derive(Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

pub(super) fn text(raw: &RawValue) -> serde_json::Result<Cow<'_, str>> {
    serde_json::from_str(raw.get()).map(|Text(text)| text)
}

pub(super) fn facts(json: &str) -> serde_json::Result<Facts> {
    if !json.starts_with('{') {
        return Err(Error::custom("an item is a JSON object"));
    }
    let fields: Fields<'_> = serde_json::from_str(json)?;
    let kind = fields.kind()?;
    let string = |field: Option<&RawValue>| match field.map(text).transpose() {
        Err(_) if kind == ItemKind::Other => Ok(None),
        result => result.map(|text| text.map(Cow::into_owned)),
    };

    let mut sizes = Sizes::of(&read_parts(fields.parts(kind))?);
    if let ItemKind::Call(_) = kind {
        sizes.text = fields.arguments()?.len();
    }
    // Base64 has nothing to escape, so the length needs no second pass.
    sizes.encrypted = fields.encrypted_content.map_or(0, |raw| raw.get().len().saturating_sub(2));

    Ok(Facts {
        kind,
        id: string(fields.id)?,
        call_id: string(fields.call_id)?,
        name: string(fields.name)?,
        namespace: string(fields.namespace).unwrap_or_default(),
        unfinished: matches!(string(fields.status)?.as_deref(), Some("incomplete" | "in_progress")),
        sizes,
    })
}
