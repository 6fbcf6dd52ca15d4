//! A reply as DSH's chunks. None may have an absent value, which DSH refuses.

use holdfast::route_adapter::route::outward_failure;
use holdfast::stream_resilience::notice;
use holdfast::{BlockKind, Cause, Code, Failure, Finish, FinishReason, Locale};
use serde_json::{Value, json};

use crate::blocks::{Block, Blocks, Dialect};
use crate::call::Batch;
use crate::stored::{Stored, keeps_calls};
use crate::usage::describe;

pub(super) struct Chunks;

impl Dialect for Chunks {
    const KEEPS_SILENT_REASONING: bool = false;

    fn start(block: &Block, batch: &mut Batch) {
        batch.push(
            &json!({"type": "block-start", "index": block.position, "blockType": kind(block)}),
        );
    }

    fn delta(block: &Block, text: &str, batch: &mut Batch) {
        let (index, kind) = (block.position, format!("{}-delta", kind(block)));
        batch.push(&match &block.kind {
            BlockKind::ToolCall { call_id, name, .. } => {
                json!({"type": kind, "index": index, "id": call_id, "name": name, "argumentsDelta": text})
            }
            _ => json!({"type": kind, "index": index, "text": text}),
        });
    }

    /// A call that was cut off is closed too. Its reply fails or is at the output limit, and DSH
    /// runs no call of either.
    fn end(block: &Block, batch: &mut Batch) {
        let whole = match &block.kind {
            BlockKind::ToolCall { call_id, name, .. } => {
                json!({"type": kind(block), "id": call_id, "name": name, "arguments": block.text})
            }
            _ => json!({"type": kind(block), "text": block.text}),
        };
        batch.push(&json!({"type": "block-end", "index": block.position, "block": whole}));
    }
}

fn kind(block: &Block) -> &'static str {
    match block.kind {
        BlockKind::ToolCall { .. } => "tool-call",
        BlockKind::Reasoning => "reasoning",
        BlockKind::Text | BlockKind::Opaque => "text",
    }
}

pub(super) fn finish(mut blocks: Blocks, finish: &Finish, locale: Locale) -> Batch {
    let mut batch = Batch::default();
    let reason = match &finish.reason {
        // DSH drops a reply that ends in any other way.
        FinishReason::Interrupted(cause) => {
            blocks.remark::<Chunks>(notice(cause, locale), &mut batch);
            json!({"kind": "stop"})
        }
        FinishReason::Error(cause) => {
            json!({"kind": "error", "failure": failure(cause, &blocks, locale)})
        }
        FinishReason::Aborted => {
            let message = locale.pick("Cancelled", "已取消");
            json!({"kind": "aborted", "failure": {"code": "ABORTED", "message": message}})
        }
        reason => json!({"kind": reason.as_str()}),
    };
    if let Some(usage) = blocks.usage {
        batch.push(&json!({"type": "usage", "usage": {
            "inputTokens": usage.input_tokens.saturating_sub(usage.cached_tokens),
            "cacheReadTokens": usage.cached_tokens,
            "outputTokens": usage.output_tokens,
            "reasoningTokens": usage.reasoning_tokens,
        }}));
    }
    let mut last = json!({"type": "finish", "reason": reason});
    if let Some(stored) = Stored::of(finish, blocks.digest(keeps_calls(finish))) {
        last["replayState"] = json!({"response": stored});
    }
    batch.push(&last);
    batch
}

fn failure(failure: &Failure, blocks: &Blocks, locale: Locale) -> Value {
    let failure = match outward_failure(failure.clone()) {
        // DSH would compact and send it again.
        it if it.code() == Code::ContextWindowExceeded && blocks.has_output() => {
            Failure::new(Cause::Partial).with_underlying(it)
        }
        it => it,
    };
    let mut message = describe(&failure, locale);
    if matches!(failure.cause(), Cause::SignedOut | Cause::GrantRejected) {
        message += locale.pick(". Sign in under Settings, Codex", "。请在“设置”的 Codex 页登录");
    }
    let mut json = json!({"code": failure.code(), "message": message});
    if let Some(status) = failure.status() {
        json["status"] = status.into();
    }
    if let Some(id) = failure.request_id() {
        json["requestId"] = id.into();
    }
    json
}
