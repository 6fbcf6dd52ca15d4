//! Ids as the backend accepts them.

use std::borrow::Cow;

use holdfast_types::{CallKind, ItemKind};

const MAX_CHARS: usize = 64;

pub(crate) fn is_id_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// Whether the backend could have issued `id` for an item of this kind.
pub(crate) fn suits(id: &str, kind: ItemKind) -> bool {
    let prefix = match kind {
        ItemKind::Message(_) => "msg_",
        ItemKind::Reasoning => "rs_",
        ItemKind::Call(CallKind::Function) => "fc_",
        ItemKind::Call(CallKind::Custom) => "ctc_",
        _ => "",
    };
    id.starts_with(prefix) && id.contains('_') && matches!(fit(id, is_id_char), Cow::Borrowed(_))
}

/// `id` itself if it is short enough and all `allowed`. Otherwise its start and a hash of the
/// whole, so that ids which share a long prefix stay apart.
pub(crate) fn fit(id: &str, allowed: impl Fn(char) -> bool) -> Cow<'_, str> {
    if (1..=MAX_CHARS).contains(&id.len()) && id.chars().all(&allowed) {
        return id.into();
    }
    // FNV-1a. The result is in prompt caches, so it must be the same in every build.
    let hash = id.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    let suffix = format!("_{hash:016x}");
    let start = id.chars().map(|it| if allowed(it) { it } else { '_' });
    start.take(MAX_CHARS - suffix.len()).chain(suffix.chars()).collect()
}
