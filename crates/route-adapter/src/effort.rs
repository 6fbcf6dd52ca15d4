//! Changes the effort without changing the start of the request, which would lose the cache.
//!
//! Each item records the effort that it was made at, so the updates are worked out again for
//! every request and never stored.

use std::mem;

use holdfast_types::{Effort, Item, ItemKind, Model, Origin};

/// Adds an update wherever the effort changed, and returns the effort for the top of the request.
pub(crate) fn insert_updates(items: &mut Vec<Item>, model: &Model, wanted: Effort) -> Effort {
    let made_at = |item: &Item| match item.origin() {
        Origin::Model(maker) if maker.model == model.slug => maker.effort,
        _ => None,
    };
    let first = items.iter().find_map(made_at).unwrap_or(wanted);
    let never_changed = first == wanted && items.iter().filter_map(made_at).all(|it| it == first);
    if never_changed || items.iter().any(|item| is_marker(item, "configuration_update")) {
        return wanted;
    }

    let trigger = items.pop_if(|item| is_marker(item, "compaction_trigger"));
    let mut current = first;
    let mut update = |effort: Effort| {
        let json =
            format!(r#"{{"type":"configuration_update","reasoning":{{"effort":"{effort}"}}}}"#);
        (mem::replace(&mut current, effort) != effort).then(|| Item::parse(&json).ok()).flatten()
    };
    for item in mem::take(items) {
        items.extend(made_at(&item).and_then(&mut update));
        items.push(item);
    }
    items.extend(update(wanted).into_iter().chain(trigger));
    first
}

fn is_marker(item: &Item, item_type: &str) -> bool {
    item.kind() == ItemKind::Other && item.fields().get::<&str>("type") == Some(item_type)
}
