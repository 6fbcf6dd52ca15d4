use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::read::{Fields, text};
use super::{Item, ItemKind, Role};

/// A piece of a message, a tool output or a reasoning summary.
#[derive(Debug, Clone)]
pub enum Part<'a> {
    /// Text.
    Text(Cow<'a, str>),
    /// The model's refusal.
    Refusal(Cow<'a, str>),
    /// An image.
    Image {
        /// Usually a `data:` URL.
        url: Cow<'a, str>,
        /// `auto`, `low`, `high` or `original`.
        detail: Option<Cow<'a, str>>,
    },
    /// Any other part, as it was written.
    Other(&'a RawValue),
}

impl Item {
    /// The parts of a message, an output or a reasoning summary. Other kinds have none.
    pub fn parts(&self) -> Vec<Part<'_>> {
        let fields: Fields<'_> = serde_json::from_str(self.json()).unwrap_or_default();
        read_parts(fields.parts(self.kind())).unwrap_or_default()
    }

    /// The text parts, joined with nothing between.
    pub fn text(&self) -> String {
        let texts = self.parts().into_iter().filter_map(|part| match part {
            Part::Text(text) => Some(text),
            _ => None,
        });
        texts.collect()
    }

    /// A copy of a message or an output with other parts, under the same key and origin.
    /// Other kinds come back as they are.
    #[must_use]
    pub fn with_parts(&self, parts: &[Part<'_>]) -> Self {
        let field = match self.kind() {
            ItemKind::Message(_) => "content",
            ItemKind::Output(_) => "output",
            _ => return self.clone(),
        };
        let parts = wire_parts(self.kind(), parts);
        self.edit(|fields| fields.set(field, &parts)).unwrap_or_else(|_| self.clone())
    }
}

pub(super) fn read_parts(field: Option<&RawValue>) -> serde_json::Result<Vec<Part<'_>>> {
    let Some(raw) = field else { return Ok(Vec::new()) };
    match raw.get().as_bytes().first() {
        Some(b'"') => Ok(vec![Part::Text(text(raw)?)]),
        Some(b'[') => {
            serde_json::from_str::<Vec<&RawValue>>(raw.get())?.into_iter().map(read_part).collect()
        }
        _ => Ok(vec![Part::Other(raw)]),
    }
}

fn read_part(raw: &RawValue) -> serde_json::Result<Part<'_>> {
    #[derive(Default, Deserialize)]
    #[serde(default, bound(deserialize = "'de: 'a"))]
    struct PartFields<'a> {
        r#type: &'a str,
        text: Option<&'a RawValue>,
        refusal: Option<&'a RawValue>,
        image_url: Option<&'a RawValue>,
        detail: Option<&'a RawValue>,
    }

    let part: PartFields<'_> = serde_json::from_str(raw.get()).unwrap_or_default();
    Ok(match part {
        PartFields {
            r#type: "input_text" | "output_text" | "summary_text",
            text: Some(raw),
            ..
        } => Part::Text(text(raw)?),
        PartFields { r#type: "refusal", refusal: Some(raw), .. } => Part::Refusal(text(raw)?),
        PartFields { r#type: "input_image", image_url: Some(raw), detail, .. } => {
            Part::Image { url: text(raw)?, detail: detail.map(text).transpose()? }
        }
        _ => Part::Other(raw),
    })
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum WirePart<'a> {
    InputText {
        text: &'a str,
    },
    OutputText {
        text: &'a str,
        annotations: [(); 0],
    },
    Refusal {
        refusal: &'a str,
    },
    InputImage {
        image_url: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        detail: Option<&'a str>,
    },
    #[serde(untagged)]
    Other(&'a RawValue),
}

pub(super) fn wire_parts<'a>(kind: ItemKind, parts: &'a [Part<'_>]) -> Vec<WirePart<'a>> {
    let wire = |part: &'a Part<'_>| match part {
        Part::Text(text) if kind == ItemKind::Message(Role::Assistant) => {
            WirePart::OutputText { text, annotations: [] }
        }
        Part::Text(text) => WirePart::InputText { text },
        Part::Refusal(refusal) => WirePart::Refusal { refusal },
        Part::Image { url, detail } => {
            WirePart::InputImage { image_url: url, detail: detail.as_deref() }
        }
        Part::Other(raw) => WirePart::Other(raw),
    };
    parts.iter().map(wire).collect()
}
