use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::fault::error_object;
use crate::turn::Event;
use crate::{Fault, Position, Stage, Turn};

/// The model that synthetic turns name and the default catalog lists.
pub(crate) const MODEL: &str = "gpt-6.2-sol";

/// Writes a synthetic [`Turn`] in the backend's shapes. It completes unless it is ended otherwise.
///
/// ```
/// use holdfast_replay::{Script, Turn};
///
/// let whole: Turn = Script::new().reasoning("Thinking").text("Done.").usage(120, 100, 9, 4).into();
/// let cut: Turn = Script::new().text("Checking").open_call("shell", r#"{"cmd":"l"#).cut();
/// ```
#[derive(Debug, Clone)]
pub struct Script {
    name: String,
    events: Vec<Event>,
    items: usize,
    /// Fields that the terminal response adds.
    ending: Value,
    pause: Duration,
}

impl Default for Script {
    fn default() -> Self {
        Self::new()
    }
}

/// The names that differ between a function call and a custom one.
struct CallShape {
    item_type: &'static str,
    id_prefix: &'static str,
    event: &'static str,
    field: &'static str,
}

const FUNCTION: CallShape = CallShape {
    item_type: "function_call",
    id_prefix: "fc",
    event: "response.function_call_arguments",
    field: "arguments",
};
const CUSTOM: CallShape = CallShape {
    item_type: "custom_tool_call",
    id_prefix: "ctc",
    event: "response.custom_tool_call_input",
    field: "input",
};

/// How far an item gets.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Open,
    Incomplete,
    Completed,
}

impl Script {
    /// Opens a response whose ids no other script in this process has.
    pub fn new() -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        Self::named(&format!("{:06}", SERIAL.fetch_add(1, Ordering::Relaxed)))
    }

    /// Opens a response with ids that a test can know: `resp_NAME`, and for the item at index 0
    /// `msg_NAME_0`, `call_NAME_0` and so on.
    pub fn named(name: &str) -> Self {
        let script = Self {
            name: name.to_owned(),
            events: Vec::new(),
            items: 0,
            ending: json!({}),
            pause: Duration::ZERO,
        };
        let opening = json!({"response": script.response("in_progress")});
        (script.emit("response.created", opening.clone()))
            .emit("response.in_progress", opening)
            .usage(20, 0, 10, 0)
    }

    /// A message, a word to each delta.
    #[must_use]
    pub fn text(self, text: &str) -> Self {
        self.deltas(words(text))
    }

    /// A message in exactly these deltas.
    #[must_use]
    pub fn deltas(self, deltas: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.message("output_text", deltas, Reach::Completed)
    }

    /// A message that is never finished.
    #[must_use]
    pub fn open_text(self, text: &str) -> Self {
        self.message("output_text", words(text), Reach::Open)
    }

    /// A refusal.
    #[must_use]
    pub fn refusal(self, text: &str) -> Self {
        self.message("refusal", words(text), Reach::Completed)
    }

    /// Reasoning with encrypted content, and a summary unless `summary` is empty.
    #[must_use]
    pub fn reasoning(mut self, summary: &str) -> Self {
        let id = self.id("rs");
        let mut item = json!({"type": "reasoning", "id": id, "summary": []});
        self = self.item_event("added", &item);
        if !summary.is_empty() {
            let place = json!({"item_id": id, "output_index": self.items, "summary_index": 0});
            let part = |text| json!({"type": "summary_text", "text": text});
            let stem = "response.reasoning_summary";
            self = self.emit(&format!("{stem}_part.added"), with(&place, "part", part("")));
            self.stream(&format!("{stem}_text"), &place, words(summary));
            self = self
                .emit(&format!("{stem}_text.done"), with(&place, "text", summary))
                .emit(&format!("{stem}_part.done"), with(&place, "part", part(summary)));
            item["summary"] = json!([part(summary)]);
        }
        self.close_item(
            &with(&item, "encrypted_content", format!("encrypted-{id}")),
            Reach::Completed,
        )
    }

    /// A function call.
    #[must_use]
    pub fn tool_call(self, name: &str, arguments: &str) -> Self {
        self.call(&FUNCTION, name, arguments, Reach::Completed)
    }

    /// A call to a freeform tool.
    #[must_use]
    pub fn custom_call(self, name: &str, input: &str) -> Self {
        self.call(&CUSTOM, name, input, Reach::Completed)
    }

    /// A function call that is never finished.
    #[must_use]
    pub fn open_call(self, name: &str, arguments: &str) -> Self {
        self.call(&FUNCTION, name, arguments, Reach::Open)
    }

    /// A function call that is finished with the status `incomplete`, as at an output limit.
    #[must_use]
    pub fn incomplete_call(self, name: &str, arguments: &str) -> Self {
        self.call(&FUNCTION, name, arguments, Reach::Incomplete)
    }

    /// A compaction item.
    #[must_use]
    pub fn compaction(self, encrypted_content: &str) -> Self {
        let id = self.id("cmp");
        self.item(json!({"type": "compaction", "id": id, "encrypted_content": encrypted_content}))
    }

    /// Any item, given as JSON text or a JSON value: added and finished, with no deltas.
    #[must_use]
    pub fn item(self, item: impl ToString) -> Self {
        let item = item.to_string();
        self.item_event("added", &item).close_item(&item, Reach::Completed)
    }

    /// Any event, given as JSON text or a JSON value. It is sent as it is, even if damaged.
    #[must_use]
    pub fn event(mut self, event: impl ToString) -> Self {
        self.push(Event::from_json(&event.to_string()));
        self
    }

    /// Waits before the next event.
    #[must_use]
    pub fn pause(mut self, pause: Duration) -> Self {
        self.pause += pause;
        self
    }

    /// Opens the turn with a `codex.rate_limits` event: the percent used of the five-hour and
    /// weekly windows, and the Unix time at which both reset.
    #[must_use]
    pub fn rate_limits(mut self, five_hours: f64, week: f64, reset_at: u64) -> Self {
        let window = |used, minutes| json!({"used_percent": used, "window_minutes": minutes, "reset_at": reset_at});
        let reached = five_hours.max(week) >= 100.0;
        let limits = json!({
            "allowed": !reached, "limit_reached": reached,
            "primary": window(five_hours, 300), "secondary": window(week, 10_080),
        });
        let event = json!({"type": "codex.rate_limits", "plan_type": "plus", "rate_limits": limits, "credits": null});
        self.events.insert(0, Event::from_json(&event.to_string()));
        self
    }

    /// The token counts. `input` includes `cached`, and `output` includes `reasoning`.
    #[must_use]
    pub fn usage(self, input: u64, cached: u64, output: u64, reasoning: u64) -> Self {
        let usage = json!({
            "input_tokens": input, "input_tokens_details": {"cached_tokens": cached},
            "output_tokens": output, "output_tokens_details": {"reasoning_tokens": reasoning},
            "total_tokens": input.saturating_add(output),
        });
        self.response_field("usage", usage)
    }

    /// Says whether the model is done with the user's turn.
    #[must_use]
    pub fn end_turn(self, end_turn: bool) -> Self {
        self.response_field("end_turn", end_turn)
    }

    /// Sets any field of the terminal event's response.
    #[must_use]
    pub fn response_field(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.ending[name] = value.into();
        self
    }

    /// An `error` event. The backend follows it with [`failed`](Self::failed), or just closes.
    #[must_use]
    pub fn error(self, code: &str, message: &str) -> Self {
        self.emit("error", json!({"error": error_object(code, message)}))
    }

    /// Ends with `response.completed`.
    pub fn completed(self) -> Turn {
        self.conclude("completed")
    }

    /// Ends with `response.incomplete`, for a reason such as `max_output_tokens`.
    pub fn incomplete(self, reason: &str) -> Turn {
        self.response_field("incomplete_details", json!({"reason": reason})).conclude("incomplete")
    }

    /// Ends with `response.failed`.
    pub fn failed(self, code: &str, message: &str) -> Turn {
        self.response_field("error", json!({"code": code, "message": message}))
            .response_field("usage", Value::Null)
            .conclude("failed")
    }

    /// Ends cleanly, with no terminal event.
    pub fn end(self) -> Turn {
        Turn::of(self.events)
    }

    /// Drops the connection.
    pub fn cut(self) -> Turn {
        self.end().with_fault(Fault::Cut(Position::Percent(100)))
    }

    /// Falls silent.
    pub fn stall(self) -> Turn {
        self.end().with_fault(Fault::Stall(Stage::After(Position::Percent(100))))
    }

    fn conclude(mut self, status: &str) -> Turn {
        let mut response = self.response(status);
        for (name, value) in self.ending.as_object_mut().map(mem::take).unwrap_or_default() {
            response[name] = value;
        }
        self.emit(&format!("response.{status}"), json!({"response": response})).end()
    }

    fn response(&self, status: &str) -> Value {
        json!({
            "id": format!("resp_{}", self.name), "object": "response", "created_at": 0,
            "status": status, "model": MODEL, "output": [], "store": false,
            "error": null, "incomplete_details": null, "usage": null,
        })
    }

    fn message(
        mut self,
        part_type: &str,
        deltas: impl IntoIterator<Item = impl AsRef<str>>,
        reach: Reach,
    ) -> Self {
        let id = self.id("msg");
        let (field, part) = match part_type {
            "refusal" => ("refusal", json!({"type": part_type})),
            _ => ("text", json!({"type": part_type, "annotations": []})),
        };
        let mut item = json!({"type": "message", "id": id, "role": "assistant", "status": "in_progress", "content": []});
        let place = json!({"item_id": id, "output_index": self.items, "content_index": 0});
        self = (self.item_event("added", &item))
            .emit("response.content_part.added", with(&place, "part", with(&part, field, "")));
        let text = self.stream(&format!("response.{part_type}"), &place, deltas);
        if reach != Reach::Open {
            let part = with(&part, field, text.as_str());
            item["content"] = json!([part]);
            item["status"] = "completed".into();
            self = (self.emit(&format!("response.{part_type}.done"), with(&place, field, text)))
                .emit("response.content_part.done", with(&place, "part", part));
        }
        self.close_item(&item, reach)
    }

    fn call(mut self, shape: &CallShape, name: &str, arguments: &str, reach: Reach) -> Self {
        let id = self.id(shape.id_prefix);
        let mut item = json!({
            "type": shape.item_type, "id": id, "call_id": self.id("call"), "name": name,
            "status": "in_progress", shape.field: "",
        });
        let place = json!({"item_id": id, "output_index": self.items});
        self = self.item_event("added", &item);
        self.stream(shape.event, &place, arguments.split_inclusive([' ', ':', ',', '\n']));
        if reach == Reach::Completed {
            self =
                self.emit(&format!("{}.done", shape.event), with(&place, shape.field, arguments));
        }
        item[shape.field] = arguments.into();
        item["status"] = if reach == Reach::Completed { "completed" } else { "incomplete" }.into();
        self.close_item(&item, reach)
    }

    /// Emits `stem.delta` events and returns what they add up to. No JSON tree is built for a
    /// delta, since benchmarks ask for millions.
    fn stream(
        &mut self,
        stem: &str,
        place: &Value,
        deltas: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> String {
        let (event_type, place) = (format!("{stem}.delta"), members(place));
        let mut whole = String::new();
        for delta in deltas {
            whole.push_str(delta.as_ref());
            self.push_members(
                &event_type,
                &format!(r#""delta":{},{place}"#, json!(delta.as_ref())),
            );
        }
        whole
    }

    fn close_item(mut self, item: &impl ToString, reach: Reach) -> Self {
        if reach != Reach::Open {
            self = self.item_event("done", item);
        }
        self.items += 1;
        self
    }

    fn item_event(mut self, stage: &str, item: &impl ToString) -> Self {
        let members = format!(r#""item":{},"output_index":{}"#, item.to_string(), self.items);
        self.push_members(&format!("response.output_item.{stage}"), &members);
        self
    }

    fn emit(mut self, event_type: &str, fields: Value) -> Self {
        self.push_members(event_type, &members(&fields));
        self
    }

    fn push_members(&mut self, event_type: &str, members: &str) {
        let number = self.events.len();
        let json = format!(r#"{{"type":"{event_type}",{members},"sequence_number":{number}}}"#);
        self.push(Event::new(event_type, &json));
    }

    fn push(&mut self, event: Event) {
        self.events.push(Event { delay: mem::take(&mut self.pause), ..event });
    }

    fn id(&self, prefix: &str) -> String {
        format!("{prefix}_{}_{}", self.name, self.items)
    }
}

impl From<Script> for Turn {
    fn from(script: Script) -> Self {
        script.completed()
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

fn with(object: &Value, name: &str, value: impl Into<Value>) -> Value {
    let mut object = object.clone();
    object[name] = value.into();
    object
}

/// An object's JSON without its braces.
fn members(object: &Value) -> String {
    let json = object.to_string();
    json[1..json.len() - 1].to_owned()
}
