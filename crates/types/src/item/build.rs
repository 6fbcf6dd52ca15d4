//! Items that the caller writes.

use serde::Serialize;

use super::parts::{WirePart, wire_parts};
use super::{Facts, Item, ItemKind, Part, Role, Sizes};
use crate::object::raw_json;

impl Item {
    /// A message from the person.
    pub fn user(text: impl AsRef<str>) -> Self {
        Self::message(Role::User, &[Part::Text(text.as_ref().into())])
    }

    /// A message from the model, with no id.
    pub fn assistant(text: impl AsRef<str>) -> Self {
        Self::message(Role::Assistant, &[Part::Text(text.as_ref().into())])
    }

    /// Instructions from the application.
    pub fn developer(text: impl AsRef<str>) -> Self {
        Self::message(Role::Developer, &[Part::Text(text.as_ref().into())])
    }

    /// A message of any parts.
    pub fn message(role: Role, parts: &[Part<'_>]) -> Self {
        #[derive(Serialize)]
        struct Message<'a> {
            /// Only the model's own messages need one.
            #[serde(skip_serializing_if = "Option::is_none")]
            r#type: Option<&'a str>,
            role: Role,
            content: Vec<WirePart<'a>>,
        }

        let kind = ItemKind::Message(role);
        let r#type = (role == Role::Assistant).then_some("message");
        let json = raw_json(&Message { r#type, role, content: wire_parts(kind, parts) });
        Self::new(json, Facts { kind, sizes: Sizes::of(parts), ..Facts::default() })
    }
}

impl Sizes {
    pub(super) fn of(parts: &[Part<'_>]) -> Self {
        let mut sizes = Self::default();
        for part in parts {
            match part {
                Part::Text(text) | Part::Refusal(text) => sizes.text += text.len(),
                Part::Image { .. } => sizes.images += 1,
                Part::Other(_) => {}
            }
        }
        sizes
    }
}
