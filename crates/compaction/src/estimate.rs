//! The Codex CLI's token estimate: four bytes a token, with framing and ids free.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use holdfast_types::{CallKind, Item, ItemKind, Part, RawObject, Sizes};

pub(crate) const BYTES_PER_TOKEN: usize = 4;
const RESIZED_IMAGE_BYTES: usize = 7_373;
const PATCH_PIXELS: usize = 32;
const MAX_PATCHES: usize = 10_000;
/// Enough Base64 to get past a JPEG's metadata to its size.
const IMAGE_HEAD_CHARS: usize = 1 << 20;

/// How many tokens `item` is taken to cost.
pub fn estimate(item: &Item) -> u64 {
    let sizes = item.sizes();
    let name = item.name().map_or(0, str::len);
    let namespace = item.namespace().map(str::len);
    tokens(match item.kind() {
        ItemKind::Message(_) if sizes.images == 0 => sizes.text,
        ItemKind::Message(_) => parts_bytes(item),
        ItemKind::Reasoning => (sizes.encrypted.saturating_mul(3) / 4).saturating_sub(650),
        ItemKind::Checkpoint => sizes.encrypted.div_ceil(3),
        ItemKind::Call(CallKind::Function | CallKind::Custom) => {
            name + namespace.unwrap_or("functions".len()) + sizes.text
        }
        ItemKind::Call(_) => sizes.text,
        ItemKind::Output(CallKind::ToolSearch) => field_bytes(item, "tools"),
        ItemKind::Output(_) => {
            parts_bytes(item) + item.call_id().map_or(0, str::len) + name + namespace.unwrap_or(0)
        }
        _ => other_bytes(item),
    })
}

pub(crate) fn total(items: &[Item]) -> u64 {
    items.iter().map(estimate).fold(0, u64::saturating_add)
}

pub(crate) fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

pub(crate) fn part_bytes(part: &Part<'_>) -> usize {
    match part {
        Part::Text(text) | Part::Refusal(text) => text.len(),
        Part::Image { url, detail } if detail.as_deref() == Some("original") => {
            patches(url).map_or(RESIZED_IMAGE_BYTES, |patches| patches * BYTES_PER_TOKEN)
        }
        Part::Image { .. } => RESIZED_IMAGE_BYTES,
        Part::Other(raw) => {
            serde_json::from_str(raw.get()).map_or(raw.get().len(), |it| opaque_part_bytes(&it))
        }
    }
}

fn parts_bytes(item: &Item) -> usize {
    match item.sizes() {
        Sizes { text, images: 0, other_parts: 0, .. } => text,
        _ => item.parts().iter().map(part_bytes).sum(),
    }
}

fn opaque_part_bytes(part: &RawObject<'_>) -> usize {
    match (part.get::<String>("encrypted_content"), part.get::<String>("text")) {
        (Some(encrypted), _) => encrypted.len().saturating_mul(9).div_ceil(16),
        (None, Some(text)) => text.len(),
        (None, None) => part.iter().map(|(_, value)| value.get().len()).sum(),
    }
}

fn other_bytes(item: &Item) -> usize {
    let fields = item.fields();
    match fields.get::<&str>("type") {
        Some("additional_tools") => field_bytes(item, "tools"),
        Some("agent_message") => {
            let parts = fields.get::<Vec<RawObject<'_>>>("content").unwrap_or_default();
            parts.iter().map(opaque_part_bytes).sum()
        }
        Some("image_generation_call") => RESIZED_IMAGE_BYTES,
        Some("context_compaction") => item.sizes().encrypted.div_ceil(3),
        _ => item.json().len(),
    }
}

fn field_bytes(item: &Item, name: &str) -> usize {
    item.fields().raw(name).map_or(0, |raw| raw.get().len())
}

fn patches(url: &str) -> Option<usize> {
    let (_, data) = url.split_once(";base64,")?;
    let head = STANDARD.decode(data.get(..IMAGE_HEAD_CHARS).unwrap_or(data)).ok()?;
    let size = imagesize::blob_size(&head).ok()?;
    let patches =
        size.width.div_ceil(PATCH_PIXELS).saturating_mul(size.height.div_ceil(PATCH_PIXELS));
    Some(patches.min(MAX_PATCHES))
}
