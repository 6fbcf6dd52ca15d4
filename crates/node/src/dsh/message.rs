//! One of DSH's messages as items.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use holdfast::route_adapter::Profile;
use holdfast::{Item, Origin, Part, RawObject, Role};

use crate::messages::{self, text};
use crate::stored::Stored;

const LOST_IMAGE: &str = "[Image omitted: it is no longer in the attachment store.]";

pub(super) fn items(
    message: &RawObject<'_>,
    profile: &Profile,
    images: &HashMap<String, Arc<[u8]>>,
) -> Vec<Item> {
    let blocks: Vec<RawObject<'_>> = message.get("content").unwrap_or_default();
    let source: RawObject<'_> = message.get("source").unwrap_or_default();
    let role = message.get("role").unwrap_or(Role::User);
    if role == Role::Assistant {
        return reply(&blocks, &source, profile);
    }
    let results = blocks.iter().filter(|block| block.get("type") == Some("tool-result"));
    let output = |block: &RawObject<'_>| {
        let content: Vec<RawObject<'_>> = block.get("content").unwrap_or_default();
        messages::output(&text(block, "toolCallId"), parts(&content, images))
    };
    let mut items: Vec<Item> = results.filter_map(output).collect();
    let parts = parts(&blocks, images);
    if !parts.is_empty() {
        let origin = if source.get("kind") == Some("user") { Origin::User } else { Origin::Host };
        items.push(Item::message(role, &parts).with_origin(origin));
    }
    items
}

fn reply(blocks: &[RawObject<'_>], source: &RawObject<'_>, profile: &Profile) -> Vec<Item> {
    let state: RawObject<'_> = source.get("replayState").unwrap_or_default();
    state.get::<Stored>("response").and_then(|it| it.items(blocks)).unwrap_or_else(|| {
        let signatures: Vec<RawObject<'_>> = state.get("blocks").unwrap_or_default();
        messages::rebuilt(blocks, &signatures, &messages::maker(profile, source))
    })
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
