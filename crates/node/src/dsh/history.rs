//! DSH's messages as items.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use holdfast::route_adapter::Profile;
use holdfast::{Item, Origin, Part, RawObject, Role};
use serde::Deserialize;

use crate::messages::{self, Stored, text};

const LOST_IMAGE: &str = "[Image omitted: it is no longer in the attachment store.]";

#[derive(Deserialize)]
pub(super) struct Message<'a> {
    role: Role,
    #[serde(borrow)]
    content: Vec<RawObject<'a>>,
    #[serde(borrow)]
    source: RawObject<'a>,
}

impl Message<'_> {
    /// The compaction that this is the summary of.
    pub(super) fn compaction_id(&self) -> Option<String> {
        self.source.get("compactionId").filter(|_| self.source.get("plugin") == Some("compact"))
    }

    pub(super) fn items(
        &self,
        profile: &Profile,
        images: &HashMap<String, Arc<[u8]>>,
    ) -> Vec<Item> {
        if self.role == Role::Assistant {
            return self.reply(profile);
        }
        let results = self.content.iter().filter(|block| block.get("type") == Some("tool-result"));
        let output = |block: &RawObject<'_>| {
            let content: Vec<RawObject<'_>> = block.get("content").unwrap_or_default();
            messages::output(&text(block, "toolCallId"), &parts(&content, images))
        };
        let mut items: Vec<Item> = results.filter_map(output).collect();
        let parts = parts(&self.content, images);
        if !parts.is_empty() {
            let origin =
                if self.source.get("kind") == Some("user") { Origin::User } else { Origin::Host };
            items.push(Item::message(self.role, &parts).with_origin(origin));
        }
        items
    }

    fn reply(&self, profile: &Profile) -> Vec<Item> {
        let state: RawObject<'_> = self.source.get("replayState").unwrap_or_default();
        state.get::<Stored>("response").and_then(|it| it.items(&self.content)).unwrap_or_else(
            || {
                let signatures: Vec<RawObject<'_>> = state.get("blocks").unwrap_or_default();
                messages::rebuilt(
                    &self.content,
                    &signatures,
                    &messages::maker(profile, &self.source),
                )
            },
        )
    }
}

fn parts(blocks: &[RawObject<'_>], images: &HashMap<String, Arc<[u8]>>) -> Vec<Part<'static>> {
    let part = |block: &RawObject<'_>| match block.get("type")? {
        "text" => Some(Part::Text(text(block, "text").into())),
        "image" => {
            let attachment: RawObject<'_> = block.get("attachment")?;
            Some(match images.get(&text(&attachment, "attachmentId")) {
                Some(bytes) => {
                    messages::image(&text(&attachment, "mediaType"), &STANDARD.encode(bytes))
                }
                None => Part::Text(LOST_IMAGE.into()),
            })
        }
        _ => None,
    };
    blocks.iter().filter_map(part).collect()
}
