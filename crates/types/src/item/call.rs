use serde::Serialize;
use serde_json::json;

use super::read::Fields;
use super::{Facts, Item, ItemKind, Sizes};
use crate::object::raw_json;

/// The kinds of call that the caller, not the backend, runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CallKind {
    /// A function, with JSON arguments.
    Function,
    /// A custom tool, with free text.
    Custom,
    /// A patch to apply.
    ApplyPatch,
    /// One command to run.
    LocalShell,
    /// Shell commands to run.
    Shell,
    /// A search of the caller's tools.
    ToolSearch,
}

impl CallKind {
    pub(super) fn of_item(item_type: &str) -> Option<ItemKind> {
        use CallKind::*;
        [Function, Custom, ApplyPatch, LocalShell, Shell, ToolSearch].into_iter().find_map(|kind| {
            let (_, call, output) = kind.names();
            (item_type == call)
                .then_some(ItemKind::Call(kind))
                .or((item_type == output).then_some(ItemKind::Output(kind)))
        })
    }

    /// The tool's type, its call's and its output's.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Function => ("function", "function_call", "function_call_output"),
            Self::Custom => ("custom", "custom_tool_call", "custom_tool_call_output"),
            Self::ApplyPatch => ("apply_patch", "apply_patch_call", "apply_patch_call_output"),
            Self::LocalShell => ("local_shell", "local_shell_call", "local_shell_call_output"),
            Self::Shell => ("shell", "shell_call", "shell_call_output"),
            Self::ToolSearch => ("tool_search", "tool_search_call", "tool_search_output"),
        }
    }
}

/// A call for the caller to run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ToolCall {
    /// The kind of tool.
    #[serde(skip)]
    pub kind: CallKind,
    /// The tool's name. A built-in tool goes by its type, such as `apply_patch`.
    pub name: String,
    /// The namespace that the tool was offered in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The id that its output must carry.
    pub call_id: String,
    /// JSON text, or free text for a custom tool.
    pub arguments: String,
}

impl Item {
    /// The call that this item records, if it is one.
    pub fn tool_call(&self) -> Option<ToolCall> {
        let ItemKind::Call(kind) = self.kind() else { return None };
        let fields: Fields<'_> = serde_json::from_str(self.json()).ok()?;
        Some(ToolCall {
            kind,
            name: self.name().unwrap_or(kind.names().0).to_owned(),
            namespace: self.namespace().map(str::to_owned),
            call_id: self.call_id().or(self.id())?.to_owned(),
            arguments: fields.arguments().ok()?.into_owned(),
        })
    }
}

impl ToolCall {
    /// The item that reports this call's result to the model.
    ///
    /// A tool search cannot answer in text, so its output lists no tools; build one that does
    /// with [`Item::parse`].
    pub fn output(&self, result: impl AsRef<str>) -> Item {
        self.answer(result.as_ref(), true)
    }

    /// As [`output`](Self::output), for a call that failed or never ran.
    pub fn failure(&self, reason: impl AsRef<str>) -> Item {
        self.answer(reason.as_ref(), false)
    }

    fn answer(&self, text: &str, succeeded: bool) -> Item {
        let mut item = json!({"type": self.kind.names().2, "call_id": self.call_id});
        match self.kind {
            CallKind::Function | CallKind::Custom | CallKind::LocalShell => {
                item["output"] = text.into();
            }
            CallKind::ApplyPatch => {
                item["status"] = if succeeded { "completed" } else { "failed" }.into();
                item["output"] = text.into();
            }
            CallKind::Shell => {
                let outcome = json!({"type": "exit", "exit_code": u8::from(!succeeded)});
                item["output"] = json!([{"stdout": text, "stderr": "", "outcome": outcome}]);
            }
            CallKind::ToolSearch => {
                item["status"] = "completed".into();
                item["execution"] = "client".into();
                item["tools"] = json!([]);
            }
        }
        let facts = Facts {
            kind: ItemKind::Output(self.kind),
            call_id: Some(self.call_id.clone()),
            sizes: Sizes {
                text: item["output"].as_str().map_or(0, str::len),
                other_parts: item["output"].as_array().map_or(0, Vec::len),
                ..Sizes::default()
            },
            ..Facts::default()
        };
        Item::new(raw_json(&item).into(), facts)
    }
}
