use holdfast_types::Item;

use crate::Body;

/// What the backend remembers on one socket: the last request and its response.
///
/// A body that only adds items to those can be sent as just the new ones.
#[derive(Debug, Clone)]
pub struct Chain {
    pub(crate) response_id: String,
    settings: String,
    items: Vec<Item>,
}

impl Chain {
    /// The chain after `body` was answered, whole, with `output`.
    pub fn new(body: &Body, output: &[Item], response_id: String) -> Self {
        Self { response_id, settings: body.settings.clone(), items: [&body.input, output].concat() }
    }

    /// The items that `body` adds, or `None` if it changes anything that was sent before.
    pub(crate) fn new_items<'a>(&self, body: &'a Body) -> Option<&'a [Item]> {
        let (known, new) = body.input.split_at_checked(self.items.len())?;
        let continues = self.settings == body.settings
            && self.items.iter().zip(known).all(|(sent, item)| sent.same_json(item));
        continues.then_some(new)
    }
}
