//! A reply as Pi's events, less the growing message, which the shim keeps.
//!
//! Blocks are signed as pi-ai signs them, so that Pi goes on with the session without us.

use holdfast::protocol::Frame;
use holdfast::stream_resilience::notice;
use holdfast::{BlockKind, Cause, Code, Failure, Finish, FinishReason, Item, Locale, Usage};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::blocks::{Block, Blocks, Dialect};
use crate::call::Batch;
use crate::stored::{Stored, keeps_calls};
use crate::usage::describe;

pub(super) struct Events;

impl Dialect for Events {
    const KEEPS_SILENT_REASONING: bool = true;

    fn start(block: &Block, batch: &mut Batch) {
        let empty = match &block.kind {
            BlockKind::ToolCall { call_id, name, .. } => {
                json!({"type": "toolCall", "id": call_id, "name": name, "arguments": {}})
            }
            BlockKind::Reasoning => json!({"type": "thinking", "thinking": ""}),
            BlockKind::Text | BlockKind::Opaque => json!({"type": "text", "text": ""}),
        };
        batch.push(&json!({"type": "start", "block": empty}));
    }

    fn delta(block: &Block, text: &str, batch: &mut Batch) {
        batch.push(&json!({"type": "delta", "at": block.position, "text": text}));
    }

    fn end(block: &Block, batch: &mut Batch) {
        let signed = match (&block.kind, &block.item, block.item.as_ref().and_then(Item::id)) {
            (BlockKind::ToolCall { .. }, None, _) => return,
            (BlockKind::ToolCall { call_id, .. }, Some(item), Some(id)) => {
                let mut signed = json!({"id": format!("{call_id}|{id}")});
                copy_field(item, "namespace", &mut signed);
                signed
            }
            (BlockKind::Reasoning, Some(item), _) => json!({"thinkingSignature": item.json()}),
            (BlockKind::Text, Some(item), Some(id)) => {
                let mut signature = json!({"v": 1, "id": id});
                copy_field(item, "phase", &mut signature);
                json!({"textSignature": signature.to_string()})
            }
            _ => json!({}),
        };
        let arguments = matches!(block.kind, BlockKind::ToolCall { .. }).then_some(&block.text);
        batch.push(
            &json!({"type": "end", "at": block.position, "signed": signed, "arguments": arguments}),
        );
    }
}

fn copy_field(item: &Item, name: &str, to: &mut Value) {
    if let Some(text) = item.fields().get::<String>(name) {
        to[name] = text.into();
    }
}

/// For `provider_stream_event` hooks. The first frame of a run of deltas goes with all their text.
pub(super) fn frame(frame: &Frame, delta: Option<&str>, batch: &mut Batch) {
    #[derive(Serialize)]
    #[serde(tag = "type", rename = "frame")]
    struct Event<'a> {
        data: &'a RawValue,
        delta: Option<&'a str>,
    }

    if let Ok(data) = serde_json::from_slice(&frame.data) {
        batch.push(&Event { data, delta });
    }
}

/// What a reply's ending depends on, besides the reply.
#[derive(Default)]
pub(super) struct Setting {
    pub(super) locale: Locale,
    pub(super) backend: Option<String>,
    /// The model's output limit, as Pi knows it.
    pub(super) max_tokens: u64,
}

pub(super) fn finish(mut blocks: Blocks, finish: &Finish, setting: Setting) -> Batch {
    let (mut batch, locale) = (Batch::default(), setting.locale);
    let output_tokens = blocks.usage.map_or(0, |it| it.output_tokens);
    let (stop_reason, remark) = match &finish.reason {
        FinishReason::Stop => ("stop", None),
        FinishReason::ToolCalls => ("toolUse", None),
        // Pi would drop this reply from the context, compact, and ask again.
        FinishReason::MaxTokens if output_tokens < setting.max_tokens => {
            let words = locale.pick(
                "⚠️ The reply reached the output limit. What came is kept; say “continue” to go on.",
                "⚠️ 回复达到了输出上限。已收到的内容均已保留；发送“继续”即可接着写。",
            );
            ("stop", Some(words.to_owned()))
        }
        FinishReason::MaxTokens => ("length", None),
        FinishReason::Interrupted(cause) => ("stop", Some(notice(cause, locale))),
        FinishReason::Error(_) => ("error", None),
        FinishReason::Aborted => ("aborted", None),
    };
    if let Some(remark) = remark {
        blocks.remark::<Events>(remark, &mut batch);
    }
    let mut stored = Stored::of(finish, blocks.digest(keeps_calls(finish)));
    stored.iter_mut().for_each(|it| it.backend.clone_from(&setting.backend));
    let wordings = match &finish.reason {
        FinishReason::Error(failure) => wordings(failure, locale),
        FinishReason::Aborted => vec![locale.pick("Cancelled", "已取消").to_owned()],
        _ => Vec::new(),
    };
    batch.push(&json!({
        "type": "finish", "stopReason": stop_reason, "keepsCalls": keeps_calls(finish), "wordings": wordings,
        "usage": counts(blocks.usage.unwrap_or_default()), "responseId": finish.response_id, "stored": stored,
    }));
    batch
}

pub(super) fn counts(usage: Usage) -> Value {
    json!({
        "input": usage.input_tokens.saturating_sub(usage.cached_tokens), "cacheRead": usage.cached_tokens,
        "cacheWrite": 0, "output": usage.output_tokens, "reasoning": usage.reasoning_tokens,
        "totalTokens": usage.input_tokens.saturating_add(usage.output_tokens),
    })
}

pub(super) fn sign_in_hint(locale: Locale) -> &'static str {
    locale.pick(". Run /login", "。请运行 /login")
}

/// Ways to say `failure`, the fullest first. Pi decides to send again by an error's words, so the
/// shim takes the first that Pi would not.
fn wordings(failure: &Failure, locale: Locale) -> Vec<String> {
    let mut full = describe(failure, locale);
    if matches!(failure.cause(), Cause::SignedOut | Cause::TokenRejected) {
        full += sign_in_hint(locale);
    }
    let (english, chinese) = match failure.code() {
        Code::RateLimit => ("Requests are coming too fast; wait a little", "请求过于频繁，请稍候"),
        Code::Server => ("The backend is busy or broken; wait a little", "后端繁忙或出错，请稍候"),
        Code::Timeout => ("The backend took too long", "后端响应过慢"),
        Code::Transport => ("The link to the backend failed", "与后端的连接失败"),
        Code::PartialResponse => {
            ("The reply broke off, and no tool call was run", "回复中断，没有运行任何工具调用")
        }
        Code::ContextWindowExceeded => {
            ("The conversation is too large, even compacted", "对话即使压缩后仍然过大")
        }
        _ => ("The backend refused the request", "后端拒绝了此请求"),
    };
    let (code, plain) = (failure.code(), locale.pick(english, chinese));
    vec![format!("{code}: {full}"), full, format!("{code}: {plain}"), plain.to_owned()]
}
