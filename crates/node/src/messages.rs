//! The hosts' messages as items. Both keep a reply as blocks, signed by pi-ai or by us.

use std::sync::Arc;

use holdfast::route_adapter::Profile;
use holdfast::{Finish, FinishReason, Item, ItemKind, Maker, Origin, Part, RawObject, Role};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

const KIND: &str = "holdfast";
const VERSION: u32 = 1;

/// What a host stores with a reply, so that it goes back as the backend wrote it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stored {
    kind: String,
    version: u32,
    /// The digest of the blocks. If the host edits those, they are what counts.
    shown: String,
    pub(crate) maker: Arc<Maker>,
    /// The fingerprint of the backend and the account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) backend: Option<String>,
    pub(crate) reasoning_included: bool,
    /// Text, since a host would write JSON again in its own way.
    items: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Shown(Sha256);

impl Shown {
    pub(crate) fn add(&mut self, text: &str) {
        self.0.update(text);
        self.0.update([0]);
    }

    pub(crate) fn finish(self) -> String {
        format!("{:.16x}", self.0.finalize())
    }
}

impl Stored {
    /// Neither host runs a call from a reply that is not whole, so none is kept.
    pub(crate) fn of(finish: &Finish, shown: String) -> Option<Self> {
        let maker = finish.items.iter().find_map(|item| match item.origin() {
            Origin::Model(maker) => Some(maker.clone()),
            _ => None,
        });
        let is_kept =
            |item: &&Item| keeps_calls(finish) || !matches!(item.kind(), ItemKind::Call(_));
        Some(Self {
            kind: KIND.to_owned(),
            version: VERSION,
            shown,
            maker: maker?,
            backend: None,
            reasoning_included: finish.reasoning_included,
            items: finish.items.iter().filter(is_kept).map(|it| it.json().to_owned()).collect(),
        })
    }

    /// The items, if this is a record that we know and `blocks` are still what it was made for.
    pub(crate) fn items(&self, blocks: &[RawObject<'_>]) -> Option<Vec<Item>> {
        let mut shown = Shown::default();
        for block in blocks {
            match block.get("type") {
                Some("text") => shown.add(&text(block, "text")),
                Some("tool-call" | "toolCall") => shown.add(call_id(&text(block, "id"))),
                _ => {}
            }
        }
        let revive = |json: &String| {
            let item = Item::parse(json).ok()?;
            Some(match item.kind() {
                ItemKind::Message(Role::User) => item.with_origin(Origin::Host),
                _ => item.with_origin(Origin::Model(self.maker.clone())),
            })
        };
        let is_current =
            self.kind == KIND && self.version == VERSION && self.shown == shown.finish();
        is_current.then(|| self.items.iter().map(revive).collect())?
    }
}

pub(crate) fn keeps_calls(finish: &Finish) -> bool {
    matches!(finish.reason, FinishReason::Stop | FinishReason::ToolCalls)
}

pub(crate) fn text(object: &RawObject<'_>, name: &str) -> String {
    object.get(name).unwrap_or_default()
}

/// The maker of a reply that has no record of ours.
pub(crate) fn maker(profile: &Profile, source: &RawObject<'_>) -> Arc<Maker> {
    let model = text(source, "model");
    let comp_hash = profile.catalog().find(&model).and_then(|it| it.comp_hash.clone());
    let effort = source.get("providerThinkingLevel");
    Arc::new(Maker { provider: text(source, "provider"), model, comp_hash, effort })
}

/// A reply's items from its blocks, and from pi-ai's signature for each where there is one.
pub(crate) fn rebuilt(
    blocks: &[RawObject<'_>],
    signatures: &[RawObject<'_>],
    maker: &Arc<Maker>,
) -> Vec<Item> {
    let item = |(at, block): (usize, &RawObject<'_>)| {
        let signed = signatures.get(at).filter(|_| signatures.len() == blocks.len());
        let signature = |name| signed.and_then(|it| it.get::<String>(name));
        match block.get("type")? {
            "text" => message(&text(block, "text"), signature("textSignature")),
            "reasoning" | "thinking" => Item::parse(&signature("thinkingSignature")?)
                .ok()
                .filter(|item| item.kind() == ItemKind::Reasoning),
            "tool-call" | "toolCall" => call(block, signed.is_some()),
            _ => None,
        }
    };
    let items = blocks.iter().enumerate().filter_map(item);
    items.map(|item| item.with_origin(Origin::Model(maker.clone()))).collect()
}

fn message(said: &str, signature: Option<String>) -> Option<Item> {
    let item = Some(Item::assistant(said)).filter(|_| !said.is_empty())?;
    let Some(signature) = signature else { return Some(item) };
    // The older form is the id alone.
    let (id, phase) = match serde_json::from_str::<RawObject<'_>>(&signature) {
        Ok(fields) => (text(&fields, "id"), fields.get::<String>("phase")),
        Err(_) => (signature.clone(), None),
    };
    let sign = |fields: &mut RawObject<'_>| {
        if id.starts_with("msg_") {
            fields.set("id", &id);
            fields.set("status", "completed");
        }
        phase.inspect(|phase| fields.set("phase", phase));
    };
    item.edit(sign).ok()
}

fn call(block: &RawObject<'_>, is_signed: bool) -> Option<Item> {
    let id = text(block, "id");
    // DSH keeps the arguments as text, and Pi as an object.
    let arguments =
        block.get::<String>("arguments").or(block.raw("arguments").map(|it| it.get().to_owned()));
    let mut call = json!({
        "type": "function_call", "call_id": call_id(&id), "name": text(block, "name"), "arguments": arguments?,
    });
    if let Some((_, item_id)) = id.split_once('|').filter(|it| is_signed && it.1.starts_with("fc_"))
    {
        call["id"] = item_id.into();
    }
    Item::parse(&call.to_string()).ok()
}

/// pi-ai joins a call's id and its item's id with a bar.
fn call_id(id: &str) -> &str {
    id.split_once('|').map_or(id, |(call_id, _)| call_id)
}

pub(crate) fn output(id: &str, parts: &[Part<'_>]) -> Option<Item> {
    let texts = parts.iter().map(|part| match part {
        Part::Text(text) => Some(text.as_ref()),
        _ => None,
    });
    let said = texts.collect::<Option<Vec<_>>>().map(|texts| texts.join("\n"));
    let body = said.as_deref().filter(|it| !it.trim().is_empty()).unwrap_or("(no tool output)");
    let item = json!({"type": "function_call_output", "call_id": call_id(id), "output": body});
    let item = Item::parse(&item.to_string()).ok()?;
    Some(if said.is_some() { item } else { item.with_parts(parts) })
}

pub(crate) fn image(media_type: &str, base64: &str) -> Part<'static> {
    Part::Image { url: format!("data:{media_type};base64,{base64}").into(), detail: None }
}
