//! What a turn does besides replying: waiting, compacting, going on.

use holdfast::compaction::Reason;
use holdfast::session::Event;

use crate::hints;
use crate::terminal::{Label, locale, say};

pub(crate) fn announce(event: &Event) {
    let (label, english, chinese) = match event {
        Event::Waiting => (
            Label::Note,
            "Waiting for another turn of this session to end".to_owned(),
            "正在等待此会话的另一轮对话结束".to_owned(),
        ),
        Event::SetAside(path) => (
            Label::Warning,
            format!("The log's last line was torn, and is now in {}", path.display()),
            format!("日志的最后一行不完整，已移至 {}", path.display()),
        ),
        Event::Compacting { model, reason, number, .. } => {
            let why = explain(*reason);
            let (english, chinese) =
                (format!("Compacting with {model}: {why}"), format!("正在用 {model} 压缩：{why}"));
            let count = if *number > 1 { format!(" ({number})") } else { String::new() };
            (Label::Note, english + &count, chinese + &count)
        }
        Event::Compacted(checkpoint) => {
            let (before, after) = (checkpoint.tokens_before, checkpoint.tokens_after);
            let (mut english, mut chinese) = (
                format!("The context went from {before} to about {after} tokens"),
                format!("上下文已从 {before} 个 token 变为约 {after} 个"),
            );
            if let dropped @ 1.. = checkpoint.dropped_items {
                english += &format!(", without its {dropped} oldest items");
                chinese += &format!("，并略去了最早的 {dropped} 项");
            }
            (Label::Note, english, chinese)
        }
        Event::Continuing(cause) => {
            let cause = hints::describe(cause);
            let english = format!("{cause}. Asking the model to go on; a few words may repeat");
            (Label::Warning, english, format!("{cause}。正在请模型接着写，衔接处可能略有重复"))
        }
        _ => return,
    };
    say(label, locale().pick(english, chinese));
}

#[rustfmt::skip]
pub(crate) fn explain(reason: Reason) -> &'static str {
    let (english, chinese) = match reason {
        Reason::ContextLimit => ("the context reached its limit", "上下文已达上限"),
        Reason::CompHashChanged => ("the new model cannot read this one's reasoning", "新模型无法读取此模型的推理内容"),
        Reason::ModelDownshift => ("the new model has a smaller window", "新模型的上下文窗口更小"),
        Reason::UserRequested => ("you asked for it", "应你的要求"),
        Reason::Overflow => ("the backend found the context too long", "后端认为上下文过长"),
        Reason::BackendChanged => ("the backend or the account changed", "后端或账号已更换"),
        Reason::UnreadableCheckpoint => ("the backend cannot read the checkpoint", "后端无法读取检查点"),
    };
    locale().pick(english, chinese)
}
