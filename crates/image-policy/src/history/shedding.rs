//! Decides how many of the oldest images to shed.

/// `items` holds the sizes of each item's images, oldest first.
///
/// This replays the conversation from its start: whenever an item takes the total past the
/// budget, the oldest images go until half of it is free. Adding an item therefore never revises
/// an earlier decision, and the prefix holds from turn to turn, and across restarts, with no state.
pub(super) fn plan(items: &[Vec<u64>], budget: u64) -> usize {
    let sizes = items.concat();
    let (mut shed, mut seen, mut total) = (0, 0, 0);
    for item in items {
        total += item.iter().sum::<u64>();
        if total > budget {
            // The item that has just arrived is what the model is asked about, so it gives up
            // only as much as it must.
            while total > if shed < seen { budget / 2 } else { budget } {
                total -= sizes[shed];
                shed += 1;
            }
        }
        seen += item.len();
    }
    shed
}

/// A budget that the images now being sent exceed.
pub(super) fn tighter_budget(kept: &[u64]) -> Option<u64> {
    match kept {
        [] => None,
        [only] => Some(only - 1),
        [.., newest] => Some((kept.iter().sum::<u64>() / 2).max(*newest)),
    }
}
