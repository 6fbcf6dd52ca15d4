//! The hosts' messages as items. Both keep a reply as blocks, signed by pi-ai or by us.

use std::sync::Arc;

use holdfast::route_adapter::Profile;
use holdfast::{Item, ItemKind, Maker, Origin, Part, RawObject};
use serde_json::json;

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
        // With no status it is not the call that the backend wrote, which drops the reasoning after it.
        (call["id"], call["status"]) = (item_id.into(), "completed".into());
    }
    if let Some(namespace) = block.get::<String>("namespace") {
        call["namespace"] = namespace.into();
    }
    Item::parse(&call.to_string()).ok()
}

/// pi-ai joins a call's id and its item's id with a bar.
pub(crate) fn call_id(id: &str) -> &str {
    id.split_once('|').map_or(id, |(call_id, _)| call_id)
}

pub(crate) fn output(id: &str, mut parts: Vec<Part<'_>>) -> Option<Item> {
    let texts = parts.iter().map(|part| match part {
        Part::Text(text) => Some(text.as_ref()),
        _ => None,
    });
    let said = texts.collect::<Option<Vec<_>>>().map(|texts| texts.join("\n"));
    let body = said.as_deref().filter(|it| !it.trim().is_empty()).unwrap_or("(no tool output)");
    let item = json!({"type": "function_call_output", "call_id": call_id(id), "output": body});
    let item = Item::parse(&item.to_string()).ok()?;
    parts.retain(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()));
    Some(if said.is_some() { item } else { item.with_parts(&parts) })
}

pub(crate) fn image(media_type: &str, base64: &str) -> Part<'static> {
    Part::Image { url: format!("data:{media_type};base64,{base64}").into(), detail: None }
}
