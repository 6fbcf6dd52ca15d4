//! Items that the caller writes.

use super::parts::write_parts;
use super::{Facts, Item, ItemKind, Part, Role, Sizes};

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
        // Only the model's own messages need a `type`.
        let head = match role {
            Role::User => r#"{"role":"user","content":"#,
            Role::Assistant => r#"{"type":"message","role":"assistant","content":"#,
            Role::Developer => r#"{"role":"developer","content":"#,
            Role::System => r#"{"role":"system","content":"#,
        };
        let kind = ItemKind::Message(role);
        let json = write_parts(kind, parts, head, "}").into();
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
                Part::Other(_) => sizes.other_parts += 1,
            }
        }
        sizes
    }
}
