//! All output. What a user or a model wrote stays text, wherever a pipe may take it.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use clap::builder::styling::AnsiColor;
use holdfast::Locale;
use serde::Serialize;

pub(crate) fn locale() -> Locale {
    static LOCALE: LazyLock<Locale> =
        LazyLock::new(|| Locale::from_tag(&sys_locale::get_locale().unwrap_or_default()));
    *LOCALE
}

/// What kind of remark a line on stderr is.
#[derive(Clone, Copy)]
pub(crate) enum Label {
    Error,
    Warning,
    Note,
    Hint,
}

/// Writes a remark to stderr.
pub(crate) fn say(label: Label, text: impl Display) {
    let (colour, word) = match label {
        Label::Error => (AnsiColor::Red, locale().pick("error", "错误")),
        Label::Warning => (AnsiColor::Yellow, locale().pick("warning", "警告")),
        Label::Note => (AnsiColor::Green, locale().pick("note", "说明")),
        Label::Hint => (AnsiColor::Cyan, locale().pick("hint", "提示")),
    };
    let style = colour.on_default().bold();
    // With stderr gone, there is nobody to tell.
    let _ = writeln!(anstream::stderr(), "{style}{word}:{style:#} {}", inert(&text.to_string()));
}

/// Writes a line of data to stdout.
pub(crate) fn print(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", inert(&text.to_string()))
}

/// Writes one line of JSON to stdout, which reads back exactly.
pub(crate) fn print_json(value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string(value)? + "\n";
    // JSON leaves DEL and the C1 controls bare.
    let json = replace_controls(&json, |control| format!("\\u{:04x}", u32::from(control)));
    io::stdout().write_all(json.as_bytes())
}

/// `text` with each control character but tab and newline shown as a picture of itself.
pub(crate) fn inert(text: &str) -> Cow<'_, str> {
    replace_controls(text, |control| match u32::from(control) {
        // Part of a line ending, or else a way to overwrite the line.
        0x0d => String::new(),
        code @ ..0x20 => char::from_u32(0x2400 + code).into_iter().collect(),
        _ => control.escape_unicode().to_string(),
    })
}

fn replace_controls(text: &str, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    let is_live = |it: char| it.is_control() && it != '\n' && it != '\t';
    if !text.contains(is_live) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_live(character) { safe += &spell(character) } else { safe.push(character) }
    }
    safe.into()
}
