//! Input items, without what the SDKs add to a reply's items and the backend does not know.

use holdfast::{Item, ItemKind, RawObject, Role};
use serde_json::value::RawValue;

pub(super) fn read(json: &RawValue) -> serde_json::Result<Item> {
    let item = Item::from_raw(json.to_owned())?;
    match item.kind() {
        // The backend never finished it, so it knows no such id.
        ItemKind::Message(_) if item.is_unfinished() => item.edit(|fields| {
            fields.remove("id");
            fields.remove("status");
            clean(fields);
        }),
        ItemKind::Message(Role::Assistant) | ItemKind::Reasoning | ItemKind::Call(_)
            if may_have_additions(item.json()) && has_additions(&item.fields()) =>
        {
            item.edit(clean)
        }
        _ => Ok(item),
    }
}

/// Spares most items a second parse.
fn may_have_additions(json: &str) -> bool {
    json.contains("null") || json.contains("\"parsed")
}

/// What the `parse` and `stream` helpers add, and the null that a dumped object has for each field
/// that was never set.
fn is_addition((name, value): &(&str, &RawValue)) -> bool {
    match *name {
        "parsed" | "parsed_arguments" => true,
        // A call that the backend ran has a null here.
        "call_id" => false,
        _ => value.get() == "null",
    }
}

fn parts<'a>(fields: &'a RawObject<'_>) -> Option<Vec<RawObject<'a>>> {
    fields.get("content")
}

fn has_additions(fields: &RawObject<'_>) -> bool {
    let has_any = |object: &RawObject<'_>| object.iter().any(|field| is_addition(&field));
    has_any(fields) || parts(fields).iter().flatten().any(has_any)
}

fn clean(fields: &mut RawObject<'_>) {
    let original = fields.clone();
    remove_additions(fields);
    if let Some(mut parts) = parts(&original) {
        parts.iter_mut().for_each(remove_additions);
        fields.set("content", &parts);
    }
}

fn remove_additions(object: &mut RawObject<'_>) {
    for (name, _) in object.clone().iter().filter(is_addition) {
        object.remove(name);
    }
}
