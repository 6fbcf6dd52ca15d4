//! Chat messages as items.

use std::borrow::Cow;

use holdfast::{CallKind, Item, ItemKind, Part, RawObject, Role};
use serde::de::Error;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Result, from_str, json};

#[derive(Deserialize)]
#[serde(expecting = "a message")]
struct Message<'a> {
    role: Speaker,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<String>,
    tool_calls: Option<Vec<Call>>,
    tool_call_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Speaker {
    System,
    Developer,
    User,
    Assistant,
    Tool,
}

#[derive(Deserialize)]
struct Call {
    id: String,
    function: Option<Invocation>,
    custom: Option<Invocation>,
}

#[derive(Deserialize)]
struct Invocation {
    name: String,
    #[serde(alias = "input")]
    arguments: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a content part")]
struct ContentPart<'a> {
    r#type: String,
    text: Option<String>,
    refusal: Option<String>,
    #[serde(borrow)]
    image_url: Option<&'a RawValue>,
    #[serde(borrow)]
    file: Option<RawObject<'a>>,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Appends a message's items to `history`.
pub(super) fn read(json: &RawValue, history: &mut Vec<Item>) -> Result<()> {
    let message: Message<'_> = from_str(json.get())?;
    let mut files = Vec::new();
    let mut parts =
        message.content.map(|it| read_parts(it, &mut files)).transpose()?.unwrap_or_default();
    for (at, file) in &files {
        parts[*at] = Part::Other(file);
    }
    match message.role {
        Speaker::System | Speaker::Developer => {
            history.push(Item::message(Role::Developer, &parts))
        }
        Speaker::User => history.push(Item::message(Role::User, &parts)),
        Speaker::Assistant => {
            parts.extend(message.refusal.map(|refusal| Part::Refusal(refusal.into())));
            parts.retain(
                |it| !matches!(it, Part::Text(text) | Part::Refusal(text) if text.is_empty()),
            );
            history.extend((!parts.is_empty()).then(|| Item::message(Role::Assistant, &parts)));
            for call in message.tool_calls.into_iter().flatten() {
                history.push(call.into_item()?);
            }
        }
        Speaker::Tool => {
            let call_id =
                message.tool_call_id.ok_or_else(|| Error::missing_field("tool_call_id"))?;
            history.push(answer(&call_id, &parts, history)?);
        }
    }
    Ok(())
}

/// Reads content. A file needs JSON of its own, which is left in `files` with its position.
fn read_parts<'a>(
    content: &'a RawValue,
    files: &mut Vec<(usize, Box<RawValue>)>,
) -> Result<Vec<Part<'a>>> {
    if content.get().starts_with('"') {
        return Ok(vec![Part::Text(from_str::<Text<'_>>(content.get())?.0)]);
    }
    let mut parts = Vec::new();
    for (at, part) in from_str::<Vec<ContentPart<'_>>>(content.get())?.into_iter().enumerate() {
        match (part.r#type.as_str(), part.text, part.refusal, part.image_url, part.file) {
            ("text", Some(text), ..) => parts.push(Part::Text(text.into())),
            ("refusal", _, Some(text), ..) => parts.push(Part::Refusal(text.into())),
            ("image_url", _, _, Some(image), _) => parts.push(read_image(image)?),
            ("file", .., Some(mut file)) => {
                file.set("type", "input_file");
                files.push((at, to_raw_value(&file)?));
                parts.push(Part::Other(RawValue::NULL));
            }
            _ => {
                let kinds = "`text`, `refusal`, `image_url` or `file`";
                return Err(Error::custom(format_args!(
                    "content part {at} is not a whole {kinds}"
                )));
            }
        }
    }
    Ok(parts)
}

fn read_image(image: &RawValue) -> Result<Part<'_>> {
    #[derive(Deserialize)]
    struct Image<'a> {
        #[serde(borrow)]
        url: Cow<'a, str>,
        detail: Option<Cow<'a, str>>,
    }
    let Image { url, detail } = match image.get().starts_with('"') {
        true => Image { url: from_str::<Text<'_>>(image.get())?.0, detail: None },
        false => from_str(image.get())?,
    };
    Ok(Part::Image { url, detail })
}

impl Call {
    fn into_item(self) -> Result<Item> {
        let (kind, field, call) = match (self.function, self.custom) {
            (Some(call), _) => ("function_call", "arguments", call),
            (None, Some(call)) => ("custom_tool_call", "input", call),
            (None, None) => return Err(Error::missing_field("function")),
        };
        // Some clients send the arguments back parsed.
        let arguments = call.arguments.as_deref().map_or("{}", RawValue::get);
        let arguments = from_str::<String>(arguments).unwrap_or_else(|_| arguments.to_owned());
        item(&json!({"type": kind, "call_id": self.id, "name": call.name, field: arguments}))
    }
}

/// A tool's result, of the kind that its call needs.
fn answer(call_id: &str, parts: &[Part<'_>], history: &[Item]) -> Result<Item> {
    /// A result follows its call closely, and an orphan must not cost a search of the whole history.
    const MAX_DISTANCE: usize = 256;
    let mut recent = history.iter().rev().take(MAX_DISTANCE);
    let kind = match recent.find(|item| item.call_id() == Some(call_id)).map(Item::kind) {
        Some(ItemKind::Call(CallKind::Custom)) => "custom_tool_call_output",
        _ => "function_call_output",
    };
    let output = |text: &str| item(&json!({"type": kind, "call_id": call_id, "output": text}));
    match parts {
        [] => output(""),
        [Part::Text(text)] => output(text),
        parts => Ok(output("")?.with_parts(parts)),
    }
}

fn item(json: &impl Serialize) -> Result<Item> {
    Item::from_raw(to_raw_value(json)?)
}
