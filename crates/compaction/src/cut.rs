//! Shortening an item to a number of tokens.

use holdfast_types::{Item, Part};

use crate::estimate::{BYTES_PER_TOKEN, part_bytes, tokens};

/// A copy whose parts cost at most `budget`, not counting the marker, or `None` if none is left.
pub(crate) fn to_budget(item: &Item, mut budget: u64) -> Option<Item> {
    // A caption follows its picture, so a message with pictures keeps its end.
    let from_the_end = item.sizes().images > 0;
    let mut parts = item.parts();
    if from_the_end {
        parts.reverse();
    }
    let mut kept = Vec::new();
    for part in parts {
        let cost = tokens(part_bytes(&part));
        if cost > budget {
            if let (Part::Text(text), 1..) = (&part, budget) {
                kept.push(Part::Text(middle(text, budget).into()));
            }
            break;
        }
        budget -= cost;
        kept.push(part);
    }
    if from_the_end {
        kept.reverse();
    }
    (!kept.is_empty()).then(|| item.with_parts(&kept))
}

/// A tool's output as the model may see it: its text within `limit` and a fifth, its images whole.
pub(crate) fn output(item: &Item, limit: u64) -> Item {
    let mut budget = limit.saturating_add(limit / 5);
    if tokens(item.sizes().text) <= budget {
        return item.clone();
    }
    let mut parts = item.parts();
    for part in &mut parts {
        if let Part::Text(text) = part {
            let cost = tokens(text.len());
            if cost > budget {
                *text = middle(text, budget).into();
            }
            budget = budget.saturating_sub(cost);
        }
    }
    match &parts[..] {
        // Some kinds of output take only a string.
        [Part::Text(text)] => {
            item.edit(|fields| fields.set("output", text)).unwrap_or_else(|_| item.clone())
        }
        parts => item.with_parts(parts),
    }
}

/// `text` costs more than `budget`.
fn middle(text: &str, budget: u64) -> String {
    let kept = budget as usize * BYTES_PER_TOKEN;
    let head = &text[..text.floor_char_boundary(kept / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - kept / 2)..];
    format!("{head}…{} tokens truncated…{tail}", tokens(text.len() - kept))
}
