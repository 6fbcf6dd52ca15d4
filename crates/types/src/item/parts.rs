use std::borrow::Cow;

use json_escape_simd::escape;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::read::{Fields, Text, text};
use super::{Item, ItemKind, Role};
use crate::RawObject;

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
        Some(b'[') => match known_parts(raw) {
            Some(parts) => Ok(parts),
            None => Vec::<&RawValue>::deserialize(raw)?.into_iter().map(read_part).collect(),
        },
        _ => Ok(vec![Part::Other(raw)]),
    }
}

/// Nearly every list holds only kinds that are known, and then one pass over its text is enough.
fn known_parts(list: &RawValue) -> Option<Vec<Part<'_>>> {
    Vec::<PartFields<'_>>::deserialize(list).ok()?.into_iter().map(PartFields::known).collect()
}

fn read_part(raw: &RawValue) -> serde_json::Result<Part<'_>> {
    match PartFields::deserialize(raw) {
        Ok(fields) => Ok(fields.known().unwrap_or(Part::Other(raw))),
        Err(error) => {
            let fields = RawObject::deserialize(raw).unwrap_or_default();
            let is_known = fields.get("type").is_some_and(|kind| KNOWN_KINDS.contains(&kind));
            if is_known { Err(error) } else { Ok(Part::Other(raw)) }
        }
    }
}

const KNOWN_KINDS: [&str; 5] =
    ["input_text", "output_text", "summary_text", "refusal", "input_image"];

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct PartFields<'a> {
    r#type: &'a str,
    text: Option<Text<'a>>,
    refusal: Option<Text<'a>>,
    image_url: Option<Text<'a>>,
    detail: Option<Text<'a>>,
}

impl<'a> PartFields<'a> {
    fn known(self) -> Option<Part<'a>> {
        Some(match self.r#type {
            "input_text" | "output_text" | "summary_text" => Part::Text(self.text?.0),
            "refusal" => Part::Refusal(self.refusal?.0),
            "input_image" => {
                Part::Image { url: self.image_url?.0, detail: self.detail.map(|it| it.0) }
            }
            _ => return None,
        })
    }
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
    fn an_unknown_part_is_kept_and_a_known_one_must_be_well_formed() {
        let read = |part: Value| {
            let content = json!([{"type": "input_text", "text": "a\n"}, part]);
            let item =
                Item::parse(&json!({"role": "user", "content": content}).to_string()).ok()?;
            assert_eq!(item.sizes().text, item.text().len());
            Some((item.text(), matches!(item.parts()[1], Part::Other(_))))
        };
        assert_eq!(read(json!({"type": "input_text", "text": "b"})), Some(("a\nb".into(), false)));
        assert_eq!(read(json!({"type": "input_text", "text": 1})), None);
        for unknown in [
            json!({"type": "future", "text": {"b": 1}}),
            json!({"type": "input_image", "file_id": "f"}),
            json!({"type": 1}),
            json!(1),
        ] {
            assert_eq!(read(unknown), Some(("a\n".into(), true)));
        }
    }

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
