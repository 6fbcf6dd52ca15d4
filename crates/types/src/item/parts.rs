use std::borrow::Cow;

use json_escape_simd::escape;
use serde::Deserialize;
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
        let parts = RawValue::from_string(write_parts(self.kind(), parts, "", ""));
        let edited = parts.and_then(|parts| self.edit(|fields| fields.set(field, &parts)));
        edited.unwrap_or_else(|_| self.clone())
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

/// The parts as a JSON list, between `before` and `after`. Escaping is most of the cost of building
/// a long history, so it is done with SIMD, and the result is allocated once.
pub(super) fn write_parts(kind: ItemKind, parts: &[Part<'_>], before: &str, after: &str) -> String {
    let mut pieces: Vec<Cow<'_, str>> = vec![before.into(), "[".into()];
    for (position, part) in parts.iter().enumerate() {
        let (head, value, tail) = match part {
            Part::Text(text) if kind == ItemKind::Message(Role::Assistant) => {
                (r#"{"type":"output_text","text":"#, escape(text), r#","annotations":[]}"#)
            }
            Part::Text(text) => (r#"{"type":"input_text","text":"#, escape(text), "}"),
            Part::Refusal(text) => (r#"{"type":"refusal","refusal":"#, escape(text), "}"),
            Part::Image { url, detail } => {
                let detail = detail.as_deref().map(|it| format!(r#","detail":{}"#, escape(it)));
                let value = escape(url) + &detail.unwrap_or_default();
                (r#"{"type":"input_image","image_url":"#, value, "}")
            }
            Part::Other(raw) => ("", raw.get().to_owned(), ""),
        };
        let comma = if position == 0 { "" } else { "," };
        pieces.extend([comma.into(), head.into(), value.into(), tail.into()]);
    }
    pieces.extend(["]".into(), after.into()]);
    pieces.concat()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn any_text_is_written_as_serde_would_write_it() {
        let alphabet: String = ('\0'..='\u{a0}').chain("结😀\u{2028}".chars()).collect();
        // Every length and alignment around the width of a vector register.
        for (skipped, length) in (0..164).flat_map(|skipped| (0..70).map(move |it| (skipped, it))) {
            let text = String::from_iter(alphabet.chars().cycle().skip(skipped).take(length));
            let image = Part::Image { url: text.as_str().into(), detail: Some("low".into()) };
            let item = Item::message(Role::User, &[Part::Text(text.as_str().into()), image]);
            let parts = json!([
                {"type": "input_text", "text": text},
                {"type": "input_image", "image_url": text, "detail": "low"},
            ]);
            assert_eq!(serde_json::from_str::<Value>(item.json()).unwrap()["content"], parts);
            assert!(item.json().contains(&json!(text).to_string()));
        }
    }
}
